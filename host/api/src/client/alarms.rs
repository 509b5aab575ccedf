//! The calls about the alarms that stand.

use trapline_control::{AlarmSearch, StandingAlarm, StandingAlarms};
use trapline_model::Severity;

use super::error::Result;
use super::request::{Request, named};
use super::{Client, Reply};
use crate::messages::List;

impl Client {
    pub fn standing_alarms(&self, search: &AlarmSearch) -> Result<Reply<StandingAlarms>> {
        let AlarmSearch { words, name, agent, severity, offset, limit } = search;
        let request = Request::get("/v1/alarms").with("q", words).with("offset", offset);
        let request = request.with_any("name", name.as_ref()).with_any("agent", agent.as_ref());
        self.call(
            request.with_any("severity", severity.map(Severity::name)).with_any("limit", *limit),
        )
    }

    pub fn clear_alarms(
        &self,
        name: &str,
        agent: &str,
        index: Option<&str>,
    ) -> Result<Reply<List<StandingAlarm>>> {
        let request = Request::post(named("alarms", name)? + "/clear");
        self.call(request.with("agent", agent).with_any("index", index))
    }
}
