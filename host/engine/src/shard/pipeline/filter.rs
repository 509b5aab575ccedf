//! One use of a filter: its instance, the candidate that shadows it, and how one version takes over
//! from another.

use std::sync::Arc;

use trapline_config::FilterUse;
use trapline_model::ledger::Stage;
use trapline_model::time::{MILLISECOND, Micros, Now};
use trapline_sandbox::{Fault, FilterInstance, Module, Verdict};

use super::call::Call;
use super::derivation::Derivations;
use super::held::HeldInforms;
use super::records::SeriesSource;

pub struct Filter {
    pub usage: FilterUse,
    pub current: Runner,
    /// It is asked all that the current version is, and its answers are only compared.
    pub shadow: Option<Runner>,
    pub counters: Stage,
    pub held: HeldInforms,
    pub derivations: Derivations,
}

pub struct Runner {
    pub module: Arc<Module>,
    /// None before the first rows, and after a fault.
    instance: Option<FilterInstance>,
    wake_at: Option<Micros>,
}

/// Why there is no verdict.
pub enum FilterError {
    Fault(Fault),
    /// The fault has put the module in quarantine for this long.
    Quarantining(Fault, Micros),
    Quarantined,
}

impl Runner {
    pub fn new(module: Arc<Module>) -> Self {
        Self { module, instance: None, wake_at: None }
    }

    /// None where the call is of no concern to it.
    fn call(
        &mut self,
        now: Now,
        usage: &FilterUse,
        call: Call<'_>,
        source: &dyn SeriesSource,
    ) -> Option<Result<Verdict, FilterError>> {
        let concerned = match call {
            Call::Process(..) => true,
            Call::Wake => self.wake_at.is_some_and(|time| time <= now.steady),
            Call::Retire(_) | Call::Close => self.instance.is_some(),
        };
        if !concerned {
            return None;
        }
        // An instance that has missed a call has stale state, so it is put back only on success.
        let (instance, _) = (self.instance.take(), self.wake_at.take());
        if !self.module.health().admits(now.steady) {
            return Some(Err(FilterError::Quarantined));
        }
        let answer = || {
            let mut instance = instance.map_or_else(|| self.module.filter(&usage.params), Ok)?;
            let verdict = match call {
                Call::Process(rows, series, offset) => {
                    let groups = self.module.sees_table_rows().then(|| source.group(rows, series));
                    let groups = groups.unwrap_or_default();
                    instance.process(Now { offset, ..now }, rows, series, groups.borrow())
                }
                Call::Retire(series) => instance.retire(now.steady, series),
                Call::Wake => instance.wake(now.steady, false),
                Call::Close => instance.wake(now.steady, true),
            }?;
            verdict.check_series(|series| source.exists(series)).map(|()| (instance, verdict))
        };
        Some(match answer() {
            Ok((instance, verdict)) => {
                // A filter that asks to be woken in the past must not keep the shard to itself.
                let earliest =
                    now.steady + if matches!(call, Call::Wake) { MILLISECOND } else { 0 };
                (self.instance, self.wake_at) =
                    (Some(instance), verdict.wake_at.map(|time| time.max(earliest)));
                Ok(verdict)
            }
            Err(fault) => {
                self.module.note_fault(&fault);
                Err(match self.module.health().strike(now.steady) {
                    Some(length) => FilterError::Quarantining(fault, length),
                    None => FilterError::Fault(fault),
                })
            }
        })
    }

    /// A runner of `module` with this one's state, where that can be carried over.
    pub fn successor(&mut self, now: Now, usage: &FilterUse, module: &Arc<Module>) -> Self {
        let mut next = Self::new(module.clone());
        let Some(instance) = &mut self.instance else { return next };
        let snapshot = instance.snapshot();
        if snapshot.is_err() {
            (self.instance, self.wake_at) = (None, None);
        }
        let restored = match snapshot {
            Ok(Some(snapshot)) => module
                .filter(&usage.params)
                .and_then(|mut instance| instance.restore(&snapshot).map(|()| instance))
                .map_err(|fault| format!("the new version does not take the snapshot: {fault}")),
            Ok(None) => Err("the version before offers no snapshot".into()),
            Err(fault) => Err(format!("the version before failed to give a snapshot: {fault}")),
        };
        module.health().note_handover(restored.map(|instance| {
            (next.instance, next.wake_at) = (Some(instance), Some(now.steady));
        }));
        next
    }

    pub fn has_state(&self) -> bool {
        self.instance.is_some()
    }
}

impl Filter {
    pub fn new(stage: &'static str, usage: FilterUse, module: Arc<Module>) -> Self {
        Self {
            usage,
            current: Runner::new(module),
            shadow: None,
            counters: Stage::new(stage, ""),
            derivations: Derivations::default(),
            held: HeldInforms::default(),
        }
    }

    /// What the current version answers, if the call is of concern to it.
    pub fn call(
        &mut self,
        now: Now,
        call: Call<'_>,
        source: &dyn SeriesSource,
    ) -> Option<Result<Verdict, FilterError>> {
        let answer = self.current.call(now, &self.usage, call, source);
        if let Some(shadow) = &mut self.shadow {
            let other = shadow.call(now, &self.usage, call, source);
            let verdicts = [&answer, &other].map(|answer| answer.as_ref()?.as_ref().ok());
            match (call, verdicts) {
                (Call::Process(rows, ..), [Some(current), Some(candidate)]) => {
                    shadow.module.comparison().add_verdicts(rows, [current, candidate]);
                }
                _ => shadow.module.comparison().add_unprompted(verdicts),
            }
        }
        answer
    }

    /// A candidate starts from the current state, so that only its own ways show as differences.
    pub fn set_shadow(&mut self, now: Now, candidate: Option<&Arc<Module>>) {
        let same = self
            .shadow
            .take()
            .filter(|old| candidate.is_some_and(|new| Arc::ptr_eq(&old.module, new)));
        self.shadow = same.or_else(|| Some(self.current.successor(now, &self.usage, candidate?)));
    }

    pub fn wake_at(&self) -> Option<Micros> {
        self.shadow.iter().chain([&self.current]).filter_map(|runner| runner.wake_at).min()
    }
}
