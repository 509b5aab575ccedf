//! Random runs against a reference that is only a map of the batches that are owed.

use std::collections::{BTreeMap, HashMap};
use std::fs;

use trapline_config::Queueing;
use trapline_model::time::SECOND;

use super::{Bench, ROOMY, serial};
use crate::output_queue::Shares;
use crate::queued::Queued;
use crate::spool::Frame;

struct Owed {
    priority: u8,
    rows: u64,
    /// It has waited a second, so it must outlive a crash.
    safe: bool,
    /// The same for batches of one priority that are packed together.
    chunk: u64,
}

struct Run {
    bench: Bench,
    random: fastrand::Rng,
    owed: BTreeMap<u64, Owed>,
    in_flight: Vec<Queued>,
    ids: HashMap<u64, (u64, u64)>,
}

/// The batches in the frames that a cut would damage.
fn batches_past(file: &[u8], cut: usize) -> Vec<Queued> {
    let (mut start, mut batches) = (0, Vec::new());
    while let Some(length) = file.get(start + 4..start + 8) {
        let end = start + 52 + u32::from_le_bytes(length.try_into().unwrap()) as usize;
        batches.extend(
            file.get(start..end)
                .filter(|_| end > cut)
                .and_then(Frame::unpack_bytes)
                .into_iter()
                .flatten(),
        );
        start = end;
    }
    batches
}

impl Run {
    fn step(&mut self) {
        match self.random.u8(..20) {
            0..9 => {
                let (priority, rows) = ([1, 5, 9][self.random.usize(..3)], self.random.u64(1..60));
                let chunk = self.bench.push(priority, rows as usize);
                self.owed.insert(chunk, Owed { priority, rows, safe: false, chunk });
            }
            9..13 => self.wait(),
            13..18 if self.in_flight.is_empty() => self.take(),
            13..18 => self.settle(),
            18 => self.crash(false),
            _ => self.crash(true),
        }
        let (status, counters) = self.bench.output_queue.status();
        assert_eq!(counters.queued, self.owed.values().map(|owed| owed.rows).sum::<u64>());
        assert!(
            counters.balances() && self.bench.disk_bytes() <= self.bench.shares.disk,
            "{status:?}"
        );
    }

    fn take(&mut self) {
        self.in_flight = self.bench.take(0..u64::MAX, self.random.usize(1..80));
        let taken: Vec<_> = self.in_flight.iter().map(serial).collect();
        assert_eq!(
            taken,
            self.owed.keys().copied().take(taken.len().max(1)).collect::<Vec<_>>(),
            "oldest first"
        );
        for batch in &self.in_flight {
            let id = (batch.id_prefix, batch.first_id);
            assert_eq!(
                *self.ids.entry(serial(batch)).or_insert(id),
                id,
                "a repeat has the same id"
            );
        }
    }

    fn settle(&mut self) {
        let count = self.random.usize(..=self.in_flight.len());
        self.bench.settle(count);
        for batch in self.in_flight.drain(..).take(count) {
            self.owed.remove(&serial(&batch));
        }
        self.keep(0);
    }

    fn wait(&mut self) {
        for (serial, owed) in self.owed.iter_mut().filter(|(_, owed)| !owed.safe) {
            if self.in_flight.iter().all(|batch| super::serial(batch) != *serial) {
                owed.chunk = self.bench.serial + 1_000_000;
            }
        }
        self.keep(SECOND);
        self.owed.values_mut().for_each(|owed| owed.safe = true);
    }

    /// What the spooler says that it dropped must be the oldest of its priority.
    fn keep(&mut self, time: i64) {
        let dropped = |bench: &Bench| -> BTreeMap<_, _> {
            bench
                .output_queue
                .status()
                .0
                .dropped
                .iter()
                .filter(|one| one.reason == "spool-full")
                .map(|one| (one.priority, one.count))
                .collect()
        };
        let before = dropped(&self.bench);
        self.bench.wait(time);
        for (priority, total) in dropped(&self.bench) {
            let count = total - before.get(&priority).unwrap_or(&0);
            if count > 0 {
                self.follow_drop(priority, count);
            }
        }
    }

    fn follow_drop(&mut self, priority: u8, mut count: u64) {
        // A batch stays with those in flight if it was packed with one, and so in the same round.
        let flying: Vec<_> = self
            .in_flight
            .iter()
            .map(|batch| &self.owed[&serial(batch)])
            .filter(|owed| owed.priority == priority)
            .map(|owed| owed.chunk)
            .collect();
        self.owed.retain(|_, owed| {
            let goes = count > 0 && owed.priority == priority && !flying.contains(&owed.chunk);
            count -= if goes { owed.rows } else { 0 };
            !goes
        });
        assert_eq!(count, 0);
    }

    fn crash(&mut self, truncate: bool) {
        self.in_flight.clear();
        self.owed.retain(|_, owed| owed.safe);
        let files = self.bench.files();
        if let Some(file) = self.random.choice(&files).filter(|_| truncate) {
            let bytes = fs::read(file).unwrap();
            let cut = self.random.usize(..bytes.len());
            for lost in batches_past(&bytes, cut) {
                self.owed.remove(&serial(&lost));
            }
            fs::write(file, &bytes[..cut]).unwrap();
        }
        self.bench.restart();
        // A frame that is cut short is found out when it is read.
        while !self.bench.take(0..u64::MAX, usize::MAX).is_empty() {}
        self.bench.settle(0);
        self.keep(0);
    }
}

#[test]
fn the_queue_agrees_with_the_reference() {
    let (mut dropped, mut delivered) = (0, 0);
    for seed in 0..24 {
        let shares = if seed % 2 == 0 { ROOMY } else { Shares { disk: 24 << 10, ..ROOMY } };
        let bench = Bench::new(Queueing::default(), shares);
        let mut run = Run {
            bench,
            random: fastrand::Rng::with_seed(seed),
            owed: BTreeMap::new(),
            in_flight: vec![],
            ids: HashMap::new(),
        };
        for _ in 0..250 {
            run.step();
            dropped += run.bench.output_queue.status().1.dropped.get("spool-full");
        }
        run.bench.settle(0);
        let rest: Vec<_> = run.bench.deliver_all().iter().map(serial).collect();
        assert_eq!(rest, run.owed.into_keys().collect::<Vec<_>>(), "seed {seed}");
        assert_eq!(run.bench.files(), [] as [std::path::PathBuf; 0]);
        delivered += run.ids.len();
    }
    assert!(dropped > 0 && delivered > 100);
}
