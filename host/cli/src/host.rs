//! Starting and stopping a host: the one place where all the parts are joined.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio::sync::watch;
use tokio::task::{JoinHandle, spawn_blocking};
use trapline_cluster::Cluster;
use trapline_config::{Document, Problem};
use trapline_control::{Applied, ApplyError, ApplyOptions, Control, Parts, Status};
use trapline_delivery::{Delivery, FlightServer, Tail, TailFilter, Tls};
use trapline_engine::{Engine, LocalEngine, StartError};
use trapline_sandbox::Sandbox;
use trapline_store::Store;

use crate::cluster::{NO_KEY, NodeSettings};
use crate::documents::{Documents, Options};
use crate::mib_folders;
pub use crate::settings::Settings;
use crate::terminal::list_faults;

const CANNOT_JOIN: &str = "cannot join the cluster";
const DROP_CHECK: Duration = Duration::from_millis(500);
/// How long clients get to read their last replies when the host stops.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(1);

/// A running host. It logs through `tracing`, and leaves signals to its caller.
pub struct Host {
    control: Arc<Control>,
    api_address: SocketAddr,
    tls: Option<Arc<Tls>>,
    flight_tls: Option<Arc<Tls>>,
    trap_addresses: Vec<SocketAddr>,
    flight_address: Option<SocketAddr>,
    runtime: Runtime,
    servers: Vec<JoinHandle<io::Result<()>>>,
    drop_watch: JoinHandle<()>,
    /// Dropping it makes the servers stop accepting.
    serving: watch::Sender<()>,
}

impl Host {
    /// Returns once the configuration is in effect and the API answers.
    pub fn start(settings: Settings) -> Result<Self> {
        let Settings { data_dir, api, traps, workers, throttle, buffer_limit, .. } = settings;
        let documents = Documents::read(&settings.apply, Options::default())?;
        let applied = Vec::from_iter(settings.apply.iter().map(|path| path.to_string_lossy()));
        let applied = Some(applied.join(", ")).filter(|paths| !paths.is_empty());
        let read = |paths: &String| Document::read(&documents.bytes).context(paths.clone());
        let first = applied.as_ref().map(read).transpose()?;
        let warn = |warning| tracing::warn!("{warning}");
        let mib_files = mib_folders::read(&settings.mib_dirs, settings.system_mibs, warn)?;
        let passphrase = settings.secret_key.as_ref().map(|key| key.as_encoded_bytes());
        ensure!(settings.cluster.is_none() || passphrase.is_some(), NO_KEY);
        let (mut store, mut config) = Store::open(&data_dir, passphrase)?;
        ensure!(
            settings.cluster.is_some() || store.replica_state()?.is_none(),
            "this data directory is that of a cluster's node; give --etcd, or make it a collector of its own with `trapline cluster detach`"
        );
        let token = settings.token.map_or_else(|| store.admin_token(), Ok)?;
        let tls = certificate(settings.tls, "http/1.1", "--tls-cert and --tls-key")?;

        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime = runtime.worker_threads(2).thread_name("api").enable_all().build()?;
        let listener = listen(&runtime, "--api", api)?;
        let flight =
            settings.flight.map(|address| listen(&runtime, "--flight", address)).transpose()?;
        let flight_address = flight.as_ref().map(TcpListener::local_addr).transpose()?;
        let flight_tls = settings.flight_tls.filter(|_| flight.is_some());
        let flight_tls = certificate(flight_tls, "h2", "--flight-cert and --flight-key")?;
        let output_dir = settings.output_dir.unwrap_or_else(|| data_dir.join("output"));
        let delivery = Delivery::new(trapline_delivery::Settings {
            data_dir: data_dir.clone(),
            output_dir,
            buffer_limit,
            spool_limit: settings.spool_limit,
            serves_streams: flight.is_some(),
        });
        let (id, boots) = store.count_start()?;
        let folder_id = hex::encode(&id);
        let local_engine = LocalEngine { id: id.clone(), boots };
        let engine = trapline_engine::Settings { workers, traps, throttle, local_engine };
        let engine = Engine::bind(engine, delivery.clone()).map_err(|error| match error {
            StartError::Bind { address, source } => unbound("--traps", address, &source),
            other => anyhow!("{other}"),
        })?;
        delivery.set_snmp_engine(LocalEngine { id, boots }, engine.trap_addresses());
        let (api_address, trap_addresses) =
            (listener.local_addr()?, engine.trap_addresses().into());

        let (engine, mut cluster) = (Arc::new(engine), None);
        if let Some((node, passphrase)) = settings.cluster.zip(passphrase) {
            let opened = Cluster::open(
                bind_peer(node, folder_id, api_address)?,
                passphrase,
                &mut store,
                engine.clone(),
            );
            let (opened, updates) = opened.context(CANNOT_JOIN)?;
            config.apply(&updates.changes);
            cluster = Some(opened);
        }

        let sandbox = Sandbox::new(Some(&data_dir.join("cache")))?.with_workers(workers);
        let parts = Parts {
            store,
            config,
            mib_files,
            sandbox,
            delivery: delivery.clone(),
            engine,
            cluster,
            token,
        };
        let control = Arc::new(Control::start(parts, first).map_err(|error| {
            let heading = match applied {
                Some(paths) => format!("cannot start with {paths}"),
                None => "cannot start; mend the cause, or change the entry with --apply".into(),
            };
            refusal(&heading, error, |fault| documents.locate(fault))
        })?);

        control.join_cluster().inspect_err(|_| control.stop()).context(CANNOT_JOIN)?;
        control.start_sources().inspect_err(|_| control.stop())?;
        trapline_store::keep_reserve(&data_dir);

        let (serving, _) = watch::channel(());
        let stopped = || {
            let mut serving = serving.subscribe();
            async move { serving.changed().await.unwrap_or(()) }
        };
        let mut servers = vec![runtime.spawn(trapline_api::serve(
            listener,
            control.clone(),
            tls.clone(),
            stopped(),
        ))];
        if let Some(listener) = flight {
            let (control, flight_server) =
                (control.clone(), FlightServer { tls: flight_tls.clone() });
            let admit = move |header: Option<&str>| control.admit(header).map(Into::into);
            servers.push(runtime.spawn(flight_server.serve(listener, delivery, admit, stopped())));
        }
        let drop_watch = runtime.spawn(watch_drops(control.clone()));
        Ok(Self {
            control,
            api_address,
            tls,
            flight_tls,
            trap_addresses,
            flight_address,
            runtime,
            servers,
            drop_watch,
            serving,
        })
    }

    pub fn api_address(&self) -> SocketAddr {
        self.api_address
    }

    pub fn api_url(&self) -> String {
        format!("http{}://{}", if self.tls.is_some() { "s" } else { "" }, self.api_address)
    }

    /// Those of the API and of the streams.
    pub fn certificates(&self) -> Vec<Arc<Tls>> {
        self.tls.iter().chain(&self.flight_tls).cloned().collect()
    }

    pub fn flight_address(&self) -> Option<SocketAddr> {
        self.flight_address
    }

    pub fn trap_addresses(&self) -> &[SocketAddr] {
        &self.trap_addresses
    }

    /// Merges a TOML or JSON document into the configuration.
    pub fn apply(&self, document: &[u8], author: &str) -> Result<Applied> {
        let applied = self.control.apply(Document::read(document)?, &ApplyOptions::by(author));
        applied.map_err(|error| refusal("nothing was changed", error, Problem::clone))
    }

    pub fn status(&self) -> Status {
        self.control.status()
    }

    /// Calls `deliver` with whole JSON lines, on a thread of its own, until it returns false or
    /// the tail is dropped.
    pub fn tail(
        &self,
        filter: TailFilter,
        deliver: impl FnMut(&[u8]) -> bool + Send + 'static,
    ) -> Result<Tail> {
        Ok(self.control.tail(filter, deliver)?)
    }

    /// Flushes the filters, drains the outputs, ends the tails and closes the API.
    pub fn stop(self) {
        self.drop_watch.abort();
        self.control.stop();
        drop(self.serving);
        // Whoever has not finished by then is cut off.
        let ended = async {
            for server in self.servers {
                let _ = server.await;
            }
        };
        let _ = self.runtime.block_on(async { tokio::time::timeout(CLIENT_TIMEOUT, ended).await });
        self.runtime.shutdown_background();
    }
}

fn listen(runtime: &Runtime, flag: &str, address: SocketAddr) -> Result<TcpListener> {
    runtime.block_on(TcpListener::bind(address)).map_err(|error| unbound(flag, address, &error))
}

fn bind_peer(
    settings: NodeSettings,
    folder_id: String,
    api: SocketAddr,
) -> Result<trapline_cluster::Settings> {
    let NodeSettings { etcd, node, peer, peer_advertise, zones, lease, on_etcd_loss } = settings;
    let listener =
        std::net::TcpListener::bind(peer).map_err(|error| unbound("--peer", peer, &error))?;
    let peer = peer_advertise.unwrap_or(listener.local_addr()?.to_string());
    let api = match peer.rsplit_once(':').filter(|_| api.ip().is_unspecified()) {
        Some((host, _)) => format!("{host}:{}", api.port()),
        None => api.to_string(),
    };
    Ok(trapline_cluster::Settings {
        etcd,
        node,
        folder_id,
        listener,
        peer,
        api,
        zones,
        lease,
        on_etcd_loss,
    })
}

/// `flags` name the files.
fn certificate(
    files: Option<[PathBuf; 2]>,
    protocol: &'static str,
    flags: &str,
) -> Result<Option<Arc<Tls>>> {
    let load = |files| Tls::load(files, protocol).map(Arc::new);
    files.map(load).transpose().with_context(|| format!("cannot use {flags}"))
}

async fn watch_drops(control: Arc<Control>) {
    loop {
        tokio::time::sleep(DROP_CHECK).await;
        let control = control.clone();
        if spawn_blocking(move || control.report_drops()).await.is_err() {
            return;
        }
    }
}

fn refusal(
    heading: &str,
    error: ApplyError,
    locate: impl Fn(&Problem) -> Problem,
) -> anyhow::Error {
    match error {
        ApplyError::Invalid(faults) => {
            let listed = Vec::from_iter(faults.listed().iter().map(locate));
            anyhow!(list_faults(heading, &listed, faults.omitted()))
        }
        other => other.into(),
    }
}

fn unbound(flag: &str, address: SocketAddr, error: &io::Error) -> anyhow::Error {
    let cause = match error.kind() {
        ErrorKind::AddrInUse => "the port is in use; stop the program that has it, or".into(),
        ErrorKind::PermissionDenied => {
            "permission denied; a port below 1024 needs root or CAP_NET_BIND_SERVICE, so grant that, or".into()
        }
        ErrorKind::AddrNotAvailable => "no interface of this machine has that address;".into(),
        _ => format!("{error};"),
    };
    anyhow!("cannot listen on {address}: {cause} choose another address with {flag}")
}
