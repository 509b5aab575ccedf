//! Looking at earlier revisions, and going back to one.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trapline_config::{Change, Difference, Document};
use trapline_store::{Error as StoreError, Revision};

use super::{Applied, ApplyError, ApplyOptions, Control, Precondition};

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Revisions {
    /// The latest first.
    pub items: Vec<Revision>,
    /// The `before` of the next page, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<u64>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct RevisionWithDiff {
    #[serde(flatten)]
    pub revision: Revision,
    pub diff: Vec<Difference>,
}

impl Control {
    pub fn revisions(&self, before: u64, limit: usize) -> Result<Revisions, ApplyError> {
        let state = self.state.lock();
        let mut all = (state.store.revisions(before))
            .filter(|one| !matches!(one, Err(StoreError::Forgotten(_))));
        let items = all.by_ref().take(limit).collect::<Result<Vec<_>, _>>()?;
        Ok(Revisions { next: all.next().and(items.last()).map(|last| last.revision), items })
    }

    pub fn revision(
        &self,
        number: u64,
        offset: usize,
        limit: usize,
    ) -> Result<RevisionWithDiff, ApplyError> {
        let (revision, changes) = self.state.lock().store.changes_of(number, offset)?;
        let diff = changes.take(limit).map(|change| change.map(|change| change.show(true)));
        Ok(RevisionWithDiff { revision, diff: diff.collect::<Result<_, _>>()? })
    }

    /// Makes the entries what they were after that revision. It is checked as any change is.
    pub fn roll_back_to(
        &self,
        target: u64,
        condition: &Precondition,
        options: &ApplyOptions,
    ) -> Result<Applied, ApplyError> {
        let mut state = self.begin_change(options.dry_run)?;
        let current = state.store.revision();
        if target > current {
            return Err(ApplyError::Missing(format!(
                "there is no revision {target}; the latest is {current}"
            )));
        }
        condition.check(Some(current))?;
        let mut then = BTreeMap::new();
        for revision in (target + 1..=current).rev() {
            let (_, changes) =
                state.store.changes_of(revision, 0).map_err(|error| match error {
                    StoreError::Forgotten(_) => ApplyError::Conflict(format!(
                        "the history goes back only to revision {revision}"
                    )),
                    StoreError::OtherKey(_) => ApplyError::Conflict(error.to_string()),
                    other => other.into(),
                })?;
            for change in changes {
                let Change { kind, name, before, .. } = change?;
                then.insert((kind, name), before);
            }
        }
        let document =
            Document::of(then.into_iter().map(|((kind, name), entry)| (kind, name, entry)));
        self.change(&mut state, document, &options.noting(format!("rollback to {target}")))
    }
}
