//! The start and the end of a host, and tails on it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use parking_lot::Mutex;
use trapline_cluster::Cluster;
use trapline_config::{Config, Document, Kind};
use trapline_delivery::{Delivery, OpenError, Tail, TailFilter};
use trapline_engine::Engine;
use trapline_mib::MibFile;
use trapline_sandbox::Sandbox;
use trapline_store::{Edit, Store};

use crate::access::{TokenTable, stored_tokens};
use crate::alarms::AlarmService;
use crate::catalogue::Catalogue;
use crate::change::as_new;
use crate::mib_library::MibLibrary;
use crate::state::{ChangeGuard, ClusterState, State};
use crate::{ApplyError, ApplyOptions, Control};

/// What a host is made of.
pub struct Parts {
    pub store: Store,
    /// As the store holds it.
    pub config: Config,
    /// From the MIB folders, in rising precedence.
    pub mib_files: Vec<MibFile>,
    pub sandbox: Sandbox,
    pub delivery: Arc<Delivery>,
    pub engine: Arc<Engine>,
    pub cluster: Option<Cluster>,
    /// The host's own, which has the role `admin`.
    pub token: String,
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TailError {
    #[error("{0}")]
    Formatter(String),
    #[error(transparent)]
    Open(#[from] OpenError),
}

impl Control {
    /// Puts the stored configuration to work, with `first` applied to it beforehand.
    pub fn start(parts: Parts, mut first: Option<Document>) -> Result<Self, ApplyError> {
        let Parts { mut store, mut config, mib_files, sandbox, delivery, engine, cluster, token } =
            parts;
        let mut cluster_state = ClusterState::default();
        if let Some(cluster) =
            cluster.as_ref().filter(|cluster| first.is_some() && cluster.answered_at_start())
        {
            let lock = cluster_state.lock.insert(cluster.lock_changes()?);
            config.apply(&lock.catch_up(&mut store)?.changes);
        } else if cluster.is_some() && first.take().is_some() {
            tracing::warn!("etcd cannot be reached, so --apply is left out");
        }
        let modules = Catalogue::open(sandbox, &store)?;
        let library = MibLibrary::open(&store, mib_files)?;
        let first = library.check_names(first.unwrap_or_default(), &config);
        let changes = config.diff(first, &modules)?;
        crate::value_names::check(&config, &changes, &library.mibs, &modules)?;
        modules.check_capacity(&config, &changes)?;
        config.apply(&changes);
        let token_table = TokenTable::new(&token);
        token_table.set_named(stored_tokens(&store)?);
        let control = Self {
            alarms: AlarmService::new(store.data_dir(), engine.clone(), delivery.clone()),
            baseline: Mutex::default(),
            token_table,
            summary: Mutex::default(),
            state: Mutex::new(State { store, config, library, cluster_state }),
            drops: Mutex::default(),
            modules,
            delivery,
            engine,
            cluster,
            sources: Default::default(),
            started: Instant::now(),
            stopping: AtomicBool::new(false),
        };
        let mut state = ChangeGuard(control.state.lock());
        let all = as_new(&state.config, Kind::ALL);
        let outputs = if control.cluster.is_some() {
            // Only what this node adds can be refused. The cluster has accepted the rest.
            control.prepare(&changes)?;
            control.open_outputs(&mut state, |_, _| true)
        } else {
            control.prepare(&all)?
        };
        if !changes.is_empty() {
            let authorship = ApplyOptions::by("command line").noting("--apply".into()).authorship();
            state.commit(&Edit::of_entries(&changes, authorship))?;
        }
        control.delivery.take_credentials(&state.config);
        outputs.into_iter().for_each(|output| control.delivery.install(output));
        control.delivery.find_orphans();
        control.replay_journal(&state.config);
        control.alarms.start(&state.config, control.cluster.as_ref().map(Cluster::alarm_copies));
        control.activate(&state, &all, Vec::new(), true);
        drop(state);
        Ok(control)
    }

    /// Calls `deliver` with whole JSON lines, on a thread of its own, until it returns false or
    /// the tail is dropped.
    pub fn tail(
        &self,
        filter: TailFilter,
        deliver: impl FnMut(&[u8]) -> bool + Send + 'static,
    ) -> Result<Tail, TailError> {
        let json = self.modules.builtin("json").map_err(TailError::Formatter)?;
        Ok(self.delivery.tail(filter, json, deliver)?)
    }

    /// Lets an apply that is under way finish, then flushes the filters and drains the outputs.
    /// A node first hands its agents over.
    pub fn stop(&self) {
        if !self.stopping.swap(true, Ordering::Relaxed) {
            self.sources.wake();
            self.cluster.iter().for_each(Cluster::leave);
            let _no_apply = self.state.lock();
            self.engine.stop();
            self.report_drops();
            self.alarms.stop(|| self.delivery.drain());
        }
    }
}
