//! Something for each of a table's rows, by a number that stands for its index.

/// A prime, so that rows whose indexes are far apart do not all share slots.
const SLOTS: u64 = 1021;

/// The bytes of an encoded index, after a 1 that marks where they begin, if those fit.
#[inline(always)]
pub fn short_index_key(index: &[u8]) -> Option<u64> {
    (index.len() < 8).then(|| index.iter().fold(1, |sum, &byte| sum << 8 | u64::from(byte)))
}

/// A row may take the place of another, which is then forgotten. Neighbours never do that.
pub struct RowMap<T> {
    /// With the key, and the generation in which it was set.
    slots: Vec<(u64, u64, Option<T>)>,
    generation: u64,
}

impl<T> Default for RowMap<T> {
    fn default() -> Self {
        Self { slots: Vec::new(), generation: 0 }
    }
}

impl<T: Copy> RowMap<T> {
    #[inline]
    pub fn clear(&mut self) {
        self.generation += 1;
    }

    #[inline(always)]
    pub fn entry(&mut self, key: u64) -> &mut Option<T> {
        let at = (key % SLOTS) as usize;
        if at >= self.slots.len() {
            self.slots.resize(at + 1, (0, 0, None));
        }
        let slot = &mut self.slots[at];
        if (slot.0, slot.1) != (key, self.generation) {
            *slot = (key, self.generation, None);
        }
        &mut slot.2
    }
}

#[test]
fn a_row_never_gets_what_another_row_or_an_earlier_generation_had() {
    let mut map = RowMap::default();
    (0..500).for_each(|key| *map.entry(key) = Some(key));
    assert!((0..500).all(|key| *map.entry(key) == Some(key)));
    assert_eq!(*map.entry(SLOTS + 7), None);
    map.clear();
    assert!((0..500).all(|key| map.entry(key).is_none()));
}
