//! The routes that tell how agents are doing, try one, and import many.

use axum::extract::State;
use trapline_config::Problems;
use trapline_control::{
    AgentCheck, AgentState, AgentStatus, ApplyError, Fleet, Imported, Search, Sender,
};
use trapline_discovery::{Inventory, Options};

use super::extract::{ChangeOptions, Conditional, Named, Parameters, Upload};
use super::handler::{Reply, Shared, blocking, json_reply};
use super::operation::{Content, Operation, json};
use super::parameter::{DETAIL, DRY_RUN, IF_MATCH, LIMIT, Parameter, Shape};
use crate::messages::List;

const WORDS: Parameter = Parameter::new(
    "q",
    Shape::Text,
    "Words to find in names, addresses, groups, credentials and labels",
);
const STATE: Parameter = Parameter::new(
    "state",
    Shape::Word(&["up", "down", "unknown", "elsewhere", "paused"]),
    "Only these",
);
const STATES: [AgentState; 5] = [
    AgentState::Up,
    AgentState::Down,
    AgentState::Unknown,
    AgentState::Elsewhere,
    AgentState::Paused,
];
const SORT: Parameter =
    Parameter::new("sort", Shape::Word(&["name", "rtt"]), "With `rtt`, the slowest first");
const OFFSET: Parameter = Parameter::new("offset", Shape::Number(0, 2_000_000), "How many to skip");
const VALUES: Parameter =
    Parameter::new("values", Shape::Flag, "With false, the values are left out");
const CREDENTIAL: Parameter =
    Parameter::new("credential", Shape::Text, "That of the rows that name none");
const CHARSET: Parameter =
    Parameter::new("charset", Shape::Text, "The character set of the file; UTF-8 by default");

pub(super) fn operations() -> Vec<Operation> {
    vec![
        Operation::get("/v1/fleet", search)
            .named("searchAgents", "Agents with their state, round-trip time and latest error")
            .with(&[WORDS, STATE, SORT, LIMIT, OFFSET])
            .gives(200, json::<Fleet>()),
        Operation::get("/v1/agents/{name}/status", status)
            .named("getAgentStatus", "One agent's state, monitors and latest values")
            .with(&[VALUES])
            .gives(200, json::<AgentStatus>()),
        Operation::post("/v1/agents/{name}/check", check)
            .named("checkAgent", "Try an agent's credential on the device, and say what is wrong")
            .gives(200, json::<AgentCheck>()),
        Operation::get("/v1/senders", senders)
            .named("listSenders", "Addresses that send traps and are no agent's, the latest first")
            .gives(200, json::<List<Sender>>()),
        Operation::post("/v1/import", import)
            .named("importAgents", "Add the agents of a CSV file, all or nothing")
            .with(&[CREDENTIAL, CHARSET, DRY_RUN, DETAIL, IF_MATCH])
            .takes(Content::Text("text/csv"))
            .gives(200, json::<Imported>())
            .refuses(&[412, 422]),
    ]
}

async fn search(State(control): Shared, parameters: Parameters) -> Reply {
    let search = Search {
        words: parameters.text(WORDS).unwrap_or_default(),
        state: parameters.choice(STATE)?.map(|position| STATES[position]),
        slowest_first: parameters.choice(SORT)? == Some(1),
        offset: parameters.number(OFFSET)?.unwrap_or(0),
        limit: parameters.limit()?,
    };
    blocking(move || json_reply(&control.fleet(search))).await
}

async fn status(State(control): Shared, Named(name): Named, parameters: Parameters) -> Reply {
    let with_values = parameters.text(VALUES).is_none() || parameters.flag(VALUES)?;
    let work = move || json_reply(&control.agent_status(&name, with_values)?);
    if with_values { super::asking::look(work).await } else { blocking(work).await }
}

async fn check(State(control): Shared, Named(name): Named) -> Reply {
    blocking(move || json_reply(&control.check_agent(&name)?)).await
}

async fn senders(State(control): Shared) -> Reply {
    blocking(move || json_reply(&List { items: control.senders() })).await
}

async fn import(
    State(control): Shared,
    parameters: Parameters,
    ChangeOptions(options): ChangeOptions,
    Conditional(condition): Conditional,
    Upload(file): Upload,
) -> Reply {
    blocking(move || {
        let [credential, charset] =
            [CREDENTIAL, CHARSET].map(|one| parameters.text(one).filter(|name| !name.is_empty()));
        let (credential, charset) = (credential.as_deref(), charset.as_deref());
        let inventory = Inventory::read(&file, Options { credential, charset });
        drop(file);
        let inventory = inventory
            .map_err(|error| ApplyError::from(Problems::one("", format_args!("{error:#}"))))?;
        json_reply(&control.import(inventory, &condition, &options)?)
    })
    .await
}
