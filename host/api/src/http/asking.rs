//! The routes that ask a device, and that tell what has become of its values and traps.

use axum::extract::State;
use axum::http::StatusCode;
use tokio::sync::Semaphore;
use trapline_control::{
    AgentColumns, AgentValues, Explanation, Polled, Read, ReadError, ReadRequest, RecentPage,
};
use trapline_delivery::TailFilter;

use super::extract::{Named, Parameters};
use super::handler::{Reply, Shared, blocking, json_reply};
use super::operation::{Operation, json};
use super::parameter::{LIMIT, Parameter, Shape};
use super::problem::Problem;

/// Each holds a thread while it waits for a device. One more is refused.
static WAITING_FOR_DEVICES: Semaphore = Semaphore::const_new(16);
/// Each may make a reply of many megabytes. One more waits.
static LOOKS: Semaphore = Semaphore::const_new(8);
const KINDS: [&str; 2] = ["trap", "unreachable"];

const OIDS: Parameter =
    Parameter::new("oids", Shape::Text, "Up to 100 names or numbers, with commas between")
        .required();
const OID: Parameter = Parameter::new("oid", Shape::Text, "A name or numbers").required();
const AFTER: Parameter = Parameter::new("after", Shape::Text, "The `next` of the reply before");
const MOST: Parameter =
    Parameter::new("limit", Shape::Number(1, 10_000), "How many; 1,000 by default");
const SNMPREC: Parameter =
    Parameter::new("snmprec", Shape::Flag, "Also give the lines of a .snmprec file");
const MONITOR: Parameter = Parameter::new("monitor", Shape::Text, "Only this one");
const KIND: Parameter = Parameter::new("kind", Shape::Word(&KINDS), "Only this kind");
const AGENTS: Parameter = Parameter::new("agent", Shape::Text, "A glob");
const MONITORS: Parameter = Parameter::new("monitor", Shape::Text, "A glob");
const WORDS: Parameter =
    Parameter::new("q", Shape::Text, "Words to find in names, messages, labels and varbinds");

pub(super) fn operations() -> Vec<Operation> {
    vec![
        Operation::post("/v1/agents/{name}/get", get)
            .named("readVariables", "Read variables from the device now")
            .with(&[OIDS, SNMPREC])
            .gives(200, json::<Read>())
            .refuses(&[409, 422, 429]),
        Operation::post("/v1/agents/{name}/walk", walk)
            .named("walkSubtree", "Read a subtree from the device now, a page at a time")
            .with(&[OID, AFTER, MOST, SNMPREC])
            .gives(200, json::<Read>())
            .refuses(&[409, 422, 429]),
        Operation::post("/v1/agents/{name}/poll", poll)
            .named("pollAgent", "Poll an agent now, and wait for the polls")
            .with(&[MONITOR])
            .gives(200, json::<Polled>())
            .refuses(&[409, 429]),
        Operation::get("/v1/agents/{name}/explain", explain)
            .named("explainAgent", "Which monitors serve an agent and why, and where its values go")
            .gives(200, json::<Explanation>()),
        Operation::get("/v1/agents/{name}/values", values)
            .named("getAgentValues", "An agent's latest values, with their labels and rates")
            .with(&[MONITOR])
            .gives(200, json::<AgentValues>()),
        Operation::get("/v1/agents/{name}/columns", columns)
            .named("getAgentColumns", "An agent's latest values by column, which is much shorter")
            .with(&[MONITOR])
            .gives(200, json::<AgentColumns>()),
        Operation::get("/v1/recent", recent)
            .named("searchRecent", "Recent traps and failed polls, the latest first")
            .with(&[KIND, AGENTS, MONITORS, WORDS, LIMIT])
            .gives(200, json::<RecentPage>()),
    ]
}

impl From<ReadError> for Problem {
    fn from(error: ReadError) -> Self {
        match error {
            ReadError::Refused(error) => error.into(),
            ReadError::Formatter(_) => Self::internal(error),
        }
    }
}

/// The place is held until the work ends, also when the client has gone.
async fn ask_device(work: impl FnOnce() -> Reply + Send + 'static) -> Reply {
    let place = WAITING_FOR_DEVICES.try_acquire().map_err(|_| {
        Problem::new(StatusCode::TOO_MANY_REQUESTS, "too many devices are being asked; try again")
    })?;
    blocking(move || (work(), place).0).await
}

pub(super) async fn look(work: impl FnOnce() -> Reply + Send + 'static) -> Reply {
    let place = LOOKS.acquire().await.map_err(Problem::internal)?;
    blocking(move || (work(), place).0).await
}

fn given(parameters: &Parameters, parameter: Parameter) -> Option<String> {
    parameters.text(parameter).filter(|text| !text.trim().is_empty())
}

fn required(parameters: &Parameters, parameter: Parameter) -> Result<String, Problem> {
    given(parameters, parameter).ok_or_else(|| Problem::of_parameter(parameter.name, "is required"))
}

async fn get(State(control): Shared, Named(name): Named, parameters: Parameters) -> Reply {
    let (oids, with_snmprec) = (required(&parameters, OIDS)?, parameters.flag(SNMPREC)?);
    let oids = oids.split(',').map(str::trim).filter(|oid| !oid.is_empty());
    let request = ReadRequest::Get(oids.map(String::from).collect());
    ask_device(move || json_reply(&control.read_agent(&name, &request, with_snmprec)?)).await
}

async fn walk(State(control): Shared, Named(name): Named, parameters: Parameters) -> Reply {
    let request = ReadRequest::Walk {
        oid: required(&parameters, OID)?.trim().into(),
        after: given(&parameters, AFTER),
        limit: parameters.number(MOST)?.unwrap_or(1_000),
    };
    let with_snmprec = parameters.flag(SNMPREC)?;
    ask_device(move || json_reply(&control.read_agent(&name, &request, with_snmprec)?)).await
}

async fn poll(State(control): Shared, Named(name): Named, parameters: Parameters) -> Reply {
    let monitor = given(&parameters, MONITOR);
    ask_device(move || json_reply(&control.poll_agent(&name, monitor.as_deref())?)).await
}

async fn explain(State(control): Shared, Named(name): Named) -> Reply {
    blocking(move || json_reply(&control.explain_agent(&name)?)).await
}

async fn values(State(control): Shared, Named(name): Named, parameters: Parameters) -> Reply {
    let monitor = given(&parameters, MONITOR);
    look(move || json_reply(&control.agent_values(&name, monitor.as_deref())?)).await
}

async fn columns(State(control): Shared, Named(name): Named, parameters: Parameters) -> Reply {
    let monitor = given(&parameters, MONITOR);
    look(move || json_reply(&control.agent_columns(&name, monitor.as_deref())?)).await
}

async fn recent(State(control): Shared, parameters: Parameters) -> Reply {
    let filter = TailFilter {
        monitor: given(&parameters, MONITORS),
        agent: given(&parameters, AGENTS),
        kind: parameters.choice(KIND)?.map(|position| KINDS[position].into()),
    };
    let (words, limit) = (given(&parameters, WORDS).unwrap_or_default(), parameters.limit()?);
    look(move || json_reply(&control.recent(&filter, &words, limit)?)).await
}
