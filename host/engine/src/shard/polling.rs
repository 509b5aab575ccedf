//! The phases of a poll, and the requests that each makes.

use std::rc::Rc;

use trapline_model::oid::Subtree;
use trapline_model::time::{Micros, Now, micros};
use trapline_snmp::{Cut, Wanted, fit_one_request, oids};

use super::agent::Endpoint;
use super::dispatch::Urgency;
use super::monitor::PollMonitor;
use super::objects::{Object, Objects};
use super::owning::Takeover;
use super::packing::Packs;
use super::requests::{Job, Manner, Work};
use super::routine::Routine;
use super::target::{Phase, Poll, Target};
use super::uptime::Uptime;
use super::walking::{Purpose, Walking};
use super::{AgentId, MonitorId, Shard};

/// Names one poll of one agent, so that the replies to one that was cancelled are known.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct PollId {
    pub monitor: MonitorId,
    pub number: u32,
}

/// One variable to get.
pub struct Want {
    pub poll: PollId,
    pub role: Role,
    pub missing: bool,
    pub object: Rc<Object>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// A position in the monitor's `get`.
    Variable(u16),
    /// The root of a walk that found nothing below it.
    Root,
    Uptime,
    SysObjectId,
    SysDescr,
    /// One of `match.has`, below which a walk found nothing, and why that walk was cut if it was.
    Presence(Option<Cut>),
}

impl Wanted for Want {
    fn oid(&self) -> &[u8] {
        self.object.oid.ber()
    }

    fn known_missing(&self) -> bool {
        self.missing
    }

    #[inline]
    fn has_oid_of(&self, other: &Self) -> bool {
        self.object == other.object
    }
}

/// The requests of one phase.
struct Orders<'a> {
    poll: PollId,
    objects: &'a mut Objects,
    /// Of the monitor's context.
    uptime: Uptime,
    max_oids: usize,
    wants: Vec<Want>,
    /// It stands for the wants, of which there are then none.
    routine: Option<Rc<Routine>>,
    walks: Vec<(Purpose, Vec<Subtree>)>,
}

impl Orders<'_> {
    fn want(&mut self, role: Role, ber: &[u8]) {
        let (poll, missing) = (self.poll, role == Role::Uptime && self.uptime.missing);
        self.wants.extend(self.objects.by_ber(ber).map(|object| Want {
            poll,
            role,
            missing,
            object,
        }));
    }

    fn count(&self) -> usize {
        self.wants.len() + self.routine.as_deref().map_or(0, Routine::want_count) + self.walks.len()
    }

    /// Whether the uptime must be known before anything else is asked. If not, it travels with the
    /// variables, in one request.
    fn needs_uptime_first(&self, monitor: &PollMonitor) -> bool {
        let oids = monitor.get.iter().map(|object| object.oid.ber()).chain([oids::SYS_UP_TIME]);
        monitor.learns()
            || monitor.needs_uptime
                && !(monitor.walk.is_empty() && fit_one_request(oids, self.max_oids))
    }

    fn want_variables(&mut self, monitor: &PollMonitor, target: &Target, with_uptime: bool) {
        let is_sound = target.silence.is_none()
            && !(with_uptime && self.uptime.missing)
            && !target.variables.iter().any(|variable| variable.missing);
        let routine = monitor.routines[usize::from(with_uptime)].as_ref();
        self.routine =
            routine.filter(|routine| is_sound && routine.get.oid_count() <= self.max_oids).cloned();
        if self.routine.is_some() {
            return;
        }
        if with_uptime {
            self.want(Role::Uptime, oids::SYS_UP_TIME);
        }
        let variables = monitor.get.iter().zip(&target.variables).zip(0..);
        self.wants.extend(variables.map(|((object, variable), position)| Want {
            poll: self.poll,
            role: Role::Variable(position),
            missing: variable.missing,
            object: object.clone(),
        }));
    }

    /// Ends the phase that `poll` is in, and orders the next. False if there is none.
    fn next_phase(
        &mut self,
        now: Micros,
        monitor: &PollMonitor,
        target: &mut Target,
        poll: &mut Poll,
    ) -> bool {
        let is_stale = |at: Option<Micros>| {
            at.is_none_or(|at| now >= at + micros(monitor.spec.tables.refresh))
        };
        let (restarts, is_first_phase) = (self.uptime.restarts, poll.phase == Phase::Begun);
        poll.phase = match poll.phase {
            Phase::Begun if !self.needs_uptime_first(monitor) => Phase::Read,
            Phase::Begun => Phase::Uptime,
            Phase::Uptime => Phase::Match,
            Phase::Match => Phase::Lookup,
            Phase::Lookup => Phase::Read,
            Phase::Read => return false,
        };
        match (poll.phase, &monitor.matcher, &monitor.table) {
            (Phase::Uptime, ..) => self.want(Role::Uptime, oids::SYS_UP_TIME),
            (Phase::Match, matcher, _) => {
                let learned = target.learned();
                if std::mem::replace(&mut learned.restarts, restarts) != restarts {
                    (learned.matched_at, learned.labelled_at) = (None, None);
                }
                if let (Some(matcher), Some(spec), true) =
                    (matcher, &monitor.spec.matching, is_stale(learned.matched_at))
                {
                    (learned.matched_at, learned.mismatch) = (Some(now), false);
                    if !spec.sys_object_id.is_empty() {
                        self.want(Role::SysObjectId, oids::SYS_OBJECT_ID);
                    }
                    if spec.sys_descr.is_some() {
                        self.want(Role::SysDescr, oids::SYS_DESCR);
                    }
                    self.walks.extend(matcher.has.iter().map(|root| {
                        (Purpose::Presence(root.variable.clone()), vec![root.subtree.clone()])
                    }));
                }
            }
            (Phase::Lookup, ..) if target.is_unmatched() => return false,
            (Phase::Lookup, _, Some(table)) => {
                let learned = target.learned();
                poll.relabelled = is_stale(learned.labelled_at);
                let count = if poll.relabelled { table.columns.len() } else { table.live_columns };
                learned.labelled_at =
                    learned.labelled_at.filter(|_| !poll.relabelled).or(Some(now));
                if count > 0 {
                    learned.labels.clear();
                }
                learned.cells.resize_with(table.columns.len(), Default::default);
                learned.cells[..count].iter_mut().for_each(|cells| cells.clear());
                let columns = table.columns[..count].iter().cloned().map(Subtree::from).collect();
                self.walks.extend((count > 0).then_some((Purpose::Lookup, columns)));
            }
            (Phase::Read, ..) => {
                self.want_variables(monitor, target, monitor.needs_uptime && is_first_phase);
                if !monitor.walk.is_empty() {
                    target.learned().trim_labels();
                    target.learned().walks = target.learned().walks.wrapping_add(1);
                    self.walks.push((
                        Purpose::Values,
                        monitor.walk.iter().map(|root| root.subtree.clone()).collect(),
                    ));
                }
            }
            _ => {}
        }
        true
    }
}

impl Shard {
    /// Takes this agent's polls to their next phase and, with `begin`, begins those that are due.
    /// Their OIDs are packed together.
    pub(super) fn make_jobs(&mut self, now: Now, id: AgentId, begin: bool) {
        let Some(agent) =
            self.agents.get_mut(id).filter(|agent| agent.endpoint != Endpoint::Resolving)
        else {
            return;
        };
        let capacity = agent.capacity(now.steady);
        let (mut packs, mut walks, mut ended) =
            (Packs::new(capacity.oids.into()), Vec::new(), Vec::new());
        for target in &mut agent.targets {
            let Some(monitor) = self.monitors.get(&target.monitor) else { continue };
            if let Some(due) = target.due.take_if(|_| begin && target.poll.is_none()) {
                self.polls_begun = self.polls_begun.wrapping_add(1);
                self.status.polls.started += 1;
                if due.urgency == Urgency::Timer {
                    self.status.polls.lag.record(now.steady - due.since);
                }
                let (number, urgency, phase) = (self.polls_begun, due.urgency, Phase::Begun);
                target.poll = Some(Poll {
                    number,
                    phase,
                    outstanding: 0,
                    urgency,
                    failed: false,
                    relabelled: false,
                    restarts: None,
                });
                target.cause = due.cause;
                let has_had_values =
                    |stage: &Takeover| *stage == Takeover::FirstPoll && target.silence.is_none();
                target.takeover = target
                    .takeover
                    .filter(|stage| !has_had_values(stage))
                    .map(|_| Takeover::FirstPoll);
            }
            let Some(mut poll) = target.poll.filter(|poll| poll.outstanding == 0) else { continue };
            let mut orders = Orders {
                poll: PollId { monitor: target.monitor, number: poll.number },
                objects: &mut self.objects,
                uptime: *agent.uptimes.of(monitor.context.as_deref()),
                max_oids: capacity.oids.into(),
                wants: Vec::new(),
                routine: None,
                walks: Vec::new(),
            };
            while orders.count() == 0 && orders.next_phase(now.steady, monitor, target, &mut poll) {
            }
            target.poll = Some(Poll { outstanding: orders.count() as u32, ..poll });
            ended.extend((orders.count() == 0).then_some(target.monitor));

            let is_probe = matches!(poll.urgency, Urgency::Timer | Urgency::Start)
                && target.silence.as_ref().is_some_and(|silence| silence.is_long());
            let manner = Manner::new(monitor, is_probe);
            for (purpose, subtrees) in orders.walks {
                let walking = Walking::new(
                    now.steady,
                    orders.poll,
                    purpose,
                    subtrees,
                    capacity,
                    &monitor.spec.tables,
                );
                walks.push(Job::new(Work::Walk(Box::new(walking)), manner.clone()));
            }
            match orders.routine {
                Some(routine) => packs.add_routine(manner, orders.poll, routine),
                None => packs.add(manner, orders.wants, target.silence.is_some()),
            }
        }
        if agent.jobs.capacity() == 0 {
            agent.jobs = std::mem::take(&mut self.spare_jobs);
        }
        packs.into_jobs(agent.is_v1(), |job| agent.jobs.push_back(job));
        agent.jobs.extend(walks);
        ended.into_iter().for_each(|monitor| self.end_poll(now, id, monitor));
    }
}
