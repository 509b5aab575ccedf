//! Leads from one monitor's series numbers back to what they stand for.

use trapline_model::Batch;

use super::batch::add_subject;
use super::groups::Groups;
use super::numbers::{Numbers, Place};
use super::records::{Described, SeriesSource};
use super::series::{Meaning, TargetSeries};
use crate::shard::ids::{AgentId, Dense};
use crate::shard::inventory::{Inventory, Wording};

pub struct SeriesView<'a> {
    pub numbers: &'a Numbers,
    pub targets: &'a Dense<TargetSeries>,
    pub inventory: &'a Inventory,
}

impl SeriesView<'_> {
    fn find(&self, series: u32) -> Option<(AgentId, &TargetSeries, Meaning<'_>)> {
        let Place { target, slot } = self.numbers.place(series)?;
        let own = self.targets.get(target)?;
        Some((own.agent(), own, own.meaning(slot)?))
    }
}

impl SeriesSource for SeriesView<'_> {
    fn exists(&self, series: u32) -> bool {
        self.numbers.traps.get(series).is_some() || self.find(series).is_some()
    }

    fn agent(&self, series: u32) -> Option<AgentId> {
        let of_poll = || Some(self.targets.get(self.numbers.place(series)?.target)?.agent());
        self.numbers.traps.get(series).map_or_else(of_poll, |(agent, _)| *agent)
    }

    fn word_trap(&self, series: u32, batch: &mut Batch) {
        let Inventory { monitors, agents, plan, .. } = self.inventory;
        let agent = self.agent(series).and_then(|id| agents.get(id));
        let mut listeners = monitors.trap_listeners.iter();
        if let Some(listener) = listeners.find(|one| monitors.name(one.id) == batch.monitor) {
            Wording::default().add_to(batch, listener, agent, &plan.mibs);
        }
    }

    fn group(&self, rows: &Batch, series: &[u32]) -> Groups {
        Groups::of(rows, |record| {
            let meaning = self.find(series[record.row()]).map(|(.., meaning)| meaning);
            meaning.and_then(|one| Some((one.object?, one.is_variable))).is_some_and(
                |(object, is_variable)| {
                    object.is_named_alone || (is_variable && record.index() == "0")
                },
            )
        })
    }

    fn describe(&self, series: u32, batch: &mut Batch) -> Option<Described> {
        let agents = &self.inventory.agents;
        if let Some((agent, trap)) = self.numbers.traps.get(series) {
            let subject = add_subject(batch, agent.and_then(|id| agents.get(id)), []);
            return Some(Described::of(subject, Some(trap.clone()), batch));
        }
        let (agent, own, meaning) = self.find(series)?;
        let labels = own.labels(&meaning);
        let labels = labels.iter().map(|(key, value)| (*key, &**value));
        let object = meaning.object.map(|identity| own.full_oid(meaning.root, identity));
        Some(Described {
            subject: add_subject(batch, agents.get(agent), labels),
            position: meaning.add_object(object.map(|object| &**object), batch),
            object: object.cloned(),
            is_computed: meaning.is_computed,
        })
    }
}
