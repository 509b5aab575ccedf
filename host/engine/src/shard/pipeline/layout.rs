//! Which OID each of a target's series stands for. Devices of one kind share one layout.

use std::cell::OnceCell;
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use foldhash::HashMap;

use super::derivation::Derivation;
use crate::shard::values::Object;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Slot {
    /// One of the monitor's `get`.
    Variable(Rc<Object>),
    /// What its walk has found.
    Row(Rc<Object>),
    /// What a module has made of the series in another slot.
    Derived(u32, Rc<Derivation>),
}

impl Slot {
    pub fn is_row(&self) -> bool {
        matches!(self, Self::Row(_))
    }
}

/// Slot 0 is for the polls as a whole. The others are in the order in which their values first
/// came, which is mostly the order in which they come again.
#[derive(Clone)]
pub struct Layout {
    slots: Vec<Option<Slot>>,
    row_count: usize,
    /// Made only once values come in another order.
    lookup: OnceCell<Lookup>,
}

#[derive(Clone, Default)]
struct Lookup {
    positions: HashMap<Slot, u32>,
    free: Vec<u32>,
}

impl Default for Layout {
    fn default() -> Self {
        Self { slots: vec![None], row_count: 0, lookup: OnceCell::new() }
    }
}

impl Layout {
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn row_count(&self) -> usize {
        self.row_count
    }

    #[inline(always)]
    pub fn get(&self, position: u32) -> Option<&Slot> {
        self.slots.get(position as usize)?.as_ref()
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, &Slot)> {
        (0..).zip(&self.slots).filter_map(|(position, slot)| Some((position, slot.as_ref()?)))
    }

    fn lookup(&self) -> &Lookup {
        self.lookup.get_or_init(|| Lookup {
            positions: self.iter().map(|(position, slot)| (slot.clone(), position)).collect(),
            free: (1..self.len() as u32).rev().filter(|&at| self.get(at).is_none()).collect(),
        })
    }

    pub fn find(&self, slot: &Slot) -> Option<u32> {
        self.lookup().positions.get(slot).copied()
    }

    pub fn insert(&mut self, slot: Slot) -> u32 {
        let mut lookup = self.lookup.get_mut();
        let position = lookup.as_mut().and_then(|lookup| lookup.free.pop()).unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() as u32 - 1
        });
        lookup.map(|lookup| lookup.positions.insert(slot.clone(), position));
        self.row_count += usize::from(slot.is_row());
        self.slots[position as usize] = Some(slot);
        position
    }

    pub fn remove(&mut self, positions: &[u32]) {
        let removed = positions.iter().filter_map(|&position| self.slots[position as usize].take());
        self.row_count -= removed.filter(Slot::is_row).count();
        let end = self.slots.iter().rposition(Option::is_some).unwrap_or(0);
        self.slots.truncate(end + 1);
        self.lookup.take();
    }

    pub fn shrink(&mut self) {
        self.lookup.take();
        self.slots.shrink_to_fit();
    }
}

impl PartialEq for Layout {
    fn eq(&self, other: &Self) -> bool {
        self.slots == other.slots
    }
}

impl Eq for Layout {}

impl Hash for Layout {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.slots.hash(state);
    }
}
