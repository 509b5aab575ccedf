//! What a request is for, and the parts that a poll works with.

use std::rc::Rc;

use trapline_model::time::Now;
use trapline_snmp::{Get, Walk};

use super::walk::SharedWalk;
use super::want::{PollId, Want};
use crate::shard::ids::AgentId;
use crate::shard::inventory::{Inventory, Routine};
use crate::shard::pipeline::Pipeline;
use crate::shard::query::QueryStep;
use crate::shard::transport::{Job, Request, RequestOptions, Transport};

pub enum Work {
    Get(Get<Want>),
    Routine(PollId, Rc<Routine>),
    Walk(Box<SharedWalk>),
    Probe(Box<Probe>),
    /// For a person, and for no poll.
    Query(Box<QueryStep>),
}

/// Looks whether there is a value below each of some of an identification's roots.
pub struct Probe {
    pub poll: PollId,
    /// The position of the root that is the walk's first column. The others follow it.
    pub first: usize,
    pub count: usize,
    pub walk: Walk,
}

impl Request for Work {
    #[inline]
    fn write_pdu(&self, request_id: i32, out: &mut Vec<u8>) {
        match self {
            Self::Get(get) => get.write_pdu(request_id, out),
            Self::Routine(_, routine) => routine.get.write_pdu(request_id, out),
            Self::Walk(shared) => shared.walk.write_pdu(request_id, out),
            Self::Query(query) => query.write_pdu(request_id, out),
            Self::Probe(probe) => probe.walk.write_pdu(request_id, out),
        }
    }
}

/// The poller looks things up in the first, and gives requests and rows to the others.
pub struct Env<'a> {
    pub now: Now,
    pub inventory: &'a mut Inventory,
    pub transport: &'a mut Transport<Work>,
    pub pipeline: &'a mut Pipeline,
}

impl Env<'_> {
    pub fn submit(&mut self, agent: AgentId, work: Work, options: &RequestOptions) {
        self.transport.submit(agent, Job::new(work, options.clone()));
    }

    pub fn name_of(&self, agent: AgentId) -> &str {
        self.inventory.agents.get(agent).map_or("", |agent| &agent.name)
    }
}
