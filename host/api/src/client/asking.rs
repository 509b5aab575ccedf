//! The calls that ask a device, and explain an agent.

use trapline_control::{Explanation, Polled, Read, ReadRequest};

use super::error::Result;
use super::reply::Reply;
use super::request::{Request, named};
use super::transport::Client;

impl Client {
    pub fn read_agent(
        &self,
        name: &str,
        request: &ReadRequest,
        with_snmprec: bool,
    ) -> Result<Reply<Read>> {
        let agent = named("agents", name)?;
        let request = match request {
            ReadRequest::Get(oids) => Request::post(agent + "/get").with("oids", oids.join(",")),
            ReadRequest::Walk { oid, after, limit } => Request::post(agent + "/walk")
                .with("oid", oid)
                .with("limit", limit)
                .with_any("after", after.as_ref()),
        };
        self.call(request.with("snmprec", with_snmprec))
    }

    /// It waits for the polls.
    pub fn poll_agent(&self, name: &str, monitor: Option<&str>) -> Result<Reply<Polled>> {
        self.call(Request::post(named("agents", name)? + "/poll").with_any("monitor", monitor))
    }

    pub fn explain_agent(&self, name: &str) -> Result<Reply<Explanation>> {
        self.call(Request::get(named("agents", name)? + "/explain"))
    }
}
