//! The routes for the records that outputs have not delivered.

use axum::extract::State;
use axum::http::StatusCode;
use trapline_delivery::{Affected, Backlog, BacklogError};

use super::extract::{Named, Parameters};
use super::handler::{Reply, Shared, blocking, json_reply};
use super::operation::{Operation, json};
use super::parameter::{Parameter, Shape};
use super::problem::Problem;
use crate::messages::List;

const TO: Parameter =
    Parameter::new("to", Shape::Text, "The output that gets the records").required();
const REJECTED: Parameter = Parameter::new("rejected", Shape::Flag, "Only the rejected records");

pub(super) fn operations() -> Vec<Operation> {
    vec![
        Operation::get("/v1/backlogs", list)
            .named("listBacklogs", "The waiting and rejected records of each output and orphan")
            .gives(200, json::<List<Backlog>>()),
        Operation::post("/v1/backlogs/{name}/retry", retry)
            .named("retryBacklog", "Queue an output's rejected records again")
            .gives(200, json::<Affected>())
            .refuses(&[409]),
        Operation::post("/v1/backlogs/{name}/move", give)
            .named("moveBacklog", "Give an orphaned backlog to an output")
            .with(&[TO])
            .gives(200, json::<Affected>())
            .refuses(&[409]),
        Operation::delete("/v1/backlogs/{name}", discard)
            .named("discardBacklog", "Delete a backlog; its records count as dropped")
            .with(&[REJECTED])
            .gives(200, json::<Affected>()),
    ]
}

impl From<BacklogError> for Problem {
    fn from(error: BacklogError) -> Self {
        match error {
            BacklogError::Unknown(_) | BacklogError::NoOutput(_) => {
                Self::new(StatusCode::NOT_FOUND, error)
            }
            BacklogError::NotOrphaned(_) | BacklogError::Orphaned(_) => {
                Self::new(StatusCode::CONFLICT, error)
            }
            _ => Self::internal(error),
        }
    }
}

async fn list(State(control): Shared) -> Reply {
    blocking(move || json_reply(&List { items: control.backlogs() })).await
}

async fn retry(State(control): Shared, Named(name): Named) -> Reply {
    blocking(move || json_reply(&control.change_backlog(|delivery| delivery.retry(&name))?)).await
}

async fn give(State(control): Shared, Named(name): Named, given: Parameters) -> Reply {
    let new = given.text(TO).ok_or_else(|| Problem::of_parameter(TO.name, "is required"))?;
    blocking(move || {
        json_reply(&control.change_backlog(|delivery| delivery.move_backlog(&name, &new))?)
    })
    .await
}

async fn discard(State(control): Shared, Named(name): Named, given: Parameters) -> Reply {
    let only_rejected = given.flag(REJECTED)?;
    blocking(move || {
        json_reply(&control.change_backlog(|delivery| delivery.discard(&name, only_rejected))?)
    })
    .await
}
