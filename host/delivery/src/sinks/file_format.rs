//! Remembers what each output file is written in, so that another format begins another file.
//!
//! A note in `formats/` has a version, the file's path, and the format with its parameters.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use trapline_config::Output;

pub struct FormatNote {
    path: PathBuf,
    text: String,
}

impl FormatNote {
    pub fn new(data_dir: &Path, file: &Path, output: &Output) -> Self {
        let name = format!("{:08x}", crc32fast::hash(file.as_os_str().as_encoded_bytes()));
        let text = format!("1\n{}\n{}\n{}\n", file.display(), output.format, output.params);
        Self { path: data_dir.join("formats").join(name), text }
    }

    /// Whether the file is known to have been written in another.
    pub fn differs(&self) -> bool {
        fs::read(&self.path).is_ok_and(|noted| noted != self.text.as_bytes())
    }

    /// One that is lost or torn costs at most an early new file.
    pub fn write(&self) -> io::Result<()> {
        if fs::read(&self.path).is_ok_and(|noted| noted == self.text.as_bytes()) {
            return Ok(());
        }
        self.path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(&self.path, &self.text)
    }
}
