//! Why an agent has the data that it has: which monitors serve it, and where their values go.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trapline_config::{
    Cadence, Config, FilterUse, Monitor, Name, START_EVENT, Schedule, Selection, Tables,
    TrapMonitor,
};
use trapline_delivery::Taker;
use trapline_engine::{Condition, Examination, Monitoring, ProfileInUse, Vitals};
use trapline_model::batch::Kind;
use trapline_model::units::format_duration;

use super::poll_error::PollError;
use super::polling::{LastPoll, no_agent};
use super::steps::{ModuleStep, steps, steps_of_profiles};
use super::summary::AgentSummary;
use crate::{ApplyError, Control, Status};

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Explanation {
    #[serde(flatten)]
    pub agent: AgentSummary,
    /// All that keeps data from arriving, that of the monitors too. Empty if nothing does.
    pub problems: Vec<String>,
    /// Those that serve the agent come first.
    pub monitors: Vec<ExplainedMonitor>,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
pub struct ExplainedMonitor {
    pub name: Name,
    /// `poll` or `trap`.
    pub kind: String,
    pub serves: bool,
    pub why: String,
    /// What sets off its polls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub when: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_poll: Option<LastPoll>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<PollError>,
    pub profiles: Vec<ProfileInUse>,
    pub transforms: Vec<ModuleStep>,
    pub filters: Vec<ModuleStep>,
    pub outputs: Vec<Taker>,
    pub problems: Vec<String>,
}

/// The configuration but for its agents, so that no change waits for an explanation.
struct Entries {
    monitors: BTreeMap<Name, Arc<Monitor>>,
    trap_monitors: BTreeMap<Name, Arc<TrapMonitor>>,
    schedules: BTreeMap<Name, Arc<Schedule>>,
    has_outputs: bool,
}

impl Entries {
    fn of(config: &Config) -> Self {
        Self {
            monitors: config.monitors.clone(),
            trap_monitors: config.trap_monitors.clone(),
            schedules: config.schedules.clone(),
            has_outputs: !config.outputs.is_empty(),
        }
    }

    fn when(&self, monitor: &Monitor) -> String {
        let mut occasions = Vec::new();
        for event in &monitor.on {
            let (all, before) = (self.schedules.iter(), occasions.len());
            for (name, schedule) in
                all.filter(|&(name, it)| it.event.as_ref().unwrap_or(name) == event)
            {
                let cadence = match &schedule.cadence {
                    Cadence::Every(interval) => format!("every {}", format_duration(*interval)),
                    Cadence::Cron(cron) => format!("at {cron}"),
                };
                let window = if schedule.window.is_some() { ", within its window" } else { "" };
                occasions.push(format!("{cadence} (schedule {name}{window})"));
            }
            if &**event == START_EVENT {
                occasions.push("at the start".into());
            } else if occasions.len() == before {
                occasions.push(format!("on the event {event}"));
            }
        }
        occasions.join(", ")
    }
}

/// Whether a monitor is for the agent, by the configuration alone, and why.
fn choice(is_enabled: bool, selection: &Selection, agent: &Vitals) -> (bool, String) {
    let is_included = selection.includes(&agent.name, &agent.config);
    let why = match (selection, is_included) {
        _ if !is_enabled => return (false, "the monitor is paused".into()),
        (_, true) if !agent.config.enabled => return (false, "the agent is paused".into()),
        (Selection::All, _) => "it is for all agents".into(),
        (Selection::Named(_), true) => "its `agents` name this agent".into(),
        (Selection::Named(_), false) => "its `agents` do not name this agent".into(),
        (Selection::Labelled(wanted), _) => {
            let has = |label: &(&str, &str)| agent.config.labels.iter().any(|own| own == *label);
            let told = wanted.iter().filter(|label| is_included || !has(label));
            let labels =
                Vec::from_iter(told.map(|(key, value)| format!("{key}={value}"))).join(", ");
            let verb = if is_included { "has" } else { "lacks" };
            format!("the agent {verb} the labels that it selects: {labels}")
        }
    };
    (is_included, why)
}

impl ExplainedMonitor {
    fn new(name: &Name, kind: &str, (serves, why): (bool, String)) -> Self {
        Self { name: name.clone(), kind: kind.into(), serves, why, ..Self::default() }
    }

    /// Adds what the polls have shown. `has_values` is of any of the agent's monitors.
    fn add_polls(&mut self, monitor: &Monitor, polls: Monitoring, has_values: bool) {
        let test = if monitor.matching.is_some() { "`match`" } else { "profiles" };
        let is_tested = monitor.matching.is_some() || !monitor.profiles.is_empty();
        if !polls.matches {
            (self.serves, self.why) = (false, format!("the device does not fit its {test}"));
            return;
        } else if !polls.is_decided {
            self.why += &format!(", but the device has not yet said enough for its {test}");
        } else if is_tested {
            self.why += &format!(", and the device fits its {test}");
        }
        self.error = polls.failure.map(PollError::from);
        (self.last_poll, self.profiles) = (polls.last_poll.map(LastPoll::from), polls.profiles);
        let when = self.when.as_deref().unwrap_or_default();
        let Tables { conditions, where_any, except, .. } = &monitor.tables;
        let chooses_rows = !(conditions.is_empty() && where_any.is_empty() && except.is_empty());
        self.problems.extend(match (&self.error, &self.last_poll) {
            (Some(error), _) => Some(error.message.clone()),
            (None, None) => Some(format!("No poll has ended yet. It is polled {when}.")),
            // Such as the monitor for 32-bit counters, on a device that has those of 64 bits.
            (None, Some(poll)) if poll.values == 0 && chooses_rows && has_values => {
                self.why += ", though no row meets its conditions";
                None
            }
            (None, Some(poll)) if poll.values == 0 && polls.is_decided => Some(
                "The device answers, but gave no value: it may lack these OIDs, or hide them from this credential, or `where` may leave out every row.".into(),
            ),
            _ => None,
        });
    }

    /// Adds the way that its records go.
    fn add_route(&mut self, mut outputs: Vec<Taker>, has_outputs: bool, status: &Status) {
        for output in &mut outputs {
            let queues = status.delivery.outputs.iter();
            let mut own = queues.filter(|queue| queue.name.split('+').next() == Some(&output.name));
            output.error = own.find_map(|queue| queue.error.clone());
            let failure = |error| format!("The output {} is not delivering: {error}", output.name);
            self.problems.extend(output.error.as_ref().map(failure));
        }
        for step in self.transforms.iter().chain(&self.filters).filter(|step| step.dropped > 0) {
            let ModuleStep { module, dropped, .. } = step;
            self.problems
                .push(format!("The module {module} has failed, and lost {dropped} records."));
        }
        if outputs.is_empty() {
            let cause = match has_outputs {
                true => "no output of a fitting type has it in `monitors`",
                false => "there is no output",
            };
            self.problems.push(format!("No output takes its records: {cause}."));
        }
        self.outputs = outputs;
    }
}

/// Each once, with the monitors that have it.
fn problems_of(monitors: &[ExplainedMonitor]) -> Vec<String> {
    let mut all: Vec<(&String, Vec<&str>)> = Vec::new();
    for monitor in monitors {
        for problem in &monitor.problems {
            match all.iter_mut().find(|(known, _)| *known == problem) {
                Some((_, names)) => names.push(&monitor.name),
                None => all.push((problem, vec![&monitor.name])),
            }
        }
    }
    all.into_iter().map(|(problem, names)| format!("{}: {problem}", names.join(", "))).collect()
}

impl Control {
    /// It asks the device nothing.
    pub fn explain_agent(&self, name: &str) -> Result<Explanation, ApplyError> {
        let Examination { vitals, monitors: polls, .. } =
            self.engine.examine(name.into()).ok_or_else(|| no_agent(name))?;
        let has_values = polls.iter().filter_map(|one| one.last_poll).any(|poll| poll.values > 0);
        let mut polls = BTreeMap::from_iter(polls.into_iter().map(|one| (one.name.clone(), one)));
        let (entries, status) = (self.read(|config, _| Entries::of(config)), self.status());
        let route = |monitor: &mut ExplainedMonitor, kind, filters: &[FilterUse]| {
            if monitor.serves {
                monitor.filters = steps(&status.ledger, ("filter", &monitor.name), filters);
                let takers = self.delivery.takers(&monitor.name, kind);
                monitor.add_route(takers, entries.has_outputs, &status);
            }
        };
        let mut monitors = Vec::new();
        for (name, spec) in &entries.monitors {
            let mut monitor =
                ExplainedMonitor::new(name, "poll", choice(spec.enabled, &spec.selection, &vitals));
            monitor.when = Some(entries.when(spec));
            let polls = polls.remove(name);
            let transforms = match &polls {
                Some(polls) if !spec.profiles.is_empty() => {
                    let uses = Vec::from_iter(polls.section_transforms());
                    steps_of_profiles(&status.ledger, name, &uses)
                }
                _ => steps(&status.ledger, ("transform", name), &spec.transforms),
            };
            polls.into_iter().for_each(|polls| monitor.add_polls(spec, polls, has_values));
            if monitor.serves {
                monitor.transforms = transforms;
            }
            route(&mut monitor, Kind::Value, &spec.filters);
            monitors.push(monitor);
        }
        let is_served = monitors.iter().any(|monitor| monitor.serves);
        for (name, spec) in &entries.trap_monitors {
            let mut monitor =
                ExplainedMonitor::new(name, "trap", choice(spec.enabled, &spec.selection, &vitals));
            route(&mut monitor, Kind::Trap, &spec.filters);
            monitors.push(monitor);
        }
        monitors.sort_by_key(|monitor| !monitor.serves);

        let mut problems = Vec::from_iter(self.why_not_polled(&vitals));
        if !is_served && vitals.condition != Condition::Paused {
            problems.push(match entries.monitors.is_empty() {
                true => "Nothing polls the agent, since there is no monitor; `trapline enable` adds some.".into(),
                false => "No monitor serves the agent; each says why not.".into(),
            });
        }
        let agent = self.summary_of(vitals);
        problems.extend(
            agent.refused_traps.as_ref().map(|refused| format!("The agent: {}.", refused.message)),
        );
        problems.extend(problems_of(&monitors));
        Ok(Explanation { agent, problems, monitors })
    }
}
