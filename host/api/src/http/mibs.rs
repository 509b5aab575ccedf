//! The routes that add, list and remove MIBs, and look names up in them.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use schemars::JsonSchema;
use serde::Serialize;
use trapline_control::{ChangedMibs, MibListing, UploadError};
use trapline_mib::{Lookup, TreeNode};

use super::extract::{Named, Parameters, Upload};
use super::handler::{Reply, Shared, blocking, json_reply};
use super::operation::{Content, Operation, json};
use super::parameter::{DRY_RUN, Parameter, Shape};
use super::problem::Problem;
use crate::messages::MibFiles;

const OID: Parameter = Parameter::new("oid", Shape::Text, "Numbers or a name").required();
const PARENT: Parameter =
    Parameter::new("parent", Shape::Text, "The node to open; the top by default");
const WORDS: Parameter = Parameter::new("q", Shape::Text, "Or else words or numbers to search for");
const LIMIT: Parameter =
    Parameter::new("limit", Shape::Number(1, 1_000), "Of a search; 100 by default");

#[derive(Serialize, JsonSchema)]
struct MibTree {
    items: Vec<TreeNode>,
    /// From the top down to the parent.
    path: Vec<TreeNode>,
}

pub(super) fn operations() -> Vec<Operation> {
    vec![
        Operation::get("/v1/mibs", list)
            .named("listMibs", "The MIB modules that are loaded, and the uploads")
            .gives(200, json::<MibListing>()),
        Operation::post("/v1/mibs", change_many)
            .named("changeMibs", "Put and delete many uploads, all or nothing")
            .with(&[DRY_RUN])
            .takes(json::<MibFiles>())
            .gives(200, json::<ChangedMibs>())
            .refuses(&[404, 409, 422]),
        Operation::get("/v1/mibs/{name}", show)
            .named("getMib", "One upload, and the modules that are taken from it")
            .gives(200, json::<MibListing>()),
        Operation::put("/v1/mibs/{name}", put)
            .named("putMib", "Create or replace an upload")
            .with(&[DRY_RUN])
            .takes(Content::Text("text/plain"))
            .gives(200, json::<ChangedMibs>())
            .gives(201, json::<ChangedMibs>())
            .refuses(&[409, 422]),
        Operation::delete("/v1/mibs/{name}", delete)
            .named("deleteMib", "Delete an upload whose names no monitor uses")
            .with(&[DRY_RUN])
            .gives(200, json::<ChangedMibs>())
            .refuses(&[409]),
        Operation::get("/v1/lookup", look_up)
            .named("lookUp", "What the MIBs say of an OID")
            .with(&[OID])
            .gives(200, json::<Lookup>())
            .refuses(&[404]),
        Operation::get("/v1/mib-tree", browse)
            .named("browseMibs", "One level of the tree of names, or a search of it")
            .with(&[PARENT, WORDS, LIMIT])
            .gives(200, json::<MibTree>())
            .refuses(&[404]),
    ]
}

impl From<UploadError> for Problem {
    fn from(error: UploadError) -> Self {
        match error {
            UploadError::NotFound(detail) => Self::new(StatusCode::NOT_FOUND, detail),
            UploadError::TooLarge(detail) => Self::new(StatusCode::PAYLOAD_TOO_LARGE, detail),
            UploadError::InUse(uses) => Self::of_fields(StatusCode::CONFLICT, &uses),
            UploadError::Other(error) => error.into(),
        }
    }
}

async fn list(State(control): Shared) -> Reply {
    blocking(move || json_reply(&control.list_mibs(None)?)).await
}

async fn show(State(control): Shared, Named(name): Named) -> Reply {
    blocking(move || json_reply(&control.list_mibs(Some(&name))?)).await
}

async fn put(
    State(control): Shared,
    Named(name): Named,
    parameters: Parameters,
    Upload(body): Upload,
) -> Reply {
    let dry_run = parameters.flag(DRY_RUN)?;
    blocking(move || {
        let done = control.change_mibs(&[(name, Some(body.into()))].into(), dry_run)?;
        let created = !done.dry_run && !done.created.is_empty();
        let status = if created { StatusCode::CREATED } else { StatusCode::OK };
        Ok((status, json_reply(&done)?).into_response())
    })
    .await
}

async fn delete(State(control): Shared, Named(name): Named, parameters: Parameters) -> Reply {
    let dry_run = parameters.flag(DRY_RUN)?;
    blocking(move || json_reply(&control.change_mibs(&[(name, None)].into(), dry_run)?)).await
}

async fn change_many(State(control): Shared, parameters: Parameters, body: Upload) -> Reply {
    let dry_run = parameters.flag(DRY_RUN)?;
    blocking(move || {
        let MibFiles { files } = body.json(r#"{"files": {"NAME": "TEXT", "TO-REMOVE": null}}"#)?;
        let content = |text: String| Arc::from(text.into_bytes());
        let files = files.into_iter().map(|(name, text)| (name, text.map(content))).collect();
        json_reply(&control.change_mibs(&files, dry_run)?)
    })
    .await
}

fn unknown(cause: impl std::fmt::Display) -> Problem {
    Problem::new(StatusCode::NOT_FOUND, cause)
}

async fn look_up(State(control): Shared, parameters: Parameters) -> Reply {
    let text = parameters.text(OID).ok_or_else(|| Problem::of_parameter("oid", "is required"))?;
    blocking(move || {
        json_reply(&trapline_control::look_up(&control.mibs(), &text).map_err(unknown)?)
    })
    .await
}

async fn browse(State(control): Shared, parameters: Parameters) -> Reply {
    let limit = parameters.number(LIMIT)?.unwrap_or(100);
    blocking(move || {
        let mibs = control.mibs();
        if let Some(words) = parameters.text(WORDS) {
            return json_reply(&MibTree { items: mibs.search(&words, limit), path: Vec::new() });
        }
        let parent = parameters.text(PARENT).filter(|parent| !parent.is_empty());
        let arcs = parent.map(|parent| mibs.resolve(&parent)).transpose().map_err(unknown)?;
        let arcs = arcs.map(|resolved| resolved.arcs).unwrap_or_default();
        json_reply(&MibTree { items: mibs.children(&arcs), path: mibs.path(&arcs) })
    })
    .await
}
