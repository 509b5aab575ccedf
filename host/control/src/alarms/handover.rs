//! In a cluster: whose alarms are this node's, and how they come and go with their agents.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use trapline_alarm::{Alarms, Change, Observation, SavedAgent};
use trapline_config::{Agent, Name};
use trapline_model::time::{Micros, Now, SECOND};

use super::replicator::{Replicator, Ticket};

/// For traps that come while their agent's owner is dead, and polls that come before its alarms.
const WAITING_TIME: Micros = 60 * SECOND;
const WAITING_BYTES: usize = 64 << 20;
/// Alarms that are not this node's are kept so long, in case it gets them back without etcd.
const DORMANT_TIME: Micros = 600 * SECOND;

pub(super) struct Handover {
    pub replicator: Arc<Replicator>,
    owned: HashSet<Name>,
    /// Agents whose copies are being read, with the number of the request.
    reading: HashMap<Name, (u64, Arc<Agent>)>,
    requests: u64,
    to_read: Vec<Ticket>,
    /// This node's own copies of the alarms of agents that it does not have.
    pub dormant: BTreeMap<Name, SavedAgent>,
    dormant_until: Micros,
    /// With the time at which the first came.
    waiting: HashMap<Name, (Micros, Vec<Observation>)>,
    waiting_bytes: usize,
    /// Observations that found no room to wait.
    pub dropped: u64,
    /// Agents for which this node's copy was later than that in etcd.
    ahead: Vec<Name>,
}

impl Handover {
    pub fn new(now: Now, replicator: Arc<Replicator>, dormant: BTreeMap<Name, SavedAgent>) -> Self {
        let (owned, reading, requests, to_read, waiting) = Default::default();
        let (waiting_bytes, dropped, ahead) = Default::default();
        let dormant_until = now.steady + DORMANT_TIME;
        Self {
            replicator,
            owned,
            reading,
            requests,
            to_read,
            dormant,
            dormant_until,
            waiting,
            waiting_bytes,
            dropped,
            ahead,
        }
    }

    /// Gives back what of it is about this node's agents. The rest waits.
    pub fn admit(&mut self, now: Now, mut observation: Observation) -> Option<Observation> {
        let agent = match &mut observation {
            Observation::Traps(report) => {
                for (agent, report) in report.take_out(|agent| !self.owned.contains(agent)) {
                    self.put_off(now, agent, Observation::Traps(report.into()));
                }
                None
            }
            Observation::Gained { agent, config } => {
                self.requests += 1;
                self.reading.insert(agent.clone(), (self.requests, config.clone()));
                self.to_read.push((agent.clone(), self.requests));
                return None;
            }
            Observation::Lost { .. } => None,
            other => other.agent().filter(|&agent| !self.owned.contains(agent)).cloned(),
        };
        let Some(agent) = agent else { return Some(observation) };
        self.put_off(now, agent, observation);
        None
    }

    fn put_off(&mut self, now: Now, agent: Name, observation: Observation) {
        if self.waiting_bytes > WAITING_BYTES {
            self.dropped += u64::from(self.reading.contains_key(&agent));
            return;
        }
        self.waiting_bytes += observation.size();
        self.waiting.entry(agent).or_insert((now.steady, Vec::new())).1.push(observation);
    }

    /// Call once its changes are taken.
    pub fn release(&mut self, now: Now, alarms: &mut Alarms, agent: &Name) {
        self.reading.remove(agent);
        if self.owned.remove(agent) {
            self.replicator.release(agent);
            self.dormant.extend(alarms.release(agent).map(|saved| (agent.clone(), saved)));
            self.dormant_until = now.steady + DORMANT_TIME;
        }
    }

    /// Takes up the agents whose copies have been read, and gives what has waited for them.
    /// None if there are no such agents.
    pub fn adopt(
        &mut self,
        now: Now,
        alarms: &mut Alarms,
        changes: &mut Vec<Change>,
    ) -> Option<Vec<Observation>> {
        let (mut read, to_read) = (self.replicator.take_read(), std::mem::take(&mut self.to_read));
        match alarms.has_rules() {
            true => self.replicator.read(to_read),
            false => read.extend(to_read.into_iter().map(|ticket| (ticket, None))),
        }
        let mut waited = (!read.is_empty()).then(Vec::new)?;
        for ((agent, request), copy) in read {
            let is_latest = self.reading.get(&agent).is_some_and(|known| known.0 == request);
            let Some((_, config)) = is_latest.then(|| self.reading.remove(&agent)).flatten() else {
                continue;
            };
            let in_etcd = copy.as_ref().map(|copy| copy.updated);
            let own = self.dormant.remove(&agent).filter(|own| Some(own.updated) > in_etcd);
            self.ahead.extend(own.is_some().then(|| agent.clone()));
            if let Some(saved) = own.or(copy) {
                changes.push(Change::Agent(agent.clone(), Some(saved.clone())));
                alarms.restore(now, &agent, Some(&config), saved);
            }
            let (_, own) = self.waiting.remove(&agent).unwrap_or_default();
            self.waiting_bytes -= own.iter().map(Observation::size).sum::<usize>();
            waited.extend(own);
            self.owned.insert(agent);
        }
        Some(waited)
    }

    /// Has etcd told of the agents that these changes are about.
    pub fn replicate(&mut self, alarms: &Alarms, changes: &[Change]) {
        let agents =
            BTreeSet::from_iter(changes.iter().filter_map(Change::agent).chain(&self.ahead));
        let copies = agents.into_iter().map(|agent| (agent.clone(), alarms.save(agent)));
        self.replicator.write(copies.collect());
        self.ahead.clear();
    }

    /// Forgets what has been kept for agents that did not come.
    pub fn sweep(&mut self, now: Now, changes: &mut Vec<Change>) {
        let is_old = |_: &Name, (since, _): &mut (Micros, _)| now.steady - *since > WAITING_TIME;
        let old = self.waiting.extract_if(is_old).flat_map(|(_, (_, observations))| observations);
        self.waiting_bytes -= old.map(|observation| observation.size()).sum::<usize>();
        // A node with no agents may be cut off, and have the only recent copy.
        let is_settled = !self.owned.is_empty() && self.reading.is_empty();
        if now.steady > self.dormant_until
            && is_settled
            && self.replicator.wait_for_writes(Duration::ZERO)
        {
            let agents = std::mem::take(&mut self.dormant).into_keys();
            changes.extend(agents.map(|agent| Change::Agent(agent, None)));
        }
    }
}
