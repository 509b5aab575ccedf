//! `trapline simulate`

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::net::{Ipv4Addr, SocketAddrV4};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, UNIX_EPOCH};

use anyhow::{Context, Result, bail, ensure};
use clap::value_parser;
use serde_json::json;
use trapline_config::{Entry, Kind};
use trapline_mib::Mibs;
use trapline_model::units::{format_duration, parse_duration};
use trapline_sim::net::LoopbackSocket;
use trapline_sim::{Addresses, Fleet, MAX_RECORDING_BYTES, Model, Security, TrapLoad, oids};

use crate::terminal::note;
use crate::{mib_folders, signals};

const MAX_DEVICES: i64 = 2_000_000;

#[derive(clap::Subcommand)]
pub enum Args {
    /// Answer for many switches, one on each loopback address, then print what they were asked
    Agents(AgentArgs),
    /// Send numbered link traps from many loopback addresses, then print how many
    Traps(TrapArgs),
}

#[derive(clap::Args)]
pub struct Common {
    /// The first device's address; the others follow it
    #[arg(long, value_name = "IP", default_value = "127.1.0.1")]
    first: Ipv4Addr,
    /// The devices' community
    #[arg(long, default_value = "public")]
    community: String,
    /// Speak SNMPv3 instead, as this user; each device is an engine of its own
    #[arg(long, value_name = "NAME", conflicts_with = "community")]
    user: Option<String>,
    /// The user's hash, such as sha256
    #[arg(long, value_name = "PROTOCOL", requires = "user")]
    auth: Option<String>,
    /// The password for --auth
    #[arg(long, value_name = "TEXT", default_value = "simulated-auth", requires = "auth")]
    auth_password: String,
    /// The user's cipher, such as aes128
    #[arg(long, value_name = "PROTOCOL", requires = "auth")]
    privacy: Option<String>,
    /// The password for --privacy
    #[arg(long, value_name = "TEXT", default_value = "simulated-privacy", requires = "privacy")]
    privacy_password: String,
    /// End after this long, or sooner on Ctrl-C or SIGTERM
    #[arg(long, value_name = "N", default_value_t = 60, value_parser = value_parser!(u32).range(1..))]
    seconds: u32,
}

#[derive(clap::Args)]
pub struct AgentArgs {
    /// How many agents
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = value_parser!(u32).range(1..=MAX_DEVICES))]
    count: u32,
    /// The UDP port of them all; 0 takes a free one
    #[arg(long, default_value_t = 16_100)]
    port: u16,
    /// How many network interfaces each has
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = value_parser!(u16).range(1..=10_000))]
    interfaces: u16,
    /// Give each a processor, memory, sensors, power supplies and neighbours too
    #[arg(long, conflicts_with = "recording")]
    health: bool,
    /// Serve the values of this .snmprec file or saved snmpwalk instead, with counters that move;
    /// with several, the agents take turns
    #[arg(long, value_name = "FILE", conflicts_with = "interfaces")]
    recording: Vec<PathBuf>,
    /// Keep the counters of a recording as they were recorded
    #[arg(long, requires = "recording")]
    still: bool,
    /// The most bytes in a reply, such as 1472 [default: about 8,000]
    #[arg(long, value_name = "BYTES", value_parser = value_parser!(u16).range(484..=8_000))]
    max_reply: Option<u16>,
    /// The first so many of every hundred agents never answer
    #[arg(long, value_name = "PERCENT", default_value_t = 0, value_parser = value_parser!(u8).range(..=100))]
    dead: u8,
    /// The share of requests that get no answer
    #[arg(long, value_name = "PERCENT", default_value_t = 0, value_parser = value_parser!(u8).range(..=100))]
    loss: u8,
    /// Write a line for each request: microseconds since 1970, the agent, and the source
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// Print a document that polls ten OIDs of each agent, and start none
    #[arg(long)]
    print_config: bool,
    /// How often that document polls
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = parse_duration)]
    every: Duration,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
pub struct TrapArgs {
    /// The receiver, such as 127.0.0.1:1162
    #[arg(long, value_name = "ADDR", value_parser = loopback_receiver)]
    to: SocketAddrV4,
    /// How many senders take turns
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = value_parser!(u32).range(1..=MAX_DEVICES))]
    senders: u32,
    /// Traps a second, from all senders together
    #[arg(long, value_name = "N", default_value_t = 1_000, value_parser = value_parser!(u32).range(1..))]
    rate: u32,
    /// Traps in a row from each sender; more than one are sent with UDP_SEGMENT, which is far cheaper
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u8).range(1..=64))]
    burst: u8,
    #[command(flatten)]
    common: Common,
}

pub fn run(args: Args) -> Result<()> {
    let summary = match args {
        Args::Agents(args) if args.print_config => return print_config(&args),
        Args::Agents(args) => serve_agents(&args)?,
        Args::Traps(args) => send_traps(&args)?,
    };
    Ok(writeln!(io::stdout(), "{summary}")?)
}

fn serve_agents(args: &AgentArgs) -> Result<serde_json::Value> {
    let AgentArgs { count, port, recording, still, max_reply, dead, loss, log, common, .. } = args;
    let (addresses, stop) = (common.addresses(*count)?, stop_on_signal()?);
    let socket = LoopbackSocket::bind(*port)
        .with_context(|| format!("cannot listen on port {port}; choose another with --port"))?;
    let create = |path: &PathBuf| {
        File::create(path).with_context(|| format!("cannot write {}", path.display()))
    };
    let log = log.as_ref().map(create).transpose()?.map(BufWriter::new);
    let mut models =
        recording.iter().map(|path| read_recording(path, &[])).collect::<Result<Vec<_>>>()?;
    models.iter_mut().filter_map(Arc::get_mut).for_each(|model| model.is_still = *still);
    let switch = if args.health { Model::with_ports_and_health } else { Model::with_ports };
    let fleet = Fleet::new(addresses, &common.security()?, &switch(args.interfaces), 0);
    let mut fleet = fleet.mixed(&models).ailing(*dead, *loss);
    if let Some(bytes) = *max_reply {
        fleet = fleet.with_max_reply(bytes);
    }
    writeln!(
        io::stderr(),
        "{count} agents listening from {} up, port {}",
        common.first,
        socket.port()?
    )?;
    socket.serve(&mut fleet, common.length(), &stop, log)?;
    let mut summary = serde_json::to_value(fleet.summary())?;
    summary["kernel_drops"] = socket.kernel_drops().into();
    Ok(summary)
}

/// Names in a saved walk are looked up in these folders of MIBs, and in the system's.
pub fn read_recording(path: &Path, mib_dirs: &[PathBuf]) -> Result<Arc<Model>> {
    let read = || {
        let source: Box<dyn Read> =
            if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
        let mut bytes = Vec::new();
        source.take(MAX_RECORDING_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        let files = || mib_folders::read(mib_dirs, true, |warning| note(&warning));
        let mibs =
            || Mibs::load(&files().inspect_err(|it| note(&it.to_string())).unwrap_or_default());
        Model::recorded(&bytes, &mibs).map_err(anyhow::Error::msg)
    };
    read().with_context(|| path.display().to_string())
}

fn send_traps(
    TrapArgs { to, senders, rate, burst, common }: &TrapArgs,
) -> Result<serde_json::Value> {
    let mut load =
        TrapLoad::new(common.addresses(*senders)?, common.security()?, *rate).in_bursts_of(*burst);
    let (stop, start) = (stop_on_signal()?, Instant::now());
    let sent = LoopbackSocket::bind(0)?.send(&mut load, *to, common.length(), &stop)?;
    Ok(
        json!({"senders": senders, "sent": sent.traps, "bytes": sent.bytes, "elapsed_ms": start.elapsed().as_millis()}),
    )
}

fn print_config(AgentArgs { count, port, every, common, .. }: &AgentArgs) -> Result<()> {
    ensure!(*port != 0, "--print-config needs the agents' real port; give it with --port");
    let addresses = common.addresses(*count)?;
    common.security()?;
    let credential = toml::to_string(&json!({"credentials": {"simulated": common.credential()}}))?;
    let mut out = BufWriter::new(io::stdout().lock());
    writeln!(out, "{credential}")?;
    writeln!(out, "[schedules.simulated]\nevery = \"{}\"\n", format_duration(*every))?;
    writeln!(out, "[monitors.simulated]\nselect = {{ role = \"simulated\" }}")?;
    writeln!(out, "get = {:#?}\non = [\"simulated\"]", oids::TEN_NUMBERS)?;
    for (name, address) in addresses.named() {
        writeln!(out, "\n[agents.{name}]\naddress = \"{address}:{port}\"")?;
        writeln!(out, "credential = \"simulated\"\nlabels = {{ role = \"simulated\" }}")?;
    }
    Ok(out.flush()?)
}

impl Common {
    fn addresses(&self, count: u32) -> Result<Addresses> {
        let first = self.first;
        Addresses::new(first, count).with_context(|| {
            format!("the simulator stays on loopback, and {count} addresses from {first} up are not all within 127.0.0.1 to 127.255.255.254")
        })
    }

    /// As a document has it.
    fn credential(&self) -> serde_json::Value {
        let Some(user) = &self.user else {
            return json!({"version": "2c", "community": self.community});
        };
        let mut credential = json!({"version": "3", "user": user});
        for (key, protocol, password) in [
            ("auth", &self.auth, &self.auth_password),
            ("privacy", &self.privacy, &self.privacy_password),
        ] {
            if let Some(protocol) = protocol {
                credential[key] = json!({"protocol": protocol, "password": password});
            }
        }
        credential
    }

    fn security(&self) -> Result<Security> {
        let text = self.credential().to_string();
        let Entry::Credential(credential) =
            Entry::from_revealed(Kind::Credentials, "simulated", text.as_bytes())?
        else {
            bail!("the flags do not make a credential");
        };
        // From the clock, so that each run is a later boot to a collector that has heard an earlier one.
        let boots = UNIX_EPOCH.elapsed()?.as_secs() % i32::MAX as u64;
        Ok(Security::new(&credential, boots as u32))
    }

    fn length(&self) -> Duration {
        Duration::from_secs(self.seconds.into())
    }
}

fn loopback_receiver(text: &str) -> Result<SocketAddrV4, &'static str> {
    let receiver = text
        .trim()
        .parse()
        .ok()
        .filter(|to: &SocketAddrV4| to.ip().is_loopback() && to.port() != 0);
    receiver.ok_or(
        "the simulator stays on IPv4 loopback; give an address and a port like 127.0.0.1:1162",
    )
}

fn stop_on_signal() -> io::Result<Arc<AtomicBool>> {
    let (termination, stop) = (signals::termination()?, Arc::new(AtomicBool::new(false)));
    let flag = stop.clone();
    std::thread::Builder::new()
        .spawn(move || flag.store(termination.recv().is_ok(), Ordering::Relaxed))?;
    Ok(stop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_loopback_receiver_is_accepted() {
        assert!(loopback_receiver("127.3.2.1:1162").is_ok());
        for text in
            ["198.51.100.7:162", "0.0.0.0:162", "example.com:162", "127.0.0.1", "127.0.0.1:0"]
        {
            assert!(loopback_receiver(text).is_err(), "{text}");
        }
    }
}
