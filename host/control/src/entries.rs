//! Applying a document, and reading, putting and deleting one entry.

use trapline_config::{Config, Document, Entry, Kind};

use crate::state::State;
use crate::{Applied, ApplyError, ApplyOptions, Control, Precondition};

impl Control {
    /// Makes all of a document's changes or none. Once it returns, they are on disk.
    pub fn apply(&self, document: Document, options: &ApplyOptions) -> Result<Applied, ApplyError> {
        self.apply_if(document, &Precondition::default(), options)
    }

    pub fn apply_if(
        &self,
        document: Document,
        condition: &Precondition,
        options: &ApplyOptions,
    ) -> Result<Applied, ApplyError> {
        let mut state = self.begin_change(options.dry_run)?;
        condition.check(Some(state.store.revision()))?;
        self.change(&mut state, document, options)
    }

    /// Also gives the revision that last changed the entry.
    pub fn put(
        &self,
        (kind, name): (Kind, &str),
        entry: Document,
        condition: &Precondition,
        options: &ApplyOptions,
    ) -> Result<(Applied, Option<u64>), ApplyError> {
        let mut state = self.begin_change(options.dry_run)?;
        condition.check(state.store.revision_of(kind, name)?)?;
        let applied = self.change(&mut state, entry, options)?;
        Ok((applied, state.store.revision_of(kind, name)?))
    }

    pub fn delete(
        &self,
        (kind, name): (Kind, &str),
        condition: &Precondition,
        options: &ApplyOptions,
    ) -> Result<Applied, ApplyError> {
        let mut state = self.begin_change(options.dry_run)?;
        condition.check(Some(state.entry(kind, name)?.1))?;
        if kind == Kind::Agents {
            self.check_stays_deleted(&state.config, name)?;
        }
        self.change(&mut state, Document::delete(kind, name), options)
    }

    /// An entry, and the revision that last changed it.
    pub fn get(&self, kind: Kind, name: &str) -> Result<(Entry, u64), ApplyError> {
        self.state.lock().entry(kind, name)
    }

    /// Lends out the configuration and its revision.
    pub fn read<T>(&self, read: impl FnOnce(&Config, u64) -> T) -> T {
        let state = self.state.lock();
        read(&state.config, state.store.revision())
    }
}

impl State {
    fn entry(&self, kind: Kind, name: &str) -> Result<(Entry, u64), ApplyError> {
        let found = self.config.get(kind, name).zip(self.store.revision_of(kind, name)?);
        found.ok_or_else(|| ApplyError::NotFound(kind, name.into()))
    }
}
