//! How an OID knows its position in the open batch, with no table to look it up in.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Tells one batch from all others. The default is that of none.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Stamp(u64);

impl Stamp {
    pub fn unused() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self(NEXT.fetch_add(1, Relaxed))
    }
}

/// The batch that something was last added to, and its position there.
#[derive(Default)]
pub struct Placed(Cell<(Stamp, u32)>);

impl Placed {
    #[inline(always)]
    pub fn or_add(&self, batch: Stamp, add: impl FnOnce() -> u32) -> u32 {
        if self.0.get().0 != batch {
            self.0.set((batch, add()));
        }
        self.0.get().1
    }
}
