//! Polls simulated agents through shards and a sandboxed filter, with no socket and no waiting, to
//! show how the work scales with threads. Each thread also plays its own agents.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use trapline_config::{Address, Agent, Config, Entry, Kind};
use trapline_engine::{Commons, Plan, Shard, Update};
use trapline_model::time::{MILLISECOND, Now};
use trapline_model::{AckToken, Alert, Batch, Sink};
use trapline_sandbox::Sandbox;
use trapline_sim::{Addresses, Fleet, Model, Security, oids};

const AGENTS: u32 = 20_000;
const FILTER: &str = "state-change";

struct Discard;

impl Sink for Discard {
    fn send(&self, _: Batch, _: &[AckToken]) {}

    fn alert(&self, alert: Alert) {
        eprintln!("{}", alert.message);
    }

    fn congested(&self) -> bool {
        false
    }
}

fn plan() -> Result<Plan> {
    let (mut config, sandbox) = (Config::default(), Sandbox::new(None)?);
    let monitor = format!("get = {:?}\non = 'bench'\nfilters = '{FILTER}'", oids::TEN_NUMBERS);
    for (kind, keys) in [
        (Kind::Credentials, "version = '2c'\ncommunity = 'public'"),
        (Kind::Schedules, "every = '1s'"),
        (Kind::Monitors, &monitor),
    ] {
        config.insert("bench".into(), Entry::from_revealed(kind, "bench", keys.as_bytes())?);
    }
    let modules = [(FILTER.into(), sandbox.builtin(FILTER).context("no such filter")??)].into();
    let Config { credentials, schedules, monitors, .. } = config;
    Ok(Plan { credentials, schedules, monitors, modules, ..Plan::default() })
}

/// Gives the number of values that it has read.
fn work(addresses: Addresses, plan: Arc<Plan>, commons: Arc<Commons>, length: Duration) -> u64 {
    let mut fleet =
        Fleet::new(addresses, &Security::Community("public".into()), &Model::with_ports(4), 0);
    let (mut shard, mut now) =
        (Shard::new(Arc::new(Discard), commons), Now { steady: 0, offset: 0 });
    let agent = |ip: Ipv4Addr| Arc::new(Agent::new(Address::Ip((ip, 161).into()), "bench".into()));
    let agents = addresses.named().map(|(name, ip)| (name.into(), Some(agent(ip)))).collect();
    shard.handle_update(now, Update { plan: Some(plan), agents, ..Update::default() });
    let (began, mut reply) = (Instant::now(), Vec::new());
    while began.elapsed() < length {
        shard.advance(now);
        let mut requests = std::mem::take(&mut shard.outboxes()[0]);
        for (path, request) in requests.iter() {
            reply.clear();
            fleet.answer(now.steady, path.remote.ip(), request, &mut reply);
            shard.handle_reply(now, path.remote, &reply);
        }
        requests.clear();
        shard.outboxes()[0] = requests;
        if !shard.has_backlog(now) {
            // As many polls at a time, however many agents the thread has.
            now.steady += 5 * MILLISECOND * i64::from(AGENTS / addresses.count()).min(20);
        }
    }
    shard.status().polls.values
}

fn main() -> Result<()> {
    let numbers: Vec<u32> = std::env::args().skip(1).map_while(|text| text.parse().ok()).collect();
    let [workers @ 1..=256, seconds @ 1..=3600] = numbers[..] else {
        bail!("usage: trapline-worker-bench WORKERS SECONDS");
    };
    let (plan, commons) = (Arc::new(plan()?), Arc::new(Commons::new(None)));
    let addresses =
        Addresses::new(Ipv4Addr::new(127, 1, 0, 1), AGENTS / workers).context("no agents")?;
    let start = |_| {
        let (plan, commons) = (plan.clone(), commons.clone());
        std::thread::spawn(move || {
            work(addresses, plan, commons, Duration::from_secs(seconds.into()))
        })
    };
    let threads: Vec<_> = (0..workers).map(start).collect();
    let values: Option<u64> = threads.into_iter().map(|thread| thread.join().ok()).sum();
    println!(r#"{{"values": {}, "seconds": {seconds}}}"#, values.context("a worker has failed")?);
    Ok(())
}
