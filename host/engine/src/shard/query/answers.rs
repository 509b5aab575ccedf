//! What a query has read, with secrets masked, as records and as a `.snmprec` file.

use std::fmt::Write;
use std::net::IpAddr;
use std::sync::Arc;

use trapline_config::{Agent, Credential, Name, Secret};
use trapline_mib::Mibs;
use trapline_model::batch::Kind;
use trapline_model::oid::Subtree;
use trapline_model::time::{Micros, Now};
use trapline_model::{Batch, Oid, Value};
use trapline_snmp::{Varbind, WireValue, ber};

use super::secrets::{before_community, has_community, secret_subtree};
use crate::shard::failure::Failure;
use crate::shard::pipeline::{OpenBatch, RowHead};
use crate::shard::poller::Work;
use crate::shard::transport::Link;
use crate::shard::values::{DecodeOptions, Decoder, Objects, Reading};

const MASK: WireValue<'static> = WireValue::Octets(Secret::MASK.as_bytes());
const ROWS_OF_A_BATCH: usize = 1_024;

struct Answer {
    /// By the wall clock.
    time: Micros,
    oid: Oid,
    tag: u8,
    content: Box<[u8]>,
}

#[derive(Default)]
pub struct Answers {
    /// The variables that the agent lacks, and why.
    pub missing: Vec<(Oid, &'static str)>,
    /// For a walk that was cut short by a limit, the OID after which it goes on.
    pub next: Option<Oid>,
    pub failure: Option<Failure>,
    values: Vec<Answer>,
    bytes: usize,
    /// How far the walk has got, in an OID that tells no secret.
    reached: Option<Oid>,
    /// Nothing but secrets is left of the walk.
    is_in_last_secrets: bool,
    agent: Option<(Name, Arc<Agent>)>,
    credential: Option<Arc<Credential>>,
    mibs: Arc<Mibs>,
}

/// As it is read.
impl Answers {
    pub(super) fn new(link: &Link<Work>, mibs: Arc<Mibs>) -> Self {
        let agent = Some((link.name.clone(), link.config.clone()));
        Self { agent, credential: link.credential.clone(), mibs, ..Self::default() }
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    fn community(&self) -> &[u8] {
        match self.credential.as_deref() {
            Some(Credential::V1 { community } | Credential::V2c { community }) => {
                community.reveal().as_bytes()
            }
            _ => &[],
        }
    }

    pub(super) fn add_variable(&mut self, time: Micros, oid: Oid, value: WireValue<'_>) {
        let is_secret = secret_subtree(&oid).is_some()
            || matches!(value, WireValue::Octets(text) if has_community(text, self.community()));
        let mut encoded = Vec::new();
        (if is_secret { MASK } else { value }).encode(&mut encoded);
        let Ok((tag, content)) = ber::Reader::new(&encoded).any() else { return };
        self.bytes += oid.ber().len() + content.len();
        self.values.push(Answer { time, oid, tag, content: content.into() });
    }

    /// The index of a row may spell a secret, so one masked value stands for all of such a subtree.
    pub(super) fn add_walked(&mut self, time: Micros, walked: &Subtree, varbind: &Varbind<'_>) {
        let Some(oid) = Oid::from_ber(varbind.oid) else { return };
        let masked = if let Some(secret) = secret_subtree(&oid) {
            let mut arcs = Vec::from_iter(secret.arcs());
            arcs.last_mut().into_iter().for_each(|last| *last += 1);
            self.reached = Oid::from_arcs(&arcs).ok().filter(|next| walked.contains(next.ber()));
            self.is_in_last_secrets = self.reached.is_none();
            (if walked.root().starts_with(secret) { walked.root() } else { secret }).child(&[0])
        } else if let Some(start) = before_community(oid.ber(), self.community()) {
            Oid::from_ber(start)
        } else {
            (self.reached, self.is_in_last_secrets) = (Some(oid.clone()), false);
            return self.add_variable(time, oid, varbind.value);
        };
        if let Some(oid) = masked.filter(|oid| self.values.last().is_none_or(|it| it.oid != *oid)) {
            self.add_variable(time, oid, MASK);
        }
    }

    pub(super) fn cut_short(&mut self) {
        self.next = self.reached.take();
        if self.next.is_none() && !self.is_in_last_secrets {
            self.failure = Some("max-time".into());
        }
    }
}

/// This is done away from the shard's thread.
impl Answers {
    /// Puts the values of a GET in the order in which they were asked for.
    pub fn sort_as(&mut self, asked: &[Oid]) {
        self.values.sort_by_key(|answer| asked.iter().position(|oid| *oid == answer.oid));
    }

    /// As a monitor of this name would give them.
    pub fn records(&self, monitor: &str) -> Vec<Batch> {
        let Some((name, agent)) = &self.agent else { return Vec::new() };
        let (mut objects, mut decoder) = (Objects::default(), Decoder::default());
        objects.set_mibs(&self.mibs);
        let options = DecodeOptions { rules: &[], charset: agent.charset, mibs: &self.mibs };
        let batch = |answers: &[Answer]| {
            let mut batch = OpenBatch::new(monitor.into());
            let subject = batch.rows.add_subject(name, agent.labels.iter());
            for Answer { time, oid, tag, content } in answers {
                let (object, wire) =
                    (objects.by_oid(oid.clone()), WireValue::decode(*tag, content));
                let reading = match wire == MASK {
                    true => Reading { value: Value::String(Secret::MASK), ..Reading::default() },
                    false => decoder.read(wire, &object, options),
                };
                let head =
                    RowHead { time: *time, subject, object: Some(&object), series: 0, flags: 0 };
                batch.push(Now { steady: 0, offset: 0 }, Kind::Value, head, &reading);
                if wire == MASK {
                    batch.rows.add_field("masked", Value::Boolean(true));
                }
            }
            batch.rows
        };
        self.values.chunks(ROWS_OF_A_BATCH).map(batch).collect()
    }

    /// Lines of `OID|TAG|VALUE`.
    pub fn snmprec(&self) -> String {
        let is_plain = |text: &[u8]| {
            text.iter().all(|byte| matches!(byte, b' '..=b'~')) && text.trim_ascii() == text
        };
        let mut lines = String::new();
        for Answer { oid, tag, content, .. } in &self.values {
            let text = match WireValue::decode(*tag, content) {
                WireValue::Null => Some(String::new()),
                WireValue::Integer(number) => Some(number.to_string()),
                WireValue::Counter32(number)
                | WireValue::Counter64(number)
                | WireValue::Gauge32(number)
                | WireValue::TimeTicks(number) => Some(number.to_string()),
                WireValue::Octets(text) if is_plain(text) => {
                    Some(String::from_utf8_lossy(text).into())
                }
                WireValue::Oid(ber) => Oid::from_ber(ber).map(|oid| oid.to_string()),
                WireValue::Ip(IpAddr::V4(address)) => Some(address.to_string()),
                _ => None,
            };
            let _ = match text {
                Some(text) => writeln!(lines, "{oid}|{tag}|{text}"),
                None => writeln!(lines, "{oid}|{tag}x|{}", hex::encode(content)),
            };
        }
        lines
    }
}
