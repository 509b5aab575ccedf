//! How large a body may be, before it is encoded: as large as the consumer and the link allow.

use std::time::Duration;

const MOST_BYTES: usize = 4 << 20;
/// A size that was refused is tried again after so many bodies, since limits get raised.
const BODIES_BEFORE_A_RETRY: u32 = 1000;

pub struct BodySize {
    bytes: usize,
    /// Below the smallest body that was too large.
    ceiling: usize,
    taken_since: u32,
}

impl Default for BodySize {
    fn default() -> Self {
        Self { bytes: MOST_BYTES, ceiling: MOST_BYTES, taken_since: 0 }
    }
}

impl BodySize {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// By much, since each further try takes the whole timeout.
    pub fn timed_out(&mut self, size: usize) {
        self.bytes = self.bytes.min(size / 4).max(1);
    }

    pub fn too_large(&mut self, size: usize, records: usize) {
        *self = match records {
            // It may be this record that made the bodies before too large.
            1 => Self::default(),
            _ => Self { bytes: size / 2, ceiling: size / 4 * 3, taken_since: 0 },
        };
    }

    pub fn answered(&mut self, size: usize, time: Duration, timeout: Duration) {
        self.taken_since += 1;
        if self.taken_since == BODIES_BEFORE_A_RETRY {
            (self.ceiling, self.taken_since) = (MOST_BYTES, 0);
        }
        if time < timeout / 3 {
            self.bytes = self.bytes.max(size * 2).min(self.ceiling);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Sends 100 full bodies. Gives how many timed out, and the size of the last.
    fn over_a_link(size: &mut BodySize, bytes_a_second: f64) -> (usize, usize) {
        let (timeout, mut lost) = (Duration::from_secs(10), 0);
        for _ in 0..100 {
            let bytes = size.bytes().max(200);
            match Duration::from_secs_f64(bytes as f64 / bytes_a_second) {
                time if time < timeout => size.answered(bytes, time, timeout),
                _ => {
                    size.timed_out(bytes);
                    lost += 1;
                }
            }
        }
        (lost, size.bytes())
    }

    #[test]
    fn bodies_shrink_to_what_a_link_carries_in_time_and_grow_with_it() {
        let mut size = BodySize::default();
        assert_eq!(over_a_link(&mut size, 8_000.0), (3, 64 << 10));
        assert_eq!(over_a_link(&mut size, 0.001).0, 100);
        assert_eq!(over_a_link(&mut size, 1e9), (0, MOST_BYTES));
    }
}
