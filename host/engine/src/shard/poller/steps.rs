//! Takes an agent's polls from one state to the next. Those that go on together share requests.

use std::rc::Rc;

use smallvec::SmallVec;
use trapline_model::time::{MILLISECOND, Micros, SECOND, micros};
use trapline_snmp::{Capacity, fit_one_request, oids};

use super::findings::Findings;
use super::packing::Packs;
use super::poll::{Poll, PollState, TargetState};
use super::polls::{Polls, Signal};
use super::probing::probe;
use super::walk::{WalkOrder, WalkPlan};
use super::walking::start_walk;
use super::want::{PollId, Role, Want};
use super::work::{Env, Work};
use crate::shard::failure::Failure;
use crate::shard::ids::{AgentId, Target};
use crate::shard::inventory::{AgentEntry, Facts, Inventory, PollMonitor};
use crate::shard::transport::Job;
use crate::shard::values::Objects;

/// An uptime that another poll has read since this one fell due serves it too, for this long.
const UPTIME_FRESH: Micros = SECOND;
/// Polls begin up to this much after their time, which must not put a refresh off by a whole turn.
const REFRESH_SLACK: Micros = 100 * MILLISECOND;

/// How a poll ends that has nothing more to ask.
enum Ending {
    Done,
    Failed(Failure),
    Identified(Box<Findings>),
}

/// Whether a monitor's `match` lets its poll go on.
enum Gate {
    Open,
    Wait,
    Failed(Failure),
}

/// The requests of one agent at one moment.
struct Step<'a> {
    now: Micros,
    inventory: &'a Inventory,
    agent: &'a AgentEntry,
    objects: &'a mut Objects,
    capacity: Capacity,
    packs: Packs,
    walks: Vec<WalkPlan>,
    probes: Vec<Job<Work>>,
    endings: Vec<(PollId, Ending)>,
}

pub fn step(polls: &mut Polls, objects: &mut Objects, env: &mut Env<'_>, id: AgentId) {
    let (Some(agent), Some(link)) = (env.inventory.agents.get(id), env.transport.link(id)) else {
        return;
    };
    let (now, capacity, is_v1) = (env.now.steady, link.capacity(env.now.steady), link.is_v1());
    let (packs, (walks, probes, endings)) = (Packs::new(capacity.oids.into()), Default::default());
    let mut step = Step {
        now,
        inventory: env.inventory,
        agent,
        objects,
        capacity,
        packs,
        walks,
        probes,
        endings,
    };
    let mut sharers = SmallVec::<[PollId; 8]>::new();
    for &target in &agent.targets {
        let idle = polls.of(target).filter(|poll| poll.outstanding == 0).map(|poll| poll.id);
        sharers.extend(idle.filter(|&poll| step.advance(polls, poll)));
    }
    if !sharers.is_empty()
        && !agent.targets.iter().any(|&target| step.is_about_to_walk(polls, target))
    {
        for id in sharers {
            polls.get(id).into_iter().for_each(|(poll, state)| step.read(poll, state, false));
        }
    }

    let Step { packs, walks, probes, endings, .. } = step;
    packs.into_jobs(is_v1, |job| env.transport.submit(id, job));
    probes.into_iter().for_each(|job| env.transport.submit(id, job));
    walks.into_iter().for_each(|plan| start_walk(env, id, plan));
    for (poll, ending) in endings {
        match ending {
            Ending::Identified(findings) => polls.conclude(env, poll, &findings),
            Ending::Failed(failure) => {
                polls.fail(env, poll, &failure);
                polls.end(env, poll);
            }
            Ending::Done => polls.end(env, poll),
        }
    }
}

/// What was learned later than this is kept.
fn fresh_after(now: Micros, monitor: &PollMonitor) -> Micros {
    now - micros(monitor.spec.tables.refresh) + REFRESH_SLACK
}

/// Whether an identification has nothing to find out.
pub fn is_settled(now: Micros, monitor: &PollMonitor, state: &TargetState, facts: &Facts) -> bool {
    let known = monitor.identification.as_ref().zip(state.identified.as_deref());
    known.is_some_and(|(identification, known)| {
        known.is_current(identification, facts.restarts)
            && known.at.is_some_and(|at| at > fresh_after(now, monitor))
    })
}

impl<'a> Step<'a> {
    fn facts(&self, monitor: &PollMonitor) -> &'a Facts {
        self.agent.facts.of(monitor.context.as_deref())
    }

    /// True if it is ready to walk, and would share that with others.
    #[inline]
    fn advance(&mut self, polls: &mut Polls, id: PollId) -> bool {
        match self.gate(polls, id) {
            Gate::Open => {}
            Gate::Wait => {
                let uptime_read = polls
                    .get(id)
                    .filter(|(poll, _)| matches!(poll.state, PollState::ReadingUptime));
                uptime_read.into_iter().for_each(|(poll, _)| poll.state = PollState::Waiting);
                return false;
            }
            Gate::Failed(failure) => {
                self.endings.push((id, Ending::Failed(failure)));
                return false;
            }
        }
        let has_running_sections = self.has_running_sections(polls, id);
        let Some((poll, state)) = polls.get(id) else { return false };
        let mut with_uptime = false;
        if matches!(poll.state, PollState::Due) {
            let facts = self.facts(&poll.monitor);
            poll.shares_walks &= facts.tables().is_none_or(|known| known.shares_walks(self.now));
            let read_at = facts.uptime_read_at;
            match self.needs_uptime_first(&poll.monitor) {
                true if read_at.is_some_and(|at| at >= poll.since.max(self.now - UPTIME_FRESH)) => {
                }
                true => {
                    poll.state = PollState::ReadingUptime;
                    self.get(poll, state, &[(Role::Uptime, oids::SYS_UP_TIME)]);
                    return false;
                }
                false => with_uptime = poll.monitor.needs_uptime,
            }
        }
        match poll.state {
            _ if poll.monitor.identification.is_some() => self.identify(poll, state),
            _ if has_running_sections => poll.state = PollState::Waiting,
            PollState::ReadingLookups => self.read_values(poll, state, false, Vec::new()),
            _ if poll.shares_walks
                && poll.monitor.walks()
                && poll.monitor.context.is_none()
                && !with_uptime =>
            {
                poll.state = PollState::Waiting;
                return true;
            }
            _ => self.read(poll, state, with_uptime),
        }
        false
    }

    /// The poll of a monitor with profiles lasts as long as those of their sections.
    #[inline]
    fn has_running_sections(&self, polls: &mut Polls, id: PollId) -> bool {
        let owner = polls.get(id).filter(|(poll, _)| !poll.monitor.spec.profiles.is_empty());
        let Some(owner) = owner.map(|(poll, _)| poll.target.monitor) else { return false };
        let mut running = self.agent.targets.iter().filter_map(|&target| polls.of(target));
        running.any(|poll| poll.monitor.section.as_ref().is_some_and(|(its, _)| *its == owner))
    }

    /// Whether the uptime must be known before anything else is asked. If not, it travels with the
    /// variables, in one request.
    #[inline]
    fn needs_uptime_first(&self, monitor: &PollMonitor) -> bool {
        let oids = monitor.get.iter().map(|object| object.oid.ber()).chain([oids::SYS_UP_TIME]);
        monitor.identification.is_some()
            || monitor.identified_by.is_some()
            || monitor.has_lookups()
            || monitor.needs_uptime
                && !(monitor.walk.is_empty() && fit_one_request(oids, self.capacity.oids.into()))
    }

    /// Whether that identification's outcome holds for the device as it is now.
    fn is_current(&self, polls: &Polls, identification: Target) -> bool {
        let Some(monitor) = self.inventory.monitors.get(identification.monitor) else {
            return true;
        };
        let known =
            polls.targets.get(identification.id).and_then(|state| state.identified.as_deref());
        let both = known.zip(monitor.identification.as_ref());
        both.is_some_and(|(known, all)| known.is_current(all, self.facts(monitor).restarts))
    }

    #[inline]
    fn gate(&self, polls: &mut Polls, id: PollId) -> Gate {
        let Some((poll, state)) = polls.get(id) else { return Gate::Wait };
        let is_reading = matches!(poll.state, PollState::ReadingLookups);
        let group = poll.monitor.identified_by.filter(|_| !is_reading);
        let Some(identification) = group.and_then(|group| self.agent.target(group)) else {
            return Gate::Open;
        };
        let is_provisional = state.is_provisional;
        let is_current = self.is_current(polls, identification);
        let TargetState { poll: running, failure, .. } = polls.targets.entry(identification.id);
        match failure {
            _ if is_current && !is_provisional => Gate::Open,
            _ if running.is_some() => Gate::Wait,
            Some(failure) => Gate::Failed(Failure::clone(failure)),
            None if !is_current => {
                polls.signals.push_back(Signal::NeedsIdentity(identification));
                Gate::Wait
            }
            _ => Gate::Open,
        }
    }

    /// It will walk after one more reply, or may let in monitors that will.
    fn is_about_to_walk(&self, polls: &Polls, target: Target) -> bool {
        let poll =
            polls.of(target).filter(|poll| poll.shares_walks && poll.monitor.context.is_none());
        poll.is_some_and(|poll| match poll.monitor.identification {
            Some(_) => !self.is_current(polls, target),
            None => matches!(poll.state, PollState::ReadingUptime) && poll.monitor.walks(),
        })
    }

    fn want(&mut self, poll: &Poll, role: Role, ber: &[u8]) -> Option<Want> {
        let missing = role == Role::Uptime && self.facts(&poll.monitor).lacks_uptime;
        Some(Want { poll: poll.id, role, missing, object: self.objects.by_ber(ber)? })
    }

    fn get(&mut self, poll: &mut Poll, state: &TargetState, wanted: &[(Role, &[u8])]) {
        let wants =
            Vec::from_iter(wanted.iter().filter_map(|&(role, ber)| self.want(poll, role, ber)));
        poll.outstanding += wants.len() as u32;
        self.packs.add(poll.options(), wants, state.failure.is_some());
    }

    fn identify(&mut self, poll: &mut Poll, state: &TargetState) {
        let (monitor, id) = (poll.monitor.clone(), poll.id);
        let (Some(identification), facts) = (&monitor.identification, self.facts(&monitor)) else {
            return;
        };
        let mut findings = match std::mem::replace(&mut poll.state, PollState::ReadingValues) {
            PollState::ReadingIdentity(findings) | PollState::Probing(findings) => findings,
            _ if is_settled(self.now, &monitor, state, facts) => {
                return self.endings.push((id, Ending::Done));
            }
            _ => {
                let mut findings = Box::<Findings>::default();
                findings.restarts = facts.restarts;
                let object_id = identification
                    .reads_object_id
                    .then_some((Role::SysObjectId, oids::SYS_OBJECT_ID));
                let descr = identification.reads_descr.then_some((Role::SysDescr, oids::SYS_DESCR));
                self.get(poll, state, &Vec::from_iter(object_id.into_iter().chain(descr)));
                if poll.outstanding > 0 {
                    return poll.state = PollState::ReadingIdentity(findings);
                }
                findings
            }
        };
        let Some(roots) = findings.next_round(identification, self.objects) else {
            return self.endings.push((id, Ending::Identified(findings)));
        };
        let most = usize::from(self.capacity.oids).max(1);
        for first in roots.clone().step_by(most) {
            let work = probe(id, &findings, first, most.min(roots.end - first), self.capacity);
            self.probes.push(Job::new(work, poll.options()));
            poll.outstanding += 1;
        }
        poll.state = PollState::Probing(findings);
    }

    #[inline]
    fn read(&mut self, poll: &mut Poll, state: &TargetState, with_uptime: bool) {
        let lookups = self.missing_lookups(poll, state);
        if lookups.is_empty() || (poll.shares_walks && poll.monitor.may_join_lookups) {
            return self.read_values(poll, state, with_uptime, lookups);
        }
        poll.state = PollState::ReadingLookups;
        self.walk(poll, lookups, Vec::new());
    }

    /// Gives a poll the columns that are known, and lists the others.
    #[inline]
    fn missing_lookups(&self, poll: &mut Poll, state: &TargetState) -> Vec<usize> {
        let Some(table) = &poll.monitor.table else { return Vec::new() };
        let known = self.facts(&poll.monitor).tables();
        let newer_than = fresh_after(self.now, &poll.monitor);
        let lookups =
            table.columns.iter().enumerate().map(|(at, spec)| match at < table.live_columns {
                true => known?.lacks(&spec.subtree, newer_than).then(Rc::default),
                false => known?.column(spec, newer_than).filter(|_| !state.wants_labels).cloned(),
            });
        poll.lookups = lookups.collect();
        poll.relabels = poll.lookups[table.live_columns..].iter().all(Option::is_none);
        (0..table.columns.len()).filter(|&at| poll.lookups[at].is_none()).collect()
    }

    #[inline]
    fn read_values(
        &mut self,
        poll: &mut Poll,
        state: &TargetState,
        with_uptime: bool,
        lookups: Vec<usize>,
    ) {
        poll.state = PollState::ReadingValues;
        self.get_variables(poll, state, with_uptime);
        if poll.monitor.walks() {
            let (monitor, known) = (&poll.monitor, self.facts(&poll.monitor).tables());
            let newer_than = fresh_after(self.now, monitor);
            let is_there = |&at: &usize| {
                !known.is_some_and(|known| known.lacks(&monitor.walk[at].subtree, newer_than))
            };
            let roots = Vec::from_iter((0..monitor.walk.len()).filter(is_there));
            poll.walked = (!monitor.walk.is_empty()).then_some(roots.is_empty());
            if !roots.is_empty() {
                self.walk(poll, lookups, roots);
            }
        }
        if poll.outstanding == 0 {
            self.endings.push((poll.id, Ending::Done));
        }
    }

    #[inline]
    fn get_variables(&mut self, poll: &mut Poll, state: &TargetState, with_uptime: bool) {
        let monitor = &*poll.monitor;
        let is_sound = state.failure.is_none()
            && state.variables.is_none()
            && !(with_uptime && self.facts(monitor).lacks_uptime);
        let routine = monitor.routines[usize::from(with_uptime)].as_ref();
        if let Some(routine) =
            routine.filter(|one| is_sound && one.get.oid_count() <= self.capacity.oids.into())
        {
            poll.outstanding += routine.want_count() as u32;
            return self.packs.add_routine(poll.options(), poll.id, routine.clone());
        }
        let uptime =
            with_uptime.then(|| self.want(poll, Role::Uptime, oids::SYS_UP_TIME)).flatten();
        let variables =
            monitor.get.iter().zip(&monitor.bare).zip(0..).map(|((object, bare), position)| {
                let known = state
                    .variables
                    .as_ref()
                    .map(|own| own.all[usize::from(position)])
                    .unwrap_or_default();
                let object = bare.as_ref().filter(|_| known.is_bare).unwrap_or(object).clone();
                Want {
                    poll: poll.id,
                    role: Role::Variable(position),
                    missing: known.missing,
                    object,
                }
            });
        let wants = Vec::from_iter(uptime.into_iter().chain(variables));
        poll.outstanding += wants.len() as u32;
        self.packs.add(poll.options(), wants, state.failure.is_some());
    }

    fn walk(&mut self, poll: &mut Poll, lookups: Vec<usize>, roots: Vec<usize>) {
        poll.outstanding += 1;
        let (order, options) = (
            WalkOrder { poll: poll.id, monitor: poll.monitor.clone(), lookups, roots },
            poll.options(),
        );
        match self.walks.iter_mut().find(|plan| poll.shares_walks && plan.takes(&order, &options)) {
            Some(plan) => plan.add(order),
            None => self.walks.push(WalkPlan::new(order, options, poll.shares_walks)),
        }
    }
}
