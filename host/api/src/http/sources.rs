//! The routes that scan for devices, and that run sources.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use futures_util::stream;
use tokio::sync::mpsc;
use trapline_control::{DiscoveryRequest, SourceStatus};

use super::extract::{ChangeOptions, Named, Upload};
use super::handler::{Reply, Shared, blocking, json_reply};
use super::operation::{Content, Operation, json};
use super::parameter::DRY_RUN;
use super::problem::Problem;
use crate::messages::ScanEvent;

/// Also how soon a client that has left is noticed.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);

pub(super) fn operations() -> Vec<Operation> {
    vec![
        Operation::post("/v1/discover", discover)
            .named(
                "discover",
                "Scan addresses, and add the devices; events tell the progress, then the result",
            )
            .with(&[DRY_RUN])
            .takes(json::<DiscoveryRequest>())
            .gives(200, Content::Text("text/event-stream"))
            .refuses(&[409, 422]),
        Operation::get("/v1/sources/{name}/status", status)
            .named("getSourceStatus", "One source's state, last run and error")
            .gives(200, json::<SourceStatus>()),
        Operation::post("/v1/sources/{name}/run", run)
            .named("runSource", "Start a run of a source now")
            .gives(200, json::<SourceStatus>())
            .refuses(&[409]),
        Operation::post("/v1/sources/{name}/approve", approve)
            .named(
                "approveSource",
                "Start a run that may remove the agents for which the last was held",
            )
            .gives(200, json::<SourceStatus>())
            .refuses(&[409]),
    ]
}

async fn discover(
    State(control): Shared,
    ChangeOptions(options): ChangeOptions,
    body: Upload,
) -> Reply {
    let request: DiscoveryRequest =
        body.json("an object with the list `networks`, and `credentials` or `community`")?;
    let discovery = blocking(move || Ok(control.prepare_discovery(&request)?)).await?;
    let (sender, receiver) = mpsc::channel(4);
    let scan = move || {
        let mut next = Instant::now();
        let outcome = discovery.run(&options, &mut |progress| {
            if Instant::now() >= next {
                next = Instant::now() + PROGRESS_INTERVAL;
                // A slow client misses some.
                let _ = sender.try_send(event(&ScanEvent::Progress(progress)));
            }
            !sender.is_closed()
        });
        let _ =
            sender.blocking_send(event(&outcome.map_or_else(ScanEvent::Error, ScanEvent::Result)));
    };
    std::thread::Builder::new().name("discover".into()).spawn(scan).map_err(Problem::internal)?;
    let events = stream::unfold(receiver, |mut receiver| async move {
        Some((Ok::<_, Infallible>(receiver.recv().await?), receiver))
    });
    Ok(([(header::CONTENT_TYPE, "text/event-stream")], Body::from_stream(events)).into_response())
}

fn event(event: &ScanEvent) -> Bytes {
    format!("data: {}\n\n", serde_json::to_string(event).unwrap_or_default()).into()
}

async fn status(State(control): Shared, Named(name): Named) -> Reply {
    blocking(move || json_reply(&control.source_status(&name)?)).await
}

async fn run(State(control): Shared, Named(name): Named) -> Reply {
    blocking(move || json_reply(&control.run_source(&name, false)?)).await
}

async fn approve(State(control): Shared, Named(name): Named) -> Reply {
    blocking(move || json_reply(&control.run_source(&name, true)?)).await
}
