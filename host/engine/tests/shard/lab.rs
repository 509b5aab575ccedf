//! Joins a shard to devices in memory, and jumps time to whatever is next.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use trapline_config::{Config, Document, Kind, Modules, Problem, Role};
use trapline_engine::net::Path;
use trapline_engine::{
    Commons, Directory, Intake, LocalEngine, Origin, Plan, Responder, Shard, Update,
};
use trapline_model::batch::Record;
use trapline_model::time::{Micros, Now, SECOND};
use trapline_model::{AckToken, Alert, Batch, Feed, Oid, Sink};
use trapline_sandbox::{Limits, Module, Sandbox};
use trapline_snmp::{CommunityMessage, PduHeader, PduType, Varbind, Version, WireValue, oids};

use crate::device::Device;

/// Friday, 27 March 2026, 00:00 UTC. Europe's clocks go forward two days later.
pub const EPOCH: Micros = 1_774_569_600 * SECOND;

static SANDBOX: LazyLock<Sandbox> = LazyLock::new(|| {
    Sandbox::new(Some(&std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("compiled"))).unwrap()
});

/// A copy of a built-in module that no other test shares.
pub fn load(name: &str) -> Arc<Module> {
    SANDBOX.load(name, Sandbox::builtin_bytes(name).unwrap(), Limits::default()).unwrap()
}

pub fn builtin(name: &str) -> Arc<Module> {
    SANDBOX.builtin(name).unwrap().unwrap()
}

pub fn ready_set(name: &str) -> String {
    let path = format!("{}/../control/src/sets/{name}.toml", env!("CARGO_MANIFEST_DIR"));
    std::fs::read_to_string(path).unwrap()
}

#[derive(Default)]
pub struct Collector {
    batches: Mutex<Vec<Batch>>,
    pub published: Mutex<Vec<(Batch, Feed, Option<Duration>)>>,
    pub alerts: Mutex<Vec<Alert>>,
    pub congested: AtomicBool,
    /// Of the informs in `batches`.
    pub acks: Mutex<Vec<AckToken>>,
    /// What the intake has sent back.
    pub responses: Mutex<Vec<(Path, Vec<u8>)>>,
}

impl Sink for Collector {
    fn send(&self, records: Batch, acks: &[AckToken]) {
        self.acks.lock().unwrap().extend_from_slice(acks);
        self.batches.lock().unwrap().push(records);
    }

    fn publish(&self, records: Batch, feed: Feed, repeat: Option<Duration>) {
        self.published.lock().unwrap().push((records, feed, repeat));
    }

    fn alert(&self, alert: Alert) {
        self.alerts.lock().unwrap().push(alert);
    }

    fn congested(&self) -> bool {
        self.congested.load(Relaxed)
    }
}

impl Responder for Collector {
    fn respond(&self, path: Path, datagram: &[u8]) {
        self.responses.lock().unwrap().push((path, datagram.into()));
    }
}

struct AnyModule;

impl Modules for AnyModule {
    fn check_role(&self, _: &str, _: Role) -> Result<(), String> {
        Ok(())
    }

    fn check_params(&self, _: &str, _: &serde_json::Value) -> Vec<Problem> {
        Vec::new()
    }
}

pub struct Request {
    /// Steady, since the lab began.
    pub time: Micros,
    pub device: u16,
    pub bytes: Vec<u8>,
}

impl Request {
    pub fn oids(&self) -> Vec<String> {
        let varbinds = CommunityMessage::read(&self.bytes).unwrap().pdu.varbinds();
        varbinds.map(|varbind| Oid::from_ber(varbind.oid).unwrap().to_string()).collect()
    }
}

pub struct Lab {
    pub now: Now,
    pub shard: Shard,
    pub commons: Arc<Commons>,
    pub revision: u64,
    pub sink: Arc<Collector>,
    pub requests: Vec<Request>,
    devices: BTreeMap<u16, Device>,
    replies: BTreeMap<(Micros, usize), (SocketAddr, Vec<u8>)>,
    config: Config,
    directory: Directory,
    intake: Intake,
    plan: Arc<Plan>,
}

/// Device `n` is the agent `an`. No socket is behind its address.
pub fn address(device: u16) -> SocketAddr {
    ([127, 0, 0, 1], device).into()
}

pub fn agents(count: u16) -> String {
    (1..=count)
        .map(|n| format!("agents.a{n} = {{ address = '{}', credential = 'lab' }}\n", address(n)))
        .collect()
}

impl Lab {
    pub fn new(document: &str) -> Self {
        Self::throttled(None, document)
    }

    pub fn throttled(rate: Option<u32>, document: &str) -> Self {
        let (sink, commons) = (Arc::new(Collector::default()), Arc::new(Commons::new(rate)));
        let mut lab = Self {
            now: Now { steady: EPOCH, offset: 0 },
            shard: Shard::new(sink.clone(), commons.clone()),
            commons,
            revision: 0,
            sink,
            requests: Vec::new(),
            devices: BTreeMap::new(),
            replies: BTreeMap::new(),
            config: Config::default(),
            directory: Directory::new(1),
            intake: Intake::new(1, LocalEngine { id: b"\x80trapline"[..].into(), boots: 7 }, EPOCH),
            plan: Arc::default(),
        };
        lab.apply("credentials.lab = { version = '2c', community = 'public' }");
        lab.apply(document);
        lab
    }

    pub fn apply(&mut self, document: &str) {
        self.change(Document::read(document.as_bytes()).unwrap());
    }

    pub fn change(&mut self, document: Document) {
        let changes = self.config.diff(document, &AnyModule).unwrap();
        self.config.apply(&changes);
        let Config { credentials, schedules, monitors, trap_monitors, .. } = self.config.clone();
        let filters = monitors
            .values()
            .flat_map(|m| m.modules())
            .chain(trap_monitors.values().flat_map(|m| &m.filters));
        let modules = filters
            .map(|f| (f.module.clone(), SANDBOX.builtin(&f.module).unwrap().unwrap()))
            .collect();
        let mut plan = Plan {
            credentials,
            schedules,
            monitors,
            trap_monitors,
            alarms: self.config.alarms.clone(),
            modules,
            ..Plan::clone(&self.plan)
        };
        plan.hash_passwords(&self.plan);
        let plan = Arc::new(plan);
        self.plan = plan.clone();
        let of_agents = changes.iter().filter(|change| change.kind == Kind::Agents);
        let agents: Vec<_> = of_agents
            .map(|change| (change.name.clone(), self.config.agents.get(&change.name).cloned()))
            .collect();
        let moved = agents.iter().filter(|(name, agent)| {
            agent.as_ref().is_some_and(|agent| self.directory.would_move(name, agent))
        });
        let moved = moved.map(|(name, _)| name.clone()).collect();
        self.directory.set_plan(&plan);
        agents.iter().for_each(|(name, agent)| self.directory.set_agent(name, agent.as_ref()));
        let plan = (agents.len() < changes.len()).then_some(plan);
        self.revision += 1;
        self.shard.handle_update(self.now, Update { revision: self.revision, plan, agents, moved });
    }

    pub fn replan(&mut self, change: impl FnOnce(&mut Plan)) {
        change(Arc::make_mut(&mut self.plan));
        self.shard
            .handle_update(self.now, Update { plan: Some(self.plan.clone()), ..Update::default() });
    }

    pub fn device(&mut self, number: u16) -> &mut Device {
        self.devices.entry(number).or_default()
    }

    pub fn run(&mut self, seconds: f64) {
        let end = self.now.steady + (seconds * SECOND as f64) as Micros;
        while self.now.steady < end {
            let mut arrived = Vec::new();
            while let Some(reply) =
                self.replies.first_entry().filter(|reply| reply.key().0 <= self.now.steady)
            {
                arrived.push(reply.remove());
            }
            let datagrams = arrived.iter().map(|(source, bytes)| (*source, &bytes[..]));
            self.shard.handle_replies(self.now, datagrams);
            self.shard.advance(self.now);
            for order in std::mem::take(self.shard.key_orders()) {
                self.shard.handle_keys(order.make());
            }
            let sent: Vec<_> = self.shard.outboxes()[0]
                .iter()
                .map(|(path, bytes)| (path.remote, bytes.to_vec()))
                .collect();
            self.shard.outboxes()[0].clear();
            for (to, bytes) in sent {
                let device = self.devices.entry(to.port()).or_default();
                let is_heard = device.listens_on.is_none_or(|own| own == to.ip());
                if let Some(reply) = device.answer(self.now.steady, &bytes).filter(|_| is_heard) {
                    self.replies.insert(
                        (self.now.steady + device.latency, self.requests.len()),
                        (device.replies_from.unwrap_or(to), reply),
                    );
                }
                self.requests.push(Request {
                    time: self.now.steady - EPOCH,
                    device: to.port(),
                    bytes,
                });
            }
            let reply = self.replies.first_key_value().map_or(end, |((time, _), _)| *time);
            self.now.steady =
                self.shard.deadline(self.now).min(reply).min(end).max(self.now.steady + 1);
        }
        assert!(self.shard.status().ledger.iter().all(|stage| stage.balances()));
    }

    pub fn trap(&mut self, source: SocketAddr, oid: &str) {
        let (oid, mut datagram) = (oid.parse::<Oid>().unwrap(), Vec::new());
        CommunityMessage::write(&mut datagram, Version::V2c, b"public", |out| {
            PduHeader::new(PduType::Trap, 1).write(out, |out| {
                Varbind { oid: oids::SNMP_TRAP_OID, value: WireValue::Oid(oid.ber()) }.write(out)
            });
        });
        self.receive(source.into(), &datagram);
    }

    /// The reasons for which the trap port has dropped datagrams.
    pub fn refusals(&self) -> Vec<(&'static str, u64)> {
        assert!(self.intake.counters().balances());
        self.intake.counters().dropped.iter().collect()
    }

    pub fn receive(&mut self, path: Path, datagram: &[u8]) {
        let responder: Arc<dyn Responder> = self.sink.clone();
        self.intake.handle_datagram(
            Origin { time: self.now.steady, path, responder: &responder },
            datagram,
            &self.directory,
        );
        for order in std::mem::take(&mut self.intake.key_orders) {
            self.intake.handle_keys(order.make(), &self.directory);
        }
        self.intake.hand_over(|_, traps| {
            self.shard.handle_traps(self.now, traps);
            true
        });
    }

    /// Takes a monitor's records so far, each as `view` shows it.
    pub fn records<T>(&mut self, monitor: &str, view: impl Fn(Record<'_>) -> T) -> Vec<T> {
        let taken: Vec<_> = self
            .sink
            .batches
            .lock()
            .unwrap()
            .extract_if(.., |batch| &*batch.monitor == monitor)
            .collect();
        taken.iter().flat_map(Batch::records).map(view).collect()
    }

    pub fn agents_in(&mut self, monitor: &str) -> Vec<String> {
        let mut agents = self.records(monitor, |record| record.agent().to_owned());
        agents.sort();
        agents
    }

    pub fn times(&self, device: u16) -> Vec<Micros> {
        self.requests
            .iter()
            .filter(|request| request.device == device)
            .map(|request| request.time)
            .collect()
    }
}

/// The kind of a record, its value, and its fields.
pub fn brief(record: Record<'_>) -> String {
    let fields: String =
        record.fields().map(|(name, value)| format!(" {name}={value:?}")).collect();
    format!("{} {:?}{fields}", record.kind().name(), record.value())
}
