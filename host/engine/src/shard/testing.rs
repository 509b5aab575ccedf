//! What the tests of single parts share.

use std::sync::Arc;

use parking_lot::Mutex;
use trapline_config::{Config, Document};
use trapline_model::time::{Micros, Now, SECOND};
use trapline_model::{AckToken, Alert, Batch, Sink};

use super::ids::Target;
use super::inventory::Inventory;
use super::reporter::Reporter;
use crate::plan::Plan;

#[derive(Default)]
pub struct Collector(pub Mutex<Vec<Batch>>);

impl Sink for Collector {
    fn send(&self, records: Batch, _: &[AckToken]) {
        self.0.lock().push(records);
    }

    fn alert(&self, _: Alert) {}

    fn congested(&self) -> bool {
        false
    }
}

pub fn reporter() -> Reporter {
    Reporter::new(Arc::new(Collector::default()))
}

pub fn at(seconds: Micros) -> Now {
    Now { steady: (1_000_000 + seconds) * SECOND, offset: 0 }
}

/// With the agents `a` and `b`, and their targets.
pub fn inventory(document: &str) -> (Inventory, Vec<Target>) {
    let document = format!(
        "credentials.lab = {{ version = '2c', community = 'public' }}
        agents.a = {{ address = '127.0.0.1:1', credential = 'lab' }}
        agents.b = {{ address = '127.0.0.1:2', credential = 'lab' }}
        {document}"
    );
    let Config { agents, credentials, schedules, monitors, trap_monitors, .. } =
        Document::read(document.as_bytes()).unwrap().into_entries();
    let (mut inventory, mut targets) = (Inventory::default(), Vec::new());
    inventory.set_plan(
        Plan { credentials, schedules, monitors, trap_monitors, ..Plan::default() }.into(),
    );
    for (name, config) in &agents {
        let (id, _) = inventory.set_agent(name, config);
        inventory.set_ours(id, true);
        let wanted = inventory.wanted_monitors(id);
        targets.extend(wanted.into_iter().map(|monitor| inventory.add_target(id, monitor)));
    }
    (inventory, targets)
}
