//! The latest values, for scrapes. Nothing here waits for a device.

use std::collections::BTreeSet;
use std::sync::Arc;

use trapline_config::Name;
use trapline_model::{Batch, Subscription};

use super::Engine;
use crate::ScrapePart;
use crate::threads::worker::Worker;

impl Engine {
    /// None unless the agent is polled here.
    pub fn scrape_agent(&self, subscription: Arc<Subscription>, name: Name) -> Option<Vec<Batch>> {
        let shard = self.shared.directory.read().shard_of(&name)?;
        self.shared.workers[shard]
            .ask(move |shard, now| shard.scraping(now, &subscription).of_agent(&name))?
    }

    /// Gives the samples of all agents in parts, those of each name one after another, until `each`
    /// returns false. The shards go on with their work meanwhile.
    pub fn scrape_all(
        &self,
        subscription: &Arc<Subscription>,
        mut each: impl FnMut(Vec<Batch>) -> bool,
    ) {
        let names_at = |worker: &Worker| {
            let subscription = subscription.clone();
            worker.ask(move |shard, now| shard.scraping(now, &subscription).names())
        };
        for name in BTreeSet::from_iter(self.shared.workers.iter().filter_map(names_at).flatten()) {
            for worker in &self.shared.workers {
                let mut from = Some(0);
                while let Some(ScrapePart { batches, next }) = from.and_then(|from| {
                    let (subscription, name) = (subscription.clone(), name.clone());
                    worker.ask(move |shard, now| {
                        shard.scraping(now, &subscription).of_name(&name, from)
                    })
                }) {
                    if !each(batches) {
                        return;
                    }
                    from = next;
                }
            }
        }
    }
}
