use std::collections::BTreeMap;

use super::{Input, START, checks, input};
use crate::bindings::filtering::{self, Verdict};
use crate::columns::{bytes_at, text_at};
use crate::entry::flag;
use crate::runner::{Run, Runner};
use crate::{Duration, Filter, Instant, NamedValues, NewVarbind, OwnedValue, OwnedVarbinds};

/// Plays the host to one filter.
///
/// It panics if the filter does what the host would refuse, such as giving a field a bad name.
///
/// ```
/// # use trapline_sdk::{Duration, Filter, NoParams, Output, Row, Snapshot, Value};
/// # struct Tally;
/// # impl Filter for Tally {
/// #     const NAME: &str = "tally";
/// #     const ABOUT: &str = "";
/// #     const SNAPSHOT: Snapshot<i64> = Snapshot::version(1);
/// #     type Params = NoParams;
/// #     type State = i64;
/// #     fn new(_: NoParams) -> Result<Self, String> { Ok(Self) }
/// #     fn sample(&mut self, count: &mut i64, row: Row, out: &mut Output) {
/// #         *count += 1;
/// #         out.set_timer(row.steady_time() + Duration::from_secs(60));
/// #     }
/// #     fn timer(&mut self, count: &mut i64, out: &mut Output) { out.add().value(*count); }
/// # }
/// use trapline_sdk::testing::{FilterHarness, Input};
///
/// // Tally counts samples, and tells the count after a minute without one.
/// let mut filter = FilterHarness::<Tally>::new("{}")?;
/// assert!(filter.feed([7, 8].map(Input::value)).is_empty());
///
/// let mut filter = filter.swap::<Tally>("{}")?;
/// filter.set_wall_clock(0);
/// assert_eq!(filter.advance("1m")[0].value, Value::Integer(2));
///
/// filter.retire(&Input::value(7));
/// filter.feed([Input::value(9)]);
/// assert_eq!(filter.close()[0].value, Value::Integer(1));
/// # Ok::<(), String>(())
/// ```
pub struct FilterHarness<F: Filter> {
    runner: Runner<F>,
    now: Instant,
    clock_offset: i64,
    wake_at: Option<Instant>,
    /// The agent and OID of each series; none for a number that is free again.
    series: Vec<Option<(String, String)>>,
    numbers: BTreeMap<(String, String), u32>,
    free: Vec<u32>,
}

/// A record that a filter gave, an event that it raised, or both. [`with_row`](super::with_row) has an
/// example.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Outcome {
    /// Its position among the rows that were fed; none if the filter added it.
    pub row: Option<usize>,
    /// Whether there is a record, and not only an event.
    pub record: bool,
    /// Whether the event is raised.
    pub event: bool,
    /// Microseconds since 1970, by the wall clock, when the filter gave it.
    pub time: i64,
    /// The agent.
    pub agent: String,
    /// The OID; empty for a failed poll.
    pub oid: String,
    /// The row's name, or the one that the filter gave its value.
    pub name: Option<String>,
    /// The unit that the filter gave its value.
    pub unit: Option<String>,
    /// The row's value, or what replaced it.
    pub value: OwnedValue,
    /// What the filter said of `had_previous`.
    pub had_previous: Option<bool>,
    /// The row's fields, and those that the filter set.
    pub fields: NamedValues,
    /// The row's varbinds, or what replaced them.
    pub varbinds: OwnedVarbinds,
}

/// Past this many calls with no time between them, timers are taken to be going round in circles.
const WAKES_PER_INSTANT: usize = 10_000;

impl<F: Filter> FilterHarness<F> {
    /// Configures the filter with a JSON object, or gives the error that the host would show.
    pub fn new(params: &str) -> Result<Self, String> {
        Ok(Self {
            runner: Runner::new(params)?,
            now: Instant(0),
            clock_offset: START,
            wake_at: None,
            series: Vec::new(),
            numbers: BTreeMap::new(),
            free: Vec::new(),
        })
    }

    /// The JSON Schema of the filter's parameters.
    pub fn params_schema() -> String {
        crate::params::schema::<F::Params>()
    }

    /// The names that the filter says will leave it, or the error that the host would show.
    pub fn names_after(&self, names: &[&str]) -> Result<Option<Vec<String>>, String> {
        self.runner.names_after(names.iter().map(|&name| name.into()).collect())
    }

    /// Gives the filter these rows as one batch.
    ///
    /// For a filter that [sees table rows](Filter::SEES_TABLE_ROWS), each run of rows of one agent
    /// is a poll. Its values with the same [index](Input::named) are a table row, and those with
    /// the index 0, or none, are scalars.
    pub fn feed(&mut self, rows: impl IntoIterator<Item = Input>) -> Vec<Outcome> {
        let inputs = Vec::from_iter(rows);
        self.process(&inputs, |runner, batch| match F::SEES_TABLE_ROWS {
            true => runner.process_polls(batch, &input::grouping(&inputs)),
            false => runner.process(batch),
        })
    }

    pub(super) fn process(
        &mut self,
        inputs: &[Input],
        call: impl FnOnce(&mut Runner<F>, &filtering::Input) -> Verdict,
    ) -> Vec<Outcome> {
        let series = inputs.iter().map(|input| self.number(input)).collect();
        let (now, clock_offset) = (self.now.0, self.clock_offset);
        let rows = input::batch("test", "", now + clock_offset, inputs);
        let verdict = call(&mut self.runner, &filtering::Input { now, clock_offset, series, rows });
        self.read(&verdict, inputs)
    }

    /// Lets time pass, such as `"90s"`, and gives what timers did meanwhile.
    pub fn advance(&mut self, duration: &str) -> Vec<Outcome> {
        let end = self.now + duration.parse::<Duration>().unwrap_or_else(|why| panic!("{why}"));
        let (mut outcomes, mut wakes) = (Vec::new(), 0);
        while let Some(at) = self.wake_at.filter(|&at| at <= end) {
            wakes = if at > self.now { 0 } else { wakes + 1 };
            assert!(wakes < WAKES_PER_INSTANT, "a timer keeps being set in the past");
            self.now = self.now.max(at);
            outcomes.extend(self.wake(false));
        }
        self.now = end;
        outcomes
    }

    /// Sets the wall clock, in microseconds since 1970. Steady time does not move.
    pub fn set_wall_clock(&mut self, micros: i64) {
        self.clock_offset = micros - self.now.0;
    }

    /// Ends the series that this row belongs to. The next new series gets its number.
    pub fn retire(&mut self, row: &Input) -> Vec<Outcome> {
        let Some(number) = self.numbers.remove(&row.series()) else { return Vec::new() };
        let verdict = self.runner.retire(self.now, &[number]);
        let outcomes = self.read(&verdict, &[]);
        self.series[number as usize] = None;
        self.free.push(number);
        outcomes
    }

    /// Shuts the filter down, and gives what it still held.
    pub fn close(mut self) -> Vec<Outcome> {
        self.wake(true)
    }

    /// Carries the state over to a new instance, of this filter or of its next version, as a
    /// deployment does. It fails if there is no snapshot, or if the new instance refuses it.
    pub fn swap<Next: Filter>(&self, params: &str) -> Result<FilterHarness<Next>, String> {
        let mut runner = Runner::new(params)?;
        runner.restore(&self.runner.snapshot().ok_or("this filter gives no snapshots")?)?;
        Ok(FilterHarness {
            runner,
            now: self.now,
            clock_offset: self.clock_offset,
            wake_at: Some(self.now),
            series: self.series.clone(),
            numbers: self.numbers.clone(),
            free: self.free.clone(),
        })
    }

    fn wake(&mut self, closing: bool) -> Vec<Outcome> {
        let verdict = self.runner.wake(self.now, closing);
        self.read(&verdict, &[])
    }

    fn number(&mut self, input: &Input) -> u32 {
        *self.numbers.entry(input.series()).or_insert_with(|| {
            let number = self.free.pop().unwrap_or_else(|| {
                self.series.push(None);
                self.series.len() as u32 - 1
            });
            self.series[number as usize] = Some(input.series());
            number
        })
    }

    /// What an entry starts from.
    fn origin(&self, origin: usize, flags: u16, inputs: &[Input]) -> Outcome {
        if flags & flag::NEW_RECORD != 0 {
            let (agent, oid) = self.series[origin].clone().expect("the series has been retired");
            return Outcome { agent, oid, ..Outcome::default() };
        }
        let input = &inputs[origin];
        Outcome {
            row: Some(origin),
            agent: input.agent.clone(),
            oid: input.variable.oid.clone(),
            name: Some(input.variable.name.clone()).filter(|name| !name.is_empty()),
            value: input.variable.value.clone(),
            fields: input.fields.clone(),
            varbinds: input.varbinds.iter().collect(),
            ..Outcome::default()
        }
    }

    fn read(&mut self, verdict: &Verdict, inputs: &[Input]) -> Vec<Outcome> {
        refuse(checks::refusal(verdict, inputs.len()));
        self.wake_at = verdict.wake_at.map(Instant);
        let Verdict { fields, varbinds, text, bytes, .. } = verdict;
        let of_entry = |entry: usize, entries: &[u32]| {
            let before = |end: usize| entries.partition_point(|&at| (at as usize) < end);
            before(entry)..before(entry + 1)
        };
        let varbind = |at: usize| NewVarbind {
            oid: text_at(text, varbinds.oids[at]),
            value: varbinds.values.get(at, text, bytes),
            raw: Some(bytes_at(bytes, varbinds.raws[at])),
        };

        let mut values =
            (0..verdict.values.types.len()).map(|at| verdict.values.get(at, text, bytes));
        let mut next = || values.next().unwrap_or_default();
        let mut outcomes = Vec::new();
        for (entry, &flags) in verdict.entry_flags.iter().enumerate() {
            let has = |flag: u16| flags & flag != 0;
            let mut outcome = self.origin(verdict.origins[entry] as usize, flags, inputs);
            outcome.time = self.now.0 + self.clock_offset;
            (outcome.record, outcome.event) = (!has(flag::NO_RECORD), has(flag::EVENT));
            outcome.had_previous = has(flag::HAS_PREVIOUS_FLAG).then_some(has(flag::HAD_PREVIOUS));
            if has(flag::NEW_VALUE) {
                outcome.value = next().into();
            }
            if has(flag::NAMED) {
                let [name, unit] = [next().to_string(), next().to_string()];
                refuse(checks::naming(flags, &name, &unit));
                outcome.name = Some(name).filter(|name| !name.is_empty()).or(outcome.name);
                outcome.unit = Some(unit).filter(|unit| !unit.is_empty());
            }
            if has(flag::NEW_VARBINDS) {
                outcome.varbinds = of_entry(entry, &varbinds.entries).map(varbind).collect();
            }
            let mut set = NamedValues::default();
            for at in of_entry(entry, &fields.entries) {
                set.push(text_at(text, fields.names[at]), fields.values.get(at, text, bytes));
            }
            outcome.fields = set_fields(&outcome.fields, &set);
            outcomes.push(outcome);
        }
        outcomes
    }
}

fn refuse(fault: Option<String>) {
    if let Some(fault) = fault {
        panic!("the host would refuse {fault}");
    }
}

/// A field that the filter set takes the place of the row's own.
fn set_fields(old: &NamedValues, new: &NamedValues) -> NamedValues {
    let mut fields = NamedValues::default();
    for (name, value) in old.iter().filter(|(name, _)| new.get(name).is_none()).chain(new.iter()) {
        fields.push(name, value);
    }
    fields
}
