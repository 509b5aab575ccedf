//! Random runs against consumers that refuse all, some or none, with outputs that are deleted and
//! made again, and crashes. Each record must be delivered, waiting, or set aside and recoverable.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc::sync_channel;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use serde_json::json;
use tempfile::TempDir;
use trapline_config::Queueing;
use trapline_model::batch::Row;
use trapline_model::time::{Micros, SECOND};
use trapline_model::{Batch, Value};
use trapline_sandbox::{Module, Sandbox};

use super::{ROOMY, serial};
use crate::dead_letters::DeadLetters;
use crate::disk::{Disk, Idle};
use crate::formatting::Formatting;
use crate::output_queue::Takeover;
use crate::sender::{self, Sender};
use crate::sinks::http::{Answer, Consumer, Triage};
use crate::sinks::{Endpoint, Failure, Payload};
use crate::spool::Spool;
use crate::spooler::Spooler;
use crate::writer::Writer;

const SERIES: u64 = 5;

static JSON: LazyLock<Arc<Module>> =
    LazyLock::new(|| Sandbox::new(None).unwrap().builtin("json").unwrap().unwrap());

#[derive(Clone, Copy, Debug, PartialEq)]
enum Behaviour {
    TakesAll,
    /// With this status and no cause.
    RefusesAll(u16),
    RefusesBad(u16, &'static str),
    TakesTheRest,
}

/// A record's number is its time and its value. It is in the series `number % SERIES`.
struct MockConsumer {
    behaviour: Behaviour,
    /// From that many requests on, it refuses all.
    lasts: usize,
    requests: usize,
    bad: BTreeSet<u64>,
    /// The good ones that it has not had.
    owed: BTreeSet<u64>,
    taken: BTreeSet<u64>,
    ids: BTreeMap<u64, String>,
}

#[derive(Clone)]
struct Link(Arc<Mutex<MockConsumer>>);

impl Consumer for Link {
    fn body_bytes(&self) -> usize {
        usize::MAX
    }

    fn send(&mut self, _: &mut Payload<'_>, records: &[&[u8]]) -> Result<Answer, Failure> {
        let consumer = &mut *self.0.lock();
        let mut numbers = Vec::new();
        for record in records {
            let record: serde_json::Value = serde_json::from_slice(record).unwrap();
            let (number, id) = (record["value"].as_u64().unwrap(), record["id"].to_string());
            assert_eq!(
                *consumer.ids.entry(number).or_insert(id.clone()),
                id,
                "a repeat has its id"
            );
            let passed = consumer.owed.range(..number).find(|earlier| {
                *earlier % SERIES == number % SERIES && !numbers.contains(*earlier)
            });
            assert_eq!(passed, None, "{number} went ahead of its series");
            numbers.push(number);
        }
        consumer.requests += 1;
        if consumer.requests > consumer.lasts {
            consumer.behaviour = Behaviour::RefusesAll(400);
        }
        let is_bad = |number: &u64| consumer.bad.contains(number);
        let (status, reply) = match consumer.behaviour {
            Behaviour::RefusesAll(status) => (status, String::new()),
            Behaviour::RefusesBad(status, words) if numbers.iter().any(is_bad) => {
                (status, words.into())
            }
            Behaviour::TakesTheRest if numbers.iter().any(is_bad) => {
                let lines = (1..).zip(&numbers).filter(|(_, number)| is_bad(number));
                let fault = |(line, _)| json!({"line_number": line, "error_message": "invalid column type"});
                let data = Vec::from_iter(lines.map(fault));
                (
                    400,
                    json!({"error": "partial write of line protocol occurred", "data": data})
                        .to_string(),
                )
            }
            _ => (204, String::new()),
        };
        let is_partial = reply.contains("partial");
        for number in numbers
            .iter()
            .filter(|number| status == 204 || (is_partial && !consumer.bad.contains(number)))
        {
            consumer.owed.remove(number);
            consumer.taken.insert(*number);
        }
        Answer::read(status, &reply, || "refused".into()).ok_or_else(|| Failure::new("down".into()))
    }
}

struct Sink(Triage, Link);

impl Endpoint for Sink {
    fn rows_at_once(&self) -> usize {
        40
    }

    fn write(&mut self, payload: &mut Payload<'_>) -> Result<(), Failure> {
        self.0.deliver(&mut self.1, payload, 0)
    }
}

struct Run {
    folder: TempDir,
    disk: Arc<Disk>,
    name: String,
    spooler: Spooler,
    sender: Sender,
    consumer: Link,
    time: Micros,
    count: u64,
}

fn open(folder: &TempDir, disk: &Arc<Disk>, name: &str, consumer: &Link) -> (Spooler, Sender) {
    disk.release_orphan(name);
    let rules = Queueing::default();
    let (spooler, _) = Spooler::open(name, disk.dir(Idle::Orphan, name), rules, disk.clone(), None);
    spooler.output_queue.set_terms(rules, ROOMY);
    disk.load(Idle::Rejected, name);
    let formatting = Formatting::new(JSON.clone(), None, &json!({})).unwrap();
    let mut writer =
        Writer::new(formatting, Box::new(Sink(Triage::new(16, false), consumer.clone())));
    writer.dead_letters = Some(DeadLetters::new(folder.path().join("letters"), JSON.clone()));
    let mut sender = Sender::new(spooler.output_queue.clone());
    sender.replace_transmitter(Some(Box::new(writer)));
    (spooler, sender)
}

impl Run {
    fn new() -> Self {
        let (bad, owed, taken, ids) = Default::default();
        let consumer = MockConsumer {
            behaviour: Behaviour::TakesAll,
            lasts: usize::MAX,
            requests: 0,
            bad,
            owed,
            taken,
            ids,
        };
        let (folder, consumer) =
            (tempfile::tempdir().unwrap(), Link(Arc::new(Mutex::new(consumer))));
        let disk = Arc::new(Disk::new(folder.path(), 1 << 30));
        let (spooler, sender) = open(&folder, &disk, "out", &consumer);
        Self { folder, disk, name: "out".into(), spooler, sender, consumer, time: 0, count: 0 }
    }

    fn set(&self, behaviour: Behaviour, lasts: Option<usize>) {
        let consumer = &mut *self.consumer.0.lock();
        (consumer.behaviour, consumer.lasts) =
            (behaviour, lasts.map_or(usize::MAX, |more| consumer.requests + more));
    }

    /// `step` is how far apart their numbers are.
    fn push(&mut self, rows: usize, step: u64, mut is_bad: impl FnMut(u64) -> bool) {
        let (mut batch, consumer) = (Batch::new("m".into(), 5), &mut *self.consumer.0.lock());
        for _ in 0..rows {
            self.count += step;
            let (subject, oid) =
                (batch.add_subject("sw1", []), format!("1.3.{}", self.count % SERIES));
            let (object, time) = (batch.add_object(&oid, "", ""), self.count as i64);
            batch.push(Row {
                time,
                subject,
                object,
                value: Value::Integer(time),
                ..Row::default()
            });
            if is_bad(self.count) { &mut consumer.bad } else { &mut consumer.owed }
                .insert(self.count);
        }
        self.spooler.output_queue.push(self.time, Arc::new(batch), &[]);
    }

    fn attempt(&mut self) {
        let output_queue = self.spooler.output_queue.clone();
        self.sender.attempt(&mut output_queue.state.lock(), &(0..u64::MAX), false);
    }

    fn wait(&mut self) {
        self.time += SECOND;
        let output_queue = self.spooler.output_queue.clone();
        self.spooler.turn(&mut output_queue.state.lock(), self.time);
    }

    fn take_over(&mut self, kind: Idle, name: &str) {
        let (done, outcome) = sync_channel(1);
        self.spooler.output_queue.state.lock().takeover =
            Some(Takeover { source: (kind, name.into()), done });
        self.wait();
        assert_eq!(outcome.recv().unwrap().unwrap().1, 0);
    }

    /// What has waited a second is on disk. What was delivered since may come again.
    fn crash(&mut self, attempts: usize) {
        self.wait();
        (0..attempts).for_each(|_| self.attempt());
        self.reopen(true);
    }

    fn reopen(&mut self, is_restart: bool) {
        if is_restart {
            self.disk = Arc::new(Disk::new(self.folder.path(), 1 << 30));
        }
        (self.spooler, self.sender) = open(&self.folder, &self.disk, &self.name, &self.consumer);
    }

    fn delete_and_make(&mut self, name: String, with_crash: bool) {
        let output_queue = self.spooler.output_queue.clone();
        self.spooler.finish(&mut output_queue.state.lock());
        self.disk.load(Idle::Orphan, &self.name);
        let old = std::mem::replace(&mut self.name, name);
        self.reopen(with_crash);
        if old != self.name {
            for kind in [Idle::Orphan, Idle::Rejected] {
                self.disk.load(kind, &old);
            }
            // Newer records must not pass the ones that are moved in.
            self.push(3, 1, |_| false);
            self.take_over(Idle::Orphan, &old);
            self.disk.move_rejected(&old, &self.name).unwrap();
        }
    }

    fn waiting(&self) -> BTreeSet<u64> {
        let (output_queue, mut numbers) = (&self.spooler.output_queue, BTreeSet::new());
        let mut state = output_queue.state.lock();
        let batches =
            sender::take(&mut state, &output_queue.spool_dir, &(0..u64::MAX), usize::MAX).unwrap();
        state.queue.release();
        assert!(batches.iter().all(|batch| serial(batch) > 0));
        numbers
            .extend(batches.iter().flat_map(|batch| &batch.records.times).map(|&time| time as u64));
        numbers
    }

    fn set_aside(&self) -> BTreeSet<u64> {
        let dir = self.disk.dir(Idle::Rejected, &self.name);
        let frames = Spool::open(dir.clone()).1.frames;
        let batches =
            frames.iter().flat_map(|frame| crate::spool::read(&dir, frame.place).unwrap().unwrap());
        batches.flat_map(|batch| batch.records.times.clone()).map(|time| time as u64).collect()
    }

    /// Gives the number of records that are set aside.
    fn check(&self) -> usize {
        let (waiting, set_aside, consumer) =
            (self.waiting(), self.set_aside(), self.consumer.0.lock());
        assert_eq!(set_aside.difference(&consumer.bad).next(), None, "a good record was set aside");
        let is_lost = |number: &&u64| {
            ![&waiting, &set_aside, &consumer.taken].iter().any(|set| set.contains(number))
        };
        assert_eq!(consumer.bad.union(&consumer.owed).find(is_lost), None, "a record is lost");
        assert!(
            self.disk
                .ledger()
                .iter()
                .chain([&self.spooler.output_queue.status().1])
                .all(|stage| stage.balances())
        );
        set_aside.len()
    }

    fn drain(&mut self) {
        for _ in 0..400 {
            if self.spooler.output_queue.state.lock().queue.is_empty() {
                return;
            }
            self.attempt();
        }
        panic!("{} records are stuck", self.waiting().len());
    }
}

#[test]
fn each_record_is_delivered_waiting_or_set_aside_and_recoverable() {
    let behaviours = [
        Behaviour::TakesAll,
        Behaviour::RefusesAll(400),
        Behaviour::RefusesAll(413),
        Behaviour::RefusesAll(500),
        Behaviour::RefusesAll(503),
        Behaviour::RefusesBad(400, ""),
        Behaviour::RefusesBad(400, "out of order sample"),
        Behaviour::RefusesBad(413, ""),
        Behaviour::RefusesBad(500, "too old sample"),
        Behaviour::TakesTheRest,
    ];
    let mut set_aside = 0;
    for seed in 0..20 {
        let (mut run, mut random) = (Run::new(), fastrand::Rng::with_seed(seed));
        for step in 0..80 {
            match random.u8(..20) {
                0..5 => {
                    let percent = [0, 5, 50, 100][random.usize(..4)];
                    run.push(random.usize(1..30), 1, |_| random.u8(..100) < percent);
                }
                5..8 => run.set(
                    behaviours[random.usize(..behaviours.len())],
                    random.bool().then(|| random.usize(..20)),
                ),
                8..15 => run.attempt(),
                15 => run.wait(),
                16 => run.crash(random.usize(..3)),
                17 => run.take_over(Idle::Rejected, &run.name.clone()),
                18 => run.delete_and_make(run.name.clone(), random.bool()),
                _ => run.delete_and_make(format!("out-{step}"), random.bool()),
            }
            set_aside += run.check();
        }
        run.set(Behaviour::TakesAll, None);
        run.drain();
        run.take_over(Idle::Rejected, &run.name.clone());
        run.drain();
        assert!(run.consumer.0.lock().taken.iter().copied().eq(1..=run.count), "seed {seed}");
        assert_eq!(run.disk.sizes(), BTreeMap::new());
    }
    assert!(set_aside > 1000, "{set_aside}");
}

#[test]
fn bad_records_hold_up_no_good_one_wherever_they_lie() {
    type IsBad = fn(u64) -> bool;
    let patterns: [(u64, IsBad); 5] = [
        (1, |number| number % 17 == 0),
        (1, |number| (2..150).contains(&number)),
        (1, |number| (50..250).contains(&number)),
        (1, |number| number % SERIES == 0),
        // All are of one series, so only a repeat can bear witness.
        (SERIES, |number| number == 20 * SERIES),
    ];
    for (step, is_bad) in patterns {
        let mut run = Run::new();
        run.set(Behaviour::RefusesBad(400, ""), None);
        (0..30).for_each(|_| run.push(10, step, is_bad));
        run.push(SERIES as usize, step, |_| false);
        run.drain();
        assert_eq!(run.check(), run.consumer.0.lock().bad.len());
    }
}

#[test]
fn a_record_that_makes_the_consumer_fail_is_set_aside_in_the_end() {
    let mut run = Run::new();
    run.set(Behaviour::RefusesBad(500, ""), None);
    run.push(60, 1, |number| number == 30);
    run.drain();
    assert_eq!(run.set_aside(), [30].into());
}

#[test]
fn a_consumer_that_refuses_all_gets_few_requests_and_costs_nothing() {
    for status in [400, 403, 409, 413, 422, 500] {
        let mut run = Run::new();
        run.push(10, 1, |_| false);
        run.drain();
        run.set(Behaviour::RefusesAll(status), None);
        (0..20).for_each(|_| run.push(50, 1, |_| false));
        (0..20).for_each(|_| run.attempt());
        assert_eq!((run.check(), run.waiting().len()), (0, 1000));
        let (requests, error) =
            (run.consumer.0.lock().requests, run.spooler.output_queue.status().0.error);
        assert!(requests < 150 && error.is_some(), "{status}: {requests} requests, {error:?}");
    }
}
