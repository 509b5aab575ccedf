//! One variable that a poll asks for.

use std::rc::Rc;

use trapline_snmp::{Miss, Wanted};

use crate::shard::inventory::Routine;
use crate::shard::values::Object;

/// Names one poll, so that the replies to one that was cancelled are known.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct PollId {
    pub slot: u32,
    pub number: u32,
}

pub struct Want {
    pub poll: PollId,
    pub role: Role,
    pub missing: bool,
    pub object: Rc<Object>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// A position in the monitor's `get`.
    Variable(u16),
    /// The same, asked for with or without its last 0 after it was missing for that reason.
    Respelled(u16, Miss),
    /// The root of a walk that found nothing below it.
    Root,
    /// The same for a position among the columns of the monitor's table.
    Lookup(u16),
    Uptime,
    SysObjectId,
    SysDescr,
    /// A position among an identification's roots, below which a walk found nothing.
    Presence(u32),
}

impl Wanted for Want {
    fn oid(&self) -> &[u8] {
        self.object.oid.ber()
    }

    fn known_missing(&self) -> bool {
        self.missing
    }

    #[inline]
    fn has_oid_of(&self, other: &Self) -> bool {
        self.object == other.object
    }
}

pub fn wants_of(routine: &Routine, poll: PollId) -> Vec<Want> {
    let uptime = routine.uptime.iter().map(|object| (Role::Uptime, object));
    let all = uptime.chain((0..).map(Role::Variable).zip(&*routine.variables));
    all.map(|(role, object)| Want { poll, role, missing: false, object: object.clone() }).collect()
}
