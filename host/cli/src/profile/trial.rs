//! Polls a recording once, with the engine of a collector, in memory and on a virtual clock.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result};
use trapline_engine::{Commons, Examination, Shard, Update};
use trapline_model::time::{MILLISECOND, Now, SECOND, micros};
use trapline_model::{AckToken, Alert, Batch, Sink};
use trapline_sim::{Device, Incident, Model};

/// The name of the agent.
pub const AGENT: &str = "recording";
pub const COMMUNITY: &str = "public";

#[derive(Default)]
struct Collector(Mutex<(Vec<Batch>, Vec<Alert>)>);

impl Sink for Collector {
    fn send(&self, records: Batch, _: &[AckToken]) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).0.push(records);
    }

    fn alert(&self, alert: Alert) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).1.push(alert);
    }

    fn congested(&self) -> bool {
        false
    }
}

pub struct Outcome {
    pub records: Vec<Batch>,
    pub alerts: Vec<Alert>,
    pub agent: Examination,
}

/// The update has the agent, and monitors that listen for `start` alone.
pub fn poll(model: Arc<Model>, update: Update) -> Result<Outcome> {
    // Its clock stays at its boot, so that its counters are as recorded.
    let mut device = Device::new(AGENT, COMMUNITY.into(), model, 0);
    device.undergo(0, Incident::Reboot, &mut Vec::new());
    let sink = Arc::new(Collector::default());
    let mut shard = Shard::new(sink.clone(), Arc::new(Commons::new(None)));
    let mut now = Now { steady: micros(UNIX_EPOCH.elapsed()?), offset: 0 };
    shard.handle_update(now, update);
    let mut quiet_since = now.steady;
    while now.steady < quiet_since + SECOND || shard.awaits_replies() {
        shard.advance(now);
        let [outbox, _] = shard.outboxes();
        let sent = Vec::from_iter(outbox.iter().map(|(path, bytes)| (path.remote, bytes.to_vec())));
        outbox.clear();
        if sent.is_empty() {
            now.steady = shard.deadline(now).max(now.steady + 1);
            continue;
        }
        now.steady += MILLISECOND;
        quiet_since = now.steady;
        for (address, request) in sent {
            let mut reply = Vec::new();
            if device.answer(0, &request, &mut reply).is_some() {
                shard.handle_reply(now, address, &reply);
            }
        }
    }
    let agent = shard.examine(now, AGENT).context("the recording was not polled")?;
    shard.close(now);
    let (records, alerts) =
        std::mem::take(&mut *sink.0.lock().unwrap_or_else(PoisonError::into_inner));
    Ok(Outcome { records, alerts, agent })
}
