//! A file that is renamed to `NAME.1`, `NAME.2` and so on when it is full.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use trapline_sandbox::{Formatted, Framing};

use super::{Cargo, Endpoint, Failure, page_cache};

/// How often to look whether another program has moved, deleted or emptied the file.
const RECHECK: Duration = Duration::from_secs(1);

pub struct RotatingFile {
    root: PathBuf,
    path: PathBuf,
    max_size: u64,
    keep: u16,
    open: Option<Open>,
    /// A file that fills up now is synced before it is left.
    durable: bool,
}

struct Open {
    file: File,
    size: u64,
    checked: Instant,
}

impl RotatingFile {
    pub fn new(root: &Path, path: &Path, max_size: u64, keep: u16) -> io::Result<Self> {
        let file = Self {
            root: root.into(),
            path: root.join(path),
            max_size,
            keep,
            open: None,
            durable: false,
        };
        file.open_below_root()?;
        Ok(file)
    }

    fn open_below_root(&self) -> io::Result<File> {
        fs::create_dir_all(&self.root)?;
        let existing = self
            .path
            .ancestors()
            .find(|part| part.symlink_metadata().is_ok())
            .unwrap_or(&self.root);
        if !existing.canonicalize()?.starts_with(self.root.canonicalize()?) {
            return Err(io::Error::other("a link leads out of the output folder"));
        }
        if existing == self.path && !self.path.is_file() {
            return Err(io::Error::other("it is not a plain file"));
        }
        fs::create_dir_all(self.path.parent().unwrap_or(&self.root))?;
        OpenOptions::new().create(true).append(true).read(true).open(&self.path)
    }

    /// Opens the file for records like `next`.
    fn begin(&self, framing: &Framing, next: &[u8]) -> io::Result<Open> {
        // A body that has a footer cannot be continued.
        if !framing.footer.is_empty() && self.open_below_root()?.metadata()?.len() > 0 {
            self.shift()?;
        }
        let file = self.open_below_root()?;
        let mut open = Open { size: file.metadata()?.len(), file, checked: Instant::now() };
        let mut last = [0];
        if open.size == 0 {
            open.append(&framing.header)?;
        } else if next.ends_with(b"\n")
            && open.file.read_at(&mut last, open.size - 1)? == 1
            && last != *b"\n"
        {
            // A line that a crash cut short must not spoil the next.
            open.append(b"\n")?;
        }
        Ok(open)
    }

    fn numbered(&self, number: u16) -> PathBuf {
        if number == 0 {
            self.path.clone()
        } else {
            self.path.with_added_extension(number.to_string())
        }
    }

    fn shift(&self) -> io::Result<()> {
        let unless_absent = |error: io::Error| {
            if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) }
        };
        fs::remove_file(self.numbered(self.keep)).or_else(unless_absent)?;
        (0..self.keep).rev().try_for_each(|n| {
            fs::rename(self.numbered(n), self.numbered(n + 1)).or_else(unless_absent)
        })
    }

    fn is_current(&self, open: &mut Open) -> bool {
        if open.checked.elapsed() < RECHECK {
            return true;
        }
        open.checked = Instant::now();
        matches!((self.path.metadata(), open.file.metadata()), (Ok(named), Ok(held))
            if named.ino() == held.ino() && held.len() == open.size)
    }
}

impl Open {
    /// All or nothing, so that a full disk leaves no half record.
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all(bytes).inspect_err(|_| drop(self.file.set_len(self.size)))?;
        let added = self.size..self.size + bytes.len() as u64;
        self.size = added.end;
        page_cache::note_growth(&self.file, added);
        Ok(())
    }
}

impl RotatingFile {
    pub fn append(&mut self, records: &Formatted, framing: &Framing) -> io::Result<()> {
        let mut start = 0;
        while start < records.bytes.len() {
            let current =
                self.open.take().and_then(|mut open| self.is_current(&mut open).then_some(open));
            let open = current.map_or_else(|| self.begin(framing, &records.bytes), Ok)?;
            let open = self.open.insert(open);
            let room = self.max_size.saturating_sub(open.size + framing.footer.len() as u64);
            let ends = &records.ends[records.ends.partition_point(|&end| end as usize <= start)..];
            let fitting = ends.partition_point(|&end| u64::from(end) - start as u64 <= room);
            // A record larger than a whole file gets a file to itself.
            let fitting = fitting.max(usize::from(open.size <= framing.header.len() as u64));
            if let Some(&end) = ends[..fitting].last() {
                open.append(&records.bytes[start..end as usize])?;
                start = end as usize;
            } else {
                self.close(framing)?;
                self.shift()?;
            }
        }
        Ok(())
    }
}

impl Endpoint for RotatingFile {
    fn write(&mut self, cargo: &mut Cargo<'_>) -> Result<(), Failure> {
        self.durable = cargo.durable;
        for formatted in cargo.formatted {
            self.append(formatted, cargo.framing())?;
            cargo.delivered += 1;
        }
        if let Some(open) = self.open.as_ref().filter(|_| cargo.durable) {
            open.file.sync_data().inspect_err(|_| cargo.delivered = 0)?;
        }
        Ok(())
    }

    fn close(&mut self, framing: &Framing) -> io::Result<()> {
        let Some(mut open) = self.open.take() else { return Ok(()) };
        open.append(&framing.footer)?;
        if self.durable { open.file.sync_data() } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn framing(header: &str, footer: &str) -> Framing {
        Framing { header: header.into(), footer: footer.into(), ..Framing::default() }
    }

    fn write_lines(dir: &Path, max_size: u64, framing: &Framing, lines: &[&str]) {
        let ends = (1..=lines.len()).map(|count| lines[..count].concat().len() as u32).collect();
        let mut file = RotatingFile::new(dir, Path::new("out"), max_size, 2).unwrap();
        file.append(&Formatted { bytes: lines.concat().into(), ends, rejections: vec![] }, framing)
            .unwrap();
        file.close(framing).unwrap();
    }

    fn contents(dir: &Path) -> Vec<String> {
        ["out.3", "out.2", "out.1", "out"]
            .iter()
            .filter_map(|name| fs::read_to_string(dir.join(name)).ok())
            .collect()
    }

    #[test]
    fn files_are_cut_between_records_and_the_oldest_is_deleted() {
        let dir = tempfile::tempdir().unwrap();
        write_lines(
            dir.path(),
            6,
            &framing("[", "]"),
            &["a\n", "b\n", "c\n", "", "d\n", "too long\n", "e\n"],
        );
        assert_eq!(contents(dir.path()), ["[c\nd\n]", "[too long\n]", "[e\n]"]);
    }

    #[test]
    fn a_file_is_continued_after_a_torn_line_with_no_second_header() {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("out"), "head\ntor").unwrap();
        write_lines(dir.path(), 100, &framing("head\n", ""), &["a\n"]);
        assert_eq!(contents(dir.path()), ["head\ntor\na\n"]);
    }

    #[test]
    fn a_link_out_of_the_folder_is_refused() {
        let (dir, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        std::os::unix::fs::symlink(outside.path(), dir.path().join("away")).unwrap();
        assert!(RotatingFile::new(dir.path(), Path::new("away/sub/out"), 100, 1).is_err());
        assert_eq!(fs::read_dir(outside.path()).unwrap().count(), 0);
    }
}
