//! Frames that come into the queue from disk: an earlier run's, and those of another spool.

use super::{Chunk, FIRST_NUMBER, Form, LANES, Queue};
use crate::spool::{Found, Recovered, SpoolUpdate};

impl Queue {
    /// They go ahead of all that is queued. The spool's own frames must come before the first push.
    pub fn recover(&mut self, recovered: &mut Recovered) {
        let generation = |frame: &Found| frame.place.segment.generation;
        recovered.frames.sort_by_key(|frame| (generation(frame), frame.key));
        for frames in recovered.frames.chunk_by(|a, b| generation(a) == generation(b)) {
            let [first, last] = [&frames[0], &frames[frames.len() - 1]];
            let shift = if generation(first) == 0 {
                self.next_number = FIRST_NUMBER + last.after();
                FIRST_NUMBER
            } else {
                self.lowest_number = self.lowest_number.saturating_sub(last.after() - first.key);
                self.lowest_number.wrapping_sub(first.key)
            };
            frames
                .iter()
                .rev()
                .for_each(|frame| self.put_first(frame, frame.key.wrapping_add(shift)));
        }
        for &(lane, records) in &recovered.gaps {
            self.counters.came_in += records;
            self.count_drop(lane, "spool-damaged", records);
        }
        self.fall_behind();
    }

    fn put_first(&mut self, frame: &Found, key: u64) {
        let &Found { place, since, records, done, .. } = frame;
        let lane = &mut self.lanes[usize::from(place.segment.lane).min(LANES - 1)];
        // Written again after a sync that failed.
        if lane.front().is_some_and(|later| later.key == key) {
            return self.spool_updates.push(SpoolUpdate::Discard(place));
        }
        let (batches, acks) = Default::default();
        let (taken, form) = (done.batches, Form::Stored(place));
        lane.push_front(Chunk { key, since, records, done, taken, batches, form, acks });
        self.counters.came_in += frame.left();
        self.counters.queued += frame.left();
    }
}
