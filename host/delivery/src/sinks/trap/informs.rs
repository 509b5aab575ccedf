//! Sends informs, and keeps each until the manager has acknowledged it.
//!
//! Several are in flight, but never two of one sender, so a retry cannot put a linkDown after its
//! linkUp. One that is never answered is set aside only if the manager answers another meanwhile.

use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use trapline_model::batch::Record;
use trapline_snmp::{PduHeader, PduType, status};

use super::security::{Reply, Security};
use crate::clock::now;
use crate::collector::SnmpEngine;
use crate::sinks::datagrams::{Datagrams, MOST_BYTES};
use crate::sinks::payload::RecordId;
use crate::sinks::{Failure, Payload};

const IN_FLIGHT: usize = 32;
const TRIES: u32 = 3;
/// Discovery takes two, and a manager that restarts meanwhile as many again.
const MOST_REPORTS: u32 = 4;
/// An attempt ends after this, so that a change of the output need not wait.
const ATTEMPT_TIME: Duration = Duration::from_secs(1);

pub struct Informs<'a> {
    pub datagrams: &'a mut Datagrams,
    pub security: &'a mut Security,
    pub engine: &'a SnmpEngine,
    pub timeout: Duration,
}

/// Each with the error-status of its answer, if it had one.
type Answers = Vec<(RecordId, Option<i32>)>;

/// Unlisted senders count as one.
fn sender<'a>(payload: &Payload<'a>, record: RecordId) -> Option<&'a str> {
    payload.record(record).map(Record::agent)
}

/// The first of these, up to the first whose sender has one before it.
fn window<'a>(payload: &Payload<'_>, waiting: &'a [RecordId]) -> &'a [RecordId] {
    let is_repeat = |&at: &usize| {
        waiting[..at].iter().any(|&other| sender(payload, other) == sender(payload, waiting[at]))
    };
    let most = waiting.len().min(IN_FLIGHT);
    &waiting[..(1..most).find(is_repeat).unwrap_or(most)]
}

/// Gives those that had no answer.
fn settle(payload: &mut Payload<'_>, answers: Answers) -> Result<Vec<RecordId>, Failure> {
    let (mut silent, mut error) = (Vec::new(), None);
    for (record, answer) in answers {
        match answer {
            Some(status::OK) => payload.deliver(record),
            Some(status::TOO_BIG) => payload.reject(record, &"the manager answers tooBig".into()),
            Some(status) => error = Some(format!("the manager answers with error-status {status}")),
            None => silent.push(record),
        }
    }
    error.map_or(Ok(silent), |message| Err(Failure::new(message)))
}

impl Informs<'_> {
    pub fn send(&mut self, payload: &mut Payload<'_>) -> Result<(), Failure> {
        let (began, records) = (Instant::now(), payload.records());
        let mut waiting = &records[..];
        while !waiting.is_empty() && began.elapsed() < ATTEMPT_TIME {
            let first = window(payload, waiting);
            waiting = &waiting[first.len()..];
            let answers = self.exchange(payload, first)?;
            let silent = settle(payload, answers)?;
            if !silent.is_empty() {
                return self.judge(payload, &silent, waiting.first().copied());
            }
        }
        Ok(())
    }

    /// The witness goes ahead of its turn. If the others were not at fault, it is sent again in it.
    fn judge(
        &mut self,
        payload: &mut Payload<'_>,
        silent: &[RecordId],
        witness: Option<RecordId>,
    ) -> Result<(), Failure> {
        let answers = self.exchange(payload, witness.as_slice())?;
        let [(witness, Some(status::OK))] = answers[..] else {
            self.security.rediscover();
            let cause = "no answer to informs; a manager also ignores a wrong community";
            let failure = self.datagrams.failure(&io::Error::other(cause));
            return Err(Failure { is_undecided: witness.is_none(), ..failure });
        };
        let answers = self.exchange(payload, silent)?;
        let still_silent = settle(payload, answers)?;
        if still_silent.len() == silent.len() {
            payload.deliver(witness);
        }
        let cause = "the manager acknowledges other informs, and not this one".into();
        still_silent.into_iter().for_each(|record| payload.reject(record, &cause));
        Ok(())
    }

    fn exchange(
        &mut self,
        payload: &Payload<'_>,
        records: &[RecordId],
    ) -> Result<Answers, Failure> {
        let mut answers = Vec::from_iter(records.iter().map(|&record| (record, None)));
        let new_ids = || fastrand::i32(1..i32::MAX - IN_FLIGHT as i32);
        let (mut first_id, mut tries, mut reports) = (new_ids(), 0, 0);
        let mut buffer = vec![0; MOST_BYTES];
        let is_open = |answers: &Answers| answers.iter().any(|(_, answer)| answer.is_none());
        'tries: while is_open(&answers) && tries < TRIES {
            self.send_open(payload, &answers, first_id)?;
            let deadline = Instant::now() + self.timeout;
            while is_open(&answers)
                && let Some(length) = self.receive(&mut buffer, deadline)?
            {
                let awaits = |id| (first_id..first_id + records.len() as i32).contains(&id);
                match self.security.read(now(), &buffer[..length], awaits) {
                    Some((id, Reply::Answer(status))) => {
                        answers[(id - first_id) as usize].1 = Some(status);
                    }
                    // With new ids, so that the reports about the others count for nothing.
                    Some((_, Reply::Again(_))) if reports < MOST_REPORTS => {
                        (first_id, reports) = (new_ids(), reports + 1);
                        continue 'tries;
                    }
                    Some((_, Reply::Again(refusal) | Reply::Refused(refusal))) => {
                        let cause = format!("the manager refuses informs: {}", refusal.reason());
                        return Err(self.datagrams.failure(&io::Error::other(cause)));
                    }
                    None => {}
                }
            }
            tries += 1;
        }
        Ok(answers)
    }

    fn send_open(
        &mut self,
        payload: &Payload<'_>,
        answers: &Answers,
        first_id: i32,
    ) -> Result<(), Failure> {
        let open = answers.iter().zip(first_id..).filter(|((_, answer), _)| answer.is_none());
        let most = if self.security.is_discovering() { 1 } else { IN_FLIGHT };
        for (&(record, _), id) in open.take(most) {
            let (mut datagram, header) = (Vec::new(), PduHeader::new(PduType::Inform, id));
            self.security.write(&mut datagram, now(), self.engine, header, payload.bytes(record));
            let sent = self.datagrams.socket()?.send(&datagram);
            sent.map_err(|error| self.datagrams.failure(&error))?;
        }
        Ok(())
    }

    fn receive(&mut self, buffer: &mut [u8], deadline: Instant) -> Result<Option<usize>, Failure> {
        let left = deadline.saturating_duration_since(Instant::now());
        if left.is_zero() {
            return Ok(None);
        }
        let socket = self.datagrams.socket()?;
        match socket.set_read_timeout(Some(left)).and_then(|()| socket.recv(buffer)) {
            Ok(length) => Ok(Some(length)),
            Err(error) if error.kind() == ErrorKind::Interrupted => Ok(Some(0)),
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
            Err(error) => Err(self.datagrams.failure(&error)),
        }
    }
}
