//! What the handlers of all routes share.

use std::sync::Arc;

use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use trapline_control::Control;

use super::problem::Problem;

pub(super) type Reply = Result<Response, Problem>;
pub(super) type Shared = State<Arc<Control>>;

/// Runs work that may block or take long, away from the threads that serve connections.
pub(super) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Problem> + Send + 'static,
) -> Result<T, Problem> {
    tokio::task::spawn_blocking(work).await.map_err(Problem::internal)?
}

/// With a final newline, for those who read it in a terminal.
pub(super) fn json_reply(value: &impl Serialize) -> Reply {
    let mut body = serde_json::to_vec(value).map_err(Problem::internal)?;
    body.push(b'\n');
    Ok(([(header::CONTENT_TYPE, "application/json")], body).into_response())
}
