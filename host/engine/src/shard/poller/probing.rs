//! Looks whether a device has the roots that `match.has` and profiles name, many to a request.

use std::ops::Range;

use trapline_snmp::{Capacity, Get, Pdu, Walk};

use super::findings::{Findings, Presence};
use super::polls::Polls;
use super::want::{PollId, Role, Want};
use super::work::{Env, Probe, Work};
use crate::shard::failure::Failure;
use crate::shard::ids::AgentId;
use crate::shard::transport::RequestOptions;

/// For each root. An agent may name variables and have no value for them.
const MOST_STEPS: u64 = 8;

pub fn probe(
    poll: PollId,
    findings: &Findings,
    first: usize,
    count: usize,
    capacity: Capacity,
) -> Work {
    let roots = findings.roots[first..][..count].iter().map(|(root, _)| root.subtree.clone());
    let walk = Walk::new(roots, Capacity { repetitions: 0, ..capacity }, count as u64 * MOST_STEPS);
    Work::Probe(Box::new(Probe { poll, first, count, walk }))
}

pub fn handle_reply(
    polls: &mut Polls,
    env: &mut Env<'_>,
    agent: AgentId,
    (mut probe, options): (Box<Probe>, &RequestOptions),
    reply: &Pdu<'_>,
) {
    let Some((poll, _)) = polls.get(probe.poll) else { return };
    probe.walk.handle_reply(reply, |_, _| {});
    probe.walk.end_those_with_values();
    env.transport.lower_capacity(env.now, agent, probe.walk.capacity);
    if !probe.walk.is_done() {
        return env.submit(agent, Work::Probe(probe), options);
    }
    let (Probe { poll: id, first, count, walk }, mut wants) = (*probe, Vec::new());
    let Some(findings) = poll.findings() else { return };
    for (column, (root, presence)) in findings.roots[first..][..count].iter_mut().enumerate() {
        let (has_values, cut) = (walk.has_values(column), walk.cut_of(column));
        // A variable may be looked for by its parent, since one that is missing takes a GET of its own.
        let inside = root.variable.as_ref().filter(|one| one.oid != *root.subtree.root());
        let is_found =
            has_values && inside.is_none_or(|one| walk.first(column) == Some(one.oid.ber()));
        *presence = match cut {
            _ if is_found => Presence::Present,
            Some(cut) => Presence::Unreadable(cut.reason().into()),
            None => Presence::Absent,
        };
        let may_be_there = !is_found && (inside.is_none() || has_values || cut.is_some());
        let role = Role::Presence((first + column) as u32);
        let variable = root.variable.clone().filter(|_| may_be_there);
        wants.extend(variable.map(|object| Want { poll: id, role, missing: true, object }));
    }
    poll.outstanding += wants.len() as u32;
    Get::pack(wants, 1, false, |get| env.submit(agent, Work::Get(get), options));
    polls.settle(env, id, 1);
}

/// It has timed out. Each root is asked for alone, so that one that hangs the agent costs only itself.
pub fn divide(
    polls: &mut Polls,
    env: &mut Env<'_>,
    agent: AgentId,
    whole: &Probe,
    options: &RequestOptions,
) {
    let Some((poll, _)) = polls.get(whole.poll) else { return };
    poll.outstanding += whole.count as u32 - 1;
    let Some(findings) = poll.findings() else { return };
    for first in whole.first..whole.first + whole.count {
        env.submit(agent, probe(whole.poll, findings, first, 1, whole.walk.capacity), options);
    }
}

pub fn fail(polls: &mut Polls, env: &mut Env<'_>, probe: &Probe, failure: &Failure) {
    doubt(polls, probe.poll, probe.first..probe.first + probe.count, failure);
    polls.settle(env, probe.poll, 1);
}

/// Only the monitors that name these roots are left undecided.
pub fn doubt(polls: &mut Polls, poll: PollId, roots: Range<usize>, failure: &Failure) {
    let Some(findings) = polls.get(poll).and_then(|(poll, _)| poll.findings()) else { return };
    findings.roots[roots]
        .iter_mut()
        .for_each(|(_, presence)| *presence = Presence::Unknown(failure.clone()));
}
