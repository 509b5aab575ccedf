//! The queue as its spooler sees it: plain chunks are packed, and packed ones stored.

use std::sync::Arc;

use trapline_model::AckToken;
use trapline_model::time::Micros;

use super::{Chunk, FIRST_NUMBER, Form, LANES, MAX_CHUNKS, Queue, Ticket};
use crate::queued::Queued;
use crate::spool::{Frame, Place, SpoolUpdate};

/// Batches are joined up to this much memory. More would compress little better, and make one
/// damaged byte dearer.
const CHUNK_BYTES: u64 = 256 << 10;

impl Queue {
    /// When the oldest of the plain chunks came.
    pub fn oldest_plain(&self) -> Option<Micros> {
        self.lanes
            .iter()
            .filter_map(|lane| Some(lane.get(lane.partition_point(Chunk::is_packed))?.since))
            .min()
    }

    /// Joins the plain batches into chunks, each to be given to [`packed`](Self::packed).
    pub fn begin_packing(&mut self) -> Vec<(Ticket, Micros, Vec<Queued>)> {
        let mut jobs = Vec::new();
        for (lane, chunks) in self.lanes.iter_mut().enumerate().rev() {
            let (first, mut size) = (chunks.partition_point(Chunk::is_packed), 0);
            for mut chunk in chunks.split_off(first) {
                let weight = chunk.weight().0;
                let fits = |last: &&mut Chunk| {
                    matches!(last.form, Form::Packing)
                        && last.taken + chunk.taken == 0
                        && size + weight <= CHUNK_BYTES
                        && [self.live_from, self.discarded_until.unwrap_or(0)]
                            .iter()
                            .all(|&bound| (last.key < bound) == (chunk.key < bound))
                };
                if let Some(last) = chunks.back_mut().filter(fits) {
                    last.records += chunk.records;
                    last.batches.append(&mut chunk.batches);
                    last.acks.append(&mut chunk.acks);
                    size += weight;
                } else {
                    chunks.push_back(Chunk { form: Form::Packing, ..chunk });
                    size = weight;
                }
            }
            let on_disk =
                |batch: &Queued| Queued { number: batch.number - FIRST_NUMBER, ..batch.clone() };
            jobs.extend(chunks.range(first..).map(|chunk| {
                let batches = chunk.batches.iter().map(on_disk).collect();
                (Ticket { lane, key: chunk.key }, chunk.since, batches)
            }));
        }
        jobs
    }

    pub fn packed(&mut self, ticket: Ticket, frame: Frame) {
        self.set_form(ticket, Form::Packed(Arc::new(frame)));
    }

    /// The packed chunks, the most important first.
    pub fn to_store(&self) -> impl Iterator<Item = (Ticket, Arc<Frame>)> {
        (0..LANES).rev().flat_map(move |lane| {
            self.unstored(lane).map_while(move |chunk| match &chunk.form {
                Form::Packed(frame) => Some((Ticket { lane, key: chunk.key }, frame.clone())),
                _ => None,
            })
        })
    }

    /// The chunk is on disk, and synced.
    pub fn stored(&mut self, ticket: Ticket, place: Place) {
        let Some(chunk) = self.get_mut(ticket) else {
            return self.spool_updates.push(SpoolUpdate::Discard(place));
        };
        std::mem::take(&mut chunk.acks).into_iter().for_each(AckToken::done);
        let done = chunk.done;
        self.spool_updates.extend((done.batches > 0).then_some(SpoolUpdate::Mark(place, done)));
        self.set_form(ticket, Form::Stored(place));
    }

    pub fn has_too_many_chunks(&self) -> bool {
        self.chunks() > MAX_CHUNKS
    }

    /// Drops the oldest stored chunk of the lowest priority, if that is `lane` or below.
    pub fn drop_stored(&mut self, lane: usize) -> bool {
        let victim = (0..=lane.min(LANES - 1)).find_map(|lane| {
            let mut stored = self.lanes[lane].iter().take_while(|chunk| chunk.is_stored());
            stored.find(|chunk| !chunk.is_in_flight()).map(|chunk| Ticket { lane, key: chunk.key })
        });
        victim.is_some_and(|victim| self.drop_chunk(victim, "spool-full"))
    }
}
