use trapline_model::Batch;
use trapline_model::time::{Micros, Now};

use crate::error::Fault;
use crate::instance::Instance;
use crate::sharing::{OwnCount, SharedUse};
use crate::verdict::Verdict;

/// One use of a filter, in an instance of its own or in one that it shares with other uses on the
/// same thread. `wit/filter.wit` describes its calls.
pub struct FilterInstance {
    place: Place,
    max_output: u64,
    sees_table_rows: bool,
}

/// Which rows of a batch belong together. Both lists have one item for each row.
#[derive(Clone, Copy, Debug, Default)]
pub struct Grouping<'a> {
    /// Rows of one poll are next to each other.
    pub polls: &'a [u32],
    /// Numbered densely from 0 through the batch.
    pub table_rows: &'a [u32],
}

impl Grouping<'_> {
    /// The table row of a scalar, a failure or a recovery.
    pub const SCALAR: u32 = u32::MAX;
}

pub(crate) enum Place {
    Own { instance: Box<Instance>, _count: Option<OwnCount> },
    Shared(SharedUse),
}

impl FilterInstance {
    pub(crate) fn new(place: Place, max_output: u64, sees_table_rows: bool) -> Self {
        Self { place, max_output, sees_table_rows }
    }

    fn call<T>(
        &mut self,
        call: impl FnOnce(&mut Instance) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        match &mut self.place {
            Place::Own { instance, .. } => call(instance),
            Place::Shared(shared) => shared.call(call),
        }
    }

    /// `series` has a number for each row. `grouping` is empty unless the module
    /// [sees table rows](crate::Module::sees_table_rows).
    pub fn process(
        &mut self,
        now: Now,
        rows: &Batch,
        series: &[u32],
        grouping: Grouping<'_>,
    ) -> Result<Verdict, Fault> {
        let grouping = Some(grouping).filter(|all| self.sees_table_rows && !all.polls.is_empty());
        let answer = self.call(|instance| instance.process(now, rows, series, grouping))?;
        Verdict::check(answer, rows.len(), self.max_output)
    }

    pub fn wake(&mut self, now: Micros, closing: bool) -> Result<Verdict, Fault> {
        Verdict::check(self.call(|instance| instance.wake(now, closing))?, 0, self.max_output)
    }

    pub fn retire(&mut self, now: Micros, series: &[u32]) -> Result<Verdict, Fault> {
        Verdict::check(self.call(|instance| instance.retire(now, series))?, 0, self.max_output)
    }

    pub fn snapshot(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        self.call(Instance::snapshot)
    }

    pub fn restore(&mut self, snapshot: &[u8]) -> Result<(), Fault> {
        self.call(|instance| instance.restore(snapshot))?
    }
}
