//! The GET that most polls are: all of one monitor's variables, in a request of their own.
//!
//! It is made once for the monitor. Where it is packed with others, split or not simply answered,
//! its wants are listed and go the way of any others.

use std::rc::Rc;

use trapline_snmp::{RoutineGet, fit_one_request};

use crate::shard::values::Object;

pub struct Routine {
    pub get: RoutineGet,
    pub variables: Rc<[Rc<Object>]>,
    /// Present if it travels before the variables, whether or not it is one of them.
    pub uptime: Option<Rc<Object>>,
    /// Where sysUpTime stands in the request, and where the variables begin.
    pub uptime_at: Option<usize>,
    pub variables_at: usize,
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
}
