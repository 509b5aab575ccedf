//! A queue with its real spool, driven by hand on a virtual clock.

mod consumers;
mod model;
mod scenarios;
mod sharing;

use std::path::PathBuf;
use std::sync::Arc;

use tempfile::TempDir;
use trapline_config::Queueing;
use trapline_model::batch::Row;
use trapline_model::time::{Micros, SECOND};
use trapline_model::{AckToken, Batch, Value};

use crate::output_queue::{OutputQueue, Shares};
use crate::queue::Unwritten;
use crate::queued::Queued;
use crate::sender;
use crate::spooler::Spooler;

struct Bench {
    folder: TempDir,
    spooler: Spooler,
    output_queue: Arc<OutputQueue>,
    rules: Queueing,
    shares: Shares,
    time: Micros,
    serial: u64,
}

const ROOMY: Shares = Shares { memory: 1 << 30, disk: 1 << 30, all_disk: 0 };

/// Tells one batch from another.
fn serial(batch: &Queued) -> u64 {
    batch.records.times[0] as u64
}

impl Bench {
    fn new(rules: Queueing, shares: Shares) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let (spooler, _) =
            Spooler::open("out", folder.path().join("spool/out"), rules, Arc::default(), None);
        spooler.output_queue.set_terms(rules, shares);
        Self {
            folder,
            output_queue: spooler.output_queue.clone(),
            spooler,
            rules,
            shares,
            time: 100 * SECOND,
            serial: 0,
        }
    }

    fn dir(&self) -> PathBuf {
        self.folder.path().join("spool/out")
    }

    fn files(&self) -> Vec<PathBuf> {
        let mut files: Vec<_> = self
            .dir()
            .read_dir()
            .into_iter()
            .flatten()
            .map(|entry| entry.unwrap().path())
            .collect();
        files.sort();
        files
    }

    fn disk_bytes(&self) -> u64 {
        self.files().iter().map(|file| file.metadata().unwrap().len()).sum()
    }

    /// As after kill -9.
    fn restart(&mut self) {
        (self.spooler, _) = Spooler::open("out", self.dir(), self.rules, Arc::default(), None);
        self.output_queue = self.spooler.output_queue.clone();
        self.output_queue.set_terms(self.rules, self.shares);
    }

    fn push_with(&mut self, priority: u8, rows: usize, acks: &[AckToken]) -> u64 {
        self.serial += 1;
        let (mut batch, mut noise) =
            (Batch::new("m".into(), priority), fastrand::Rng::with_seed(self.serial));
        let (subject, object) = (batch.add_subject("sw1", []), batch.add_object("1.3", "", ""));
        (0..rows).for_each(|_| {
            batch.push(Row {
                time: self.serial as i64,
                subject,
                object,
                value: Value::Counter64(noise.u64(..)),
                ..Row::default()
            })
        });
        self.output_queue.push(self.time, Arc::new(batch), acks);
        self.serial
    }

    fn push(&mut self, priority: u8, rows: usize) -> u64 {
        self.push_with(priority, rows, &[])
    }

    /// Lets time pass, and the spooler do all that is then due.
    fn wait(&mut self, time: Micros) {
        self.time += time;
        (0..12).for_each(|_| self.spooler.turn(&mut self.output_queue.state.lock(), self.time));
        assert!(self.output_queue.status().1.balances());
    }

    fn take(&self, numbers: std::ops::Range<u64>, rows: usize) -> Vec<Queued> {
        sender::take(&mut self.output_queue.state.lock(), &self.dir(), &numbers, rows).unwrap()
    }

    /// Ends an attempt that delivered its first so many batches.
    fn settle(&self, count: usize) {
        let queue = &mut self.output_queue.state.lock().queue;
        (0..count).for_each(|_| queue.settle(Unwritten::default()));
        queue.release();
    }

    fn deliver_all(&mut self) -> Vec<Queued> {
        let mut all = Vec::new();
        while !self.output_queue.state.lock().queue.is_empty() {
            let batches = self.take(0..u64::MAX, 100);
            self.settle(batches.len());
            all.extend(batches);
        }
        self.wait(0);
        all
    }
}
