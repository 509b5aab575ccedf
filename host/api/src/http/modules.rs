//! The routes that deploy and inspect modules.

use std::time::Duration;

use axum::extract::State;
use axum::http::StatusCode;
use trapline_control::{Deployed, LimitChanges, ModuleError, ModuleInspection};
use trapline_model::units::{parse_duration, parse_size};
use trapline_sandbox::LogLine;

use super::extract::{Named, Parameters, Upload};
use super::handler::{Reply, Shared, blocking, json_reply};
use super::operation::{Content, Operation, json};
use super::parameter::{Parameter, Shape};
use super::problem::Problem;
use crate::messages::{List, RemovedModule};

const SHADOW: Parameter =
    Parameter::new("shadow", Shape::Flag, "The candidate, and not the version in use");
const DIGEST: Parameter =
    Parameter::new("digest", Shape::Text, "Only if the version that it acts on has this digest");
const MEMORY: Parameter = Parameter::new("memory", Shape::Text, "a size from 1MiB to 4GiB");
const OUTPUT: Parameter = Parameter::new("output", Shape::Text, "a size from 1KiB to 1GiB");
const TIME: Parameter = Parameter::new("time", Shape::Text, "a duration from 20ms to 10s");
const LOG_RATE: Parameter = Parameter::new("log-rate", Shape::Number(0, 1000), "Lines a second");

pub(super) fn operations() -> Vec<Operation> {
    vec![
        Operation::get("/v1/modules", list)
            .named("listModules", "Every filter and formatter")
            .gives(200, json::<List<ModuleInspection>>()),
        Operation::get("/v1/modules/{name}", inspect)
            .named(
                "getModule",
                "A module's versions, uses, cost and faults, and how its shadow differs",
            )
            .gives(200, json::<ModuleInspection>()),
        Operation::put("/v1/modules/{name}", deploy)
            .named("deployModule", "Check a WebAssembly component, and put it to work")
            .with(&[SHADOW, MEMORY, TIME, OUTPUT, LOG_RATE])
            .takes(Content::Binary)
            .gives(200, json::<Deployed>())
            .refuses(&[409, 422]),
        Operation::delete("/v1/modules/{name}", remove)
            .named("removeModule", "Remove every deployed version, or only the shadow")
            .with(&[SHADOW, DIGEST])
            .gives(200, json::<RemovedModule>())
            .refuses(&[409, 422]),
        Operation::get("/v1/modules/{name}/logs", logs)
            .named("getModuleLog", "The latest 200 lines that a module has logged")
            .with(&[SHADOW])
            .gives(200, json::<List<LogLine>>())
            .refuses(&[409]),
        Operation::post("/v1/modules/{name}/promote", promote)
            .named("promoteModule", "Make the shadow the version in use")
            .with(&[DIGEST])
            .gives(200, json::<Deployed>())
            .refuses(&[409, 422]),
        Operation::post("/v1/modules/{name}/rollback", roll_back)
            .named("rollBackModule", "Discard the version in use, and go back to the one before")
            .with(&[DIGEST])
            .gives(200, json::<Deployed>())
            .refuses(&[409, 422]),
    ]
}

impl From<ModuleError> for Problem {
    fn from(error: ModuleError) -> Self {
        const REFUSED: StatusCode = StatusCode::UNPROCESSABLE_ENTITY;
        match error {
            ModuleError::Load(cause) => Self::new(REFUSED, &cause).of_check(cause.check()),
            ModuleError::Unfit(check, faults) => Self::of_fields(REFUSED, &faults).of_check(check),
            ModuleError::Name(rule) => Self::of_parameter("name", rule),
            ModuleError::NotFound(_) => Self::new(StatusCode::NOT_FOUND, error),
            ModuleError::Conflict(_) => Self::new(StatusCode::CONFLICT, error),
            ModuleError::Apply(cause) => cause.into(),
        }
    }
}

fn limits(parameters: &Parameters) -> Result<LimitChanges, Problem> {
    let size = |limit: Parameter, range: std::ops::RangeInclusive<u64>| {
        parameters.parsed(limit, limit.about, |text| {
            parse_size(text).ok().filter(|size| range.contains(size))
        })
    };
    let times = Duration::from_millis(20)..=Duration::from_secs(10);
    Ok(LimitChanges {
        memory: size(MEMORY, 1 << 20..=4 << 30)?,
        output: size(OUTPUT, 1 << 10..=1 << 30)?,
        time: parameters.parsed(TIME, TIME.about, |text| {
            parse_duration(text).ok().filter(|time| times.contains(time))
        })?,
        log_rate: parameters.number(LOG_RATE)?.map(|rate| rate as u32),
    })
}

async fn deploy(
    State(control): Shared,
    Named(name): Named,
    parameters: Parameters,
    Upload(body): Upload,
) -> Reply {
    let (limits, shadow) = (limits(&parameters)?, parameters.flag(SHADOW)?);
    blocking(move || json_reply(&control.deploy(&name, &body, limits, shadow)?)).await
}

async fn promote(State(control): Shared, Named(name): Named, parameters: Parameters) -> Reply {
    blocking(move || json_reply(&control.promote(&name, parameters.text(DIGEST).as_deref())?)).await
}

async fn roll_back(State(control): Shared, Named(name): Named, parameters: Parameters) -> Reply {
    blocking(move || json_reply(&control.roll_back(&name, parameters.text(DIGEST).as_deref())?))
        .await
}

async fn remove(State(control): Shared, Named(name): Named, parameters: Parameters) -> Reply {
    let shadow = parameters.flag(SHADOW)?;
    blocking(move || {
        control.remove_module(&name, shadow, parameters.text(DIGEST).as_deref())?;
        json_reply(&RemovedModule { name, shadow })
    })
    .await
}

async fn list(State(control): Shared) -> Reply {
    blocking(move || json_reply(&List { items: control.inspect_modules() })).await
}

async fn inspect(State(control): Shared, Named(name): Named) -> Reply {
    blocking(move || json_reply(&control.inspect_module(&name)?)).await
}

async fn logs(State(control): Shared, Named(name): Named, parameters: Parameters) -> Reply {
    let shadow = parameters.flag(SHADOW)?;
    blocking(move || json_reply(&List { items: control.module_log(&name, shadow)? })).await
}
