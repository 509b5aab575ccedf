//! The routes that say how the collector is doing.

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use schemars::JsonSchema;
use serde::Serialize;
use trapline_control::{ApplyError, Status};
use trapline_delivery::RaisedAlert;

use super::handler::{Reply, Shared, blocking, json_reply};
use super::operation::{Content, Operation, json};
use crate::messages::List;
use crate::metrics;

#[derive(Serialize, JsonSchema)]
struct Health {
    status: &'static str,
}

pub(super) fn operations() -> Vec<Operation> {
    vec![
        Operation::get("/healthz", async || json_reply(&Health { status: "ok" }))
            .named("getHealth", "Whether the process answers")
            .gives(200, json::<Health>()),
        Operation::get("/readyz", ready)
            .named("getReadiness", "Whether the collector is at work, and not stopping")
            .gives(200, json::<Health>())
            .refuses(&[503]),
        Operation::get("/v1/status", status)
            .named("getStatus", "Counters and the ledger, since the start or the latest reset")
            .gives(200, json::<Status>()),
        Operation::post("/v1/status/reset", reset)
            .named("resetStatus", "Count from zero in the status, but not in the metrics")
            .gives(200, json::<Status>()),
        Operation::get("/v1/alerts", alerts)
            .named("listAlerts", "The latest 100 alerts, the latest first")
            .gives(200, json::<List<RaisedAlert>>()),
        Operation::get("/v1/cluster", cluster)
            .named("getCluster", "Members, shares and recent moves")
            .gives(200, json::<trapline_cluster::Status>()),
        Operation::get("/metrics", export_metrics)
            .named("getMetrics", "Counters since the start, for Prometheus")
            .gives(200, Content::Text("text/plain")),
    ]
}

async fn ready(State(control): Shared) -> Reply {
    match control.is_stopping() {
        true => Err(ApplyError::Stopping.into()),
        false => json_reply(&Health { status: "ready" }),
    }
}

async fn status(State(control): Shared) -> Reply {
    blocking(move || json_reply(&control.status())).await
}

async fn reset(State(control): Shared) -> Reply {
    blocking(move || json_reply(&control.reset_status())).await
}

async fn alerts(State(control): Shared) -> Reply {
    json_reply(&List { items: control.recent_alerts() })
}

async fn cluster(State(control): Shared) -> Reply {
    blocking(move || json_reply(&control.cluster_status())).await
}

async fn export_metrics(State(control): Shared) -> Reply {
    let page =
        blocking(move || Ok(metrics::render(&control.totals(), &control.cluster_status()))).await?;
    Ok(([(header::CONTENT_TYPE, metrics::CONTENT_TYPE)], page).into_response())
}
