//! The routes for the alarms that stand. Their rules are entries of the configuration.

use axum::Extension;
use axum::extract::State;
use axum::http::StatusCode;
use trapline_control::{AlarmSearch, Caller, StandingAlarm, StandingAlarms};
use trapline_model::Severity;

use super::extract::{Named, Parameters};
use super::handler::{Reply, Shared, blocking, json_reply};
use super::operation::{Operation, json};
use super::parameter::{Parameter, Shape};
use super::problem::Problem;
use crate::messages::List;

const WORDS: Parameter =
    Parameter::new("q", Shape::Text, "Words to find in names, agents, messages and labels");
const NAME: Parameter = Parameter::new("name", Shape::Text, "Only the alarms of this rule");
const AGENT: Parameter = Parameter::new("agent", Shape::Text, "Only those of this agent");
const SEVERITY: Parameter = Parameter::new(
    "severity",
    Shape::Word(&["critical", "major", "minor", "warning", "info"]),
    "Only those that are at least so grave",
);
const LIMIT: Parameter = Parameter::new("limit", Shape::Number(1, 3_000_000), "By default, all");
const OFFSET: Parameter = Parameter::new("offset", Shape::Number(0, 3_000_000), "How many to skip");
const INDEX: Parameter =
    Parameter::new("index", Shape::Text, "Only that of this row or key; by default, all");

pub(super) fn operations() -> Vec<Operation> {
    vec![
        Operation::get("/v1/alarms", list)
            .named("listStandingAlarms", "The alarms that stand, the gravest first")
            .with(&[WORDS, NAME, AGENT, SEVERITY, LIMIT, OFFSET])
            .gives(200, json::<StandingAlarms>()),
        Operation::post("/v1/alarms/{name}/clear", clear)
            .named("clearAlarm", "End an agent's standing alarms of this name by hand")
            .with(&[AGENT.required(), INDEX])
            .gives(200, json::<List<StandingAlarm>>()),
    ]
}

async fn list(State(control): Shared, given: Parameters) -> Reply {
    let search = AlarmSearch {
        words: given.text(WORDS).unwrap_or_default(),
        name: given.text(NAME),
        agent: given.text(AGENT),
        severity: given.choice(SEVERITY)?.map(|position| Severity::ALL[position].1),
        offset: given.number(OFFSET)?.unwrap_or(0),
        limit: given.number(LIMIT)?,
    };
    blocking(move || json_reply(&control.standing_alarms(&search))).await
}

async fn clear(
    State(control): Shared,
    Extension(caller): Extension<Caller>,
    Named(name): Named<String>,
    given: Parameters,
) -> Reply {
    let agent =
        given.text(AGENT).ok_or_else(|| Problem::of_parameter(AGENT.name, "is required"))?;
    blocking(move || {
        let index = given.text(INDEX);
        let items = control.clear_alarms((&name, &agent, index.as_deref()), &caller.name)?;
        if items.is_empty() {
            let place = if control.cluster_status().clustered { " on this node" } else { "" };
            let detail = format!("no such alarm {name} stands for agent {agent}{place}");
            return Err(Problem::new(StatusCode::NOT_FOUND, detail));
        }
        json_reply(&List { items })
    })
    .await
}
