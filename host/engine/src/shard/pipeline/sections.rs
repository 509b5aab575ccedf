//! The monitors that read the sections of a profile count as the one that has the profile.

use trapline_model::ledger::Stage;
use trapline_model::time::Now;

use super::Pipeline;
use crate::shard::ids::MonitorId;
use crate::shard::inventory::Inventory;

fn add(sums: &mut Vec<Stage>, stage: Stage) {
    match sums.iter_mut().find(|sum| sum.stage == stage.stage && sum.name == stage.name) {
        Some(sum) => sum.merge(&stage),
        None => sums.push(stage),
    }
}

impl Pipeline {
    /// What it has counted stays in the ledger.
    pub fn remove_section(&mut self, now: Now, inventory: &Inventory, id: MonitorId) {
        self.close_monitor(now, inventory, id);
        let stages = Vec::from_iter(self.monitor(id).into_iter().flat_map(|one| one.stages()));
        if let Some(owner) = inventory.monitors.owner(id).and_then(|owner| self.monitor(owner)) {
            stages.into_iter().for_each(|stage| add(&mut owner.of_former_sections, stage));
        }
        self.remove_monitor(now, inventory, id);
    }

    pub(super) fn ledger(&self) -> Vec<Stage> {
        let mut of_sections = foldhash::HashMap::<MonitorId, Vec<Stage>>::default();
        for (monitor, owner) in self.iter().filter_map(|(_, one)| Some((one, one.owner?))) {
            monitor.stages().for_each(|stage| add(of_sections.entry(owner).or_default(), stage));
        }
        let sums = self.iter().filter(|(_, one)| one.owner.is_none()).flat_map(|(id, monitor)| {
            let mut sums = Vec::from_iter(monitor.stages());
            let former = monitor.of_former_sections.iter().cloned();
            former
                .chain(of_sections.remove(&id).unwrap_or_default())
                .for_each(|it| add(&mut sums, it));
            sums
        });
        sums.collect()
    }
}
