//! Which of a target's rows its walks have found, and which have vanished.

use smallvec::SmallVec;

/// A row is gone when this many walks have missed it, even if none of them reached its end.
const PARTIAL_WALKS_TO_RETIRE: u8 = 3;

#[derive(Default)]
pub struct RowPresence {
    /// A bit for each slot that has been found since a walk last ended.
    found: SmallVec<[u64; 2]>,
    /// In order of their slots, each with how many walks in a row have missed it.
    missed: Box<[(u32, u8)]>,
}

fn word_and_bit(slot: u32) -> (usize, u64) {
    (slot as usize / 64, 1 << (slot % 64))
}

impl RowPresence {
    #[inline(always)]
    pub fn find(&mut self, slot: u32) {
        let (word, bit) = word_and_bit(slot);
        if word >= self.found.len() {
            self.found.resize(word + 1, 0);
        }
        self.found[word] |= bit;
    }

    /// The slot is free.
    pub fn forget(&mut self, slot: u32) {
        let (word, bit) = word_and_bit(slot);
        self.found.get_mut(word).into_iter().for_each(|word| *word &= !bit);
    }

    /// `rows` are the slots of all `count` rows, in order. Gives those that have vanished.
    pub fn end_walk(
        &mut self,
        (count, rows): (usize, impl Iterator<Item = u32>),
        is_complete: bool,
    ) -> Vec<u32> {
        let found: usize = self.found.iter().map(|word| word.count_ones() as usize).sum();
        // Silence says nothing about rows.
        if !is_complete && found == 0 {
            return Vec::new();
        }
        let is_missed = |&slot: &u32| {
            let (word, bit) = word_and_bit(slot);
            self.found.get(word).is_none_or(|word| word & bit == 0)
        };
        let times = |slot| {
            let at = self.missed.binary_search_by_key(&slot, |(slot, _)| *slot);
            at.map_or(0, |at| self.missed[at].1)
        };
        let missed = rows.filter(is_missed).take(count.saturating_sub(found));
        let mut missed = Vec::from_iter(missed.map(|slot| (slot, times(slot) + 1)));
        let is_gone = |one: &mut (_, u8)| is_complete || one.1 >= PARTIAL_WALKS_TO_RETIRE;
        let gone = missed.extract_if(.., is_gone).map(|(slot, _)| slot).collect();
        self.found.fill(0);
        self.missed = missed.into();
        gone
    }
}
