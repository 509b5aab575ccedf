//! One row of a batch. Nothing is read until it is asked for.

use std::fmt;

use crate::bindings::types::{Batch, Values};
use crate::columns::{COUNTER, ENDED, HAD_PREVIOUS, HAS_PREVIOUS_FLAG, SAMPLE, items, text_at};
use crate::{Timestamp, Value, Varbind};

/// What a record tells.
///
/// ```
/// assert_eq!(trapline_sdk::Kind::Unreachable.name(), "unreachable");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// A polled value.
    Value,
    /// A trap or an inform.
    Trap,
    /// A poll or a variable has failed. The field `reason` says why.
    Unreachable,
    /// The host has something to report. Filters never get these.
    Alert,
    /// An alarm is raised or cleared, as the field `state` says. Filters never get these.
    Alarm,
}

impl Kind {
    /// As records spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Value => "value",
            Self::Trap => "trap",
            Self::Unreachable => "unreachable",
            Self::Alert => "alert",
            Self::Alarm => "alarm",
        }
    }
}

/// A value, trap, failure, alert or alarm, with the names and labels that go with it.
///
/// ```
/// use trapline_sdk::testing::{Input, with_row};
/// use trapline_sdk::{Kind, Value};
///
/// let status = Input::value(2).oid("1.3.6.1.2.1.2.2.1.8.3").named("ifOperStatus", "3");
/// with_row(status.display("down").label("ifName", "ge-0/0/3"), |record, _| {
///     assert_eq!(record.timestamp().to_string(), "2026-01-01T00:00:00.000000Z");
///     assert_eq!((record.kind(), record.agent()), (Kind::Value, Some("sw1")));
///     assert_eq!((record.name(), record.index()), (Some("ifOperStatus"), Some("3")));
///     assert_eq!((record.value(), record.display()), (Value::Integer(2), Some("down")));
///     assert_eq!(record.label("ifName"), Some("ge-0/0/3"));
/// });
/// with_row(Input::failure("timeout"), |record, _| {
///     assert_eq!((record.oid(), record.field("reason")), (None, Some("timeout".into())));
/// });
/// ```
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub(crate) batch: &'a Batch,
    pub(crate) row: usize,
}

impl Batch {
    #[inline(always)]
    pub(crate) fn text(&self, span: u64) -> &str {
        text_at(&self.text, span)
    }

    #[inline]
    pub(crate) fn optional_text(&self, span: u64) -> Option<&str> {
        if span as u32 == 0 { None } else { Some(self.text(span)) }
    }

    #[inline(always)]
    pub(crate) fn value(&self, column: &Values, index: usize) -> Value<'_> {
        column.get(index, &self.text, &self.bytes)
    }
}

impl<'a> Record<'a> {
    /// Microseconds since 1970, by the wall clock.
    #[inline]
    pub fn time(self) -> i64 {
        self.batch.times[self.row]
    }

    /// That time, to be displayed.
    #[inline]
    pub fn timestamp(self) -> Timestamp {
        Timestamp::from_micros(self.time())
    }

    /// What the record tells. A recovery is a value.
    #[inline]
    pub fn kind(self) -> Kind {
        const KINDS: [Kind; 6] =
            [Kind::Value, Kind::Trap, Kind::Unreachable, Kind::Alert, Kind::Value, Kind::Alarm];
        *KINDS.get(usize::from(self.batch.kinds[self.row])).unwrap_or(&Kind::Alert)
    }

    /// The monitor that it comes from. Alerts have none.
    #[inline]
    pub fn monitor(self) -> Option<&'a str> {
        Some(self.batch.monitor.as_str()).filter(|name| !name.is_empty())
    }

    /// The filter that gave it, if one did.
    #[inline]
    pub fn filter(self) -> Option<&'a str> {
        Some(self.batch.filter.as_str()).filter(|name| !name.is_empty())
    }

    /// The agent or sender. Only an alert may have none.
    #[inline]
    pub fn agent(self) -> Option<&'a str> {
        self.batch.optional_text(self.batch.subjects.agents[self.subject_key()])
    }

    /// The labels of the agent and of the table row, sorted by key.
    #[inline]
    pub fn labels(self) -> impl ExactSizeIterator<Item = (&'a str, &'a str)> {
        let (batch, subjects) = (self.batch, &self.batch.subjects);
        items(&subjects.label_ends, self.subject_key()).map(
            #[inline(always)]
            |i| (batch.text(subjects.label_keys[i]), batch.text(subjects.label_values[i])),
        )
    }

    /// The value of one label.
    pub fn label(self, key: &str) -> Option<&'a str> {
        self.labels().find(|label| label.0 == key).map(|label| label.1)
    }

    /// The variable's or the trap's OID, dotted. A poll that failed as a whole has none.
    #[inline]
    pub fn oid(self) -> Option<&'a str> {
        self.batch.optional_text(self.batch.objects.oids[self.object_key()])
    }

    /// The name that a MIB gives the OID, such as `ifOperStatus`.
    #[inline]
    pub fn name(self) -> Option<&'a str> {
        self.batch.optional_text(self.batch.objects.names[self.object_key()])
    }

    /// What follows the name in the OID, such as `3`.
    #[inline]
    pub fn index(self) -> Option<&'a str> {
        self.batch.optional_text(self.batch.objects.indexes[self.object_key()])
    }

    /// The value. It is null where there was no reading, and unless the kind is [`Kind::Value`].
    #[inline(always)]
    pub fn value(self) -> Value<'a> {
        self.batch.value(&self.batch.values, self.row)
    }

    /// The value in words, from a MIB's enumeration or display hint.
    #[inline]
    pub fn display(self) -> Option<&'a str> {
        self.batch.optional_text(self.batch.displays[self.row])
    }

    /// Whether the series had a value before this one, if a filter has said.
    #[inline]
    pub fn had_previous(self) -> Option<bool> {
        let flags = self.batch.row_flags[self.row];
        (flags & HAS_PREVIOUS_FLAG != 0).then_some(flags & HAD_PREVIOUS != 0)
    }

    /// Whether the series has ended. The record then repeats its last value. Only a formatter of
    /// [metrics](crate::Formatter::METRICS) is told.
    #[inline]
    pub fn ended(self) -> bool {
        self.batch.row_flags[self.row] & ENDED != 0
    }

    /// Whether it has the name of its series. A formatter of [metrics](crate::Formatter::METRICS)
    /// gets other values only from a backlog that was not made for it.
    #[inline]
    pub fn is_sample(self) -> bool {
        self.batch.row_flags[self.row] & SAMPLE != 0
    }

    /// Whether the value only rises until it is reset. It is of a counter's type, or stands for
    /// one, as a scaled counter does.
    #[inline]
    pub fn is_counter(self) -> bool {
        self.batch.row_flags[self.row] & COUNTER != 0
            || matches!(self.value(), Value::Counter32(_) | Value::Counter64(_))
    }

    /// Named values that only some records have, such as `reason`, `source` and `uptime`.
    #[inline]
    pub fn fields(self) -> impl ExactSizeIterator<Item = (&'a str, Value<'a>)> {
        let (batch, fields) = (self.batch, &self.batch.fields);
        items(&fields.ends, self.row).map(
            #[inline(always)]
            |i| (batch.text(fields.names[i]), batch.value(&fields.values, i)),
        )
    }

    /// The value of one field.
    #[inline]
    pub fn field(self, name: &str) -> Option<Value<'a>> {
        let (batch, fields) = (self.batch, &self.batch.fields);
        let is_it = |&at: &usize| {
            fields.names[at] as u32 as usize == name.len() && batch.text(fields.names[at]) == name
        };
        items(&fields.ends, self.row).find(is_it).map(|at| batch.value(&fields.values, at))
    }

    /// A trap's variables, without sysUpTime and snmpTrapOID.
    #[inline]
    pub fn varbinds(self) -> impl ExactSizeIterator<Item = Varbind<'a>> {
        let batch = self.batch;
        items(&batch.varbinds.ends, self.row).map(move |at| Varbind { batch, at })
    }

    /// The value of the first varbind of this OID or below it, so that a column finds its
    /// instance, or else of this name.
    pub fn varbind(self, oid_or_name: &str) -> Option<Value<'a>> {
        let is_it = |varbind: &Varbind| {
            let rest = varbind.oid().strip_prefix(oid_or_name);
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
                || varbind.name() == Some(oid_or_name)
        };
        self.varbinds().find(is_it).map(Varbind::value)
    }

    /// A small number. Records of one batch that share it have the same agent and labels, so a
    /// formatter need render those only once.
    #[inline]
    pub fn subject_key(self) -> usize {
        self.batch.row_subjects[self.row] as usize
    }

    /// A small number. Records and varbinds of one batch that share it have the same OID, name
    /// and index.
    #[inline]
    pub fn object_key(self) -> usize {
        self.batch.row_objects[self.row] as usize
    }
}

impl fmt::Debug for Record<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Record")
            .field("time", &format_args!("{}", self.timestamp()))
            .field("kind", &self.kind())
            .field("agent", &self.agent())
            .field("oid", &self.oid())
            .field("value", &self.value())
            .field("labels", &Vec::from_iter(self.labels()))
            .field("fields", &Vec::from_iter(self.fields()))
            .field("varbinds", &Vec::from_iter(self.varbinds()))
            .finish_non_exhaustive()
    }
}
