//! The instances that a configuration would need, if each monitor had rows on each worker.

use std::collections::HashMap;
use std::sync::Arc;

use crate::capacity::{Capacity, Claim};
use crate::module::Module;
use crate::sharing;

/// How many uses each filter has.
#[derive(Clone, Default)]
pub struct Demand(HashMap<usize, (Arc<Module>, u64)>);

/// Says what is short, and what to do about it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct CapacityError(String);

impl Demand {
    pub fn add_use(&mut self, module: Arc<Module>) {
        self.0.entry(Arc::as_ptr(&module).addr()).or_insert((module, 0)).1 += 1;
    }

    pub fn remove_use(&mut self, module: &Arc<Module>) {
        if let Some((_, uses)) = self.0.get_mut(&Arc::as_ptr(module).addr()) {
            *uses = uses.saturating_sub(1);
        }
    }

    /// Each module with its uses, and the linear memories that they take on one worker.
    fn by_module(&self) -> impl Iterator<Item = (&Module, u64, u64)> {
        self.0.values().map(|(module, uses)| {
            let instances = if module.shares() { sharing::instances_for(*uses) } else { *uses };
            (&**module, *uses, instances * module.memories())
        })
    }

    /// What is over the limit already may stay so, or shrink.
    pub(crate) fn check(&self, before: &Self, workers: u64) -> Result<(), CapacityError> {
        let [needed, held] = [self, before]
            .map(|demand| demand.by_module().map(|(.., memories)| memories).sum::<u64>() * workers);
        let capacity = Capacity::refresh();
        let room = capacity.memories(Claim::Planned);
        let largest = self.by_module().max_by_key(|&(.., memories)| memories);
        let Some((module, uses, _)) = largest.filter(|_| needed > room.max(held)) else {
            return Ok(());
        };
        let (sharing, rebuild) = match module.shares() {
            true => ("", ""),
            false => (", which share no instance", ", build it with SHARES_INSTANCE"),
        };
        let raise = capacity.remedy(needed).map(|remedy| format!(", {remedy}")).unwrap_or_default();
        Err(CapacityError(format!(
            "the filters would need {needed} sandbox instances on {workers} workers, and \
            {capacity} leaves room for {room}; the module {:?} has {uses} uses{sharing}; \
            use it less{rebuild}{raise}, or start with fewer --workers",
            module.name()
        )))
    }
}
