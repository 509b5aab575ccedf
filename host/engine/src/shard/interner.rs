//! One copy of what many agents have alike.

use std::hash::Hash;
use std::rc::Rc;

use foldhash::HashSet;

/// It holds at most twice the values that are in use, and a few more.
pub struct Interner<T> {
    known: HashSet<Rc<T>>,
    sweep_at: usize,
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self { known: HashSet::default(), sweep_at: 0 }
    }
}

impl<T: Eq + Hash> Interner<T> {
    pub fn intern(&mut self, value: Rc<T>) -> Rc<T> {
        if let Some(known) = self.known.get(&value) {
            return known.clone();
        }
        if self.known.len() >= self.sweep_at {
            self.known.retain(|known| Rc::strong_count(known) > 1);
            self.sweep_at = self.known.len() * 2 + 16;
        }
        self.known.insert(value.clone());
        value
    }
}

#[test]
fn equal_values_are_one_and_unused_ones_go() {
    let mut interner = Interner::default();
    let kept = interner.intern(Rc::new(0));
    (1..1000).for_each(|number| drop(interner.intern(Rc::new(number))));
    assert!(Rc::ptr_eq(&kept, &interner.intern(Rc::new(0))) && interner.known.len() <= 18);
}
