//! Storing an edit: its files and its revision first, and then the one write that makes it count.

use crate::history::RevisionRecord;
use crate::pairs::Batch;
use crate::{Edit, Error, Store, uploads};

impl Store {
    /// Returns once the edit would survive a power cut, with the revision then in force.
    pub fn commit(&mut self, edit: &Edit) -> Result<u64, Error> {
        let (revision, mut batch) = (edit.revision_after(self.revision), Batch::default());
        edit.contents.iter().try_for_each(|content| self.add_file(content))?;
        RevisionRecord::of(revision, edit)?
            .iter()
            .try_for_each(|record| self.add_revision(record))?;
        let changes = edit.changes.iter().map(|change| (change, revision));
        self.stage_entries(&mut batch, revision, changes)?;
        for (kind, name, upload) in &edit.uploads {
            uploads::stage(&mut batch, &kind.key(name), upload.as_ref())?;
        }
        self.write(batch)?;
        self.revision = revision;
        if !edit.uploads.is_empty() {
            self.delete_unused_files();
        }
        Ok(revision)
    }
}
