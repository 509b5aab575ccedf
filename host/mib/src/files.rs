//! Finding MIB files on disk.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use crate::{MAX_FILE_BYTES, MibFile, module_names};

const MAX_DEPTH: usize = 4;
const MAX_ENTRIES: usize = 20_000;
const MAX_TOTAL_BYTES: usize = 512 << 20;

/// Where net-snmp and Debian keep MIBs, in the order to load them. Any of them may be absent.
pub const SYSTEM_DIRS: &[&str] = &[
    "/var/lib/mibs",
    "/var/lib/snmp/mibs",
    "/usr/share/snmp/mibs",
    "/usr/local/share/snmp/mibs",
    "/opt/homebrew/share/snmp/mibs",
];

/// The MIB files in a folder and up to four levels below it, in order of their paths.
///
/// Hidden entries, broken links and files that are no MIB are skipped. An entry that cannot be
/// read is an error that names it, and so is a folder with over 20,000 entries or 512 MiB to read.
pub fn read_dir(dir: &Path) -> io::Result<Vec<MibFile>> {
    let mut search = Search::default();
    search.visit(dir, 0)?;
    Ok(search.found)
}

#[derive(Default)]
struct Search {
    found: Vec<MibFile>,
    entries: usize,
    bytes: usize,
}

impl Search {
    fn visit(&mut self, dir: &Path, depth: usize) -> io::Result<()> {
        let mut paths = Vec::new();
        for entry in fs::read_dir(dir).map_err(at(dir))? {
            let entry = entry.map_err(at(dir))?;
            self.entries += 1;
            if self.entries > MAX_ENTRIES {
                let cause = format!("a MIB folder holds at most {MAX_ENTRIES} entries");
                return Err(at(dir)(io::Error::other(cause)));
            }
            if !entry.file_name().as_encoded_bytes().starts_with(b".") {
                paths.push(entry.path());
            }
        }
        paths.sort();
        for path in paths {
            if path.is_file() {
                self.read(&path).map_err(at(&path))?;
            } else if path.is_dir() && depth < MAX_DEPTH {
                self.visit(&path, depth + 1)?;
            }
        }
        Ok(())
    }

    fn read(&mut self, path: &Path) -> io::Result<()> {
        let mut bytes = Vec::new();
        // One byte past the limit is enough for the loader to report the size.
        self.bytes += File::open(path)?.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        if self.bytes > MAX_TOTAL_BYTES {
            let limit = MAX_TOTAL_BYTES >> 20;
            return Err(io::Error::other(format!("a MIB folder holds at most {limit} MiB")));
        }
        let file = MibFile { name: path.display().to_string(), bytes: bytes.into() };
        if !module_names(&file).is_empty() {
            self.found.push(file);
        }
        Ok(())
    }
}

fn at(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
