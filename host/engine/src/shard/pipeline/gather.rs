//! Keeps back the values of polls that are still running, for modules that must see a poll whole.

use foldhash::{HashMap, HashSet};
use trapline_model::batch::Kind;

use super::batch::ClosedBatch;
use crate::shard::ids::TargetId;

/// A larger poll goes on in parts, so that a module can take each within its limits.
const MOST_ROWS: usize = 32_768;

#[derive(Default)]
pub struct Gatherer {
    waiting: HashMap<TargetId, ClosedBatch>,
}

impl Gatherer {
    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    /// Gives the rows that may go on, those of each target next to each other. `targets` has that of
    /// each row, and `ended` those whose polls are over.
    pub fn release(
        &mut self,
        batch: ClosedBatch,
        targets: &[TargetId],
        ended: &HashSet<TargetId>,
    ) -> ClosedBatch {
        let mut seen = HashSet::default();
        let is_whole = |run: &[TargetId]| ended.contains(&run[0]) && seen.insert(run[0]);
        let has_none_waiting =
            self.is_empty() || !ended.iter().any(|id| self.waiting.contains_key(id));
        if has_none_waiting && targets.chunk_by(|a, b| a == b).all(is_whole) {
            return batch;
        }
        let (mut rows, mut out) = (Vec::from_iter(0..targets.len()), ClosedBatch::default());
        rows.sort_by_key(|&row| targets[row]);
        for own in rows.chunk_by(|&a, &b| targets[a] == targets[b]) {
            let (target, own) = (targets[own[0]], own.iter().copied());
            let so_far = self.waiting.get(&target).map_or(0, |earlier| earlier.series.len());
            if ended.contains(&target) || so_far + own.len() >= MOST_ROWS {
                self.give_up(target, &mut out);
                out.append(&batch, own);
                continue;
            }
            // A failure may belong to no poll, as when a turn is skipped.
            let is_value = |&row: &usize| batch.rows.kinds[row] == Kind::Value as u8;
            out.append(&batch, own.clone().filter(|row| !is_value(row)));
            if own.clone().any(|row| is_value(&row)) {
                self.waiting.entry(target).or_default().append(&batch, own.filter(is_value));
            }
        }
        ended.iter().for_each(|&target| self.give_up(target, &mut out));
        out
    }

    fn give_up(&mut self, target: TargetId, out: &mut ClosedBatch) {
        if let Some(earlier) = self.waiting.remove(&target) {
            out.append(&earlier, 0..earlier.series.len());
        }
    }

    pub fn targets(&self) -> impl Iterator<Item = TargetId> {
        self.waiting.keys().copied()
    }
}
