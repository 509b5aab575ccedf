//! One run of a source, from its start to its alerts.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use trapline_config::{
    Action, Address, Agent, Config, Credential, Document, Entry, Kind, Name, Source, SourceMethod,
};
use trapline_model::Alert;

use super::{ScanProgress, Slot};
use crate::request::now;
use crate::{Applied, ApplyError, ApplyOptions, Control};

/// An inventory that is down for a moment should not cost a whole interval.
const RETRY: Duration = Duration::from_secs(60);
const MAX_NOTES: usize = 20;

pub struct Run {
    pub name: Name,
    pub source: Arc<Source>,
    pub credentials: Vec<Arc<Credential>>,
    pub approved: BTreeSet<Name>,
    /// As the last run left it.
    pub unanswered: HashSet<Address>,
    pub is_cancelled: AtomicBool,
    pub progress: Mutex<Option<ScanProgress>>,
}

/// What a run that has got to its end leaves.
#[derive(Default)]
pub struct Outcome {
    pub found: usize,
    pub applied: Option<Applied>,
    pub held: BTreeSet<Name>,
    /// Devices of an inventory that have taken no credential so far.
    pub unanswered: HashSet<Address>,
    pub notes: Vec<String>,
}

#[derive(Default)]
pub struct LastRun {
    pub runs: u64,
    pub ended: Option<String>,
    pub succeeded: Option<String>,
    pub seconds: Option<f64>,
    pub error: Option<String>,
    pub found: usize,
    /// Created, updated and deleted.
    pub changes: [usize; 3],
    /// The agents whose removal waits for approval.
    pub held: BTreeSet<Name>,
    pub unanswered: HashSet<Address>,
    pub notes: Vec<String>,
}

pub fn put_agent((name, agent): (Name, Agent)) -> (Kind, Name, Option<Entry>) {
    (Kind::Agents, name, Some(Entry::Agent(agent.into())))
}

impl Control {
    pub(super) fn start_run(self: &Arc<Self>, name: &Name, slot: &mut Slot) {
        let run = Arc::new(Run {
            name: name.clone(),
            source: slot.source.clone(),
            credentials: slot.credentials.clone(),
            approved: std::mem::take(&mut slot.approved),
            unanswered: slot.last.unanswered.clone(),
            is_cancelled: false.into(),
            progress: Mutex::default(),
        });
        (slot.running, slot.is_requested) = (Some(run.clone()), false);
        let (control, began) = (self.clone(), Instant::now());
        let work = move || {
            let outcome = match &run.source.method {
                SourceMethod::Scan(scan) => control.run_scan(&run, scan),
                _ => control.run_sync(&run),
            };
            let mut slots = control.sources.slots.lock();
            if let Some(slot) = slots.get_mut(&run.name).filter(|_| control.may_go_on(&run)) {
                control.end_run(&run.name, slot, began, outcome);
                control.sources.changed.notify_all();
            }
        };
        if let Err(error) = thread::Builder::new().name("source".into()).spawn(work) {
            self.end_run(name, slot, began, Err(format!("cannot start a thread: {error}")));
        }
    }

    pub(super) fn may_go_on(&self, run: &Run) -> bool {
        !run.is_cancelled.load(Relaxed) && !self.is_stopping()
    }

    fn end_run(
        &self,
        name: &str,
        slot: &mut Slot,
        began: Instant,
        outcome: Result<Outcome, String>,
    ) {
        let (last, every) = (&mut slot.last, slot.source.method.every());
        let is_retried = outcome.is_err() && slot.source.method.server().is_some();
        (slot.running, slot.due) =
            (None, Instant::now() + if is_retried { every.min(RETRY) } else { every });
        (last.runs, last.ended, last.changes) = (last.runs + 1, Some(now()), [0; 3]);
        last.seconds = Some(began.elapsed().as_millis() as f64 / 1000.0);
        let alert = |reason, message| {
            self.delivery.alert(Alert::new(reason, message).about("source", name))
        };
        let Outcome { found, applied, held, unanswered, mut notes } = match outcome {
            Ok(outcome) => outcome,
            Err(error) => {
                if last.error.as_ref() != Some(&error) {
                    alert("source-failing", format!("source {name} has changed nothing: {error}"));
                }
                return last.error = Some(error);
            }
        };
        if held.is_empty() {
            last.succeeded = last.ended.clone();
        } else if held != last.held {
            let count = held.len();
            alert(
                "source-held",
                format!(
                    "source {name} would remove {count} agents, and has changed nothing; if that is right, \
                run `trapline source approve {name}`"
                ),
            );
        }
        if notes.len() > MAX_NOTES {
            let more = notes.drain(MAX_NOTES..).count();
            notes.push(format!("and {more} more"));
        }
        let diff = applied.map(|applied| applied.diff).unwrap_or_default();
        last.changes = [Action::Create, Action::Update, Action::Delete]
            .map(|action| diff.iter().filter(|change| change.action == action).count());
        (last.error, last.found, last.held, last.unanswered, last.notes) =
            (None, found, held, unanswered, notes);
    }

    /// `plan` gives no document where there is nothing to change, and then no lock of the cluster
    /// is taken. Otherwise it is called again, on what is in force under that lock.
    pub(super) fn apply_plan<T>(
        &self,
        options: &ApplyOptions,
        plan: impl Fn(&Config) -> Result<(Option<Document>, T), ApplyError>,
    ) -> Result<(Option<Applied>, T), ApplyError> {
        if let (None, outcome) = self.read(|config, _| plan(config))? {
            return Ok((None, outcome));
        }
        let mut state = self.begin_change(options.dry_run)?;
        let (document, outcome) = plan(&state.config)?;
        let applied = document.map(|document| self.change(&mut state, document, options));
        Ok((applied.transpose()?, outcome))
    }
}

impl Run {
    pub fn options(&self) -> ApplyOptions {
        let note = if self.approved.is_empty() { self.source.method.word() } else { "approved" };
        ApplyOptions::by(&format!("source {}", self.name)).noting(note.into())
    }

    /// Call it under the lock of the change, where the source cannot change any more.
    pub fn check_current(&self) -> Result<(), ApplyError> {
        match self.is_cancelled.load(Relaxed) {
            true => Err(ApplyError::Conflict("the source has changed".into())),
            false => Ok(()),
        }
    }
}
