//! What some outputs must know of the collector around them.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::RwLock;
use trapline_config::{Config, Credential, Destination, Name};
use trapline_model::Batch;
use trapline_model::time::Micros;
use trapline_snmp::usm::LocalEngine;

use crate::Delivery;
use crate::clock::now;

type StandingAlarms = dyn Fn() -> Vec<Batch> + Send + Sync;

#[derive(Default)]
pub struct Collector {
    pub snmp_engine: OnceLock<SnmpEngine>,
    /// Those that outputs name.
    pub credentials: RwLock<BTreeMap<Name, Arc<Credential>>>,
    pub standing_alarms: OnceLock<Box<StandingAlarms>>,
    /// Counts the calls of [`Delivery::repeat_alarms`].
    pub repeats_asked: AtomicU64,
}

pub struct SnmpEngine {
    pub local: LocalEngine,
    pub started: Micros,
    pub trap_addresses: Vec<SocketAddr>,
}

impl Delivery {
    /// Who sends the traps that are forwarded, and where they must not go. Call it once, before
    /// any output is prepared.
    pub fn set_snmp_engine(&self, local: LocalEngine, trap_addresses: &[SocketAddr]) {
        let engine = || SnmpEngine { local, started: now(), trap_addresses: trap_addresses.into() };
        self.collector.snmp_engine.get_or_init(engine);
    }

    /// Call it before the outputs of a changed configuration are installed.
    pub fn take_credentials(&self, config: &Config) {
        let named = config.outputs.values().filter_map(|output| {
            let Destination::Trap(target) = &output.destination else { return None };
            Some((target.credential.clone(), config.credentials.get(&target.credential)?.clone()))
        });
        *self.collector.credentials.write() = named.collect();
    }

    /// `source` gives this node's alarms as `raised` records of the present time. An alarm is among
    /// them from before its `raised` record is sent, until before its `cleared` one is. Call it once.
    pub fn set_standing_alarms(&self, source: impl Fn() -> Vec<Batch> + Send + Sync + 'static) {
        self.collector.standing_alarms.get_or_init(|| Box::new(source));
        self.repeat_alarms();
    }

    /// Has the standing alarms sent to Alertmanager now, as when some have come from another node.
    pub fn repeat_alarms(&self) {
        self.collector.repeats_asked.fetch_add(1, Ordering::Relaxed);
        for output_queue in self.queues() {
            // Or else a sender that is about to wait would miss it.
            let _state = output_queue.state.lock();
            output_queue.for_sender.notify_one();
        }
    }
}
