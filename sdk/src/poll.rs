//! The values of one poll, by table row.

use std::ops::Range;

use crate::bindings::filtering::Input;
use crate::{Record, Row};

/// In place of the number of a table row.
pub(crate) const SCALAR: u32 = u32::MAX;

/// The values that one poll has read of one agent, for [`Filter::poll`](crate::Filter::poll).
///
/// ```
/// use trapline_sdk::{Filter, NoParams, Output, Poll, Row};
///
/// struct Free;
///
/// impl Filter for Free {
///     const NAME: &str = "free";
///     const ABOUT: &str = "Gives the free units of each store.";
///     const COMPUTES_VALUES: bool = true;
///     const SEES_TABLE_ROWS: bool = true;
///     type Params = NoParams;
///     type State = ();
///
///     fn new(_: NoParams) -> Result<Self, String> {
///         Ok(Self)
///     }
///
///     fn names_after(&self, _: Vec<String>) -> Result<Option<Vec<String>>, String> {
///         Ok(Some(vec!["storage_free".into()]))
///     }
///
///     // The inputs go no further.
///     fn sample(&mut self, _: &mut (), _: Row, _: &mut Output) {}
///
///     fn poll(&mut self, poll: Poll, out: &mut Output) {
///         for store in poll.table_rows() {
///             if let Some(size) = store.get("hrStorageSize")
///                 && let Some(used) = store.get("hrStorageUsed")
///                 && let Some((all, used)) = size.value().as_f64().zip(used.value().as_f64())
///             {
///                 out.pass_row(size).value(all - used).name("storage_free");
///             }
///         }
///     }
/// }
///
/// use trapline_sdk::{Value, testing::{FilterHarness, Input}};
///
/// let mut filter = FilterHarness::<Free>::new("{}")?;
/// let size = Input::value(100).oid("1.3.6.1.2.1.25.2.3.1.5.7").named("hrStorageSize", "7");
/// let used = Input::value(60).oid("1.3.6.1.2.1.25.2.3.1.6.7").named("hrStorageUsed", "7");
/// let free = filter.feed([size, used]).remove(0);
/// assert_eq!((free.name.as_deref(), free.value.get()), (Some("storage_free"), Value::Float(40.0)));
/// # Ok::<(), String>(())
/// ```
#[derive(Clone, Copy)]
pub struct Poll<'a> {
    input: &'a Input,
    /// Sorted, so the scalars come last.
    cells: &'a [Cell],
    first_scalar: usize,
}

/// The number of a table row, and the position of a row in the batch.
pub(crate) type Cell = (u32, u32);

impl<'a> Poll<'a> {
    /// `cells` is room to work in.
    pub(crate) fn new(
        input: &'a Input,
        table_rows: &[u32],
        rows: Range<usize>,
        cells: &'a mut Vec<Cell>,
    ) -> Self {
        let values = rows.filter(|&row| input.rows.kinds[row] == 0);
        cells.clear();
        cells.extend(values.map(|row| (table_rows[row], row as u32)));
        cells.sort_unstable();
        Self { input, first_scalar: cells.partition_point(|cell| cell.0 != SCALAR), cells }
    }

    /// The values that are in no table.
    pub fn scalars(self) -> TableRow<'a> {
        TableRow { input: self.input, cells: &self.cells[self.first_scalar..] }
    }

    /// The other values, by their index.
    pub fn table_rows(self) -> impl Iterator<Item = TableRow<'a>> {
        let by_row = self.cells[..self.first_scalar].chunk_by(|a, b| a.0 == b.0);
        by_row.map(move |cells| TableRow { input: self.input, cells })
    }
}

/// The values of a [`Poll`] that have the same index, or its scalars.
#[derive(Clone, Copy)]
pub struct TableRow<'a> {
    input: &'a Input,
    cells: &'a [Cell],
}

impl<'a> TableRow<'a> {
    /// One for each column that the poll has read, null or not.
    #[inline]
    pub fn values(self) -> impl ExactSizeIterator<Item = Row<'a>> {
        let Input { rows: batch, clock_offset, .. } = self.input;
        self.cells.iter().map(move |&(_, row)| Row {
            record: Record { batch, row: row as usize },
            clock_offset: *clock_offset,
        })
    }

    /// The value of this name.
    #[inline]
    pub fn get(self, name: &str) -> Option<Row<'a>> {
        self.values().find(|row| row.name() == Some(name))
    }
}
