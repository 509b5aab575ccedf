//! A request that waits to be sent.

use std::cell::Cell;
use std::rc::Rc;

use trapline_model::time::Micros;

use crate::shard::inventory::Context;

pub trait Request {
    fn write_pdu(&self, request_id: i32, out: &mut Vec<u8>);
}

/// How a request is made. Only those that agree on it can be packed together.
#[derive(Clone, PartialEq)]
pub struct RequestOptions {
    pub timeout: Micros,
    pub retries: u8,
    pub context: Option<Rc<Context>>,
}

pub struct Job<R> {
    pub request: R,
    pub options: RequestOptions,
    /// How often a v3 agent has asked for it to be sent differently.
    pub reports: u8,
    /// Present if it is a part of a request that timed out. That has used up the retries.
    pub split: Option<Rc<Split>>,
}

/// Shared by the parts of a request that timed out, perhaps because one OID hangs the agent.
pub struct Split {
    /// When the whole was first sent.
    pub since: Micros,
    /// A part that times out is split again only if another was answered, so that silence costs one
    /// round of parts and no more.
    pub answered: Cell<bool>,
}

impl<R> Job<R> {
    pub fn new(request: R, options: RequestOptions) -> Self {
        Self { request, options, reports: 0, split: None }
    }
}
