//! The flags of a cluster, and `trapline cluster`.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use trapline_cluster::{EtcdSettings, OnEtcdLoss};
use trapline_config::check_name;
use trapline_model::units::parse_duration;
use trapline_store::Store;

use crate::environment::{DEFAULT_DATA_DIR, listen_address, secret_key_from_environment};

const DEFAULT_PREFIX: &str = "/trapline";
const DEFAULT_LEASE: Duration = Duration::from_secs(5);
const MAX_ZONES: usize = 32;
pub const NO_KEY: &str = "a cluster needs TRAPLINE_SECRET_KEY, the same on every node";

#[derive(Default, clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct EtcdArgs {
    /// The members of etcd, such as http://etcd-1:2379; may be repeated
    #[arg(long, env = "TRAPLINE_ETCD", value_name = "URL", num_args = 1.., value_delimiter = ',')]
    etcd: Vec<String>,
    /// What the cluster's keys in etcd begin with [default: /trapline]
    #[arg(long, env = "TRAPLINE_ETCD_PREFIX", value_name = "PATH")]
    etcd_prefix: Option<String>,
    /// PEM certificates to trust for etcd, in place of the system's
    #[arg(long, env = "TRAPLINE_ETCD_CA", value_name = "FILE")]
    etcd_ca: Option<PathBuf>,
    /// A PEM certificate chain to show to etcd
    #[arg(long, env = "TRAPLINE_ETCD_CERT", value_name = "FILE")]
    etcd_cert: Option<PathBuf>,
    /// The PEM key of that certificate
    #[arg(long, env = "TRAPLINE_ETCD_KEY", value_name = "FILE")]
    etcd_key: Option<PathBuf>,
    /// A user of etcd, whose password is TRAPLINE_ETCD_PASSWORD
    #[arg(long, env = "TRAPLINE_ETCD_USER", value_name = "NAME")]
    etcd_user: Option<String>,
}

#[derive(Default, clap::Args)]
pub struct NodeArgs {
    #[command(flatten)]
    etcd: EtcdArgs,
    /// This node's name in the cluster
    #[arg(long, env = "TRAPLINE_NODE", value_name = "NAME", value_parser = name)]
    node: Option<String>,
    /// Where it takes traps from other nodes, over TCP
    #[arg(long, env = "TRAPLINE_PEER", value_name = "ADDR", value_parser = listen_address)]
    peer: Option<SocketAddr>,
    /// Where other nodes reach that [default: --peer]
    #[arg(long, env = "TRAPLINE_PEER_ADVERTISE", value_name = "HOST:PORT", value_parser = host_and_port)]
    peer_advertise: Option<String>,
    /// A zone whose agents it can reach; may be repeated
    #[arg(long, env = "TRAPLINE_ZONE", value_name = "NAME", value_parser = name, value_delimiter = ',')]
    zone: Vec<String>,
    /// How long after its death the others take over [default: 5s]
    #[arg(long, env = "TRAPLINE_LEASE", value_name = "DURATION", value_parser = lease)]
    lease: Option<Duration>,
    /// Without etcd, `stop` polls no agent twice, and `continue` leaves no gap [default: stop]
    #[arg(long, env = "TRAPLINE_ON_ETCD_LOSS", value_name = "stop|continue", value_parser = on_loss)]
    on_etcd_loss: Option<OnEtcdLoss>,
}

pub struct NodeSettings {
    pub etcd: EtcdSettings,
    pub node: String,
    pub peer: SocketAddr,
    pub peer_advertise: Option<String>,
    pub zones: Vec<String>,
    pub lease: Duration,
    pub on_etcd_loss: OnEtcdLoss,
}

fn name(text: &str) -> Result<String, &'static str> {
    check_name(text.trim()).map(|()| text.trim().into())
}

fn host_and_port(text: &str) -> Result<String, &'static str> {
    let is_valid = |(host, port): (&str, &str)| {
        !host.is_empty() && !host.contains('/') && matches!(port.parse::<u16>(), Ok(1..))
    };
    text.rsplit_once(':')
        .is_some_and(is_valid)
        .then(|| text.into())
        .ok_or("write a host and a port, such as node-1.example.com:8162")
}

fn lease(text: &str) -> Result<Duration, String> {
    let is_valid =
        |lease: &Duration| (2..=600).contains(&lease.as_secs()) && lease.subsec_nanos() == 0;
    Some(parse_duration(text)?)
        .filter(is_valid)
        .ok_or_else(|| "must be whole seconds, from 2s to 10m".into())
}

fn on_loss(text: &str) -> Result<OnEtcdLoss, &'static str> {
    match &*text.to_lowercase() {
        "stop" => Ok(OnEtcdLoss::Stop),
        "continue" => Ok(OnEtcdLoss::Continue),
        _ => Err("must be `stop` or `continue`"),
    }
}

impl EtcdArgs {
    fn resolve(self, file: Self) -> Result<EtcdSettings> {
        let read = |path: PathBuf| {
            std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))
        };
        let identity = match [self.etcd_cert.or(file.etcd_cert), self.etcd_key.or(file.etcd_key)] {
            [None, None] => None,
            [Some(chain), Some(key)] => Some([read(chain)?, read(key)?]),
            _ => bail!("give both --etcd-cert and --etcd-key"),
        };
        let password =
            std::env::var("TRAPLINE_ETCD_PASSWORD").ok().filter(|password| !password.is_empty());
        let login = match [self.etcd_user.or(file.etcd_user), password] {
            [None, None] => None,
            [Some(user), Some(password)] => Some([user, password]),
            _ => bail!("give both --etcd-user and TRAPLINE_ETCD_PASSWORD"),
        };
        Ok(EtcdSettings {
            urls: if self.etcd.is_empty() { file.etcd } else { self.etcd },
            prefix: self.etcd_prefix.or(file.etcd_prefix).unwrap_or(DEFAULT_PREFIX.into()),
            ca: self.etcd_ca.or(file.etcd_ca).map(read).transpose()?,
            identity,
            login,
        })
    }
}

impl NodeArgs {
    pub fn paths(&mut self) -> [&mut Option<PathBuf>; 3] {
        [&mut self.etcd.etcd_ca, &mut self.etcd.etcd_cert, &mut self.etcd.etcd_key]
    }

    /// None for a single node.
    pub fn resolve(self, file: Self) -> Result<Option<NodeSettings>> {
        let has_etcd = !(self.etcd.etcd.is_empty() && file.etcd.etcd.is_empty());
        let mut zones = if self.zone.is_empty() { file.zone } else { self.zone };
        let (node, peer) = match (has_etcd, self.node.or(file.node), self.peer.or(file.peer)) {
            (false, None, None) if zones.is_empty() => return Ok(None),
            (true, Some(node), Some(peer)) => (node, peer),
            _ => bail!("a node of a cluster takes all of --etcd, --node and --peer"),
        };
        zones.sort();
        zones.dedup();
        ensure!(zones.len() <= MAX_ZONES, "a node has at most {MAX_ZONES} zones");
        let peer_advertise = self.peer_advertise.or(file.peer_advertise);
        ensure!(
            peer_advertise.is_some() || !peer.ip().is_unspecified(),
            "other nodes cannot connect to {peer}; give --peer an address of this machine, or add --peer-advertise"
        );
        Ok(Some(NodeSettings {
            etcd: self.etcd.resolve(file.etcd)?,
            node,
            peer,
            peer_advertise,
            zones,
            lease: self.lease.or(file.lease).unwrap_or(DEFAULT_LEASE),
            on_etcd_loss: self.on_etcd_loss.or(file.on_etcd_loss).unwrap_or(OnEtcdLoss::Stop),
        }))
    }
}

#[derive(clap::Subcommand)]
pub enum Args {
    /// Move a stopped collector's configuration, modules, MIBs and profiles into a cluster that has none
    Migrate {
        #[command(flatten)]
        folder: Folder,
        #[command(flatten)]
        etcd: EtcdArgs,
    },
    /// Let a stopped node run alone, with its copy of the whole configuration
    Detach(Folder),
}

#[derive(clap::Args)]
pub struct Folder {
    /// The collector's data directory
    #[arg(long, env = "TRAPLINE_DATA_DIR", value_name = "DIR", default_value = DEFAULT_DATA_DIR)]
    data_dir: PathBuf,
}

pub fn run(args: Args) -> Result<()> {
    let passphrase = secret_key_from_environment().context(NO_KEY)?;
    let passphrase = passphrase.as_encoded_bytes();
    let outcome = match args {
        Args::Migrate { folder, etcd } => {
            let (etcd, mut store) =
                (etcd.resolve(EtcdArgs::default())?, open(&folder.data_dir, passphrase)?);
            trapline_cluster::migrate(&etcd, passphrase, &mut store)?;
            format!(
                "revision {} is in the cluster; start this collector with --etcd, --node and --peer",
                store.revision()
            )
        }
        Args::Detach(folder) => {
            open(&folder.data_dir, passphrase)?.set_replica_state(None)?;
            "this collector now runs alone, and will poll every agent".into()
        }
    };
    Ok(writeln!(io::stdout(), "{outcome}")?)
}

/// A single node may have used a key file until now.
fn open(data_dir: &Path, passphrase: &[u8]) -> Result<Store> {
    ensure!(
        Store::exists(data_dir),
        "{} is no collector's data directory; name one with --data-dir",
        data_dir.display()
    );
    match Store::open(data_dir, Some(passphrase)) {
        Err(trapline_store::Error::PassphraseUnexpected(_)) => Ok(Store::open(data_dir, None)?.0),
        opened => Ok(opened?.0),
    }
}
