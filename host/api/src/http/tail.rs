//! Live records as server-sent events.

use std::convert::Infallible;
use std::time::Duration;

use axum::Extension;
use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use futures_util::{StreamExt, stream};
use tokio::sync::{Semaphore, mpsc};
use tokio::time::timeout;
use trapline_control::{Caller, Role};
use trapline_delivery::TailFilter;
use wildmatch::WildMatch;

use super::extract::Parameters;
use super::handler::{Reply, Shared, blocking};
use super::operation::{Content, Operation};
use super::parameter::{Parameter, Shape};
use super::problem::Problem;

/// Keeps proxies from closing a quiet tail, and finds a client that has vanished.
const KEEP_ALIVE: Duration = Duration::from_secs(15);
const COMMENT: Bytes = Bytes::from_static(b":\n\n");
/// The other tails are kept for admins.
static READERS_PLACES: Semaphore = Semaphore::const_new(12);
const KINDS: [&str; 5] = ["value", "trap", "unreachable", "alert", "alarm"];

const MONITOR: Parameter = Parameter::new("monitor", Shape::Text, "A glob; alerts have no monitor");
const AGENT: Parameter = Parameter::new("agent", Shape::Text, "A glob");
const KIND: Parameter = Parameter::new("kind", Shape::Word(&KINDS), "Only this kind");

pub(super) fn operations() -> Vec<Operation> {
    vec![
        Operation::get("/v1/tail", open)
            .named("tail", "Live records, each the data of one event; a slow client misses some")
            .with(&[MONITOR, AGENT, KIND])
            .gives(200, Content::Text("text/event-stream"))
            .refuses(&[429]),
    ]
}

async fn open(
    State(control): Shared,
    Extension(caller): Extension<Caller>,
    parameters: Parameters,
) -> Reply {
    let kind = parameters.parsed(KIND, format!("one of {}", KINDS.join(", ")), |glob| {
        KINDS.iter().any(|kind| WildMatch::new(glob).matches(kind)).then(|| glob.to_owned())
    })?;
    let filter =
        TailFilter { monitor: parameters.text(MONITOR), agent: parameters.text(AGENT), kind };

    let place = (caller.role != Role::Admin)
        .then(|| READERS_PLACES.try_acquire())
        .transpose()
        .map_err(|_| {
            Problem::new(
                StatusCode::TOO_MANY_REQUESTS,
                "`read` tokens have all the tails that they may; close one first",
            )
        })?;

    // Short, since the tail has a bounded queue of its own.
    let (sender, receiver) = mpsc::channel(4);
    let deliver = move |lines: &[u8]| sender.blocking_send(events(lines)).is_ok();
    let tail = blocking(move || Ok(control.tail(filter, deliver)?)).await?;

    let records = stream::unfold((receiver, (tail, place)), |(mut receiver, tail)| async move {
        let chunk = timeout(KEEP_ALIVE, receiver.recv()).await.unwrap_or(Some(COMMENT))?;
        Some((chunk, (receiver, tail)))
    });
    let records = records.take_while(move |_| std::future::ready(!caller.is_revoked()));
    let body = Body::from_stream(stream::iter([COMMENT]).chain(records).map(Ok::<_, Infallible>));
    Ok(([(header::CONTENT_TYPE, "text/event-stream")], body).into_response())
}

/// One event for each line.
fn events(lines: &[u8]) -> Bytes {
    let mut events = Vec::with_capacity(lines.len() + lines.len() / 8);
    for line in lines.split(|byte| *byte == b'\n').filter(|line| !line.is_empty()) {
        events.extend_from_slice(b"data: ");
        events.extend_from_slice(line);
        events.extend_from_slice(b"\n\n");
    }
    events.into()
}
