//! Builds a verdict from what a filter says about each row.

use crate::bindings::filtering::Verdict;
use crate::columns::Heaps;
use crate::entry::{Amendments, flag};
use crate::timers::Timers;
use crate::{Entry, Instant, Row};

/// Where a filter says what goes on, for the row and series at hand.
///
/// One row may give several records, up to 16 a row over a whole batch.
/// [`Filter`](crate::Filter) has an example with a timer.
///
/// ```
/// use trapline_sdk::testing::{Input, with_row};
///
/// let outcomes = with_row(Input::value(7), |_, out| {
///     out.pass();
///     out.add().value(8);
///     out.raise_event();
/// });
/// let given: Vec<_> = outcomes.iter().map(|o| (o.row, o.record, o.event)).collect();
/// assert_eq!(given, [(Some(0), true, true), (None, true, true), (Some(0), false, true)]);
/// ```
pub struct Output<'a> {
    series: u32,
    /// What [`pass`](Self::pass) starts from: the row or, in a timer, the series.
    origin: u32,
    origin_flag: u16,
    pub(crate) ending: bool,
    pub(crate) timers: &'a mut Timers,
    now: Instant,
    origins: Vec<u32>,
    flags: Vec<u16>,
    amendments: Amendments,
}

impl<'a> Output<'a> {
    pub(crate) fn new(timers: &'a mut Timers, now: Instant, entries: usize) -> Self {
        Self {
            series: 0,
            origin: 0,
            origin_flag: 0,
            ending: false,
            timers,
            now,
            origins: Vec::with_capacity(entries),
            flags: Vec::with_capacity(entries),
            amendments: Amendments::new(),
        }
    }

    #[inline(always)]
    pub(crate) fn turn_to_row(&mut self, series: u32, row: u32) {
        (self.series, self.origin, self.origin_flag) = (series, row, 0);
    }

    pub(crate) fn turn_to_timer(&mut self, series: u32) {
        (self.series, self.origin, self.origin_flag) = (series, series, flag::NEW_RECORD);
    }

    pub(crate) fn heap_size(&self) -> usize {
        self.amendments.heaps.len()
    }

    pub(crate) fn finish(self) -> Verdict {
        let Self { origins, flags: entry_flags, .. } = self;
        let Amendments { values, fields, varbinds, heaps: Heaps { text, bytes }, .. } =
            self.amendments;
        let wake_at = self.timers.first().map(|(at, _)| at.0);
        Verdict { origins, entry_flags, values, fields, varbinds, text, bytes, wake_at }
    }

    #[inline(always)]
    fn entry(&mut self, origin: u32, flags: u16) -> Entry<'_> {
        let at = self.origins.len() as u32;
        self.origins.push(origin);
        let first_value = self.amendments.values.types.len();
        let (flags, amendments) = (self.flags.push_mut(flags), &mut self.amendments);
        Entry { at, first_value, flags, amendments }
    }

    /// Passes the row, and raises the filter's event. A timer has no row, so there this is
    /// [`add`](Self::add).
    #[inline(always)]
    pub fn pass(&mut self) -> Entry<'_> {
        self.entry(self.origin, self.origin_flag | flag::EVENT)
    }

    /// Passes any row of a [`Poll`](crate::Poll), and raises the filter's event.
    ///
    /// A [named](Entry::name) value is a series of its own for each series that it starts from, so
    /// start from the same column in every poll.
    #[inline]
    pub fn pass_row(&mut self, row: Row) -> Entry<'_> {
        self.entry(row.record.row as u32, flag::EVENT)
    }

    /// Adds a new record to the series, made at the present time, and raises the filter's event.
    /// It has the series' agent, OID and labels, and no value, varbinds or fields until it is given
    /// some.
    #[inline]
    pub fn add(&mut self) -> Entry<'_> {
        self.entry(self.series, flag::NEW_RECORD | flag::EVENT)
    }

    /// Raises the filter's event, and gives no record.
    #[inline]
    pub fn raise_event(&mut self) {
        self.entry(self.origin, self.origin_flag | flag::EVENT | flag::NO_RECORD);
    }

    /// The present steady time. A row is a little older: see
    /// [`Row::steady_time`](crate::Row::steady_time).
    #[inline]
    pub fn now(&self) -> Instant {
        self.now
    }

    /// Has [`Filter::timer`](crate::Filter::timer) called once for this series. A series has one
    /// timer, so this replaces any that is set.
    pub fn set_timer(&mut self, at: Instant) {
        if !self.ending {
            self.timers.set(self.series, at);
        }
    }

    /// Stops the series' timer, if it is set.
    pub fn cancel_timer(&mut self) {
        self.timers.cancel(self.series);
    }

    /// Whether this is the last call for the series, because it has been retired or the filter is
    /// closing. The timer may then be early, and cannot be set again.
    pub fn is_ending(&self) -> bool {
        self.ending
    }
}
