//! The numbers by which filters tell series apart.
//!
//! A polled target takes its monitor's numbers in pages, and its layout says what each stands for.
//! So a series costs a few bytes here. A series of traps has a number of its own.

use std::rc::Rc;

use foldhash::HashMap;
use smallvec::SmallVec;
use trapline_model::Batch;

use super::batch::add_subject;
use super::layout::Layout;
use super::records::SeriesSource;
use crate::shard::ids::{AgentId, Dense, Target, TargetId};
use crate::shard::interner::Interner;
use crate::shard::inventory::{Inventory, Lookups, Table};
use crate::shard::values::Object;
use crate::slab::Slab;

const PAGE: u32 = 8;
/// A row is gone when this many walks have missed it, even if none of them reached its end.
const PARTIAL_WALKS_TO_RETIRE: u8 = 3;
/// A larger table, such as one of MAC addresses, is like no other, and changes with each poll.
const MOST_SHARED_SLOTS: usize = 16_384;

/// The numbers of one monitor. It uses only one of the two kinds.
#[derive(Default)]
pub struct Numbers {
    pages: Slab<Page>,
    /// A sender, unless it is unlisted, and a trap OID.
    pub traps: Slab<(Option<AgentId>, Rc<Object>)>,
    /// Series of traps that have ended, of which the filters have not been told.
    pub retiring: Vec<u32>,
}

#[derive(Clone, Copy)]
struct Page {
    agent: AgentId,
    target: TargetId,
    first_slot: u32,
}

#[derive(Default)]
pub struct TargetSeries {
    layout: Option<Rc<Layout>>,
    pages: SmallVec<[u32; 4]>,
    /// The slot that the next value is likely to have.
    next: u32,
    /// The layout has changed since it was last shared.
    is_changed: bool,
    rows: Option<Box<Rows>>,
}

/// For a target that walks, or has labels.
#[derive(Default)]
struct Rows {
    /// For each slot, how many walks have ended since one found it.
    ages: Vec<u8>,
    /// By slot, the OIDs that differ from their identity.
    full_oids: HashMap<u32, Rc<Object>>,
    /// What the series have their labels from.
    labels: Option<(Rc<Table>, Box<Lookups>)>,
}

/// Gives the series of one target's values.
pub struct SeriesCursor<'a> {
    pub(super) target: Target,
    pub(super) own: &'a mut TargetSeries,
    pub(super) numbers: &'a mut Numbers,
}

impl SeriesCursor<'_> {
    pub fn of_polls(&mut self) -> u32 {
        self.reserve(0);
        self.own.number(0)
    }

    #[inline(always)]
    pub fn of_variable(&mut self, object: &Rc<Object>) -> u32 {
        let (slot, _) = self.find(object, true);
        self.own.number(slot)
    }

    /// Also whether it is new.
    #[inline(always)]
    pub fn of_row(&mut self, object: &Rc<Object>, identity: &Rc<Object>) -> (u32, bool) {
        let (slot, is_new) = self.find(identity, false);
        let rows = self.own.rows.get_or_insert_default();
        if is_new {
            rows.ages.resize(rows.ages.len().max(slot as usize + 1), 0);
            rows.full_oids.extend((object != identity).then(|| (slot, object.clone())));
        }
        rows.ages[slot as usize] = 0;
        (self.own.number(slot), is_new)
    }

    #[inline(always)]
    fn find(&mut self, object: &Rc<Object>, is_variable: bool) -> (u32, bool) {
        let holds = |&slot: &u32| {
            let known = self.own.layout.as_ref().and_then(|layout| layout.get(slot));
            known.is_some_and(|known| known.0 == *object && known.1 == is_variable)
        };
        let found = match [self.own.next, 1].into_iter().find(holds) {
            Some(slot) => (slot, false),
            None => self.search(object, is_variable),
        };
        self.own.next = found.0 + 1;
        found
    }

    #[inline(never)]
    fn search(&mut self, object: &Rc<Object>, is_variable: bool) -> (u32, bool) {
        let (layout, key) =
            (self.own.layout.get_or_insert_default(), (object.clone(), is_variable));
        if let Some(slot) = layout.find(&key) {
            return (slot, false);
        }
        let slot = Rc::make_mut(layout).insert(key);
        self.own.is_changed = true;
        self.reserve(slot);
        (slot, true)
    }

    fn reserve(&mut self, slot: u32) {
        while self.own.pages.len() as u32 * PAGE <= slot {
            let (agent, target) = (self.target.agent, self.target.id);
            let first_slot = self.own.pages.len() as u32 * PAGE;
            self.own.pages.push(self.numbers.pages.insert(Page { agent, target, first_slot }));
        }
    }
}

impl TargetSeries {
    pub fn is_empty(&self) -> bool {
        self.pages.is_empty()
    }

    #[inline(always)]
    pub fn number(&self, slot: u32) -> u32 {
        self.pages[(slot / PAGE) as usize] * PAGE + slot % PAGE
    }

    /// The slots whose OID, and whether that is a variable, meet the test.
    pub fn slots(&self, mut test: impl FnMut(u32, &Rc<Object>, bool) -> bool) -> Vec<u32> {
        let all = self.layout.iter().flat_map(|layout| layout.iter());
        all.filter_map(|(at, (object, is_variable))| test(at, object, *is_variable).then_some(at))
            .collect()
    }

    pub fn all_slots(&self) -> Vec<u32> {
        let mut slots = self.slots(|_, _, _| true);
        slots.extend((!self.is_empty()).then_some(0));
        slots
    }

    /// Call when a walk has ended. Gives the rows that have vanished.
    pub fn age_rows(&mut self, is_complete: bool) -> Vec<u32> {
        let (Some(layout), Some(rows)) = (&self.layout, &mut self.rows) else { return Vec::new() };
        let walked = || layout.iter().filter(|(_, slot)| !slot.1).map(|(at, _)| at);
        // Silence says nothing about rows.
        if !is_complete && !walked().any(|at| rows.ages[at as usize] == 0) {
            return Vec::new();
        }
        let patience = if is_complete { 1 } else { PARTIAL_WALKS_TO_RETIRE };
        let is_gone = |&at: &u32| {
            rows.ages[at as usize] += 1;
            rows.ages[at as usize] > patience
        };
        walked().filter(is_gone).collect()
    }

    /// None if they have their labels from these already. Else the slots whose labels would change.
    pub fn relabelled(&self, table: &Rc<Table>, lookups: &Lookups) -> Option<Vec<u32>> {
        let Some((old_table, old)) = self.rows.as_ref().and_then(|rows| rows.labels.as_ref())
        else {
            return Some(Vec::new());
        };
        let is_same = |(old, new): (&Option<Rc<_>>, &Option<Rc<_>>)| old.is_none() || old == new;
        if Rc::ptr_eq(old_table, table) && old.iter().zip(lookups).all(is_same) {
            return None;
        }
        Some(self.slots(|slot, identity, _| {
            let object = self.full_oid(slot, identity);
            old_table.labels(old_table.split(object).1, old).0
                != table.labels(table.split(object).1, lookups).0
        }))
    }

    pub fn set_labels(&mut self, labels: Option<(&Rc<Table>, &Lookups)>) {
        let labels = labels.map(|(table, lookups)| {
            let kept =
                (0..).zip(lookups).map(|(at, one)| one.clone().filter(|_| table.gives_labels(at)));
            (table.clone(), kept.collect())
        });
        if labels.is_some() || self.rows.is_some() {
            self.rows.get_or_insert_default().labels = labels;
        }
    }

    fn full_oid<'a>(&'a self, slot: u32, identity: &'a Rc<Object>) -> &'a Rc<Object> {
        self.rows.as_ref().and_then(|rows| rows.full_oids.get(&slot)).unwrap_or(identity)
    }

    /// Call once the filters have been told.
    pub fn remove(&mut self, slots: &[u32], numbers: &mut Numbers) {
        let layout = Rc::make_mut(self.layout.get_or_insert_default());
        layout.remove(slots);
        let pages = if slots.contains(&0) { 0 } else { layout.len().div_ceil(PAGE as usize) };
        self.pages
            .drain(pages.min(self.pages.len())..)
            .for_each(|page| _ = numbers.pages.remove(page));
        if let Some(rows) = &mut self.rows {
            slots.iter().for_each(|slot| drop(rows.full_oids.remove(slot)));
            rows.ages.truncate(layout.len());
        }
        self.is_changed = true;
    }

    /// Call when a poll has ended.
    #[inline]
    pub fn share_layout(&mut self, layouts: &mut Interner<Layout>) {
        if !std::mem::take(&mut self.is_changed) {
            return;
        }
        if let Some(mut layout) = self.layout.take_if(|layout| layout.len() <= MOST_SHARED_SLOTS) {
            Rc::make_mut(&mut layout).shrink();
            self.layout = Some(layouts.intern(layout));
            self.pages.shrink_to_fit();
            self.rows.iter_mut().for_each(|rows| rows.ages.shrink_to_fit());
        }
    }
}

/// Leads from one monitor's numbers back to what they stand for.
pub struct SeriesView<'a> {
    pub numbers: &'a Numbers,
    pub targets: &'a Dense<TargetSeries>,
    pub inventory: &'a Inventory,
}

impl SeriesView<'_> {
    fn slot(&self, series: u32) -> Option<(AgentId, &TargetSeries, u32)> {
        let page = self.numbers.pages.get(series / PAGE)?;
        let (own, slot) = (self.targets.get(page.target)?, page.first_slot + series % PAGE);
        (slot == 0 || own.layout.as_ref()?.get(slot).is_some()).then_some((page.agent, own, slot))
    }
}

impl SeriesSource for SeriesView<'_> {
    fn exists(&self, series: u32) -> bool {
        self.numbers.traps.get(series).is_some() || self.slot(series).is_some()
    }

    fn agent(&self, series: u32) -> Option<AgentId> {
        let of_poll = || self.numbers.pages.get(series / PAGE).map(|page| page.agent);
        self.numbers.traps.get(series).map_or_else(of_poll, |(agent, _)| *agent)
    }

    fn describe(&self, series: u32, batch: &mut Batch) -> Option<(u32, Option<Rc<Object>>)> {
        let agents = &self.inventory.agents;
        if let Some((agent, trap)) = self.numbers.traps.get(series) {
            return Some((
                add_subject(batch, agent.and_then(|id| agents.get(id)), []),
                Some(trap.clone()),
            ));
        }
        let (agent, own, slot) = self.slot(series)?;
        let identity = own.layout.as_ref().and_then(|layout| layout.get(slot));
        let object = identity.map(|(identity, _)| own.full_oid(slot, identity));
        let source = own.rows.as_ref().and_then(|rows| rows.labels.as_ref()).zip(object);
        let labels =
            source.map(|((table, lookups), object)| table.labels(table.split(object).1, lookups).0);
        let labels = labels.iter().flatten().map(|(key, value)| (*key, &**value));
        Some((add_subject(batch, agents.get(agent), labels), object.cloned()))
    }
}
