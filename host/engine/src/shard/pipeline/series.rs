//! The series of one polled target: its layout says what each of its numbers stands for.

use std::ops::Range;
use std::rc::Rc;

use foldhash::HashMap;
use trapline_model::Batch;

use super::derivation::Derivation;
use super::layout::{Layout, Slot};
use super::numbers::{Numbers, Pages, Place};
use super::row_presence::RowPresence;
use crate::shard::ids::{AgentId, TargetId};
use crate::shard::interner::Interner;
use crate::shard::inventory::{Lookups, RowLabels, Table};
use crate::shard::values::{Object, is_input};

/// A larger table, such as one of MAC addresses, is like no other, and changes with each poll.
const MOST_SHARED_SLOTS: usize = 16_384;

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

#[derive(Default)]
pub struct TargetSeries {
    layout: Option<Rc<Layout>>,
    pages: Pages,
    /// Known once it has a page.
    agent: AgentId,
    /// The slot that the next value is likely to have.
    next: u32,
    /// The layout has changed since it was last shared.
    is_changed: bool,
    rows: Option<Box<Rows>>,
}

/// For a target that walks, or has labels.
#[derive(Default)]
struct Rows {
    presence: RowPresence,
    /// By slot, the OIDs that differ from their identity. Few targets have any.
    full_oids: Option<Box<FullOids>>,
    /// What the series have their labels from.
    labels: Option<(Rc<Table>, Box<Lookups>)>,
}

type FullOids = HashMap<u32, Rc<Object>>;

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
        if is_new && object != identity {
            rows.full_oids.get_or_insert_default().insert(slot, object.clone());
        }
        rows.presence.find(slot);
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
        self.own.agent = self.agent;
        self.own.pages.reserve(Place { target: self.target, slot }, self.numbers);
    }
}

impl TargetSeries {
    pub fn is_empty(&self) -> bool {
        self.pages.is_empty()
    }

    pub fn agent(&self) -> AgentId {
        self.agent
    }

    #[inline(always)]
    pub fn number(&self, slot: u32) -> u32 {
        self.pages.number(slot)
    }

    /// All of its numbers, in runs.
    pub fn pages(&self) -> impl Iterator<Item = Range<u32>> {
        self.pages.iter()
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
        let walked = layout.iter().filter(|(_, slot)| slot.is_row()).map(|(at, _)| at);
        rows.presence.end_walk((layout.row_count(), walked), is_complete)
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

    pub(super) fn full_oid<'a>(&'a self, slot: u32, identity: &'a Rc<Object>) -> &'a Rc<Object> {
        self.rows.as_ref().and_then(|rows| rows.full_oids.as_ref()?.get(&slot)).unwrap_or(identity)
    }

    /// Call once the filters have been told.
    pub fn remove(&mut self, slots: &[u32], numbers: &mut Numbers) {
        let layout = Rc::make_mut(self.layout.get_or_insert_default());
        layout.remove(slots);
        self.pages.truncate(if slots.contains(&0) { 0 } else { layout.len() as u32 }, numbers);
        if let Some(rows) = &mut self.rows {
            for slot in slots {
                rows.full_oids.iter_mut().for_each(|oids| drop(oids.remove(slot)));
                rows.presence.forget(*slot);
            }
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
        }
    }
}
