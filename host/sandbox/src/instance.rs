//! A running instance of a filter, and its calls. An error from any of them has ended it.

use trapline_model::Batch;
use trapline_model::time::{Micros, Now};

use crate::bindings::{borrow, computing, filtering};
use crate::capacity::Permit;
use crate::error::Fault;
use crate::filter::Grouping;
use crate::guest::{Guest, SLOW_CALL_TIME};
use crate::log::shorten;

pub(crate) struct Instance {
    pub guest: Guest,
    pub exports: filtering::Guest,
    pub computing: Option<computing::Guest>,
    /// None for one that lasts only through a check.
    pub _permit: Option<Permit>,
}

/// The inner error is a refusal, after which the instance still works.
type Answer = Result<Result<(), Fault>, Fault>;

fn refusal(answer: Result<(), String>) -> Result<(), Fault> {
    answer.map_err(|why| Fault::Refused(shorten(why)))
}

impl Instance {
    pub fn configure(&mut self, json: &str) -> Answer {
        let time = self.guest.time_for_state(0);
        self.guest.call_within(time, |store| self.exports.call_configure(store, json)).map(refusal)
    }

    pub fn process(
        &mut self,
        now: Now,
        rows: &Batch,
        series: &[u32],
        grouping: Option<Grouping<'_>>,
    ) -> Result<filtering::Verdict, Fault> {
        let input = filtering::Input {
            now: now.steady,
            clock_offset: now.offset,
            series,
            rows: borrow(rows),
        };
        self.guest.call_on_rows(rows.len(), |store| match self.computing.as_ref().zip(grouping) {
            Some((computing, Grouping { polls, table_rows })) => computing.call_process_polls(
                store,
                input,
                computing::Grouping { polls, table_rows },
            ),
            None => self.exports.call_process(store, input),
        })
    }

    /// It is of no more use after a refusal either.
    pub fn names_after(&mut self, names: &[String]) -> Result<Option<Vec<String>>, Fault> {
        let Some(computing) = &self.computing else { return Ok(None) };
        let names = Vec::from_iter(names.iter().map(String::as_str));
        self.guest
            .call_within(SLOW_CALL_TIME, |store| computing.call_names_after(store, &names))?
            .map_err(|why| Fault::Refused(shorten(why)))
    }

    pub fn wake(&mut self, now: Micros, closing: bool) -> Result<filtering::Verdict, Fault> {
        let time = if closing { self.guest.time_for_state(0) } else { self.guest.limits().time };
        self.guest.call_within(time, |store| self.exports.call_wake(store, now, closing))
    }

    pub fn retire(&mut self, now: Micros, series: &[u32]) -> Result<filtering::Verdict, Fault> {
        self.guest.call(|store| self.exports.call_retire(store, now, series))
    }

    pub fn snapshot(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        let time = self.guest.time_for_state(0);
        self.guest.call_within(time, |store| self.exports.call_snapshot(store))
    }

    pub fn restore(&mut self, snapshot: &[u8]) -> Answer {
        let time = self.guest.time_for_state(snapshot.len());
        self.guest
            .call_within(time, |store| self.exports.call_restore(store, snapshot))
            .map(refusal)
    }
}
