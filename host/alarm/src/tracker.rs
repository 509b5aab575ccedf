//! One rule on one agent: from faults that begin and end to alarms that are raised and cleared.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashSet;
use trapline_config::{Alarm, Monitor};
use trapline_model::Name;
use trapline_model::time::{Micros, Now, SECOND, micros};

use crate::instance::{Evidence, Fault, Id, Instance, Key};
use crate::{Notice, Reason, Source};

/// Alarms that stand, wait for `for`, or have only just cleared.
pub(crate) const MAX_INSTANCES: usize = 300_000;
/// Past this many, an agent that has its share of one rule gets no more.
pub(crate) const CROWDED: usize = 200_000;
pub(crate) const SHARE: usize = 1_000;
/// Rows of one rule on one agent that are remembered for `has-been`.
const MAX_ARMED_ROWS: usize = 100_000;
/// Longer than a poll takes by default.
const TRAP_MEMORY: Micros = 900 * SECOND;

pub(crate) struct Rule {
    pub name: Name,
    pub spec: Arc<Alarm>,
    pub monitor: Option<Arc<Monitor>>,
    /// Stands for what its keys mean.
    pub basis: u32,
}

#[derive(Default)]
pub(crate) struct RuleState {
    pub instances: BTreeMap<Key, Instance>,
    /// The rows that have met `has-been`, in order, each as [`row_number`] gives it.
    pub armed: Vec<u32>,
    /// When the latest complete poll began, by the steady clock. Older traps do not count.
    pub polled_at: Option<Micros>,
    /// The one that gives the values, or [`Source::ANY`] if several do.
    pub source: Option<Source>,
}

impl RuleState {
    pub fn is_empty(&self) -> bool {
        self.instances.is_empty() && self.armed.is_empty() && self.polled_at.is_none()
    }
}

/// With its port's name where that is known, since a restart may give the index to another port.
pub(crate) fn row_number(key: &str, port: Option<&str>) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    [key, "\n", port.unwrap_or_default()].iter().for_each(|part| hasher.update(part.as_bytes()));
    hasher.finalize()
}

/// What all rules and agents share.
#[derive(Default)]
pub(crate) struct Effects {
    /// By the wall clock, since they outlast the process.
    pub timers: BTreeSet<(Micros, Id)>,
    pub instances: usize,
    pub standing: usize,
    /// Faults that found no room.
    pub refused: u64,
    pub notices: Vec<Notice>,
    /// What is to be stored again: faults, and by agent and alarm the armed rows.
    pub changed: HashSet<Id>,
    pub rearmed: HashSet<(Name, Name)>,
    pub departed: Vec<Name>,
    line: String,
}

impl Effects {
    pub fn announce(&mut self, now: Now, id: &Id, fault: &Fault, cleared: Option<Reason>) {
        let Some(notice) = fault.notice(now, (&id.agent, &id.alarm)) else { return };
        self.standing = if cleared.is_some() { self.standing - 1 } else { self.standing + 1 };
        self.notices.push(Notice { cleared, ..notice });
        self.changed.insert(id.clone());
    }

    /// Clears its alarm, if that stands.
    pub fn end(&mut self, now: Now, id: &Id, instance: &mut Instance, reason: Reason) {
        if let Some(fault) = instance.fault.take() {
            self.announce(now, id, &fault, Some(reason));
            self.changed.insert(id.clone());
        }
    }

    pub fn set_timer(&mut self, id: &Id, instance: &mut Instance, time: Option<Micros>) {
        if instance.timer != time {
            if let Some(old) = std::mem::replace(&mut instance.timer, time) {
                self.timers.remove(&(old, id.clone()));
            }
            self.timers.extend(time.map(|time| (time, id.clone())));
        }
    }

    /// For one that is taken out of its rule's state.
    pub fn forget(&mut self, id: &Id, instance: &mut Instance) {
        self.set_timer(id, instance, None);
        self.instances -= 1;
    }
}

impl Fault {
    /// None unless its alarm stands.
    pub(crate) fn notice(&self, now: Now, (agent, alarm): (&Name, &Name)) -> Option<Notice> {
        Some(Notice {
            since: self.since?,
            alarm: alarm.clone(),
            agent: agent.clone(),
            time: now.wall(),
            cleared: None,
            description: self.description.clone(),
        })
    }
}

pub(crate) struct Tracker<'a> {
    pub now: Now,
    pub agent: &'a Name,
    pub rule: &'a Rule,
    /// An alarm for the whole agent stands for this rule's, which stay as they are.
    pub is_masked: bool,
    pub state: &'a mut RuleState,
    pub effects: &'a mut Effects,
}

impl Tracker<'_> {
    pub fn fault(&self, key: &str) -> Option<&Fault> {
        self.state.instances.get(key)?.fault.as_ref()
    }

    pub fn is_armed(&self, number: u32) -> bool {
        self.state.armed.binary_search(&number).is_ok()
    }

    /// Says whether the row of that [`row_number`] has met `has-been`.
    pub fn arm(&mut self, number: u32, is_armed: bool) {
        let armed = &mut self.state.armed;
        let has_room = armed.len() < MAX_ARMED_ROWS;
        match (armed.binary_search(&number), is_armed) {
            (Err(at), true) if has_room => armed.insert(at, number),
            (Ok(at), false) => _ = armed.remove(at),
            _ => return,
        }
        self.effects.rearmed.insert((self.agent.clone(), self.rule.name.clone()));
    }

    /// The fault is there. `trap_at` is when the trap that says so came.
    pub fn begin(&mut self, key: &str, evidence: Evidence<'_>, trap_at: Option<Micros>) {
        let (rule, now) = (self.rule, self.now.wall());
        let is_taken = self.update(key, |instance, id, effects| {
            let (description, template) = evidence.describe(&rule.spec, &mut effects.line);
            let before =
                instance.fault.as_ref().map(|old| (old.is_present, old.source, old.template));
            let fault = match &mut instance.fault {
                // A trap knows less of a row than its polls do.
                Some(fault) if evidence.source.is_none() && fault.source.is_some() => fault,
                Some(fault) => {
                    fault.reword(description, template);
                    fault
                }
                none => none.insert(Fault {
                    is_present: false,
                    changed_at: now,
                    confirmed_at: now,
                    since: None,
                    is_damped: false,
                    ended_by: Reason::default(),
                    source: None,
                    basis: rule.basis,
                    template,
                    description: Arc::new(description),
                }),
            };
            if !std::mem::replace(&mut fault.is_present, true) {
                fault.changed_at = now;
                if let Some(damping) = &rule.spec.damping {
                    let (onsets, most) = (&mut instance.onsets, usize::from(damping.raises));
                    onsets.retain(|&then| now - then < micros(damping.within));
                    onsets.drain(..(onsets.len() + 1).saturating_sub(most));
                    onsets.push(now);
                    fault.is_damped |= onsets.len() == most;
                }
            }
            (fault.confirmed_at, fault.source) = (now, evidence.source.or(fault.source));
            (instance.is_doubtful, instance.gone_at, instance.misses) = (false, None, 0);
            instance.trap_at = trap_at;
            let is_prolonged = rule.spec.expire.is_some() && rule.spec.watch.is_none();
            if is_prolonged || before != Some((true, fault.source, fault.template)) {
                effects.changed.insert(id.clone());
            }
        });
        self.effects.refused += u64::from(!is_taken);
    }

    /// The fault is not there. Only a trap's or a poll's word is subject to damping.
    pub fn end(&mut self, key: &str, reason: Reason, trap_at: Option<Micros>) {
        if trap_at.is_none() && !self.state.instances.contains_key(key) {
            return;
        }
        let now = self.now;
        self.update(key, |instance, id, effects| {
            (instance.trap_at, instance.gone_at, instance.misses) = (trap_at, None, 0);
            let may_wait = matches!(reason, Reason::Trap | Reason::Poll);
            match instance
                .fault
                .as_mut()
                .filter(|one| may_wait && one.is_damped && one.since.is_some())
            {
                Some(fault) if fault.is_present => {
                    (fault.is_present, fault.changed_at) = (false, now.wall());
                    fault.ended_by = reason;
                    effects.changed.insert(id.clone());
                }
                Some(_) => {}
                None => effects.end(now, id, instance, reason),
            }
        });
    }

    /// Changes an instance, and then does what is due. False if there is no room for a new one.
    pub fn update(
        &mut self,
        key: &str,
        change: impl FnOnce(&mut Instance, &Id, &mut Effects),
    ) -> bool {
        let (key, mut instance) = match self.state.instances.remove_entry(key) {
            Some(known) => known,
            None if self.has_room() => {
                self.effects.instances += 1;
                (key.into(), Instance::default())
            }
            None => return false,
        };
        let id = Id { agent: self.agent.clone(), alarm: self.rule.name.clone(), key };
        change(&mut instance, &id, self.effects);
        let timer = self.settle(&id, &mut instance);
        if instance.fault.is_some() || timer.is_some() {
            self.effects.set_timer(&id, &mut instance, timer);
            self.state.instances.insert(id.key, instance);
        } else {
            self.effects.forget(&id, &mut instance);
        }
        true
    }

    /// There is one for each agent at most, so silence always finds room.
    fn has_room(&self) -> bool {
        let most = if self.state.instances.len() < SHARE { MAX_INSTANCES } else { CROWDED };
        self.effects.instances < most || self.rule.spec.is_for_silence()
    }

    /// Gives the time at which there will be more to do.
    fn settle(&mut self, id: &Id, instance: &mut Instance) -> Option<Micros> {
        let (now, spec) = (self.now, &self.rule.spec);
        let is_due = |time: Micros| time <= now.wall();
        if let Some(fault) = &mut instance.fault {
            if self.is_masked {
                return None;
            }
            let hold = spec.damping.as_ref().map_or(0, |damping| micros(damping.hold));
            let expiry = spec.expire.map(|expire| fault.confirmed_at + micros(expire));
            let ends = [
                instance.gone_at.map(|time| (time, Reason::RowGone)),
                (!fault.is_present).then_some((fault.changed_at + hold, fault.ended_by)),
                expiry.map(|time| (time, Reason::Expired)),
            ];
            match ends.into_iter().flatten().min_by_key(|end| end.0) {
                Some((time, reason)) if is_due(time) => self.effects.end(now, id, instance, reason),
                end => {
                    let is_waiting = fault.since.is_none() && !instance.is_doubtful;
                    let mut raise = is_waiting.then_some(fault.changed_at + micros(spec.delay));
                    if raise.take_if(|time| is_due(*time)).is_some() {
                        fault.since = Some(fault.changed_at);
                        self.effects.announce(now, id, fault, None);
                    }
                    return raise.into_iter().chain(end.map(|end| end.0)).min();
                }
            }
        }
        let within = spec.damping.as_ref().map_or(0, |damping| micros(damping.within));
        let for_damping = instance.onsets.last().map(|latest| latest + within);
        let for_polls = instance.trap_at.map(|time| time + now.offset + TRAP_MEMORY);
        for_damping.max(for_polls).filter(|&time| !is_due(time))
    }
}
