//! Formats the samples of a scrape, and puts their lines in families.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use trapline_model::{Batch, Subscription};
use trapline_sandbox::{Fault, Module};

use crate::formatting::Runner;

/// Instances that are kept from one scrape to the next.
const MOST_IDLE: usize = 4;

/// An output of the type `scrape`.
pub struct Scraper {
    pub subscription: Arc<Subscription>,
    pub content_type: String,
    module: Arc<Module>,
    params: serde_json::Value,
    idle: Mutex<Vec<Runner>>,
}

/// The text of one scrape.
pub struct Exposition<'a> {
    scraper: &'a Scraper,
    runner: Runner,
    /// The families whose HELP and TYPE have been written.
    described: HashSet<String>,
}

#[derive(Default)]
struct Family {
    header: Vec<u8>,
    lines: Vec<u8>,
}

impl Scraper {
    pub(crate) fn new(
        subscription: Subscription,
        module: Arc<Module>,
        params: &serde_json::Value,
    ) -> Result<Self, Fault> {
        let mut runner = Runner::new(module.clone(), params.clone());
        let content_type = runner.call(|instance| Ok(instance.framing().content_type.clone()))?;
        let (subscription, params, idle) =
            (subscription.into(), params.clone(), vec![runner].into());
        Ok(Self { subscription, content_type, module, params, idle })
    }

    pub fn begin(&self) -> Exposition<'_> {
        let idle = self.idle.lock().pop();
        let runner = idle.unwrap_or_else(|| Runner::new(self.module.clone(), self.params.clone()));
        Exposition { scraper: self, runner, described: HashSet::new() }
    }
}

impl Exposition<'_> {
    /// A family may go on in the next part only if it is the last of this one.
    pub fn write(&mut self, batches: &[Batch]) -> Result<Vec<u8>, Fault> {
        let mut families: BTreeMap<&str, Family> = BTreeMap::new();
        for batch in batches {
            let formatted = self.runner.call(|instance| instance.format(batch, "", 0))?;
            for record in batch.records() {
                let (family, text) =
                    (families.entry(record.name()).or_default(), formatted.row(record.row()));
                match record.field("help") {
                    None => family.lines.extend_from_slice(text),
                    Some(_) if !text.is_empty() && self.described.insert(record.name().into()) => {
                        family.header = text.into();
                    }
                    Some(_) => {}
                }
            }
        }
        Ok(Vec::from_iter(families.values().flat_map(|one| [&one.header[..], &one.lines])).concat())
    }

    /// Keeps its instance for another scrape.
    pub fn finish(self) {
        let mut idle = self.scraper.idle.lock();
        if idle.len() < MOST_IDLE {
            idle.push(self.runner);
        }
    }
}
