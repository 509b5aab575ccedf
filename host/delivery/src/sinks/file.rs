//! A file that is renamed to `NAME.1`, `NAME.2` and so on when it is full.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use trapline_sandbox::{Formatted, Framing};

use super::{Endpoint, Failure, FormatNote, Payload, page_cache};

pub struct RotatingFile {
    root: PathBuf,
    path: PathBuf,
    max_size: u64,
    keep: u16,
    open: Option<Open>,
    format: Option<FormatNote>,
}

struct Open {
    file: File,
    size: u64,
    needs_sync: bool,
}

impl RotatingFile {
    pub fn new(root: &Path, path: &Path, max_size: u64, keep: u16) -> io::Result<Self> {
        let file = Self {
            root: root.into(),
            path: root.join(path),
            max_size,
            keep,
            open: None,
            format: None,
        };
        file.open_below_root()?;
        Ok(file)
    }

    pub fn noting(self, format: FormatNote) -> Self {
        Self { format: Some(format), ..self }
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
        if !self.can_continue(&self.open_below_root()?, framing)? {
            // It is not full, so `keep = 0` is no reason to delete it.
            self.shift(self.keep.max(1))?;
        }
        let file = self.open_below_root()?;
        self.format.iter().try_for_each(FormatNote::write)?;
        // Or else a power cut could take the file's name, and all that is in it.
        let folders = self.path.ancestors().skip(1).take_while(|dir| dir.starts_with(&self.root));
        folders.into_iter().try_for_each(|dir| File::open(dir)?.sync_all())?;
        let mut open = Open { size: file.metadata()?.len(), file, needs_sync: false };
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

    /// A body that has a footer cannot be continued, nor one of another header or format.
    fn can_continue(&self, file: &File, framing: &Framing) -> io::Result<bool> {
        let mut start = vec![0; framing.header.len()];
        let has_header = file.read_exact_at(&mut start, 0).is_ok() && start == framing.header;
        let is_same = has_header && !self.format.as_ref().is_some_and(FormatNote::differs);
        Ok(file.metadata()?.len() == 0 || (is_same && framing.footer.is_empty()))
    }

    fn numbered(&self, number: u16) -> PathBuf {
        if number == 0 {
            self.path.clone()
        } else {
            self.path.with_added_extension(number.to_string())
        }
    }

    fn shift(&self, keep: u16) -> io::Result<()> {
        let unless_absent = |error: io::Error| {
            if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) }
        };
        fs::remove_file(self.numbered(keep)).or_else(unless_absent)?;
        (0..keep).rev().try_for_each(|n| {
            fs::rename(self.numbered(n), self.numbered(n + 1)).or_else(unless_absent)
        })
    }

    /// Lets go of a file that another program has moved, deleted or emptied, as logrotate does.
    fn follow_path(&mut self, framing: &Framing) -> io::Result<()> {
        let Some(open) = &self.open else { return Ok(()) };
        let held = open.file.metadata()?;
        if held.len() != open.size {
            self.open = None;
        } else if !self.path.metadata().is_ok_and(|named| named.ino() == held.ino()) {
            self.close(framing)?;
        }
        Ok(())
    }
}

impl Open {
    /// All or nothing, so that a full disk leaves no half record.
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all(bytes).inspect_err(|_| drop(self.file.set_len(self.size)))?;
        let added = self.size..self.size + bytes.len() as u64;
        (self.size, self.needs_sync) = (added.end, true);
        page_cache::note_growth(&self.file, added);
        Ok(())
    }

    fn sync(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.needs_sync) { self.file.sync_data() } else { Ok(()) }
    }
}

impl RotatingFile {
    pub fn append(&mut self, records: &Formatted, framing: &Framing) -> io::Result<()> {
        self.follow_path(framing)?;
        self.append_to_open(records, framing)
    }

    fn append_to_open(&mut self, records: &Formatted, framing: &Framing) -> io::Result<()> {
        let mut start = 0;
        while start < records.bytes.len() {
            let open = self.open.take().map_or_else(|| self.begin(framing, &records.bytes), Ok)?;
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
                self.shift(self.keep)?;
            }
        }
        Ok(())
    }
}

impl Endpoint for RotatingFile {
    fn write(&mut self, payload: &mut Payload<'_>) -> Result<(), Failure> {
        self.follow_path(payload.framing())?;
        let written = payload.formatted.iter().try_for_each(|formatted| {
            self.append_to_open(formatted, payload.framing()).map(|()| payload.delivered += 1)
        });
        if payload.durable {
            self.sync().inspect_err(|_| payload.delivered = 0)?;
            // Deleted or emptied meanwhile, so these go into the next file.
            let is_gone = |open: &Open| {
                open.file.metadata().is_ok_and(|held| held.nlink() == 0 || held.len() < open.size)
            };
            if self.open.as_ref().is_some_and(is_gone) {
                payload.delivered = 0;
            }
        }
        Ok(written?)
    }

    fn needs_sync(&self) -> bool {
        self.open.as_ref().is_some_and(|open| open.needs_sync)
    }

    fn sync(&mut self) -> io::Result<()> {
        self.open.as_mut().map_or(Ok(()), Open::sync)
    }

    fn close(&mut self, framing: &Framing) -> io::Result<()> {
        let Some(mut open) = self.open.take() else { return Ok(()) };
        open.append(&framing.footer).and(open.sync())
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
    fn another_header_begins_another_file() {
        let dir = tempfile::tempdir().unwrap();
        for header in ["a,b\n", "a,b\n", "a\n"] {
            write_lines(dir.path(), 100, &framing(header, ""), &["1\n"]);
        }
        assert_eq!(contents(dir.path()), ["a,b\n1\n1\n", "a\n1\n"]);
    }

    #[test]
    fn the_very_next_record_follows_a_file_that_was_moved_deleted_or_emptied() {
        let rotations: [fn(&Path) -> io::Result<()>; 3] = [
            |file| fs::rename(file, file.with_extension("old")),
            |file| fs::remove_file(file),
            |file| fs::write(file, ""),
        ];
        for rotate in rotations {
            let (dir, framing) = (tempfile::tempdir().unwrap(), framing("head\n", ""));
            let mut file = RotatingFile::new(dir.path(), Path::new("out"), 100, 2).unwrap();
            let line =
                |text: &str| Formatted { bytes: text.into(), ends: vec![2], rejections: vec![] };
            file.append(&line("a\n"), &framing).unwrap();
            rotate(&dir.path().join("out")).unwrap();
            file.append(&line("b\n"), &framing).unwrap();
            assert_eq!(contents(dir.path()), ["head\nb\n"]);
        }
    }

    #[test]
    fn a_link_out_of_the_folder_is_refused() {
        let (dir, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        std::os::unix::fs::symlink(outside.path(), dir.path().join("away")).unwrap();
        assert!(RotatingFile::new(dir.path(), Path::new("away/sub/out"), 100, 1).is_err());
        assert_eq!(fs::read_dir(outside.path()).unwrap().count(), 0);
    }
}
