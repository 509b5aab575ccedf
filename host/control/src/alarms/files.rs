//! The alarms in the data directory: a journal, kept twice, so that either file mends the other.
//!
//! Changes are appended to both, and the first is synced. Once they have outgrown the state, and at
//! each start, both are written anew from memory.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use trapline_alarm::journal::{self, End, HEADER, Recovered};
use trapline_alarm::{Change, Saved};
use trapline_model::Alert;
use trapline_model::time::{Micros, SECOND};

const NAMES: [&str; 2] = ["journal", "journal.copy"];
/// They may grow by this much and by their size when they were new.
const SLACK_BYTES: usize = 1 << 20;
const CHANGES_IN_A_FRAME: usize = 256;
const RETRY: Micros = 5 * SECOND;

pub(super) struct Files {
    folder: PathBuf,
    /// None before the first write, and after one that has failed.
    open: Option<[File; 2]>,
    last_frame: u64,
    room: usize,
    /// They lack something, and are to be written anew at this time.
    rewrite_at: Option<Micros>,
    is_failing: bool,
}

impl Files {
    pub fn new(data_dir: &Path) -> Self {
        let folder = data_dir.join("alarms");
        Self { folder, open: None, last_frame: 0, room: 0, rewrite_at: None, is_failing: false }
    }

    /// Also gives an alert if both files are damaged.
    pub fn read(&mut self) -> (Saved, Option<Alert>) {
        let paths = NAMES.map(|name| self.folder.join(name));
        if !paths.iter().any(|path| path.exists()) {
            return Default::default();
        }
        let read = |path: PathBuf| (journal::read(&fs::read(&path).unwrap_or_default()), path);
        let mut both = paths.map(read);
        both.sort_by_key(|(found, _)| (found.last_frame, found.end == End::Sound));
        let [(worse, other), (Recovered { saved, last_frame, end }, path)] = both;
        (self.last_frame, self.rewrite_at) = (last_frame, Some(0));
        if worse.end != End::Sound || worse.last_frame < last_frame {
            let [other, path] = [other.display(), path.display()];
            tracing::warn!("{other} is not whole, and is made again from {path}");
        }
        // A crash cuts one of them at most.
        if end == End::Sound || (end == End::Cut && worse.end == End::Sound) {
            return (saved, None);
        }
        let aside = self.folder.join("journal.damaged");
        let _ = fs::copy(&path, &aside);
        let message = format!(
            "{} and its copy are damaged, or from a later release; alarms that they held may be \
            missing until they are raised again. It is kept as {}",
            path.display(),
            aside.display()
        );
        (saved, Some(Alert::new("alarms-damaged", message)))
    }

    /// `snapshot` gives the whole state with these changes in it. Gives an alert if that fails,
    /// and did not the last time.
    pub fn write(
        &mut self,
        now: Micros,
        (changes, must_sync): (&[Change], bool),
        snapshot: impl FnOnce() -> Vec<Change>,
    ) -> Option<Alert> {
        let outcome = match self.rewrite_at {
            Some(time) if now < time => return None,
            None if changes.is_empty() => return None,
            None if self.open.is_some() && self.room > 0 => self.append(changes, must_sync),
            _ => self.rewrite(&snapshot()),
        };
        self.rewrite_at = outcome.is_err().then_some(now + RETRY);
        let was_failing = std::mem::replace(&mut self.is_failing, outcome.is_err());
        outcome.err().filter(|_| !was_failing).map(|error| {
            let message = format!(
                "cannot write {}, so a restart would lose changes of alarms: {error}",
                self.folder.display()
            );
            Alert::new("alarms-failing", message)
        })
    }

    fn append(&mut self, changes: &[Change], must_sync: bool) -> io::Result<()> {
        let mut frame = Vec::new();
        self.last_frame += 1;
        journal::write_frame(self.last_frame, changes, &mut frame);
        self.room = self.room.saturating_sub(frame.len());
        let Some([first, copy]) = &mut self.open else { return Ok(()) };
        first.write_all(&frame)?;
        copy.write_all(&frame)?;
        if must_sync { first.sync_data() } else { Ok(()) }
    }

    fn rewrite(&mut self, changes: &[Change]) -> io::Result<()> {
        self.open = None;
        let mut bytes = HEADER.to_vec();
        // The last frame is empty, so that there is one.
        for part in changes.chunks(CHANGES_IN_A_FRAME).chain([&[][..]]) {
            self.last_frame += 1;
            journal::write_frame(self.last_frame, part, &mut bytes);
        }
        fs::create_dir_all(&self.folder)?;
        let [first, copy] = NAMES.map(|name| {
            let path = self.folder.join(name);
            trapline_store::replace_file(&path, &bytes).map_err(io::Error::other)?;
            File::options().append(true).open(path)
        });
        (self.open, self.room) = (Some([first?, copy?]), bytes.len() + SLACK_BYTES);
        Ok(())
    }
}
