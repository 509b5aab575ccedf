//! All routes, as a router and as an OpenAPI document.

use std::sync::Arc;

use axum::http::StatusCode;
use axum::{Router, middleware};
use serde_json::Value;
use trapline_control::Control;

use super::operation::Operation;
use super::problem::Problem;
use super::{
    agents, alarms, backlogs, config, console, guard, history, mibs, modules, scrape, spec, status,
    tail, tokens,
};

/// OpenAPI 3.1.
pub fn openapi() -> Value {
    spec::document(operations())
}

/// Both the router and the OpenAPI document are made of these.
pub(super) fn operations() -> Vec<Operation> {
    let tagged = |(tag, operations): (_, Vec<Operation>)| {
        operations.into_iter().map(move |one| one.tagged(tag))
    };
    let all = [
        ("configuration", config::operations()),
        ("configuration", super::sets::operations()),
        ("history", history::operations()),
        ("agents", agents::operations()),
        ("agents", super::asking::operations()),
        ("sources", super::sources::operations()),
        ("alarms", alarms::operations()),
        ("backlogs", backlogs::operations()),
        ("modules", modules::operations()),
        ("mibs", mibs::operations()),
        ("profiles", super::profiles::operations()),
        ("tokens", tokens::operations()),
        ("status", status::operations()),
        ("records", tail::operations()),
        ("scrapes", scrape::operations()),
        ("schemas", spec::operations(openapi)),
    ];
    all.into_iter().flat_map(tagged).collect()
}

pub(super) fn router(control: Arc<Control>) -> Router {
    operations()
        .into_iter()
        .fold(console::routes(), |router, operation| {
            router.route(operation.path, operation.into_route())
        })
        .fallback(async || Problem::new(StatusCode::NOT_FOUND, "there is no such route"))
        .method_not_allowed_fallback(async || {
            let detail = "this route does not take that method; see the Allow header";
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, detail)
        })
        .layer(middleware::from_fn_with_state(control.clone(), guard::guard))
        .with_state(control)
}
