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
}

pub(crate) enum Place {
    Own { instance: Box<Instance>, _count: Option<OwnCount> },
    Shared(SharedUse),
}

impl FilterInstance {
    pub(crate) fn new(place: Place, max_output: u64) -> Self {
        Self { place, max_output }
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

    /// `series` has a number for each row.
    pub fn process(&mut self, now: Now, rows: &Batch, series: &[u32]) -> Result<Verdict, Fault> {
        let answer = self.call(|instance| instance.process(now, rows, series))?;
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
