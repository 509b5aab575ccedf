//! All alarms of a collector.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use trapline_config::{Agent, Alarm, Monitor};
use trapline_model::batch::{Kind, Row};
use trapline_model::message::Topic;
use trapline_model::time::{Micros, Now, SECOND};
use trapline_model::{Batch, Name};

use crate::condition::varbind_meets;
use crate::instance::{Evidence, Key, PORT};
use crate::tracker::{Effects, Rule, RuleState, Tracker, row_number};
use crate::{Notice, PollReport, Reason, Source, TrapMark, TrapReport};

/// A section of a profile that is made anew polls again within this time.
const UNPOLLED_GRACE: Micros = 90 * SECOND;

#[derive(Default)]
pub struct Alarms {
    pub(crate) rules: BTreeMap<Name, Arc<Rule>>,
    pub(crate) agents: HashMap<Name, AgentState>,
    pub(crate) effects: Effects,
}

#[derive(Default)]
pub(crate) struct AgentState {
    /// By the wall clock, when what is stored of it last changed.
    pub updated: Micros,
    pub rules: Vec<(Name, RuleState)>,
}

impl AgentState {
    pub fn rule(&self, name: &str) -> Option<&RuleState> {
        self.rules.iter().find(|(own, _)| **own == *name).map(|(_, state)| state)
    }
}

/// What happens.
impl Alarms {
    /// Call [`review`](Self::review) afterwards.
    pub fn set_rules(
        &mut self,
        alarms: &BTreeMap<Name, Arc<Alarm>>,
        monitors: &BTreeMap<Name, Arc<Monitor>>,
    ) {
        let rule = |(name, spec): (&Name, &Arc<Alarm>)| {
            let value = spec.watch.as_ref().and_then(|watch| watch.test.name.as_deref());
            let kind = match (spec.is_for_silence(), spec.has_traps()) {
                (true, _) => "silence",
                (_, true) => "traps",
                _ => "",
            };
            let label = spec.watch.as_ref().and_then(|watch| watch.key.as_deref());
            let parts =
                [Some(kind), spec.monitor().map(|name| &**name), value, spec.key.as_deref(), label];
            let mut parts = Vec::from(parts.map(Option::unwrap_or_default));
            // With no polls, nothing would clear what other traps have raised.
            let traps = spec.raise.iter().filter(|_| spec.watch.is_none());
            parts.extend(traps.map(|trigger| &*trigger.trap));
            let basis = crc32fast::hash(parts.join("/").as_bytes());
            let monitor = spec.monitor().and_then(|name| monitors.get(name)).cloned();
            (
                name.clone(),
                Arc::new(Rule { name: name.clone(), spec: spec.clone(), monitor, basis }),
            )
        };
        self.rules = alarms.iter().map(rule).collect();
    }

    pub fn handle_traps(&mut self, now: Now, report: &TrapReport) {
        for TrapMark { row, alarm, agent, config, key, raises, time } in &report.marks {
            let Some((trap, rule)) = report.rows.record(*row).zip(self.rules.get(alarm).cloned())
            else {
                continue;
            };
            let (spec, key) = (&rule.spec, &**key);
            let is_excepted = spec.unless.iter().any(|one| varbind_meets(&one.test, trap));
            self.track(now, agent, &rule, |tracker| {
                if !is_excepted && spec.watch.as_ref().is_some_and(|one| !one.has_been.is_empty()) {
                    tracker.arm(row_number(key, None), true);
                }
                if tracker.is_masked || tracker.state.polled_at > Some(*time) {
                    return;
                }
                let trap_at = spec.watch.is_some().then_some(*time);
                let topic = Topic { record: trap, index: key };
                match (*raises, is_excepted) {
                    (true, false) => {
                        tracker.begin(
                            key,
                            Evidence { topic, agent: config, source: None },
                            trap_at,
                        );
                    }
                    (true, true) => tracker.end(key, Reason::Excepted, trap_at),
                    (false, _) => tracker.end(key, Reason::Trap, trap_at),
                }
            });
        }
    }

    pub fn handle_poll(&mut self, now: Now, poll: &PollReport) {
        let watches = |spec: &Alarm| spec.monitor() == Some(&poll.monitor);
        for rule in self.rules_for((&poll.agent, &poll.config), watches) {
            self.track(now, &poll.agent, &rule, |tracker| tracker.handle_poll(poll));
        }
    }

    pub fn handle_health(&mut self, now: Now, agent: &Name, config: &Agent, is_down: bool) {
        let was_masked = self.is_masked(agent);
        for rule in self.rules_for((agent, config), Alarm::is_for_silence) {
            self.track(now, agent, &rule, |tracker| {
                if !is_down {
                    return tracker.end("", Reason::Poll, None);
                }
                let mut rows = Batch::default();
                let subject = rows.add_subject(agent, config.labels.iter());
                let object = rows.add_object("", "", "");
                rows.push(Row { kind: Kind::Unreachable, subject, object, ..Row::default() });
                for record in rows.records() {
                    let (topic, source) = (Topic { record, index: "" }, Some(Source::ANY));
                    tracker.begin("", Evidence { topic, agent: config, source }, None);
                }
            });
        }
        if is_down || was_masked {
            self.doubt(now, agent, was_masked && !is_down);
        }
    }

    /// What polls have said of an agent is old. With `starts_afresh`, so are its timers.
    pub(crate) fn doubt(&mut self, now: Now, agent: &Name, starts_afresh: bool) {
        self.each_instance(now, agent, |tracker, key| {
            let is_polled = tracker.rule.monitor.is_some();
            tracker.update(key, |instance, _, _| {
                instance.is_doubtful |= is_polled;
                if let Some(fault) = instance.fault.as_mut().filter(|_| is_polled && starts_afresh)
                {
                    fault.confirmed_at = now.wall();
                    fault.changed_at = if fault.is_present { fault.changed_at } else { now.wall() };
                }
            });
        });
    }

    pub fn handle_unpolled(&mut self, now: Now, agent: &Name, source: Source) {
        self.each_instance(now, agent, |tracker, key| {
            if tracker.fault(key).is_some_and(|fault| fault.source == Some(source)) {
                tracker.update(key, |one, _, _| one.gone_at = Some(now.wall() + UNPOLLED_GRACE));
            }
        });
    }

    /// Ends standing alarms by hand: all of that name on the agent, or those of one index. A row
    /// must meet `has-been` anew.
    pub fn clear(
        &mut self,
        now: Now,
        agent: &Name,
        alarm: &str,
        index: Option<&str>,
    ) -> Vec<Notice> {
        let before = self.effects.notices.len();
        self.each_instance(now, agent, |tracker, key| {
            let standing = tracker.fault(key).filter(|fault| fault.since.is_some());
            let is_meant = |own: &str| index.is_none_or(|index| index == own);
            if *tracker.rule.name == *alarm
                && standing.is_some_and(|one| is_meant(&one.description.index))
            {
                let port = standing.and_then(|fault| fault.description.label(PORT));
                for row in [row_number(key, port), row_number(key, None)] {
                    tracker.arm(row, false);
                }
                tracker.end(
                    key,
                    Reason::ByHand,
                    tracker.rule.monitor.is_some().then_some(now.steady),
                );
            }
        });
        self.effects.notices[before..].to_vec()
    }

    pub fn advance(&mut self, now: Now) {
        while self.deadline().is_some_and(|time| time <= now.wall()) {
            let Some((_, id)) = self.effects.timers.pop_first() else { return };
            let Some(rule) = self.rules.get(&id.alarm).cloned() else { continue };
            self.track(now, &id.agent, &rule, |tracker| {
                tracker.update(&id.key, |instance, _, _| instance.timer = None);
            });
        }
    }

    /// By the wall clock.
    pub fn deadline(&self) -> Option<Micros> {
        self.effects.timers.first().map(|(time, _)| *time)
    }

    fn rules_for(
        &self,
        (agent, config): (&str, &Agent),
        is_wanted: impl Fn(&Alarm) -> bool,
    ) -> Vec<Arc<Rule>> {
        let fits = |rule: &&Arc<Rule>| {
            is_wanted(&rule.spec) && rule.spec.selection.includes(agent, config)
        };
        self.rules.values().filter(fits).cloned().collect()
    }

    /// Whether an alarm says that the agent is down.
    fn is_masked(&self, agent: &str) -> bool {
        self.agents.get(agent).into_iter().flat_map(|agent| &agent.rules).any(|(name, state)| {
            let fault = state.instances.get("").and_then(|instance| instance.fault.as_ref());
            fault.is_some_and(|fault| fault.is_present && fault.since.is_some())
                && self.rules.get(name).is_some_and(|rule| rule.spec.is_for_silence())
        })
    }

    pub(crate) fn each_instance(
        &mut self,
        now: Now,
        agent: &Name,
        mut work: impl FnMut(&mut Tracker<'_>, &Key),
    ) {
        let states = self.agents.get(agent).into_iter().flat_map(|agent| &agent.rules);
        let in_use = states.filter(|(_, state)| !state.instances.is_empty());
        for rule in Vec::from_iter(in_use.filter_map(|(name, _)| self.rules.get(name).cloned())) {
            self.track(now, agent, &rule, |tracker| {
                let keys = Vec::from_iter(tracker.state.instances.keys().cloned());
                keys.iter().for_each(|key| work(tracker, key));
            });
        }
    }

    /// An agent on which a rule has found nothing takes no memory.
    fn track(&mut self, now: Now, agent: &Name, rule: &Rule, work: impl FnOnce(&mut Tracker<'_>)) {
        // A UPS that answers no poll can still say that it is on battery.
        let is_for_agent = rule.spec.has_traps() && rule.spec.key.is_none();
        let is_masked = rule.monitor.is_some() && !is_for_agent && self.is_masked(agent);
        let known = self.agents.get_mut(agent).and_then(|agent| {
            let at = agent.rules.iter().position(|(name, _)| *name == rule.name)?;
            Some(agent.rules.swap_remove(at).1)
        });
        let (mut state, effects) = (known.unwrap_or_default(), &mut self.effects);
        work(&mut Tracker { now, agent, rule, is_masked, state: &mut state, effects });
        if !state.is_empty() {
            let rules = &mut self.agents.entry(agent.clone()).or_default().rules;
            rules.reserve_exact(1);
            rules.push((rule.name.clone(), state));
        }
    }
}

/// What has come of it.
impl Alarms {
    pub fn has_rules(&self) -> bool {
        !self.rules.is_empty()
    }

    /// The alarms that were raised and cleared, in order.
    pub fn take_notices(&mut self) -> Vec<Notice> {
        std::mem::take(&mut self.effects.notices)
    }

    /// How many faults have found no room.
    pub fn take_refused(&mut self) -> u64 {
        std::mem::take(&mut self.effects.refused)
    }

    #[cfg(test)]
    pub(crate) fn standing_count(&self) -> usize {
        self.effects.standing
    }

    /// In no order.
    pub fn standing(&self, now: Now) -> Vec<Notice> {
        let mut notices = Vec::with_capacity(self.effects.standing);
        for (agent, state) in &self.agents {
            for (alarm, state) in &state.rules {
                let faults = state.instances.values().flat_map(|instance| &instance.fault);
                notices.extend(faults.filter_map(|fault| fault.notice(now, (agent, alarm))));
            }
        }
        notices
    }
}
