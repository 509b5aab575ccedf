//! The calls for scans and sources.

use trapline_control::{Discovered, DiscoveryRequest, ScanProgress, SourceStatus};

use super::error::Result;
use super::reply::Reply;
use super::request::{Request, named};
use super::transport::Client;
use crate::messages::ScanEvent;

impl Client {
    /// Blocks until the scan has ended. The inner error says why it has changed nothing.
    pub fn discover(
        &self,
        request: &DiscoveryRequest,
        dry_run: bool,
        mut watch: impl FnMut(ScanProgress),
    ) -> Result<std::result::Result<Discovered, String>> {
        let body = self.to_json(request)?;
        let mut events =
            self.stream(Request::post("/v1/discover").with("dry-run", dry_run).body(&body))?;
        while let Some(data) = events.read()? {
            // A line between events, or one that only a newer collector sends.
            match serde_json::from_slice(data) {
                Ok(ScanEvent::Progress(progress)) => watch(progress),
                Ok(ScanEvent::Result(discovered)) => return Ok(Ok(discovered)),
                Ok(ScanEvent::Error(error)) => return Ok(Err(error)),
                Err(_) => {}
            }
        }
        Ok(Err("the collector ended the scan with no result".into()))
    }

    pub fn source_status(&self, name: &str) -> Result<Reply<SourceStatus>> {
        self.call(Request::get(named("sources", name)? + "/status"))
    }

    /// It does not wait for the run.
    pub fn run_source(&self, name: &str, approves: bool) -> Result<Reply<SourceStatus>> {
        self.call(Request::post(
            named("sources", name)? + if approves { "/approve" } else { "/run" },
        ))
    }
}
