//! Reading and resetting the counters of a running host.

use std::mem::take;

use trapline_config::Kind;
use trapline_delivery::RaisedAlert;
use trapline_model::time::micros;
use trapline_sandbox::Report;

use crate::Control;
use crate::status::{ModuleStatus, Status, Summary};

impl Control {
    /// Since the latest reset.
    pub fn status(&self) -> Status {
        let (mut baseline, mut status) = (self.baseline.lock(), self.totals());
        if let Some(baseline) = &mut *baseline {
            baseline.keep_what_lasts_in(&status);
            status.subtract(baseline);
        }
        status
    }

    /// Nothing is set to zero: the counts of now are taken off later ones.
    pub fn reset_status(&self) -> Status {
        let (mut baseline, mut status) = (self.baseline.lock(), self.totals());
        let totals = baseline.insert(status.clone());
        status.subtract(totals);
        status
    }

    /// Call it after a change, before new counts can pass for the old ones.
    pub(super) fn review_baseline(&self) {
        self.baseline
            .lock()
            .iter_mut()
            .for_each(|baseline| baseline.keep_what_lasts_in(&self.totals()));
    }

    /// Since the start.
    pub fn totals(&self) -> Status {
        let Summary { revision, entries, modules, outdated_sets, .. } = self.summary.lock().clone();
        let (mut engine, mut delivery) = (self.engine.status(), self.delivery.status());
        let mut ledger = take(&mut engine.ledger);
        ledger.splice(1..1, self.cluster.as_ref().map(|cluster| cluster.counters()));
        ledger.extend((entries.get(&Kind::Alarms) > Some(&0)).then(|| self.alarms.counters()));
        ledger.append(&mut delivery.ledger);
        let modules = modules.into_iter().map(|(name, module)| {
            let Report { batches, rows, seconds, faults, quarantined, .. } =
                module.health().report();
            ModuleStatus { name, batches, rows, seconds, faults, quarantined }
        });
        let uptime_seconds = self.started.elapsed().as_secs();
        Status {
            version: env!("CARGO_PKG_VERSION").into(),
            uptime_seconds,
            counted_seconds: uptime_seconds,
            revision,
            entries,
            outdated_sets,
            sources: self.source_statuses(),
            engine,
            delivery,
            modules: modules.collect(),
            ledger,
        }
    }

    pub fn recent_alerts(&self) -> Vec<RaisedAlert> {
        self.delivery.recent_alerts()
    }

    /// Raises an alert for the drops since the last call. Call it about twice a second.
    pub fn report_drops(&self) {
        // Counts are read under the lock: older ones, seen after newer, would look like a reset.
        let mut drops = self.drops.lock();
        self.engine.refusal_alerts().into_iter().for_each(|alert| self.delivery.alert(alert));
        for alert in drops.check(micros(self.started.elapsed()), &self.totals().ledger) {
            self.delivery.alert(alert);
        }
    }
}
