//! The files of the console. They are the same for everyone, so they need no token.

use std::sync::Arc;

use axum::Router;
use axum::http::{StatusCode, Uri, header};
use axum::response::IntoResponse;
use axum::routing::get;
use trapline_control::Control;

use super::handler::Reply;
use super::problem::Problem;

/// Paths, media types and contents.
const FILES: &[(&str, &str, &str)] = include!(concat!(env!("OUT_DIR"), "/console.rs"));

pub(super) fn routes() -> Router<Arc<Control>> {
    Router::new().route("/", get(file)).route("/console/{*path}", get(file))
}

async fn file(uri: Uri) -> Reply {
    let wanted = uri.path().strip_prefix("/console/").unwrap_or("index.html");
    let found = FILES.iter().find(|(path, ..)| *path == wanted);
    let &(_, media, content) =
        found.ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, "there is no such file"))?;
    Ok(([(header::CONTENT_TYPE, media)], content).into_response())
}
