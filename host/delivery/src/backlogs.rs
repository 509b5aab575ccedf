//! What an operator can do with a backlog: look at it, send it again, move it, or delete it.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trapline_config::{Output, Quoted};
use trapline_model::Alert;

use crate::disk::Idle;
use crate::output_queue::OutputQueue;
use crate::route::queue_names;
use crate::{Backlog, Delivery};

/// The records that were queued again, moved or deleted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Affected {
    pub queued_records: u64,
    pub rejected_records: u64,
    /// Those for which the queue has no room yet. Ask again once it has shrunk.
    pub remaining_records: u64,
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BacklogError {
    #[error("there is no output or orphaned backlog {}", Quoted(.0))]
    Unknown(String),
    #[error("there is no output {}; create it first", Quoted(.0))]
    NoOutput(String),
    #[error("{} is an output; only the backlog of one that was deleted can be moved", Quoted(.0))]
    NotOrphaned(String),
    #[error("the output {} is gone; create it again, or move its backlog to another", Quoted(.0))]
    Orphaned(String),
    #[error("cannot move the spool's files: {0}")]
    Disk(#[from] io::Error),
}

/// Calls that change a backlog must not overlap with one another, or with a change of outputs.
impl Delivery {
    fn output_queue(&self, name: &str) -> Option<Arc<OutputQueue>> {
        self.queues().into_iter().find(|output_queue| output_queue.name == name)
    }

    /// Call once the outputs are installed. What else lies in the data folder has lost its output.
    pub fn find_orphans(&self) {
        for kind in [Idle::Orphan, Idle::Rejected] {
            for name in
                self.disk.names(kind).iter().filter(|name| self.output_queue(name).is_none())
            {
                self.load(kind, name);
            }
        }
        self.disk.make_room(0);
        self.orphans().iter().for_each(|orphan| self.announce_orphan(orphan));
    }

    pub(crate) fn load(&self, kind: Idle, name: &str) {
        self.report_damage(name, self.disk.load(kind, name));
    }

    pub(crate) fn announce_orphan(&self, orphan: &Backlog) {
        let (name, count) = (&orphan.name, orphan.queued_records + orphan.rejected_records);
        let message = format!(
            "output {name} is gone, and its {count} records are kept; see `trapline output list`"
        );
        let alert = Alert::new("backlog-orphaned", message).about("output", name);
        self.alert(Alert { count: Some(count), ..alert });
    }

    /// The outputs, and then the orphans.
    pub fn backlogs(&self) -> Vec<Backlog> {
        let status = self.status();
        let of_outputs = status.outputs.into_iter().map(|output| Backlog {
            name: output.name,
            orphaned: false,
            queued_records: output.queued_records,
            rejected_records: output.rejected_records,
            spool_bytes: output.spool_bytes + output.rejected_bytes,
        });
        of_outputs.chain(status.orphans).collect()
    }

    pub(crate) fn orphans(&self) -> Vec<Backlog> {
        let (sizes, queues) = (self.disk.sizes(), self.queues());
        let mut names: BTreeSet<_> = sizes.keys().map(|(_, name)| name.clone()).collect();
        names.retain(|name| queues.iter().all(|output_queue| output_queue.name != *name));
        let describe = |name: String| {
            let [queued, rejected] = [Idle::Orphan, Idle::Rejected]
                .map(|kind| sizes.get(&(kind, name.clone())).copied().unwrap_or_default());
            Backlog {
                name,
                orphaned: true,
                queued_records: queued.records,
                rejected_records: rejected.records,
                spool_bytes: queued.bytes + rejected.bytes,
            }
        };
        names.into_iter().map(describe).collect()
    }

    /// The backlogs that have no output once each of these has changed from one entry to the other.
    pub fn orphaned_by<'a>(
        &self,
        changes: impl Iterator<Item = (&'a str, &'a Output, Option<&'a Output>)>,
    ) -> Vec<Backlog> {
        let mut gone = BTreeSet::new();
        for (name, before, after) in changes {
            let staying = after.map(|after| queue_names(name, after)).unwrap_or_default();
            gone.extend(queue_names(name, before).into_iter().filter(|one| !staying.contains(one)));
        }
        let mut backlogs = if gone.is_empty() { Vec::new() } else { self.backlogs() };
        backlogs.retain(|one| {
            gone.contains(&one.name) && one.queued_records + one.rejected_records > 0
        });
        backlogs.into_iter().map(|one| Backlog { orphaned: true, ..one }).collect()
    }

    fn find(&self, name: &str) -> Result<Backlog, BacklogError> {
        let found = self.backlogs().into_iter().find(|backlog| backlog.name == name);
        found.ok_or_else(|| BacklogError::Unknown(name.into()))
    }

    fn idle_records(&self, kind: Idle, name: &str) -> u64 {
        self.disk.sizes().get(&(kind, name.into())).map_or(0, |size| size.records)
    }

    /// Queues an output's rejected records again, ahead of those that wait.
    pub fn retry(&self, name: &str) -> Result<Affected, BacklogError> {
        self.find(name)?;
        let output_queue =
            self.output_queue(name).ok_or_else(|| BacklogError::Orphaned(name.into()))?;
        let (rejected_records, remaining_records) = output_queue.take_over(Idle::Rejected, name)?;
        Ok(Affected { rejected_records, remaining_records, ..Affected::default() })
    }

    /// Gives an orphan's records to an output. Those that waited go ahead of its own.
    pub fn move_backlog(&self, old: &str, new: &str) -> Result<Affected, BacklogError> {
        if !self.find(old)?.orphaned {
            return Err(BacklogError::NotOrphaned(old.into()));
        }
        let output_queue =
            self.output_queue(new).ok_or_else(|| BacklogError::NoOutput(new.into()))?;
        let (queued_records, _) = output_queue.take_over(Idle::Orphan, old)?;
        let rejected_records = self.disk.move_rejected(old, new)?;
        let remaining_records = self.idle_records(Idle::Orphan, old);
        Ok(Affected { queued_records, rejected_records, remaining_records })
    }

    /// Deletes a backlog, or only its rejected records.
    pub fn discard(&self, name: &str, only_rejected: bool) -> Result<Affected, BacklogError> {
        self.find(name)?;
        let queued_records = match self.output_queue(name) {
            _ if only_rejected => 0,
            Some(output_queue) => output_queue.discard(),
            None => self.disk.discard(Idle::Orphan, name),
        };
        let rejected_records = self.disk.discard(Idle::Rejected, name);
        Ok(Affected { queued_records, rejected_records, remaining_records: 0 })
    }
}
