//! What an operator is told of a node's troubles, once each.

use std::collections::BTreeSet;
use std::sync::Arc;

use trapline_model::{Alert, Sink};

use crate::Error;
use crate::shared::Shared;

/// A mistyped inventory may have a zone for each agent.
const MOST_ZONES_AT_ONCE: usize = 10;

pub struct Alerts {
    pub sink: Arc<dyn Sink>,
    unserved: BTreeSet<String>,
}

impl Alerts {
    pub fn new(sink: Arc<dyn Sink>) -> Self {
        Self { sink, unserved: BTreeSet::new() }
    }

    /// Takes the outcome of each step.
    pub fn note(&self, shared: &Shared, error: Option<&Error>) {
        let (mut seen, text) = (shared.seen.lock(), error.map(Error::to_string));
        seen.has_no_etcd = matches!(error, Some(Error::Unreachable(_)));
        let before = std::mem::replace(&mut seen.error, text.clone());
        drop(seen);
        match (before, text) {
            (None, Some(cause)) => self.sink.alert(Alert::new("cluster-failing", cause)),
            (Some(_), None) => self
                .sink
                .alert(Alert::new("cluster-recovered", "this node works with etcd again".into())),
            _ => {}
        }
    }

    pub fn check_zones(&mut self, shared: &Shared, served: &BTreeSet<&str>) {
        let zones = shared.engine.census().into_keys().filter(|zone| !served.contains(&**zone));
        let unserved: BTreeSet<_> = zones.map(|zone| zone.to_string()).collect();
        for zone in unserved.difference(&self.unserved).take(MOST_ZONES_AT_ONCE) {
            let message = format!("no node has --zone {zone}, so its agents are not polled");
            self.sink.alert(Alert::new("zone-unserved", message).about("zone", zone));
        }
        self.unserved = unserved;
    }
}
