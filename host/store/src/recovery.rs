//! Finds the store as it was last acknowledged, and changes no file in doing so.
//!
//! A commit goes to the journal, then to the database, and then its number goes to the head. Any two
//! of the three are enough. A store of format 1 or 2 has the database alone, and only its history
//! can show that it has lost something.

use std::path::Path;

use crate::database::{self, DB_DIR};
use crate::files::JOURNAL_FILE;
use crate::history::History;
use crate::journal::{self, HEAD_FILE};
use crate::pairs::{Commit, Pairs};
use crate::{Error, uploads};

pub(crate) struct Recovered {
    pub pairs: Pairs,
    /// Where the journal's sound frames end, if the pairs are theirs.
    pub journal_length: Option<u64>,
    /// Whether the head vouches for them.
    has_head: bool,
    /// The file that was found missing or damaged.
    pub damaged: Option<&'static str>,
}

pub(crate) fn recover(data_dir: &Path) -> Result<Recovered, Error> {
    let (head, journal) = (journal::read_head(data_dir), journal::replay(data_dir));
    let reaches = |pairs: &Pairs, least| {
        Commit::stated_in(pairs).is_some_and(|commit| commit.number >= least)
    };
    let found = |pairs, journal_length, damaged| {
        Ok(Recovered { pairs, journal_length, has_head: head.is_some(), damaged })
    };
    let lost = |names: &[&str]| {
        let paths = names.iter().map(|name| data_dir.join(name).display().to_string());
        Err(Error::Lost(format!("{} cannot be read whole", Vec::from_iter(paths).join(" and "))))
    };
    if head.is_some_and(|head| reaches(&journal.pairs, head)) {
        return found(journal.pairs, Some(journal.length), None);
    }
    let is_whole = |pairs: &Pairs| {
        Commit::stated_in(pairs).is_none_or(|stated| stated == Commit::of(stated.number, pairs))
    };
    let has_database_alone =
        ![HEAD_FILE, JOURNAL_FILE].iter().any(|name| data_dir.join(name).exists());
    match (head, database::salvage(data_dir)?.filter(is_whole)) {
        (Some(head), Some(pairs)) if reaches(&pairs, head) => {
            found(pairs, None, Some(JOURNAL_FILE))
        }
        (Some(_), _) => lost(&[JOURNAL_FILE, DB_DIR]),
        (None, None) if has_database_alone => lost(&[DB_DIR]),
        (None, None) => lost(&[HEAD_FILE, DB_DIR]),
        (None, Some(pairs)) => match Commit::stated_in(&pairs) {
            None if has_database_alone => found(pairs, None, None),
            stated if reaches(&journal.pairs, stated.unwrap_or_default().number) => {
                found(journal.pairs, Some(journal.length), Some(HEAD_FILE))
            }
            _ => lost(&[HEAD_FILE, JOURNAL_FILE]),
        },
    }
}

impl Recovered {
    /// Refuses a store that is older than the files beside it, which it would write over.
    pub fn check_is_latest(
        &self,
        data_dir: &Path,
        history: &History,
        revision: u64,
        is_node: bool,
    ) -> Result<(), Error> {
        // The history is written first, so a crash leaves it ahead: by one revision, or by many on
        // a node that was joining or catching up.
        let lead = match self.has_head {
            true if is_node || revision == 0 => u64::MAX,
            true => 1,
            false => 0,
        };
        let store = data_dir.join(DB_DIR);
        let uploads = data_dir.join(uploads::FOLDERS[0]);
        if history.latest() > revision.saturating_add(lead) {
            let (history, latest) = (history.folder().into(), history.latest());
            Err(Error::BehindHistory { store, revision, history, latest })
        } else if self.pairs.is_empty()
            && uploads.read_dir().is_ok_and(|mut files| files.next().is_some())
        {
            let (store, uploads) = (store.display(), uploads.display());
            Err(Error::Lost(format!("{store} is missing or empty, though {uploads} has uploads")))
        } else {
            Ok(())
        }
    }
}
