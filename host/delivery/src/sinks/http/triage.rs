//! Sends an attempt's records in bodies, and finds out which of them a refusal is about. No I/O.
//!
//! A refused body is halved until its first record is alone. That record is set aside only if
//! - the consumer says what is wrong with it, or
//! - it is refused, another is then taken, and it is refused again.
//!
//! Otherwise the consumer is down. The other record, the *witness*, is never a sample whose series
//! has an earlier one waiting: were it taken, the earlier one would be out of order for good.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use trapline_model::batch::{Kind, Record};
use trapline_model::time::{Micros, SECOND};

use super::answer::{Answer, Fault, Refusal};
use super::influx::{Conflicts, Dropped, PartialWrite, Point};
use crate::sinks::payload::RecordId;
use crate::sinks::{Failure, Payload};

/// After so many requests an attempt ends, so that a change of the output need not wait.
const REQUESTS_AN_ATTEMPT: usize = 512;
/// Witnesses that an attempt tries on a consumer that has taken nothing of it.
const PROBES_AN_ATTEMPT: usize = 16;
/// The first so many are tried in their order. From there on, they are ever further apart.
const PROBES_IN_ORDER: usize = 64;
/// The same two, for a consumer that has just taken something.
const SUSPECTS_IN_A_RUN: usize = 1024;
/// Failed attempts before an error of the consumer's own is held against a record, or a record
/// that was delivered is sent again as a witness.
const PATIENCE: u32 = 7;
/// How often a record must then be refused between two that are taken.
const ROUNDS_AFTER_AN_ERROR: usize = 4;
/// Prometheus takes no sample this long before its newest, but within its window.
const HEAD_SPAN: Micros = 3600 * SECOND;

/// The server that takes the requests.
pub trait Consumer {
    /// The most that the records of one body may take.
    fn body_bytes(&self) -> usize;

    /// An error means that it is down.
    fn send(&mut self, payload: &mut Payload<'_>, records: &[&[u8]]) -> Result<Answer, Failure>;
}

pub struct Triage {
    max_records: usize,
    /// Whether the consumer speaks Prometheus's remote write, so that its limits on age are known.
    is_prometheus: bool,
    /// For the next body.
    records_a_body: usize,
    failed_attempts: u32,
    /// Whether it has taken something in this attempt, or in the one that this goes on with.
    has_taken: bool,
    /// Where the search for a witness goes on.
    next_probe: usize,
    last_taken: Option<Vec<u8>>,
    conflicts: Conflicts,
}

/// One attempt.
struct Round<'a, 'c, C> {
    triage: &'a mut Triage,
    consumer: &'a mut C,
    payload: &'a mut Payload<'c>,
    /// In order. Some may be done with, since witnesses go ahead.
    waiting: VecDeque<RecordId>,
    requests: usize,
}

/// None if the body is done with, but for records that still wait.
type Outcome = Result<Option<(Refusal, Arc<str>)>, Failure>;

impl Triage {
    pub fn new(max_records: usize, is_prometheus: bool) -> Self {
        Self {
            max_records,
            is_prometheus,
            records_a_body: max_records,
            failed_attempts: 0,
            has_taken: false,
            next_probe: 0,
            last_taken: None,
            conflicts: Conflicts::default(),
        }
    }

    /// `now` is by the wall clock.
    pub fn deliver(
        &mut self,
        consumer: &mut impl Consumer,
        payload: &mut Payload<'_>,
        now: Micros,
    ) -> Result<(), Failure> {
        let waiting = payload.records().into();
        let mut round = Round { triage: self, consumer, payload, waiting, requests: 0 };
        let outcome = round.run(now);
        let goes_on = outcome.is_ok() && !round.waiting.is_empty();
        self.has_taken &= goes_on;
        self.failed_attempts =
            if outcome.is_ok() { 0 } else { self.failed_attempts.saturating_add(1) };
        outcome
    }
}

fn is_sample(record: Record<'_>) -> bool {
    matches!(record.kind(), Kind::Value | Kind::Unreachable)
}

/// The waiting records that may go ahead of those before them.
fn may_go_ahead<'c>(
    payload: &Payload<'c>,
    waiting: &VecDeque<RecordId>,
) -> impl Iterator<Item = (RecordId, Record<'c>)> {
    let mut series = HashSet::new();
    let records = waiting.iter().filter(|&&id| !payload.is_done(id));
    records.filter_map(move |&id| {
        let (batch, record) = (payload.batch(id), payload.record(id)?);
        let is_first = !is_sample(record)
            || series.insert((&*batch.monitor, &*batch.filter, record.agent(), record.oid()));
        is_first.then_some((id, record))
    })
}

impl<C: Consumer> Round<'_, '_, C> {
    fn run(&mut self, now: Micros) -> Result<(), Failure> {
        // How many of the first records are left of a body that was refused.
        let mut suspects = 0;
        loop {
            let most = if suspects > 0 { suspects / 2 } else { self.triage.records_a_body };
            let body = self.next_body(most.max(1));
            if body.is_empty() || (self.requests >= REQUESTS_AN_ATTEMPT && suspects == 0) {
                return Ok(());
            }
            let Some((refusal, words)) = self.send(&body)? else {
                suspects = suspects.saturating_sub(body.len());
                let triage = &mut *self.triage;
                triage.records_a_body = (triage.records_a_body * 2).min(triage.max_records);
                continue;
            };
            if refusal == Refusal::Error && self.triage.failed_attempts < PATIENCE {
                return Err(Failure::new(words.to_string()));
            }
            let is_last_suspect = std::mem::take(&mut suspects) == 1;
            let [first] = body[..] else {
                match refusal {
                    Refusal::TooLarge => self.triage.records_a_body = body.len() / 2,
                    _ => suspects = body.len(),
                }
                continue;
            };
            self.triage.records_a_body = 1;
            match refusal {
                Refusal::Record(fault) => {
                    self.payload.reject(first, &words);
                    self.reject_older(first, (fault, words), now)?;
                }
                // The rest of the refused body was taken, so that was the witness.
                Refusal::BadRequest if is_last_suspect => self.payload.reject(first, &words),
                Refusal::BadRequest | Refusal::TooLarge => self.find_witness(first, &words)?,
                Refusal::Error => self.alternate(first, &words)?,
            }
        }
    }

    fn next_body(&mut self, most: usize) -> Vec<RecordId> {
        while self.waiting.pop_front_if(|first| self.payload.is_done(*first)).is_some() {}
        let (mut body, mut size) = (Vec::new(), 0);
        for &id in self.waiting.iter().filter(|&&id| !self.payload.is_done(id)).take(most) {
            size += self.payload.bytes(id).len();
            if size > self.consumer.body_bytes() && !body.is_empty() {
                break;
            }
            body.push(id);
        }
        body
    }

    fn send(&mut self, body: &[RecordId]) -> Outcome {
        self.requests += 1;
        let records = Vec::from_iter(body.iter().map(|&id| self.payload.bytes(id)));
        match self.consumer.send(self.payload, &records)? {
            Answer::Refused(refusal, words) => return Ok(Some((refusal, words))),
            Answer::Partial(partial, words) => {
                return Ok(self.settle_partial(body, &partial, words));
            }
            Answer::AllBut(count, words) => {
                self.reject_some(body, count, &words);
                return Ok(None);
            }
            Answer::Taken => body.iter().for_each(|&id| self.payload.deliver(id)),
        }
        // An alert proves nothing: a consumer may take those, and none of the records.
        let last = body.iter().rfind(|&&id| !self.is_alert(id));
        if let Some(&last) = last {
            self.triage.last_taken = Some(self.payload.bytes(last).into());
            (self.triage.has_taken, self.triage.next_probe) = (true, 0);
        }
        Ok(None)
    }

    fn is_alert(&self, id: RecordId) -> bool {
        self.payload.batch(id).monitor.is_empty()
    }

    fn settle_partial(
        &mut self,
        body: &[RecordId],
        partial: &PartialWrite,
        words: Arc<str>,
    ) -> Option<(Refusal, Arc<str>)> {
        let payload = &mut *self.payload;
        let time = |id| payload.record(id).map_or(0, Record::time);
        let points = Vec::from_iter(
            body.iter().map(|&id| Point { text: payload.bytes(id), time: time(id) }),
        );
        let dropped =
            partial.locate(&payload.framing().header, &points, &mut self.triage.conflicts);
        match &dropped {
            Dropped::Everything => return Some((Refusal::BadRequest, words)),
            Dropped::Exactly(positions) | Dropped::AtLeast(positions) => {
                positions.iter().for_each(|&at| payload.reject(body[at], &words));
            }
            Dropped::Unknown(count) => self.reject_some(body, *count, &words),
        }
        if !matches!(dropped, Dropped::AtLeast(_)) {
            body.iter().for_each(|&id| self.payload.deliver(id));
        }
        None
    }

    /// So many count as dropped. All are kept, since any may be one of them.
    fn reject_some(&mut self, body: &[RecordId], count: usize, words: &str) {
        let words =
            format!("{words}; this is one of the {} records of that request", body.len()).into();
        body.iter().take(count).for_each(|&id| self.payload.reject(id, &words));
        body.iter().skip(count).for_each(|&id| self.payload.deliver_and_keep(id, &words));
    }

    /// Where a limit on age holds for all series, the newest sample that is past it speaks for all
    /// that are no newer. A long run of those would else take a request for each.
    fn reject_older(
        &mut self,
        refused: RecordId,
        (fault, mut words): (Fault, Arc<str>),
        now: Micros,
    ) -> Result<(), Failure> {
        let holds_for_all = |fault, time| match fault {
            Fault::OutOfBounds => true,
            Fault::TooOld => time < now - HEAD_SPAN,
            Fault::OutOfOrder => false,
        };
        let time = self.payload.record(refused).map(Record::time);
        let Some(mut limit) =
            time.filter(|&time| self.triage.is_prometheus && holds_for_all(fault, time))
        else {
            return Ok(());
        };
        let candidates =
            may_go_ahead(self.payload, &self.waiting).map(|(id, record)| (record.time(), id));
        let newest =
            candidates.filter(|&(time, _)| time > limit && holds_for_all(fault, time)).max();
        if let Some((time, id)) = newest
            && let Some((Refusal::Record(fault), said)) = self.send(&[id])?
        {
            self.payload.reject(id, &said);
            if holds_for_all(fault, time) {
                (limit, words) = (time, said);
            }
        }
        for &id in &self.waiting {
            if self.payload.record(id).is_some_and(|record| record.time() <= limit) {
                self.payload.reject(id, &words);
            }
        }
        Ok(())
    }

    /// The records that may bear witness against `first`.
    fn witnesses(&self, first: RecordId, most: usize) -> Vec<RecordId> {
        let others = may_go_ahead(self.payload, &self.waiting).map(|(id, _)| id);
        let counts = |&id: &RecordId| id != first && (!self.is_alert(id) || self.is_alert(first));
        others.filter(counts).take(most).collect()
    }

    /// `first` has been refused alone, for no stated cause.
    fn find_witness(&mut self, first: RecordId, words: &Arc<str>) -> Result<(), Failure> {
        let (mut position, in_order, most) = match self.triage.has_taken {
            true => (0, SUSPECTS_IN_A_RUN, SUSPECTS_IN_A_RUN + PROBES_AN_ATTEMPT),
            false => (self.triage.next_probe, PROBES_IN_ORDER, PROBES_AN_ATTEMPT),
        };
        let (mut witnesses, mut suspects, mut has_tried_all) = (Vec::new(), vec![first], false);
        for _ in 0..most {
            if position >= witnesses.len() {
                witnesses = self.witnesses(first, position * 4 + 1);
            }
            let Some(&witness) = witnesses.get(position) else {
                // The next search takes other steps, so none is passed over for ever.
                let start = self.triage.failed_attempts as usize;
                position =
                    if witnesses.len() > in_order { in_order + start % (in_order / 2) } else { 0 };
                position %= witnesses.len().max(1);
                has_tried_all = witnesses.len() <= in_order;
                break;
            };
            match self.send(&[witness])? {
                None => return self.confirm(&suspects),
                Some((Refusal::Record(_), words)) => self.payload.reject(witness, &words),
                Some((Refusal::Error, words)) => return Err(Failure::new(words.to_string())),
                Some(_) => suspects.push(witness),
            }
            position += if position < in_order { 1 } else { position / 2 };
        }
        self.triage.next_probe = position;
        if has_tried_all && self.takes_a_repeat()? {
            return self.confirm(&suspects);
        }
        Err(Failure::undecided(words.to_string()))
    }

    /// For records that all wait behind one of their own series.
    fn takes_a_repeat(&mut self) -> Result<bool, Failure> {
        let is_blocking = self
            .waiting
            .iter()
            .filter(|&&id| !self.payload.is_done(id) && !self.is_alert(id))
            .nth(1)
            .is_some();
        let is_due = is_blocking && self.triage.failed_attempts >= PATIENCE;
        let Some(record) = self.triage.last_taken.as_deref().filter(|_| is_due) else {
            return Ok(false);
        };
        Ok(self.consumer.send(self.payload, &[record])? == Answer::Taken)
    }

    /// Each was refused before the consumer took another.
    fn confirm(&mut self, suspects: &[RecordId]) -> Result<(), Failure> {
        for &suspect in suspects {
            match self.send(&[suspect])? {
                // It is the consumer that has changed.
                None => break,
                Some((Refusal::Error, words)) => return Err(Failure::new(words.to_string())),
                Some((_, words)) => self.payload.reject(suspect, &words),
            }
        }
        Ok(())
    }

    /// A consumer that fails now and then must not pass for one that fails on this record.
    fn alternate(&mut self, first: RecordId, words: &Arc<str>) -> Result<(), Failure> {
        let witnesses = self.witnesses(first, ROUNDS_AFTER_AN_ERROR);
        if witnesses.len() < ROUNDS_AFTER_AN_ERROR {
            return Err(Failure::undecided(words.to_string()));
        }
        for witness in witnesses {
            if self.send(&[witness])?.is_some() {
                return Err(Failure::new(words.to_string()));
            }
            if self.send(&[first])?.is_none() {
                return Ok(());
            }
        }
        self.payload.reject(first, words);
        Ok(())
    }
}
