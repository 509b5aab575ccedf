//! What a part gives to one that comes before it in the way of the data. The shard carries them.

use foldhash::HashMap;
use trapline_config::{Name, Scope};
use trapline_model::Oid;
use trapline_model::time::Micros;
use trapline_profile::Choice;

use super::ids::{AgentId, MonitorId, Target};

/// From the scheduler to the poller.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PollStart {
    pub target: Target,
    /// When it should have begun.
    pub since: Micros,
    /// It only looks whether a silent agent is back, and so has no retries.
    pub is_probe: bool,
}

/// From the poller to the scheduler.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PollEnd {
    pub target: Target,
    pub failed: bool,
    /// Before it failed, if it did.
    pub had_values: bool,
}

/// From an identification: which monitors with `match` serve an agent. Both lists are sorted, and
/// the others do not.
#[derive(Debug, PartialEq)]
pub struct Verdict {
    pub identification: Target,
    /// When its poll was due.
    pub since: Micros,
    pub matched: Vec<MonitorId>,
    /// The agent did not say enough. With each: whether it never has.
    pub undecided: Vec<(MonitorId, bool)>,
    /// Those of `matched` that have profiles.
    pub profiled: Vec<Profiled>,
}

/// A monitor's profiles for one device, and which of their OIDs that has.
#[derive(Debug, PartialEq)]
pub struct Profiled {
    pub monitor: MonitorId,
    pub choices: Vec<Choice>,
    /// It has those that are true here, and has not answered for those that are false.
    pub oids: HashMap<Oid, bool>,
}

/// From a filter to the scheduler.
pub struct Event {
    pub name: Name,
    pub scope: Scope,
    pub monitor: MonitorId,
    pub is_from_trap: bool,
    /// Each once, and whether only the first value of a series has raised it.
    pub agents: Vec<(AgentId, bool)>,
}
