//! What a module has cost and how it has failed, over all of its instances.

use std::collections::VecDeque;
use std::time::Duration;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trapline_model::time::{Micros, SECOND};

use crate::error::Fault;

/// This many faults within the window put a module in quarantine.
const FAULTS: usize = 5;
const WINDOW: Micros = 60 * SECOND;
/// Each quarantine lasts twice as long as the one that it follows closely.
const FIRST_QUARANTINE: Micros = 60 * SECOND;
const LONGEST_QUARANTINE: Micros = 3600 * SECOND;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Report {
    pub batches: u64,
    pub rows: u64,
    /// Time in the sandbox, the copying in and out included.
    pub nanos_per_row: u64,
    /// All of that time.
    pub seconds: f64,
    pub faults: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_fault: Option<String>,
    pub quarantined: bool,
}

#[derive(Default)]
pub struct Health(Mutex<State>);

#[derive(Default)]
struct State {
    report: Report,
    spent: Duration,
    recent_faults: VecDeque<Micros>,
    /// Faults that were noted and are not the module's own, whose strikes are still to come.
    excused: u64,
    /// When the latest quarantine ends, and its length.
    quarantine: Option<(Micros, Micros)>,
    handovers: (bool, Option<String>),
}

impl Health {
    pub fn report(&self) -> Report {
        let state = self.0.lock();
        let nanos = state.spent.as_nanos().checked_div(state.report.rows.into());
        let (nanos_per_row, seconds) = (nanos.unwrap_or(0) as u64, state.spent.as_secs_f64());
        Report { nanos_per_row, seconds, ..state.report.clone() }
    }

    /// False while the module is in quarantine, and must not be called.
    pub fn admits(&self, now: Micros) -> bool {
        let mut state = self.0.lock();
        state.report.quarantined = state.quarantine.is_some_and(|(end, _)| now < end);
        !state.report.quarantined
    }

    /// Counts a fault towards a quarantine, and gives its length if this one begins it. Just after
    /// a quarantine, one fault is enough for the next.
    ///
    /// Call [`Module::note_fault`](crate::Module::note_fault) first: a [`Fault::Shared`] or a
    /// [`Fault::NoRoom`] then does not count.
    pub fn strike(&self, now: Micros) -> Option<Micros> {
        let mut state = self.0.lock();
        if let Some(rest) = state.excused.checked_sub(1) {
            state.excused = rest;
            return None;
        }
        state.recent_faults.retain(|&then| now < then + WINDOW);
        state.recent_faults.push_back(now);
        let length = match state.quarantine {
            Some((end, _)) if now < end => None,
            Some((end, length)) if now < end + WINDOW => Some(LONGEST_QUARANTINE.min(length * 2)),
            _ => (state.recent_faults.len() >= FAULTS).then_some(FIRST_QUARANTINE),
        }?;
        (state.quarantine, state.report.quarantined) = (Some((now + length, length)), true);
        Some(length)
    }

    /// An instance has taken over the state of another version, or this is why it has not.
    pub fn note_handover(&self, outcome: Result<(), String>) {
        let (carried_over, refusal) = &mut self.0.lock().handovers;
        *carried_over |= outcome.is_ok();
        *refusal = refusal.take().or(outcome.err());
    }

    /// Since this was last asked: whether any instance took over state, and why one did not.
    pub fn take_handovers(&self) -> (bool, Option<String>) {
        std::mem::take(&mut self.0.lock().handovers)
    }

    pub(crate) fn note_work(&self, rows: usize, spent: Duration) {
        let mut state = self.0.lock();
        state.report.batches += 1;
        state.report.rows += rows as u64;
        state.spent += spent;
    }

    pub(crate) fn excuse(&self) {
        self.0.lock().excused += 1;
    }

    pub(crate) fn note_fault(&self, fault: &Fault) {
        let report = &mut self.0.lock().report;
        (report.faults, report.last_fault) = (report.faults + 1, Some(fault.to_string()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_faults_in_quick_succession_quarantine_and_a_relapse_doubles_it() {
        let health = Health::default();
        let strike = |second| health.strike(second * SECOND).map(|length| length / SECOND);
        assert!((0..20).all(|round| strike(round * 20).is_none()));
        assert_eq!([1000, 1001, 1002, 1003, 1004].map(strike), [None, None, None, None, Some(60)]);
        assert!(!health.admits(1063 * SECOND) && health.report().quarantined);
        assert!(health.admits(1064 * SECOND) && !health.report().quarantined);
        assert_eq!([1070, 1071, 2000].map(strike), [Some(120), None, None]);
    }
}
