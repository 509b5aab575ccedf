//! The GET that most polls are: all of one monitor's variables, in a request of their own.
//!
//! It is made once for the monitor. Where it is packed with others, split or not simply answered,
//! its wants are listed and go the way of any others.

use std::rc::Rc;

use trapline_model::time::Now;
use trapline_snmp::{Get, RoutineGet, WireValue, fit_one_request};

use super::objects::Object;
use super::polling::{PollId, Role, Want};
use super::requests::Manner;
use super::rows::{Delivery, Found, Slot};
use super::{AgentId, Shard};

pub struct Routine {
    pub get: RoutineGet,
    variables: Rc<[Rc<Object>]>,
    /// Present if it travels before the variables, whether or not it is one of them.
    uptime: Option<Rc<Object>>,
    /// Where sysUpTime stands in the request, and where the variables begin.
    uptime_at: Option<usize>,
    variables_at: usize,
}

impl Routine {
    /// None if there are no variables, or too many for one datagram.
    pub fn new(variables: &Rc<[Rc<Object>]>, uptime: Option<Rc<Object>>) -> Option<Rc<Self>> {
        let begins_with_uptime = variables.first()?.is_uptime;
        let before = uptime.iter().filter(|_| !begins_with_uptime);
        let asked = || before.clone().chain(&**variables);
        let oids = || asked().map(|object| object.oid.ber());
        let (get, variables_at) = (RoutineGet::new(oids()), before.clone().count());
        let uptime_at = asked().position(|object| object.is_uptime);
        fit_one_request(oids(), usize::MAX).then(|| {
            Rc::new(Self { get, variables: variables.clone(), uptime, uptime_at, variables_at })
        })
    }

    pub fn want_count(&self) -> usize {
        usize::from(self.uptime.is_some()) + self.variables.len()
    }

    pub fn wants(&self, poll: PollId) -> Vec<Want> {
        let uptime = self.uptime.iter().map(|object| (Role::Uptime, object));
        let all = uptime.chain((0..).map(Role::Variable).zip(&*self.variables));
        all.map(|(role, object)| Want { poll, role, missing: false, object: object.clone() })
            .collect()
    }

    /// The same request.
    pub fn to_get(&self, poll: PollId) -> Get<Want> {
        Get::whole(self.wants(poll))
    }
}

impl Shard {
    /// `values` are those of all its OIDs.
    pub(super) fn file_routine(
        &mut self,
        now: Now,
        id: AgentId,
        (poll, routine): (PollId, &Routine),
        manner: &Manner,
        values: &[WireValue<'_>],
    ) {
        if let Some(at) = routine.uptime_at {
            self.note_uptime(now, id, manner.context.as_deref(), Ok(values[at]));
        }
        let variables = routine.variables.iter().zip(&values[routine.variables_at..]).enumerate();
        let found = variables.map(|(position, (object, &wire))| Found {
            object,
            wire,
            slot: Slot::Variable(position),
        });
        self.file_values(now, id, Delivery::whole(now, poll), found);
        self.settle(now, id, poll, routine.want_count() as u32);
        self.tend_stream(now, poll.monitor);
    }
}
