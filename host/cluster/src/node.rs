//! A node's place in a cluster, as the rest of the host sees it.

use std::net::{TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use trapline_engine::{Engine, Share, partition_of};
use trapline_model::Sink;
use trapline_model::ledger::Stage;
use trapline_store::{Store, Updates};

use crate::alerts::Alerts;
use crate::apis::Apis;
use crate::assignment::Member;
use crate::history::History;
use crate::link::Links;
use crate::membership::Membership;
use crate::registry::STATE;
use crate::shared::Shared;
use crate::{AlarmCopies, ChangeLock, Error, Settings, Status};

const FOLLOWER_TICK: Duration = Duration::from_secs(1);

pub struct Cluster {
    shared: Arc<Shared>,
    me: Member,
    answered_at_start: bool,
    wake: SyncSender<()>,
    /// Until it has joined.
    wakes: Mutex<Option<Receiver<()>>>,
    thread: Mutex<Option<JoinHandle<()>>>,
}

impl Cluster {
    /// Checks the key and the name, and brings the store up to date. The engine polls nothing
    /// before [`join`](Self::join).
    pub fn open(
        settings: Settings,
        passphrase: &[u8],
        store: &mut Store,
        engine: Arc<Engine>,
    ) -> Result<(Self, Updates), Error> {
        let Settings {
            etcd,
            node: name,
            folder_id,
            listener,
            peer,
            api,
            zones,
            lease,
            on_etcd_loss,
        } = settings;
        let (history, answers) = History::open(&etcd, passphrase, store)?;
        let version = env!("CARGO_PKG_VERSION").into();
        let me = Member {
            peer,
            api,
            folder_id,
            version,
            zones,
            lease_seconds: lease.as_secs(),
            ..Member::default()
        };
        let updates = match answers {
            true => wait_for_name(&history, &name, &me).and_then(|()| history.catch_up(store))?,
            false => Updates::default(),
        };
        engine.set_share(Share::default());
        engine.permit_polls(Instant::now(), std::time::UNIX_EPOCH);
        let shared = Arc::new(Shared {
            links: Links::start(&name, listener, &history.identity.seed, engine.clone())?,
            name,
            history: Arc::new(history),
            engine,
            data_dir: store.data_dir().into(),
            lease,
            on_etcd_loss,
            revision: store.revision().into(),
            is_leaving: false.into(),
            seen: Mutex::default(),
        });
        let (wake, wakes) = sync_channel(1);
        let (wakes, thread) = (Mutex::new(Some(wakes)), Mutex::default());
        Ok((Self { shared, me, answered_at_start: answers, wake, wakes, thread }, updates))
    }

    pub fn node(&self) -> &str {
        &self.shared.name
    }

    pub fn alarm_copies(&self) -> AlarmCopies {
        AlarmCopies(self.shared.history.clone())
    }

    pub fn answered_at_start(&self) -> bool {
        self.answered_at_start
    }

    /// Takes a share of the agents. `follow` is called, on a thread of its own, soon after each
    /// change and once a second besides. `hand_over` is called when the engine has stopped polling
    /// some agents, before another node may have them.
    pub fn join(
        &self,
        sink: Arc<dyn Sink>,
        follow: impl Fn() + Send + 'static,
        hand_over: impl Fn() + Send + 'static,
    ) -> Result<(), Error> {
        let Some(wakes) = self.wakes.lock().take() else { return Ok(()) };
        let ((wake_follower, changes), (lease, members, waiting_since)) =
            (sync_channel(1), Default::default());
        let (shared, me, answers) = (self.shared.clone(), self.me.clone(), self.answered_at_start);
        let mut membership = Membership {
            first_revision: shared.revision.load(Relaxed),
            shared,
            alerts: Alerts::new(sink),
            wake_follower,
            hand_over: Box::new(hand_over),
            me,
            lease,
            members,
            waiting_since,
        };
        if answers && let Err(error @ Error::NameInUse { .. }) = membership.step() {
            return Err(error);
        }
        let wake = self.wake.clone();
        let watch = self.shared.history.etcd.watch(STATE, move || _ = wake.try_send(()));
        thread::Builder::new().name("follower".into()).spawn(move || {
            while changes.recv_timeout(FOLLOWER_TICK) != Err(RecvTimeoutError::Disconnected) {
                follow();
            }
        })?;
        *self.thread.lock() =
            Some(thread::Builder::new().name("membership".into()).spawn(move || {
                membership.run(&wakes, answers);
                watch.abort();
            })?);
        Ok(())
    }

    /// Waits for any other change to end.
    pub fn lock_changes(&self) -> Result<ChangeLock, Error> {
        ChangeLock::take(self.shared.history.clone())
    }

    /// Brings the store up to date, if the node has heard that it is not.
    pub fn catch_up(&self, store: &mut Store) -> Result<Updates, Error> {
        let position =
            store.replica_state()?.map(|replica_state| replica_state.position).unwrap_or_default();
        let seen = self.shared.seen.lock();
        let is_behind = !seen.has_no_etcd && !seen.position.is_empty() && seen.position != position;
        drop(seen);
        if is_behind { self.shared.history.catch_up(store) } else { Ok(Updates::default()) }
    }

    /// Call it when a revision is in effect.
    pub fn note_revision(&self, revision: u64) {
        self.shared.revision.store(revision, Relaxed);
        let _ = self.wake.try_send(());
    }

    pub fn apis(&self) -> Apis {
        Apis::of_members(&self.shared.seen.lock().members, &self.shared.name)
    }

    /// The node that has the partition of this name, as it would have an agent's.
    pub fn owner_of(&self, zone: Option<&str>, name: &str) -> Option<String> {
        let place = (zone.unwrap_or_default(), partition_of(name.as_bytes()) as u16);
        let seen = self.shared.seen.lock();
        seen.members
            .iter()
            .find(|(_, member)| member.holds.has(place))
            .map(|(name, _)| name.clone())
    }

    pub fn name(&self) -> &str {
        &self.shared.name
    }

    pub fn serves(&self, zone: &str) -> bool {
        self.me.served_zones().any(|served| served == zone)
    }

    pub fn status(&self) -> Status {
        Status::of(&self.shared)
    }

    /// Of the traps that were for other nodes.
    pub fn counters(&self) -> Stage {
        self.shared.links.counters()
    }

    /// Hands the agents over. From then on, the engine gets only the traps that come to this node.
    pub fn leave(&self) {
        self.shared.is_leaving.store(true, Relaxed);
        let _ = self.wake.try_send(());
        self.thread.lock().take().map(JoinHandle::join);
        self.shared.links.close();
    }
}

/// A node that was killed finds its name taken until the old lease expires. With its old data
/// folder it can start meanwhile, unless that is a copy whose original still runs.
fn wait_for_name(history: &History, name: &str, me: &Member) -> Result<(), Error> {
    let listens = |other: &Member| {
        let mut addresses = other.peer.to_socket_addrs().into_iter().flatten();
        other.peer != me.peer
            && addresses.any(|address| TcpStream::connect_timeout(&address, FOLLOWER_TICK).is_ok())
    };
    let (is_another, began) =
        (|other: &Member| other.folder_id != me.folder_id || listens(other), Instant::now());
    while let Some(other) = history.view()?.members.remove(name).filter(is_another) {
        if began.elapsed().as_secs() > other.lease_seconds {
            return Err(Error::NameInUse { name: name.into(), peer: other.peer });
        }
        thread::sleep(Duration::from_millis(200));
    }
    Ok(())
}
