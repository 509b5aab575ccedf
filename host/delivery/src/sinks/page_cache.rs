//! Keeps all but the end of a growing file out of the kernel's cache.
//!
//! The same few pages then serve again and again. Pages that have long been free cost more, above
//! all in a virtual machine that has handed them back, and unwritten ones delay others' syncs.

use std::fs::File;
use std::ops::Range;

/// At least this much stays, for a program that follows the file.
const STRETCH: u64 = 4 << 20;
/// A page is only sent to the disk the first time, and dropped once it has got there.
const PASSES: u64 = 4;

/// Call when `file` has grown by these bytes.
pub fn note_growth(file: &File, added: Range<u64>) {
    let stale = stale_after(added);
    if !stale.is_empty() {
        release(file, stale);
    }
}

fn stale_after(added: Range<u64>) -> Range<u64> {
    let (before, after) = (added.start / STRETCH, added.end / STRETCH);
    if before == after {
        return 0..0;
    }
    before.saturating_sub(PASSES) * STRETCH..(after - 1) * STRETCH
}

/// It is advice, and a refusal costs no record.
#[cfg(target_os = "linux")]
fn release(file: &File, Range { start, end }: Range<u64>) {
    use rustix::fs::{Advice, fadvise};
    let _ = fadvise(file, start, std::num::NonZeroU64::new(end - start), Advice::DontNeed);
}

#[cfg(not(target_os = "linux"))]
fn release(_: &File, _: Range<u64>) {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_stretch_is_released_several_times_but_never_while_it_is_the_end() {
        for step in [STRETCH / 7, STRETCH, STRETCH * 3 / 2] {
            let mut times = [0; 40];
            for size in (0..30 * STRETCH).step_by(step as usize) {
                let stale = stale_after(size..size + step);
                assert!(stale.is_empty() || stale.end + STRETCH <= size + step);
                stale.step_by(STRETCH as usize).for_each(|at| times[(at / STRETCH) as usize] += 1);
            }
            assert!(times[..20].iter().all(|times| (2..=PASSES).contains(times)), "{times:?}");
        }
    }
}
