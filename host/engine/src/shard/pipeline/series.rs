//! The numbers by which filters tell series apart.
//!
//! A polled target takes its monitor's numbers in pages, and its layout says what each stands for.
//! So a series costs a few bytes here. A series of traps has a number of its own.

use std::ops::Range;
use std::rc::Rc;

use foldhash::HashMap;
use smallvec::SmallVec;
use trapline_model::Batch;

use super::batch::add_subject;
use super::derivation::Derivation;
use super::groups::Groups;
use super::layout::{Layout, Slot};
use super::records::{Described, SeriesSource};
use crate::shard::ids::{AgentId, Dense, TargetId};
use crate::shard::interner::Interner;
use crate::shard::inventory::{Inventory, Lookups, RowLabels, Table, Wording};
use crate::shard::values::{Object, is_input};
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

/// Where a polled series is.
#[derive(Clone, Copy)]
pub struct Place {
    pub agent: AgentId,
    pub target: TargetId,
    pub slot: u32,
}

/// What a slot stands for.
#[derive(Clone, Copy, Default)]
pub struct Meaning<'a> {
    /// The slot of the value that was read, and its identity. The polls as a whole have none.
    pub root: u32,
    pub object: Option<&'a Rc<Object>>,
    pub is_variable: bool,
    pub derivation: Option<&'a Rc<Derivation>>,
    /// It is not the number that was read, and not even of that OID.
    pub is_computed: bool,
    pub is_named: bool,
}

impl<'a> Meaning<'a> {
    pub fn name(&self) -> &'a str {
        let own = || self.object.and_then(|object| object.name()).unwrap_or_default();
        self.derivation.map_or_else(own, |derivation| &derivation.name)
    }

    #[inline]
    pub fn is_input(&self) -> bool {
        let own = || self.object.is_some_and(|object| object.is_input);
        self.derivation.map_or_else(own, |derivation| is_input(&derivation.name))
    }

    /// `object` is its own, or the same with its whole index.
    pub fn add_object(&self, object: Option<&Object>, batch: &mut Batch) -> u32 {
        match object {
            Some(object) if !self.is_computed => object.add_to(batch),
            Some(object) => {
                let oid = if self.is_named { "" } else { object.dotted() };
                batch.add_object(oid, self.name(), object.index().unwrap_or_default())
            }
            None => batch.add_object("", self.name(), ""),
        }
    }
}

impl Numbers {
    #[inline]
    pub fn place(&self, series: u32) -> Option<Place> {
        let Page { agent, target, first_slot } = *self.pages.get(series / PAGE)?;
        Some(Place { agent, target, slot: first_slot + series % PAGE })
    }

    /// Each target that has a series, once.
    pub fn targets(&self) -> impl Iterator<Item = (AgentId, TargetId)> {
        let first_pages = self.pages.iter().filter(|(_, page)| page.first_slot == 0);
        first_pages.map(|(_, page)| (page.agent, page.target))
    }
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
    pub(super) agent: AgentId,
    pub(super) target: TargetId,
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

    /// The slot of what a module makes of that one.
    #[inline]
    pub(super) fn derive(&mut self, origin: u32, derivation: &Rc<Derivation>) -> u32 {
        let is_it = |known: &Slot| matches!(known, Slot::Derived(from, how) if *from == origin && how == derivation);
        self.find_by(is_it, || Slot::Derived(origin, derivation.clone())).0
    }

    #[inline(always)]
    fn find(&mut self, object: &Rc<Object>, is_variable: bool) -> (u32, bool) {
        let is_it = |known: &Slot| match (known, is_variable) {
            (Slot::Variable(known), true) | (Slot::Row(known), false) => known == object,
            _ => false,
        };
        self.find_by(is_it, || if is_variable { Slot::Variable } else { Slot::Row }(object.clone()))
    }

    #[inline(always)]
    fn find_by(
        &mut self,
        is_it: impl Fn(&Slot) -> bool,
        key: impl FnOnce() -> Slot,
    ) -> (u32, bool) {
        let holds = |&slot: &u32| {
            self.own.layout.as_ref().and_then(|layout| layout.get(slot)).is_some_and(&is_it)
        };
        let found = match [self.own.next, 1].into_iter().find(holds) {
            Some(slot) => (slot, false),
            None => self.search(key()),
        };
        self.own.next = found.0 + 1;
        found
    }

    #[inline(never)]
    fn search(&mut self, key: Slot) -> (u32, bool) {
        let layout = self.own.layout.get_or_insert_default();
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
            let (agent, target) = (self.agent, self.target);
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

    /// All of its numbers, in runs.
    pub fn pages(&self) -> impl Iterator<Item = Range<u32>> {
        self.pages.iter().map(|page| page * PAGE..(page + 1) * PAGE)
    }

    /// Equal for two targets that share their layout.
    pub fn layout_id(&self) -> usize {
        self.layout.as_ref().map_or(0, |layout| Rc::as_ptr(layout).addr())
    }

    /// Past the highest slot in use.
    pub fn end(&self) -> u32 {
        if self.is_empty() {
            0
        } else {
            self.layout.as_ref().map_or(1, |layout| layout.len() as u32)
        }
    }

    /// None for a slot that is free.
    #[inline(always)]
    pub fn meaning(&self, slot: u32) -> Option<Meaning<'_>> {
        let mut meaning = Meaning { root: slot, ..Meaning::default() };
        while meaning.root != 0 {
            match self.layout.as_ref()?.get(meaning.root)? {
                Slot::Derived(origin, derivation) => {
                    meaning.root = *origin;
                    meaning.derivation.get_or_insert(derivation);
                    meaning.is_computed |= derivation.is_computed;
                    meaning.is_named |= derivation.is_named;
                }
                found @ (Slot::Variable(object) | Slot::Row(object)) => {
                    let is_variable = matches!(found, Slot::Variable(_));
                    return Some(Meaning { object: Some(object), is_variable, ..meaning });
                }
            }
        }
        Some(meaning)
    }

    /// What a module has made the series in this slot of.
    pub fn origin_of(&self, slot: u32) -> Option<Meaning<'_>> {
        let Slot::Derived(origin, _) = self.layout.as_ref()?.get(slot)? else { return None };
        self.meaning(*origin)
    }

    /// The slots that meet the test.
    pub fn slots(&self, mut test: impl FnMut(u32, &Slot) -> bool) -> Vec<u32> {
        let all = self.layout.iter().flat_map(|layout| layout.iter());
        all.filter_map(|(at, slot)| test(at, slot).then_some(at)).collect()
    }

    /// Adds the slots that are made of these, and of those in turn.
    pub fn add_derived(&self, slots: &mut Vec<u32>) {
        loop {
            slots.sort_unstable();
            let has = |slot: &u32| slots.binary_search(slot).is_ok();
            let more = self.slots(
                |at, slot| matches!(slot, Slot::Derived(origin, _) if has(origin) && !has(&at)),
            );
            if more.is_empty() {
                return;
            }
            slots.extend(more);
        }
    }

    /// What the labels of its rows come from.
    #[inline]
    pub fn table(&self) -> Option<(&Table, &Lookups)> {
        let (table, lookups) = self.rows.as_ref()?.labels.as_ref()?;
        Some((table, lookups))
    }

    pub fn labels(&self, meaning: &Meaning<'_>) -> RowLabels<'_> {
        let source = self.table().zip(meaning.object);
        let labels = source.map(|((table, lookups), identity)| {
            table.labels(table.split(self.full_oid(meaning.root, identity)).1, lookups).0
        });
        labels.unwrap_or_default()
    }

    pub fn all_slots(&self) -> Vec<u32> {
        let mut slots = self.slots(|_, _| true);
        slots.extend((!self.is_empty()).then_some(0));
        slots
    }

    /// Call when a walk has ended. Gives the rows that have vanished.
    pub fn age_rows(&mut self, is_complete: bool) -> Vec<u32> {
        let (Some(layout), Some(rows)) = (&self.layout, &mut self.rows) else { return Vec::new() };
        let walked =
            || layout.iter().filter(|(_, slot)| matches!(slot, Slot::Row(_))).map(|(at, _)| at);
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
        Some(self.slots(|at, slot| {
            let (Slot::Variable(identity) | Slot::Row(identity)) = slot else { return false };
            let object = self.full_oid(at, identity);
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
    fn find(&self, series: u32) -> Option<(AgentId, &TargetSeries, Meaning<'_>)> {
        let Place { agent, target, slot } = self.numbers.place(series)?;
        let own = self.targets.get(target)?;
        Some((agent, own, own.meaning(slot)?))
    }
}

impl SeriesSource for SeriesView<'_> {
    fn exists(&self, series: u32) -> bool {
        self.numbers.traps.get(series).is_some() || self.find(series).is_some()
    }

    fn agent(&self, series: u32) -> Option<AgentId> {
        let of_poll = || self.numbers.place(series).map(|place| place.agent);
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
