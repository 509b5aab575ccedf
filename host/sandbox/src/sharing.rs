//! Many uses of a filter in one instance; `wit/filter.wit` has the protocol.
//!
//! Uses share only with others made on the same thread, so no worker waits for another.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::thread::{self, ThreadId};

use parking_lot::Mutex;

use crate::error::Fault;
use crate::instance::Instance;

/// So many uses on a thread have an instance each, and so a memory limit and faults of their own.
const OWN_PER_THREAD: usize = 16;
/// One fault resets at most so many uses.
const USES_PER_INSTANCE: u32 = u128::BITS;
/// From this size, or from a quarter of its limit, an instance keeps the rest for the uses it has.
const LARGE_BYTES: u64 = 64 << 20;

/// On one thread, while none is large.
pub(crate) fn instances_for(uses: u64) -> u64 {
    let own = uses.min(OWN_PER_THREAD as u64);
    own + (uses - own).div_ceil(USES_PER_INSTANCE.into())
}

/// The instances of one module.
#[derive(Default)]
pub(crate) struct Pools(Mutex<HashMap<ThreadId, Pool>>);

#[derive(Default)]
struct Pool {
    own: OwnCount,
    /// The last is the likeliest to have room.
    shared: Vec<Weak<Mutex<Shared>>>,
}

/// Each instance that serves one use holds a clone.
#[derive(Clone, Default)]
pub(crate) struct OwnCount(Arc<()>);

impl OwnCount {
    fn get(&self) -> usize {
        Arc::strong_count(&self.0) - 1
    }
}

struct Shared {
    /// Or the fault that ended it.
    instance: Result<Instance, Fault>,
    /// A bit for each number that is in use.
    taken: u128,
    selected: Option<u32>,
}

/// One use's handle on a shared instance.
pub(crate) struct SharedUse {
    shared: Arc<Mutex<Shared>>,
    number: u32,
}

impl Pools {
    fn with_pool<T>(&self, call: impl FnOnce(&mut Pool) -> T) -> T {
        let (mut pools, thread) = (self.0.lock(), thread::current().id());
        if !pools.contains_key(&thread) {
            pools.retain(|_, pool| {
                pool.own.get() > 0 || pool.shared.iter().any(|shared| shared.strong_count() > 0)
            });
        }
        call(pools.entry(thread).or_default())
    }

    /// None if the next use on this thread is to share.
    pub fn count_own(&self) -> Option<OwnCount> {
        self.with_pool(|pool| (pool.own.get() < OWN_PER_THREAD).then(|| pool.own.clone()))
    }

    /// Makes a use in an instance that has room, or else in one that `start` gives.
    pub fn share(
        &self,
        params: &str,
        start: impl FnOnce() -> Result<Instance, Fault>,
    ) -> Result<SharedUse, Fault> {
        let shared = match self.with_pool(Pool::find_room) {
            Some(shared) => shared,
            None => {
                let shared = Shared { instance: Ok(start()?), taken: 0, selected: None };
                let shared = Arc::new(Mutex::new(shared));
                self.with_pool(|pool| pool.shared.push(Arc::downgrade(&shared)));
                shared
            }
        };
        let number = shared.lock().make(params)?;
        Ok(SharedUse { shared, number })
    }
}

impl Pool {
    fn find_room(&mut self) -> Option<Arc<Mutex<Shared>>> {
        let with_room = |shared: &Weak<Mutex<Shared>>| {
            shared.upgrade().filter(|shared| shared.lock().has_room())
        };
        self.shared.last().and_then(with_room).or_else(|| {
            self.shared.retain(|shared| shared.strong_count() > 0);
            let at = self.shared.iter().position(|shared| with_room(shared).is_some())?;
            self.shared[at..].rotate_left(1);
            self.shared.last()?.upgrade()
        })
    }
}

impl Shared {
    fn has_room(&self) -> bool {
        let is_small = |Instance { guest, .. }: &Instance| {
            guest.memory_used() < LARGE_BYTES.min(guest.limits().memory / 4)
        };
        self.taken != u128::MAX && self.instance.as_ref().is_ok_and(is_small)
    }

    /// The caller gets its own fault as it is. The other uses get it at their next call.
    fn call<T>(
        &mut self,
        call: impl FnOnce(&mut Instance) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let instance =
            self.instance.as_mut().map_err(|fault| Fault::Shared(fault.clone().into()))?;
        call(instance).inspect_err(|fault| self.instance = Err(fault.clone()))
    }

    /// It must have room.
    fn make(&mut self, params: &str) -> Result<u32, Fault> {
        let number = self.taken.trailing_ones();
        self.selected = None;
        self.call(|instance| instance.configure(&format!("[{number},{params}]")))??;
        (self.taken, self.selected) = (self.taken | 1 << number, Some(number));
        Ok(number)
    }
}

impl SharedUse {
    pub fn call<T>(
        &self,
        call: impl FnOnce(&mut Instance) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let mut shared = self.shared.lock();
        let is_selected = shared.selected.replace(self.number) == Some(self.number);
        shared.call(|instance| {
            if !is_selected {
                // An instance that has lost a use cannot be trusted with the others.
                instance.configure(&format!("[{}]", self.number))??;
            }
            call(instance)
        })
    }
}

impl Drop for SharedUse {
    fn drop(&mut self) {
        // The last use takes the instance with it.
        if Arc::strong_count(&self.shared) > 1 {
            let mut shared = self.shared.lock();
            (shared.taken, shared.selected) = (shared.taken & !(1 << self.number), None);
            // The other uses hear of a fault.
            let _ =
                shared.call(|instance| instance.configure(&format!("[{},null]", self.number))?);
        }
    }
}
