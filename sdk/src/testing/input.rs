use std::collections::BTreeMap;

use crate::bindings::computing::Grouping;
use crate::bindings::types::{Batch, Fields, Objects, Subjects, Values, Varbinds};
use crate::columns::{COUNTER, ENDED, HAD_PREVIOUS, HAS_PREVIOUS_FLAG, Heaps, RESTARTED};
use crate::poll::SCALAR;
use crate::{NamedValues, NewVarbind, OwnedValue, Value};

/// Where the wall clock starts: 2026-01-01T00:00:00Z, in microseconds since 1970.
///
/// ```
/// use trapline_sdk::testing::{Input, START};
///
/// let a_second_later = Input::value(1).time(START + 1_000_000);
/// ```
pub const START: i64 = 1_767_225_600_000_000;

/// A row for a harness. Unless told otherwise, it is from the agent `sw1`, and has the time of the
/// harness's clock. Rows with the same agent and OID are one series.
///
/// ```
/// use trapline_sdk::{Value, testing::Input};
///
/// let octets = Input::value(Value::Counter64(9000)).agent("core").oid("1.3.6.1.2.1.31.1.1.1.6.3");
/// let link_down = Input::trap("1.3.6.1.6.3.1.1.5.3").varbind("1.3.6.1.2.1.2.2.1.1.3", 3);
/// let silence = Input::failure("timeout").agent("core").label("site", "north");
/// ```
#[derive(Clone, Debug, Default)]
pub struct Input {
    kind: u8,
    flags: u8,
    time: Option<i64>,
    pub(super) agent: String,
    labels: BTreeMap<String, String>,
    pub(super) variable: Variable,
    pub(super) varbinds: Vec<Variable>,
    pub(super) fields: NamedValues,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Variable {
    pub oid: String,
    pub name: String,
    index: String,
    pub value: OwnedValue,
    display: String,
    raw: Vec<u8>,
}

impl<'a> From<&'a Variable> for NewVarbind<'a> {
    fn from(variable: &'a Variable) -> Self {
        Self { oid: &variable.oid, value: variable.value.get(), raw: Some(&variable.raw) }
    }
}

impl Input {
    fn new(kind: u8) -> Self {
        Self { kind, agent: "sw1".into(), ..Self::default() }
    }

    /// A polled value, by default of `1.3.6.1.2.1.1.3.0`.
    pub fn value<'v>(value: impl Into<Value<'v>>) -> Self {
        let mut input = Self::new(0).oid("1.3.6.1.2.1.1.3.0");
        input.variable.value = value.into().into();
        input
    }

    /// A trap with no varbinds yet.
    pub fn trap(oid: &str) -> Self {
        Self::new(1).oid(oid)
    }

    /// A failed poll or, given an [`oid`](Self::oid), a failed variable.
    pub fn failure(reason: &str) -> Self {
        Self::new(2).field("reason", reason)
    }

    /// An alert with no agent and no fields yet, for a formatter.
    pub fn alert() -> Self {
        Self::new(3).agent("")
    }

    /// An alarm that is `raised` or `cleared`, for a formatter.
    pub fn alarm(name: &str, state: &str) -> Self {
        Self::new(5).field("alarm", name).field("state", state)
    }

    /// The first value after a failed poll, in the series of the agent's polls.
    pub fn recovery<'v>(value: impl Into<Value<'v>>) -> Self {
        Self { kind: 4, ..Self::value(value) }
    }

    /// Sets the agent.
    pub fn agent(mut self, agent: &str) -> Self {
        self.agent = agent.into();
        self
    }

    /// Sets the OID.
    pub fn oid(mut self, oid: &str) -> Self {
        self.variable.oid = oid.into();
        self
    }

    /// Sets the wall time, in microseconds since 1970. Steady time moves with it.
    pub fn time(mut self, micros: i64) -> Self {
        self.time = Some(micros);
        self
    }

    /// Adds a label.
    pub fn label(mut self, key: &str, value: &str) -> Self {
        self.labels.insert(key.into(), value.into());
        self
    }

    /// Adds a field.
    pub fn field<'v>(mut self, name: &str, value: impl Into<Value<'v>>) -> Self {
        self.fields.push(name, value.into());
        self
    }

    /// Adds a varbind.
    pub fn varbind<'v>(mut self, oid: &str, value: impl Into<Value<'v>>) -> Self {
        let value = value.into().into();
        self.varbinds.push(Variable { oid: oid.into(), value, ..Variable::default() });
        self
    }

    fn latest(&mut self) -> &mut Variable {
        self.varbinds.last_mut().unwrap_or(&mut self.variable)
    }

    /// Sets the name and index of the last varbind or, if there is none yet, of the row.
    pub fn named(mut self, name: &str, index: &str) -> Self {
        let variable = self.latest();
        (variable.name, variable.index) = (name.into(), index.into());
        self
    }

    /// Sets the display text of the last varbind or, if there is none yet, of the row.
    pub fn display(mut self, display: &str) -> Self {
        self.latest().display = display.into();
        self
    }

    /// Sets the raw bytes of the last varbind.
    pub fn raw(mut self, raw: &[u8]) -> Self {
        self.latest().raw = raw.into();
        self
    }

    /// Sets `had_previous`, for a formatter.
    pub fn had_previous(mut self, had: bool) -> Self {
        self.flags &= !HAD_PREVIOUS;
        self.flags |= HAS_PREVIOUS_FLAG | if had { HAD_PREVIOUS } else { 0 };
        self
    }

    /// Says that the agent has restarted since the previous row of the series.
    pub fn restarted(mut self) -> Self {
        self.flags |= RESTARTED;
        self
    }

    /// Says that the series has ended, for a formatter of metrics.
    pub fn ended(mut self) -> Self {
        self.flags |= ENDED;
        self
    }

    /// Says that the value is a counter whatever its type.
    pub fn counter(mut self) -> Self {
        self.flags |= COUNTER;
        self
    }

    /// The agent and the OID of the series.
    pub(super) fn series(&self) -> (String, String) {
        let oid = if self.kind == 4 { "" } else { &self.variable.oid };
        (self.agent.clone(), oid.into())
    }
}

/// A run of rows of one agent is a poll. Its values with the same index, other than 0, are a table row.
pub(super) fn grouping(inputs: &[Input]) -> Grouping {
    let mut grouping = Grouping { polls: Vec::new(), table_rows: Vec::new() };
    let mut numbers = BTreeMap::new();
    for (poll, rows) in (0..).zip(inputs.chunk_by(|a, b| a.agent == b.agent)) {
        for Input { kind, variable: Variable { index, .. }, .. } in rows {
            let (is_scalar, next) = (*kind != 0 || matches!(&**index, "" | "0"), numbers.len());
            let number = (!is_scalar).then(|| *numbers.entry((poll, index)).or_insert(next as u32));
            grouping.polls.push(poll);
            grouping.table_rows.push(number.unwrap_or(SCALAR));
        }
    }
    grouping
}

/// Lays rows out as the host does, sharing equal subjects and objects.
pub(super) fn batch(monitor: &str, filter: &str, now: i64, inputs: &[Input]) -> Batch {
    let mut batch = empty_batch(monitor, filter);
    let mut heaps = Heaps::default();
    let (mut subject_keys, mut object_keys) = (BTreeMap::new(), BTreeMap::new());
    let mut object = |variable: &Variable, heaps: &mut Heaps| {
        let Variable { oid, name, index, .. } = variable.clone();
        *object_keys.entry((oid, name, index)).or_insert_with(|| {
            batch.objects.oids.push(heaps.add_text(&variable.oid));
            batch.objects.names.push(heaps.add_text(&variable.name));
            batch.objects.indexes.push(heaps.add_text(&variable.index));
            batch.objects.oids.len() as u32 - 1
        })
    };

    for input in inputs {
        batch.times.push(input.time.unwrap_or(now));
        batch.kinds.push(input.kind);
        batch.row_flags.push(input.flags);
        let subject = subject_keys.entry((&input.agent, &input.labels)).or_insert_with(|| {
            let subjects = &mut batch.subjects;
            for (key, value) in &input.labels {
                subjects.label_keys.push(heaps.add_text(key));
                subjects.label_values.push(heaps.add_text(value));
            }
            subjects.label_ends.push(subjects.label_keys.len() as u32);
            subjects.agents.push(heaps.add_text(&input.agent));
            subjects.agents.len() as u32 - 1
        });
        batch.row_subjects.push(*subject);
        batch.row_objects.push(object(&input.variable, &mut heaps));
        batch.values.push(&mut heaps, input.variable.value.get());
        batch.displays.push(heaps.add_text(&input.variable.display));

        for (name, value) in input.fields.iter() {
            batch.fields.names.push(heaps.add_text(name));
            batch.fields.values.push(&mut heaps, value);
        }
        batch.fields.ends.push(batch.fields.names.len() as u32);

        for varbind in &input.varbinds {
            batch.varbinds.objects.push(object(varbind, &mut heaps));
            batch.varbinds.values.push(&mut heaps, varbind.value.get());
            batch.varbinds.displays.push(heaps.add_text(&varbind.display));
            batch.varbinds.raws.push(heaps.add_bytes(&varbind.raw));
        }
        batch.varbinds.ends.push(batch.varbinds.objects.len() as u32);
    }
    Batch { text: heaps.text, bytes: heaps.bytes, ..batch }
}

fn empty_batch(monitor: &str, filter: &str) -> Batch {
    Batch {
        monitor: monitor.into(),
        filter: filter.into(),
        times: vec![],
        kinds: vec![],
        row_flags: vec![],
        row_subjects: vec![],
        row_objects: vec![],
        values: Values::new(),
        displays: vec![],
        fields: Fields { ends: vec![], names: vec![], values: Values::new() },
        varbinds: Varbinds {
            ends: vec![],
            objects: vec![],
            values: Values::new(),
            displays: vec![],
            raws: vec![],
        },
        subjects: Subjects {
            agents: vec![],
            label_ends: vec![],
            label_keys: vec![],
            label_values: vec![],
        },
        objects: Objects { oids: vec![], names: vec![], indexes: vec![] },
        text: String::new(),
        bytes: vec![],
    }
}
