//! The thread that keeps a node in the cluster, and tells its engine what to poll.
//!
//! The engine polls only what the node's own key says, and only while its lease is sure to last:
//! it stops before a partition is given up, and begins after a claim is confirmed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, SyncSender};
use std::time::{Duration, Instant, SystemTime};

use trapline_engine::{Engine, Owner, Share};
use trapline_model::Alert;

use crate::alerts::Alerts;
use crate::assignment::{
    HeldPartitions, Member, Members, holders, next_holds, partitions_in, preferred_owner,
};
use crate::etcd::{Lease, Renewal};
use crate::holds_file;
use crate::registry::View;
use crate::shared::Shared;
use crate::{Error, OnEtcdLoss};

/// The state is read at least this often, so a watch that has gone quiet costs little.
const TICK: Duration = Duration::from_secs(1);
/// For the others to claim what a leaving node has given up.
const HANDOVER_TIMEOUT: Duration = Duration::from_secs(2);
/// Before it says that it waits for a node which is behind.
const LAG_TIMEOUT_SECONDS: u64 = 10;
const FOREVER: Duration = Duration::from_secs(100 * 365 * 86_400);

pub struct Membership {
    pub shared: Arc<Shared>,
    pub alerts: Alerts,
    pub wake_follower: SyncSender<()>,
    pub hand_over: Box<dyn Fn() + Send>,
    /// As it would be written, with what the engine polls.
    pub me: Member,
    pub lease: Option<Lease>,
    /// Those that the engine's share was made from.
    pub members: Members,
    /// Of the configuration that it started with.
    pub first_revision: u64,
    /// Since when it has been kept from joining.
    pub waiting_since: Option<Instant>,
}

fn permit(engine: &Engine, length: Duration) {
    engine.permit_polls(Instant::now() + length, SystemTime::now() + length);
}

fn served_zones<'a>(members: &'a Members, me: &'a Member) -> BTreeSet<&'a str> {
    members.values().chain([me]).flat_map(Member::served_zones).collect()
}

impl Membership {
    /// With `answers` false, etcd could not be reached at the start.
    pub fn run(mut self, wakes: &Receiver<()>, answers: bool) {
        if !answers && self.shared.on_etcd_loss == OnEtcdLoss::Continue {
            self.hold(holds_file::read(&self.shared.data_dir));
            permit(&self.shared.engine, FOREVER);
        }
        while !self.shared.is_leaving.load(Relaxed) {
            let outcome = self.step();
            self.alerts.note(&self.shared, outcome.as_ref().err());
            if outcome.is_ok() {
                self.alerts.check_zones(&self.shared, &served_zones(&self.members, &self.me));
            } else if self.shared.on_etcd_loss == OnEtcdLoss::Continue {
                permit(&self.shared.engine, FOREVER);
            }
            let _ = wakes.recv_timeout(TICK);
        }
        self.leave(wakes);
    }

    fn leave(mut self, wakes: &Receiver<()>) {
        self.me.leaving = true;
        let held = self.me.holds.clone();
        self.hold(HeldPartitions::default());
        let began = Instant::now();
        while self.lease.is_some()
            && began.elapsed() < HANDOVER_TIMEOUT
            && self.shared.seen.lock().error.is_none()
        {
            if self.step().is_err() || self.is_handed_over() {
                break;
            }
            let _ = wakes.recv_timeout(TICK / 10);
        }
        let (holders, name) = (holders(&self.members), &self.shared.name);
        self.remember(
            &held
                .iter()
                .filter(|place| holders.get(place).is_none_or(|holder| holder == name))
                .collect(),
        );
        self.members.clear();
        self.hold(HeldPartitions::default());
    }

    fn is_handed_over(&self) -> bool {
        let (holders, name) = (holders(&self.members), &self.shared.name);
        let mut places = self.me.served_zones().flat_map(partitions_in);
        self.members.get(name).is_none_or(|written| written.leaving)
            && places.all(|place| {
                holders.contains_key(&place) || preferred_owner(&self.members, place).is_none()
            })
    }

    /// Reads the state, and makes at most one write, which the watch then wakes it for.
    pub fn step(&mut self) -> Result<(), Error> {
        let shared = self.shared.clone();
        let Shared { history, name, engine, .. } = &*shared;
        // Before the view, so that it is never ahead of a sound etcd.
        self.me.revision = shared.revision.load(Relaxed);
        let view = history.view()?;
        view.head.check_not_behind(self.me.revision)?;
        if std::mem::replace(&mut shared.seen.lock().position, view.head.position().into())
            != view.head.position()
        {
            let _ = self.wake_follower.try_send(());
        }
        if view.members != self.members {
            self.members = view.members.clone();
            let mut seen = shared.seen.lock();
            seen.move_log.observe(engine.now(), &view.members);
            seen.members = view.members.clone();
            drop(seen);
            self.hold(self.me.holds.clone());
        }
        let written = view.members.get(name);
        let Some(lease) = self
            .lease
            .as_ref()
            .map(|lease| lease.id)
            .filter(|id| view.leases.get(name) == Some(id))
        else {
            if self.lease.is_some() {
                permit(engine, Duration::ZERO);
                self.hold(HeldPartitions::default());
                self.lease = None;
                let message = format!("the node {name} has lost its lease, and joins again");
                self.alerts.sink.alert(Alert::new("lease-lost", message));
            }
            return self.try_to_enter(view);
        };
        let wanted = if self.me.leaving {
            HeldPartitions::default()
        } else {
            next_holds(&view.members, name)
        };
        let kept: HeldPartitions =
            self.me.holds.iter().filter(|&place| wanted.has(place)).collect();
        if kept != self.me.holds {
            self.hold(kept);
        }
        let next = Member { holds: wanted, ..self.me.clone() };
        // A claim that stands in etcd but was never confirmed is made again.
        let has_claims = next != self.me;
        let is_written = (has_claims || written != Some(&next))
            && history.register(&view, name, &next, lease)?;
        if is_written && has_claims {
            self.hold(next.holds);
        }
        if written.is_some_and(|written| written.holds != self.me.holds) && !self.me.leaving {
            self.remember(&self.me.holds);
        }
        Ok(())
    }

    /// A node cannot tell which agents changed their group before it started. So it joins only
    /// when it has the latest configuration, and no other node has one from before its start.
    fn try_to_enter(&mut self, view: View) -> Result<(), Error> {
        let name = &self.shared.name;
        let lagging = view.members.iter().find(|(_, other)| other.revision < self.first_revision);
        let (obstacle, timeouts) = match (view.members.get(name), lagging) {
            // If it is its own earlier run, the lease will expire.
            (Some(other), _) => {
                let is_own = other.folder_id == self.me.folder_id;
                (
                    Error::NameInUse { name: name.clone(), peer: other.peer.clone() },
                    if is_own { other.lease_seconds + 2 } else { 0 },
                )
            }
            (None, Some((other, _))) => (Error::Lagging(other.clone()), LAG_TIMEOUT_SECONDS),
            _ if self.me.revision != view.head.revision || self.me.leaving => return Ok(()),
            _ => return self.enter(view),
        };
        let waited = self.waiting_since.get_or_insert_with(Instant::now).elapsed();
        if waited.as_secs() >= timeouts { Err(obstacle) } else { Ok(()) }
    }

    fn enter(&mut self, mut view: View) -> Result<(), Error> {
        self.hold(HeldPartitions::default());
        let shared = self.shared.clone();
        let (engine, goes_on) =
            (shared.engine.clone(), shared.on_etcd_loss == OnEtcdLoss::Continue);
        // The margin is for clocks that run at different rates, and for requests on their way.
        let (length, sure) = (shared.lease, shared.lease * 4 / 5);
        let lease = shared.history.etcd.lease(length, move |renewal| match renewal {
            Renewal::Asked(steady, wall) => engine.permit_polls(steady + sure, wall + sure),
            Renewal::Failed if goes_on => permit(&engine, FOREVER),
            Renewal::Failed => {}
            Renewal::Expired => permit(&engine, Duration::ZERO),
        })?;
        while view.leases.get(&shared.name) != Some(&lease.id) {
            if let Some(other) = view.members.get(&shared.name) {
                return Err(Error::NameInUse {
                    name: shared.name.clone(),
                    peer: other.peer.clone(),
                });
            }
            shared.history.register(&view, &shared.name, &self.me, lease.id)?;
            view = shared.history.view()?;
        }
        tracing::info!("joined the cluster as {}", shared.name);
        (self.lease, self.waiting_since) = (Some(lease), None);
        Ok(())
    }

    fn remember(&self, holds: &HeldPartitions) {
        if self.shared.on_etcd_loss == OnEtcdLoss::Continue
            && let Err(error) = holds_file::write(&self.shared.data_dir, holds)
        {
            tracing::warn!("a restart with no etcd would not know what to poll: {error}");
        }
    }

    /// Returns once the engine polls these and no others.
    fn hold(&mut self, holds: HeldPartitions) {
        let Shared { name, engine, links, seen, .. } = &*self.shared;
        let others = self.members.iter().filter(|(other, _)| *other != name);
        let peers = links.keep(others.map(|(other, member)| (&**other, &*member.peer)));
        let (holders, now, seen) = (holders(&self.members), engine.now(), seen.lock());
        let owner = |place| match holds.has(place) {
            true => Owner::Here { unpolled_for: seen.move_log.unpolled_for(now, place) },
            // During a handover, traps go where the partition is about to be.
            false => {
                let holder = holders.get(&place).copied().filter(|holder| holder != name);
                let peer = holder
                    .or_else(|| preferred_owner(&self.members, place))
                    .and_then(|other| peers.get(other));
                peer.cloned().map_or(Owner::Nobody, Owner::Peer)
            }
        };
        let owners: BTreeMap<_, _> = served_zones(&self.members, &self.me)
            .into_iter()
            .map(|zone| (zone.into(), partitions_in(zone).map(owner).collect()))
            .collect();
        drop(seen);
        let followed =
            self.members.values().map(|member| member.revision).min().unwrap_or(u64::MAX);
        engine.set_share(Share { owners, followed });
        if self.me.holds.iter().any(|place| !holds.has(place)) {
            (self.hand_over)();
        }
        let count = holds.iter().count();
        if count != std::mem::replace(&mut self.me.holds, holds).iter().count() {
            tracing::info!("holding {count} partitions");
        }
    }
}
