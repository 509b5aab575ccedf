//! Writes a series and its value as a metric output wants them.

use std::rc::Rc;

use foldhash::HashMap;
use smallvec::SmallVec;
use trapline_config::{MetricKind, ReadRule};
use trapline_mib::Mibs;
use trapline_model::batch::{Row, SubjectWriter, flag};
use trapline_model::time::Micros;
use trapline_model::{Batch, Value};

use crate::shard::ids::TargetId;
use crate::shard::inventory::AgentEntry;
use crate::shard::pipeline::series::{Meaning, TargetSeries};
use crate::shard::values::{RowMap, Stamp, changes_meaning, word_for};

pub const DURATION: &str = "snmp_poll_duration_seconds";

/// One series of one target.
#[derive(Clone, Copy)]
pub struct Series<'a> {
    pub agent: &'a AgentEntry,
    pub target: TargetId,
    pub own: &'a TargetSeries,
    pub meaning: Meaning<'a>,
    pub mibs: &'a Mibs,
}

#[derive(Clone, Copy, Default)]
pub struct Sample<'a> {
    /// By the wall clock.
    pub time: Micros,
    pub value: Value<'a>,
    pub flags: u8,
    /// With one, it only stands for its family, in a scrape.
    pub help: Option<&'a str>,
}

impl<'a> Series<'a> {
    pub fn is_duration(&self) -> bool {
        self.meaning.object.is_none() && self.meaning.derivation.is_none()
    }

    pub fn name(&self) -> &'a str {
        if self.is_duration() { DURATION } else { self.meaning.name() }
    }

    /// The one that its value was read by, unless a module has computed another.
    pub fn rule(&self) -> Option<&'a ReadRule> {
        self.meaning.object.filter(|_| !self.meaning.is_computed)?.rule()
    }

    fn unit(&self, value: Value<'_>) -> Option<&'a str> {
        if self.meaning.is_computed {
            return self.meaning.derivation?.unit.as_deref();
        }
        let object = self.meaning.object?;
        let is_as_sent = |rule: &ReadRule| !rule.is_scaled() && rule.map.is_empty();
        let own = || match value {
            Value::TimeTicks(_) => Some("cs"),
            _ => object.exposure(self.mibs).unit.filter(|_| object.rule().is_none_or(is_as_sent)),
        };
        object.unit().or_else(own)
    }
}

pub struct SampleBatch {
    pub rows: Batch,
    stamp: Stamp,
    writer: SubjectWriter,
    /// The subjects of one target's rows, each with the hash of the MIB's labels.
    target: TargetId,
    subjects: RowMap<(u64, u32)>,
    /// By the addresses of an OID and of a derivation.
    computed: HashMap<[usize; 2], u32>,
    words: String,
}

impl SampleBatch {
    pub fn new(rows: Batch) -> Self {
        let (writer, target, subjects, computed, words) = Default::default();
        Self { rows, stamp: Stamp::unused(), writer, target, subjects, computed, words }
    }

    pub fn close(&mut self) -> Batch {
        self.stamp = Stamp::unused();
        self.writer.clear();
        self.subjects.clear();
        self.computed.clear();
        let successor = self.rows.successor();
        std::mem::replace(&mut self.rows, successor)
    }

    /// One of the collector's own series about an agent, whose labels stand over these.
    pub fn add_own<'a>(
        &mut self,
        agent: &'a AgentEntry,
        (name, unit): (&str, Option<&str>),
        labels: impl IntoIterator<Item = (&'a str, &'a str)>,
        sample: Sample<'_>,
    ) {
        let labels = labels.into_iter().chain(agent.config.labels.iter());
        let labels = SmallVec::<[_; 16]>::from_iter(labels);
        let subject = self.writer.add(&mut self.rows, &agent.name, &labels);
        let object = self.rows.add_object("", name, "");
        self.push([subject, object], sample, unit, "");
    }

    #[inline]
    pub fn add(&mut self, series: &Series<'_>, mut sample: Sample<'_>) {
        if series.is_duration() {
            return self.add_own(series.agent, (DURATION, Some("s")), [], sample);
        }
        let unit = series.unit(sample.value);
        match series.rule().and_then(|rule| Some((rule, rule.metric?))) {
            Some((_, MetricKind::Counter)) => sample.flags |= flag::COUNTER,
            Some((_, MetricKind::Gauge)) => {
                sample.flags &= !flag::COUNTER;
                if let Value::Counter32(number) | Value::Counter64(number) = sample.value {
                    sample.value = Value::Gauge32(number);
                }
            }
            Some((rule, kind)) => return self.add_labelled(series, (rule, kind), sample),
            None => {}
        }
        let (place, mut words) = ([self.subject(series), self.object(series)], String::new());
        let read = series.meaning.object.filter(|_| matches!(sample.value, Value::Bytes(_)));
        self.push(
            place,
            sample,
            unit,
            read.map_or("", |one| one.display(sample.value, &mut words)),
        );
    }

    /// For a value that is shown in a label.
    fn add_labelled(
        &mut self,
        series: &Series<'_>,
        (rule, kind): (&ReadRule, MetricKind),
        sample: Sample<'_>,
    ) {
        let (key, object) =
            (rule.metric_label.as_deref().unwrap_or(series.name()), self.object(series));
        let (value, mut words) = (sample.value, std::mem::take(&mut self.words));
        let mut add = |word: &str, holds: bool| {
            let subject = self.new_subject(series, Some((key, word)));
            let sample = Sample { value: Value::Integer(holds.into()), ..sample };
            self.push([subject, object], sample, None, "");
        };
        let states = rule.enumeration.iter();
        match kind {
            MetricKind::StateSet => {
                let current = word_for(value, rule);
                states.for_each(|(_, word)| add(word, current == Some(word)));
                if current.is_none() {
                    add(&value.to_string(), true);
                }
            }
            MetricKind::Bits => states.for_each(|(bit, word)| add(word, has_bit(value, bit))),
            _ => {
                let read = series.meaning.object.filter(|_| !changes_meaning(rule));
                let read = read.map_or("", |one| one.display(value, &mut words));
                match word_for(value, rule).or(Some(read).filter(|words| !words.is_empty())) {
                    Some(word) => add(word, true),
                    None => add(&value.to_string(), true),
                }
            }
        }
        self.words = words;
    }

    #[inline(always)]
    fn push(
        &mut self,
        [subject, object]: [u32; 2],
        sample: Sample<'_>,
        unit: Option<&str>,
        display: &str,
    ) {
        let Sample { time, value, flags, help } = sample;
        let flags = flags | flag::SAMPLE;
        self.rows.push(Row { time, flags, subject, object, value, display, ..Row::default() });
        if let Some(unit) = unit {
            self.rows.add_common_field("unit", unit);
        }
        if let Some(help) = help {
            self.rows.add_field("help", Value::String(help));
        }
    }

    #[inline]
    fn object(&mut self, Series { meaning, .. }: &Series<'_>) -> u32 {
        match (meaning.object, meaning.derivation) {
            (Some(object), _) if !meaning.is_computed => {
                object.position_in(&mut self.rows, self.stamp)
            }
            (object, derivation) => {
                let key = [object.map_or(0, address), derivation.map_or(0, address)];
                let add = || meaning.add_object(object.map(|object| &**object), &mut self.rows);
                *self.computed.entry(key).or_insert_with(add)
            }
        }
    }

    #[inline]
    fn subject(&mut self, series: &Series<'_>) -> u32 {
        if std::mem::replace(&mut self.target, series.target) != series.target {
            self.subjects.clear();
        }
        let Some(object) = series.meaning.object else { return self.new_subject(series, None) };
        let of_table = series.own.table().map(|(table, _)| table.row_key(object));
        let (key, hash) = (of_table.or(object.index_key), object.exposure(series.mibs).hash);
        match *self.subjects.entry(key.unwrap_or(hash)) {
            Some((known, subject)) if known == hash => subject,
            _ => {
                let subject = self.new_subject(series, None);
                self.subjects.entry(key.unwrap_or(hash)).insert((hash, subject)).1
            }
        }
    }

    /// The state stands over the row's labels, those over the agent's, and those over the MIB's.
    fn new_subject(&mut self, series: &Series<'_>, state: Option<(&str, &str)>) -> u32 {
        let (own, mut labels) = (series.own.labels(&series.meaning), SmallVec::<[_; 16]>::new());
        let takes_mibs = series.own.table().is_none_or(|(table, _)| table.takes_mib_labels);
        if let Some(object) = series.meaning.object.filter(|_| takes_mibs) {
            // Of two parts of an index that have one name, the one that is listed first stands.
            let of_mib = object.exposure(series.mibs).labels.iter().rev();
            of_mib.for_each(|(key, value)| labels.push((&**key, &**value)));
        }
        series.agent.config.labels.iter().for_each(|label| labels.push(label));
        own.iter().for_each(|(key, value)| labels.push((*key, &**value)));
        state.into_iter().for_each(|label| labels.push(label));
        self.writer.add(&mut self.rows, &series.agent.name, &labels)
    }
}

fn address<T>(value: &Rc<T>) -> usize {
    Rc::as_ptr(value).addr()
}

/// Bit 0 is the highest of the first octet.
fn has_bit(value: Value<'_>, bit: &str) -> bool {
    let bytes = match value {
        Value::Bytes(bytes) => bytes,
        Value::String(text) => text.as_bytes(),
        _ => &[],
    };
    let is_set =
        |bit: usize| bytes.get(bit / 8).is_some_and(|byte| byte & (0x80 >> (bit % 8)) != 0);
    bit.parse().is_ok_and(is_set)
}
