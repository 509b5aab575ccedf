//! The numbers by which filters tell series apart.
//!
//! A polled target takes its monitor's numbers in pages, so a series costs a byte here. A series of
//! traps has a number of its own.

use std::num::NonZeroU32;
use std::ops::Range;
use std::rc::Rc;

use smallvec::SmallVec;

use crate::shard::ids::{AgentId, TargetId};
use crate::shard::values::Object;
use crate::slab::Slab;

const PAGE: u32 = 8;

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
    target: TargetId,
    /// Among the target's, counted from 1.
    position: NonZeroU32,
}

/// Where a polled series is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Place {
    pub target: TargetId,
    pub slot: u32,
}

impl Numbers {
    #[inline]
    pub fn place(&self, series: u32) -> Option<Place> {
        let Page { target, position } = *self.pages.get(series / PAGE)?;
        Some(Place { target, slot: (position.get() - 1) * PAGE + series % PAGE })
    }

    /// Each target that has a series, once.
    pub fn targets(&self) -> impl Iterator<Item = TargetId> {
        let first_pages = self.pages.iter().filter(|(_, page)| page.position == NonZeroU32::MIN);
        first_pages.map(|(_, page)| page.target)
    }
}

/// The pages of one target. It takes most of them at once, and so in a few runs.
#[derive(Default)]
pub struct Pages(SmallVec<[Run; 2]>);

#[derive(Clone, Copy)]
struct Run {
    /// How many pages the target has up to the end of this.
    end: u32,
    /// From the position of one of them to its number. It wraps.
    offset: u32,
}

impl Pages {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn len(&self) -> u32 {
        self.0.last().map_or(0, |run| run.end)
    }

    /// Of a slot that is reserved.
    #[inline(always)]
    pub fn number(&self, slot: u32) -> u32 {
        let run = match *self.0 {
            [first, ..] if slot / PAGE < first.end => first,
            ref runs => runs[runs.partition_point(|run| run.end <= slot / PAGE)],
        };
        slot.wrapping_add(run.offset.wrapping_mul(PAGE))
    }

    /// The numbers of each.
    pub fn iter(&self) -> impl Iterator<Item = Range<u32>> {
        (0..self.len()).map(|page| self.number(page * PAGE)).map(|first| first..first + PAGE)
    }

    pub fn reserve(&mut self, Place { target, slot }: Place, numbers: &mut Numbers) {
        for before in self.len()..=slot / PAGE {
            let position = NonZeroU32::MIN.saturating_add(before);
            let offset = numbers.pages.insert(Page { target, position }).wrapping_sub(before);
            match self.0.last_mut() {
                Some(run) if run.offset == offset => run.end += 1,
                _ => self.0.push(Run { end: before + 1, offset }),
            }
        }
    }

    /// Gives back those that so many slots do not need. The last goes first, so that the next
    /// target takes them in order.
    pub fn truncate(&mut self, slots: u32, numbers: &mut Numbers) {
        for page in (slots.div_ceil(PAGE)..self.len()).rev() {
            numbers.pages.remove(self.number(page * PAGE) / PAGE);
            self.0.last_mut().into_iter().for_each(|run| run.end = page);
            let start = self.0.iter().nth_back(1).map_or(0, |before| before.end);
            if start == page {
                self.0.pop();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_number_leads_back_to_its_slot_however_targets_grow_and_shrink() {
        let (mut numbers, mut random) = (Numbers::default(), fastrand::Rng::with_seed(1));
        let mut targets: [(Pages, u32); 4] = Default::default();
        for _ in 0..500 {
            let (target, slots) = (random.u32(..4), random.u32(..60));
            let (pages, count) = &mut targets[target as usize];
            match std::mem::replace(count, slots) < slots {
                true => pages.reserve(Place { target, slot: slots - 1 }, &mut numbers),
                false => pages.truncate(slots, &mut numbers),
            }
            for ((pages, count), target) in targets.iter().zip(0..) {
                let places = pages.iter().flatten().map(|series| numbers.place(series).unwrap());
                let slots = 0..count.next_multiple_of(PAGE);
                assert!(places.eq(slots.map(|slot| Place { target, slot })));
            }
            let in_use = targets.iter().map(|(_, count)| count.div_ceil(PAGE) as usize);
            assert_eq!(numbers.pages.len(), in_use.sum::<usize>());
        }
    }

    #[test]
    fn pages_that_were_given_back_together_are_one_run_again() {
        let (mut numbers, [mut old, mut new]) = <(Numbers, [Pages; 2])>::default();
        old.reserve(Place { target: 0, slot: 200 }, &mut numbers);
        old.truncate(0, &mut numbers);
        new.reserve(Place { target: 1, slot: 200 }, &mut numbers);
        assert_eq!((old.0.len(), new.0.len()), (0, 1));
    }
}
