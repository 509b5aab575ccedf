//! The routes for revisions and backups.

use axum::extract::{FromRequestParts, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use percent_encoding::percent_decode;
use trapline_control::{Applied, ApplyError, Restored, RevisionWithDiff, Revisions};
use trapline_store::{Backup, MAX_BACKUP_BYTES};

use super::extract::{ChangeOptions, Conditional, Named, Parameters, Upload};
use super::handler::{Reply, Shared, blocking, json_reply};
use super::operation::{Content, Operation, json};
use super::parameter::{DETAIL, DRY_RUN, IF_MATCH, LIMIT, Parameter, Shape};
use super::problem::Problem;
use crate::messages::PASSPHRASE_HEADER;

const PASSPHRASE: Parameter =
    Parameter::header(PASSPHRASE_HEADER, "What the backup is encrypted with, percent-encoded")
        .required();
const BEFORE: Parameter =
    Parameter::new("before", Shape::Number(0, u32::MAX as u64), "Only earlier revisions");
const OFFSET: Parameter =
    Parameter::new("offset", Shape::Number(0, u32::MAX as u64), "How many changes to skip");

pub(super) fn operations() -> Vec<Operation> {
    vec![
        Operation::get("/v1/revisions", list)
            .named("listRevisions", "Who changed the configuration, and when")
            .with(&[LIMIT, BEFORE])
            .gives(200, json::<Revisions>()),
        Operation::get("/v1/revisions/{revision}", show)
            .named("getRevision", "One revision, with its entries before and after")
            .with(&[LIMIT, OFFSET])
            .gives(200, json::<RevisionWithDiff>()),
        Operation::post("/v1/revisions/{revision}/rollback", roll_back)
            .named("rollBack", "Make the configuration what it was after a revision")
            .with(&[DRY_RUN, DETAIL, IF_MATCH])
            .gives(200, json::<Applied>())
            .refuses(&[409, 412, 422]),
        Operation::post("/v1/backup", back_up)
            .named("backUp", "The configuration, modules and MIBs as one encrypted file")
            .with(&[PASSPHRASE])
            .gives(200, Content::Binary)
            .refuses(&[422]),
        Operation::post("/v1/restore", restore)
            .named("restore", "Make the configuration, modules and MIBs those of a backup")
            .with(&[PASSPHRASE, DRY_RUN, DETAIL])
            .takes(Content::Binary)
            .gives(200, json::<Restored>())
            .refuses(&[422]),
    ]
}

struct Passphrase(Vec<u8>);

impl<S: Sync> FromRequestParts<S> for Passphrase {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let given = parts.headers.get(PASSPHRASE_HEADER).filter(|value| !value.is_empty());
        let given = given
            .ok_or_else(|| Problem::of_parameter(PASSPHRASE_HEADER, "this header is required"))?;
        Ok(Self(percent_decode(given.as_bytes()).collect()))
    }
}

fn number(Named(text): Named) -> Result<u64, Problem> {
    text.parse().map_err(|_| Problem::new(StatusCode::NOT_FOUND, "a revision is a whole number"))
}

async fn list(State(control): Shared, parameters: Parameters) -> Reply {
    let (before, limit) = (parameters.number(BEFORE)?, parameters.limit()?);
    blocking(move || {
        json_reply(&control.revisions(before.map_or(u64::MAX, |before| before as u64), limit)?)
    })
    .await
}

async fn show(State(control): Shared, revision: Named, parameters: Parameters) -> Reply {
    let (offset, limit) = (parameters.number(OFFSET)?.unwrap_or(0), parameters.limit()?);
    blocking(move || json_reply(&control.revision(number(revision)?, offset, limit)?)).await
}

async fn roll_back(
    State(control): Shared,
    revision: Named,
    ChangeOptions(options): ChangeOptions,
    Conditional(condition): Conditional,
) -> Reply {
    blocking(move || json_reply(&control.roll_back_to(number(revision)?, &condition, &options)?))
        .await
}

async fn back_up(State(control): Shared, Passphrase(passphrase): Passphrase) -> Reply {
    let file = blocking(move || Ok(control.backup(&passphrase)?)).await?;
    Ok(([(header::CONTENT_TYPE, "application/octet-stream")], file).into_response())
}

async fn restore(
    State(control): Shared,
    Passphrase(passphrase): Passphrase,
    ChangeOptions(options): ChangeOptions,
    Upload(file): Upload<MAX_BACKUP_BYTES>,
) -> Reply {
    blocking(move || {
        let backup = Backup::open(&file, &passphrase).map_err(ApplyError::from)?;
        drop(file);
        json_reply(&control.restore(backup, &options)?)
    })
    .await
}
