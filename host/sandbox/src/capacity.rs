//! How many filter instances the kernel lets this process have.
//!
//! Past `vm.max_map_count`, or with no address space left, any allocation may abort the process. So
//! instances are counted here, and stop short of either. The rest is for the process itself, and for
//! the formatters, whose number is bounded by that of the outputs.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{fmt, fs};

use parking_lot::Mutex;

use crate::error::Fault;

/// The address space of a linear memory, whatever its limit: with all of it reserved, the code
/// needs no bounds checks.
pub(crate) const RESERVATION: u64 = 4 << 30;
/// On each side of it.
pub(crate) const GUARD: u64 = 32 << 20;
/// Its stack, its data, its heap, and the unused rest, which merges with the guard of the next.
const MAPS_PER_MEMORY: u64 = 4;

/// The linear memories of all filter instances.
static IN_USE: AtomicU64 = AtomicU64::new(0);
static LATEST: LazyLock<Mutex<Capacity>> = LazyLock::new(|| Mutex::new(Capacity::read()));

/// What is counted, by the 32nds of the capacity that it may fill.
#[derive(Clone, Copy)]
pub(crate) enum Claim {
    /// What a configuration needs. The rest is for the time when a module runs in two versions.
    Planned = 24,
    Own = 28,
    /// These go on when modules that do not share have taken all that they can.
    Shared = 29,
}

/// The tightest of the kernel's limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Capacity {
    Maps(u64),
    /// Bytes, by `RLIMIT_AS`.
    AddressLimit(u64),
    /// Bytes, by the width of an address.
    AddressSpace(u64),
}

impl Capacity {
    /// As it is at present, so that a limit can be raised with no restart.
    pub fn refresh() -> Self {
        let capacity = Self::read();
        *LATEST.lock() = capacity;
        capacity
    }

    fn read() -> Self {
        let read = |path| fs::read_to_string(path).unwrap_or_default();
        let (maps, limits) = (read("/proc/sys/vm/max_map_count"), read("/proc/self/limits"));
        // Stacks lie near the top of the address space.
        let top = std::ptr::from_ref(&maps).addr() as u64;
        Self::tightest(&maps, &limits, top.checked_next_power_of_two().unwrap_or(u64::MAX))
    }

    fn tightest(max_map_count: &str, limits: &str, address_space: u64) -> Self {
        let maps = max_map_count.trim().parse().ok().map(Self::Maps);
        let soft_limit = limits
            .lines()
            .find_map(|line| line.strip_prefix("Max address space")?.split_whitespace().next());
        let limit = soft_limit.and_then(|bytes| bytes.parse().ok()).map(Self::AddressLimit);
        maps.into_iter().chain(limit).fold(Self::AddressSpace(address_space), |one, other| {
            std::cmp::min_by_key(one, other, |capacity| capacity.memories(Claim::Shared))
        })
    }

    pub fn memories(self, claim: Claim) -> u64 {
        let all = match self {
            Self::Maps(maps) => maps / MAPS_PER_MEMORY,
            Self::AddressLimit(bytes) | Self::AddressSpace(bytes) => {
                bytes / (RESERVATION + 2 * GUARD)
            }
        };
        all.saturating_mul(claim as u64) / 32
    }

    /// How to make it hold this many memories, if it can be raised.
    pub fn remedy(self, memories: u64) -> Option<String> {
        let all = (memories * 32).div_ceil(Claim::Planned as u64);
        match self {
            Self::Maps(_) => {
                Some(format!("run `sysctl -w vm.max_map_count={}`", all * MAPS_PER_MEMORY))
            }
            Self::AddressLimit(_) => Some("lift the limit (`ulimit -v`, or LimitAS)".into()),
            Self::AddressSpace(_) => None,
        }
    }
}

impl fmt::Display for Capacity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Maps(maps) => write!(f, "vm.max_map_count = {maps}"),
            Self::AddressLimit(bytes) => {
                write!(f, "the address space limit of {} GiB", bytes >> 30)
            }
            Self::AddressSpace(bytes) => write!(f, "the address space of {} GiB", bytes >> 30),
        }
    }
}

/// Room for the memories of one instance, until it is dropped.
pub(crate) struct Permit(u64);

impl Permit {
    pub fn take(memories: u64, claim: Claim) -> Result<Self, Fault> {
        let capacity = *LATEST.lock();
        let add = |used| Some(used + memories).filter(|&all| all <= capacity.memories(claim));
        match IN_USE.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add) {
            Ok(_) => Ok(Self(memories)),
            Err(used) => Err(Fault::NoRoom(format!("{used} are all that {capacity} allows"))),
        }
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        IN_USE.fetch_sub(self.0, Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_limit_counts_and_its_remedy_is_enough() {
        let limits = |soft| {
            format!(
                "Max open files  1024  4096  files\nMax address space  {soft}  unlimited  bytes\n"
            )
        };
        for (maps, soft, bits, expected, memories) in [
            ("65530\n", "unlimited", 47, Capacity::Maps(65_530), 12_286),
            ("1048576\n", "unlimited", 47, Capacity::AddressSpace(1 << 47), 24_197),
            ("65530\n", "unlimited", 39, Capacity::AddressSpace(1 << 39), 94),
            ("", "68719476736", 47, Capacity::AddressLimit(64 << 30), 11),
        ] {
            let capacity = Capacity::tightest(maps, &limits(soft), 1 << bits);
            assert_eq!((capacity, capacity.memories(Claim::Planned)), (expected, memories));
        }
        assert!(Capacity::Maps(65_530).remedy(19_201).unwrap().contains("=102408`"));
        assert_eq!(Capacity::Maps(102_408).memories(Claim::Planned), 19_201);
    }
}
