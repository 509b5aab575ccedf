use std::ops::Deref;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::columns::RESTARTED;
use crate::{Instant, Output, Poll, Record, Snapshot};

/// Decides which rows are news.
///
/// A *series* is one variable of one agent, one trap OID of one sender, or the polls of one agent
/// as a whole. Each method gets the state of one series, and says through its [`Output`] what goes
/// on. A row that it does not pass is dropped.
///
/// This filter passes a value only once it has stood for a while:
///
/// ```
/// use trapline_sdk::{Duration, Filter, Output, OwnedValue, Row};
///
/// trapline_sdk::params! {
///     struct Settle {
///         /// How long a value must stand.
///         after: Duration,
///     }
/// }
///
/// impl Filter for Settle {
///     const NAME: &str = "settle";
///     const ABOUT: &str = "Passes a value once it has stopped changing.";
///     type Params = Self;
///     type State = OwnedValue;
///
///     fn new(params: Self) -> Result<Self, String> {
///         Ok(params)
///     }
///
///     fn sample(&mut self, last: &mut OwnedValue, row: Row, out: &mut Output) {
///         if *last != row.value() {
///             *last = row.value().into();
///             out.set_timer(row.steady_time() + self.after);
///         }
///     }
///
///     fn timer(&mut self, last: &mut OwnedValue, out: &mut Output) {
///         out.add().value(last.get());
///     }
/// }
///
/// use trapline_sdk::{Value, testing::{FilterHarness, Input}};
///
/// let mut filter = FilterHarness::<Settle>::new(r#"{"after": "10s"}"#)?;
/// assert!(filter.feed([1, 2, 1].map(Input::value)).is_empty());
/// assert_eq!(filter.advance("10s")[0].value, Value::Integer(1));
/// # Ok::<(), String>(())
/// ```
#[allow(unused_variables)]
pub trait Filter: Sized + 'static {
    /// What the module calls itself.
    const NAME: &str;
    /// One sentence for people.
    const ABOUT: &str;
    /// The monitors that may use it.
    const ACCEPTS: Accepts = Accepts::All;
    /// Has the host read sysUpTime with each poll, so that [`Row::restarted`] sees restarts.
    const NEEDS_UPTIME: bool = false;
    /// Its records carry values of its own making, such as rates. When it fails, the host then
    /// drops the raw values, which a consumer would take for those.
    const COMPUTES_VALUES: bool = false;
    /// It holds rows back only while a timer is set, or never. The host then need not keep the
    /// informs that it drops, to ask again after a crash.
    const HOLDS_ONLY_WITH_TIMER: bool = false;
    /// Lets the host put many uses of the filter in one instance, so that thousands of monitors can
    /// use it. Each use still has its own `Self`, states and timers, but they share statics and the
    /// memory limit, and a panic in one resets them all.
    const SHARES_INSTANCE: bool = false;
    /// Has the host give it whole polls, and call [`poll`](Self::poll) for each.
    const SEES_TABLE_ROWS: bool = false;
    /// Whether state carries over to the next version of the module. By default it does not.
    const SNAPSHOT: Snapshot<Self::State> = Snapshot::NONE;

    /// Declared with [`params!`](crate::params!), or [`NoParams`](crate::NoParams).
    type Params: DeserializeOwned + JsonSchema;
    /// What is kept for each series. It starts as the default, and is freed when the series ends.
    type State: Default;

    /// Takes the parameters, or says what is wrong with them.
    fn new(params: Self::Params) -> Result<Self, String>;

    /// The names of the values that leave the filter, given those that come in; by default it does
    /// not say. With these the host checks the names that a later stage uses.
    ///
    /// An error refuses the configuration, and may begin with a parameter's key and `: `. A value
    /// that the filter computes and does not [name](crate::Entry::name) is `NAME_MODULE`.
    fn names_after(&self, names: Vec<String>) -> Result<Option<Vec<String>>, String> {
        Ok(None)
    }

    /// A polled value. By default it passes.
    ///
    /// It is [null](crate::Value::Null) when the agent answered but had no reading.
    fn sample(&mut self, state: &mut Self::State, row: Row, out: &mut Output) {
        out.pass();
    }

    /// A trap. By default it passes.
    fn trap(&mut self, state: &mut Self::State, row: Row, out: &mut Output) {
        out.pass();
    }

    /// A failure, with the field `reason`. By default it is dropped; if passed, it becomes an
    /// `unreachable` record.
    ///
    /// A poll that fails as a whole is one row with no OID, in the poll's own series. A variable
    /// that fails is a row in that variable's series.
    fn failure(&mut self, state: &mut Self::State, row: Row, out: &mut Output) {}

    /// A copy of the first value after a failed poll, in that poll's series. By default it is
    /// dropped. A failed variable has no such row: it recovers with its next sample.
    fn recovery(&mut self, state: &mut Self::State, row: Row, out: &mut Output) {}

    /// All values of one poll, after each has been through [`sample`](Self::sample). It needs
    /// [`SEES_TABLE_ROWS`](Self::SEES_TABLE_ROWS). [`Poll`] has an example.
    fn poll(&mut self, poll: Poll, out: &mut Output) {}

    /// The time given to [`Output::set_timer`] has come, or the series is
    /// [ending](Output::is_ending) with its timer set. It comes before any row of the series from
    /// that time or later.
    fn timer(&mut self, state: &mut Self::State, out: &mut Output) {}
}

/// The monitors that may use a filter. The host refuses a configuration that gives it to another.
///
/// ```
/// # use trapline_sdk::{Accepts, Filter, NoParams};
/// # struct Thresholds;
/// impl Filter for Thresholds {
///     const ACCEPTS: Accepts = Accepts::Values;
///     // ...
/// #   const NAME: &str = "thresholds";
/// #   const ABOUT: &str = "";
/// #   type Params = NoParams;
/// #   type State = ();
/// #   fn new(_: NoParams) -> Result<Self, String> { Ok(Self) }
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Accepts {
    /// Those that poll, and trap monitors.
    All,
    /// Only those that poll.
    Values,
    /// Only trap monitors.
    Traps,
}

/// What a filter is asked about: a [`Record`], all of whose methods it has, and a little more.
///
/// ```
/// use trapline_sdk::testing::{Input, with_row};
///
/// with_row(Input::value(5).agent("core").restarted(), |row, out| {
///     assert_eq!(row.agent(), Some("core"));
///     assert!(row.restarted());
///     assert!(row.steady_time() <= out.now());
/// });
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    pub(crate) record: Record<'a>,
    pub(crate) clock_offset: i64,
}

impl Row<'_> {
    /// When the row arrived, in steady time. Use this to measure intervals.
    #[inline]
    pub fn steady_time(self) -> Instant {
        Instant(self.record.time().wrapping_sub(self.clock_offset))
    }

    /// Whether the agent has restarted since the previous row of this series; see
    /// [`Filter::NEEDS_UPTIME`]. The row that tells may be a null or a failure.
    #[inline]
    pub fn restarted(self) -> bool {
        self.record.batch.row_flags[self.record.row] & RESTARTED != 0
    }
}

impl<'a> Deref for Row<'a> {
    type Target = Record<'a>;

    #[inline]
    fn deref(&self) -> &Record<'a> {
        &self.record
    }
}
