//! The routes of the ready sets.

use axum::extract::State;
use trapline_control::{Enabled, Set, SetListing};

use super::extract::{ChangeOptions, Parameters};
use super::handler::{Reply, Shared, blocking, json_reply};
use super::operation::{Operation, json};
use super::parameter::{DETAIL, DRY_RUN, Parameter, Shape};
use super::problem::Problem;
use crate::messages::List;

const SETS: Parameter =
    Parameter::new("sets", Shape::Text, "Their names, with commas between").required();
const REPLACE: Parameter =
    Parameter::new("replace", Shape::Flag, "Also overwrite the entries that have been edited");

pub(super) fn operations() -> Vec<Operation> {
    vec![
        Operation::get("/v1/sets", list)
            .named("listSets", "The ready sets of monitors, and whether each is on")
            .gives(200, json::<List<SetListing>>()),
        Operation::post("/v1/sets/enable", enable)
            .named("enableSets", "Turn on ready sets, with those that they need")
            .with(&[SETS, REPLACE, DRY_RUN, DETAIL])
            .gives(200, json::<Enabled>())
            .refuses(&[422]),
    ]
}

async fn list(State(control): Shared) -> Reply {
    blocking(move || json_reply(&List { items: control.sets() })).await
}

async fn enable(
    State(control): Shared,
    parameters: Parameters,
    ChangeOptions(options): ChangeOptions,
) -> Reply {
    let (given, replace) = (parameters.text(SETS).unwrap_or_default(), parameters.flag(REPLACE)?);
    let names = given.split(',').map(|name| Set::named(name.trim()).map(|set| set.name));
    let names = names
        .collect::<Result<Vec<_>, _>>()
        .map_err(|fault| Problem::of_parameter(SETS.name, fault))?;
    blocking(move || json_reply(&control.enable_sets(&names, replace, &options)?)).await
}
