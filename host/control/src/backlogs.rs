//! The records that wait on this host's disk. They are no part of the configuration, nor of a cluster.

use trapline_config::{Change, Config, Entry, Name};
use trapline_delivery::{Affected, Backlog, BacklogError, Delivery};
use trapline_engine::FilterReplay;
use trapline_model::{AckToken, Batch, Sink};

use super::Control;

impl Control {
    pub fn backlogs(&self) -> Vec<Backlog> {
        self.delivery.backlogs()
    }

    /// No output changes meanwhile.
    pub fn change_backlog(
        &self,
        change: impl FnOnce(&Delivery) -> Result<Affected, BacklogError>,
    ) -> Result<Affected, BacklogError> {
        let _no_apply = self.state.lock();
        change(&self.delivery)
    }

    /// Before or after the changes are made.
    pub(super) fn orphaned_by(&self, changes: &[Change]) -> Vec<Backlog> {
        self.delivery.orphaned_by(changes.iter().filter_map(|change| {
            let Some(Entry::Output(before)) = &change.before else { return None };
            let after =
                if let Some(Entry::Output(after)) = &change.after { Some(&**after) } else { None };
            Some((&*change.name, &**before, after))
        }))
    }

    /// Asks each filter again about the informs that it had not passed when the host crashed, and
    /// closes it, so that it gives up what it holds.
    pub(super) fn replay_journal(&self, config: &Config) {
        let mut entries = self.delivery.recover_journal();
        let use_of = |(rows, _): &(Batch, AckToken)| (rows.monitor.clone(), rows.filter.clone());
        while let Some(first) = entries.first().map(use_of) {
            let (rows, stored): (Vec<_>, Vec<_>) =
                entries.extract_if(.., |entry| use_of(entry) == first).unzip();
            let acks = [AckToken::new(move |_| stored.into_iter().for_each(AckToken::done))];
            let records = self.filter_again(config, &first, &rows);
            for batch in records.unwrap_or_else(|| rows.iter().map(Batch::unfiltered).collect()) {
                self.delivery.send(batch, &acks);
            }
        }
    }

    /// None if the filter is gone, or fails.
    fn filter_again(
        &self,
        config: &Config,
        (monitor, filter): &(Name, Name),
        rows: &[Batch],
    ) -> Option<Vec<Batch>> {
        let (name, ordinal) = filter.split_once('#').unwrap_or((filter, "1"));
        let (monitor, module) = (config.trap_monitors.get(monitor)?, self.modules.get(name).ok()?);
        let mut uses = monitor.filters.iter().filter(|usage| &*usage.module == name);
        let usage = uses.nth(ordinal.parse::<usize>().ok()?.checked_sub(1)?)?;
        let mut replay = FilterReplay::new(name, module, usage.params.clone());
        rows.iter().for_each(|rows| replay.feed(rows));
        let outcome = Some(replay.finish()).filter(|outcome| outcome.faults.is_empty())?;
        let records = outcome.records.into_iter();
        Some(records.map(|batch| Batch { priority: monitor.priority, ..batch }).collect())
    }
}
