//! The routes that add, list and remove libraries of profiles.

use axum::extract::State;
use trapline_control::{ChangedLibrary, LibraryListing};

use super::extract::{Named, Parameters, Upload};
use super::handler::{Reply, Shared, blocking, json_reply};
use super::operation::{Operation, json};
use super::parameter::{DRY_RUN, Parameter, Shape};
use crate::messages::{LibraryFiles, List};

const PRUNE: Parameter =
    Parameter::new("prune", Shape::Flag, "Also delete the library's other files");
const PROFILE: Parameter = Parameter::new(
    "profile",
    Shape::Text,
    "Only this one, with its text and the names that it gives",
);

pub(super) fn operations() -> Vec<Operation> {
    vec![
        Operation::get("/v1/profiles", list)
            .named("listLibraries", "The libraries of profiles")
            .gives(200, json::<List<LibraryListing>>()),
        Operation::get("/v1/profiles/{name}", show)
            .named("getLibrary", "One library, and what its files hold that is not honoured")
            .with(&[PROFILE])
            .gives(200, json::<LibraryListing>()),
        Operation::get("/v1/profiles/{name}/files", files)
            .named("getLibraryFiles", "A library's files as they are stored, with no secrets")
            .gives(200, json::<LibraryFiles>()),
        Operation::post("/v1/profiles/{name}", change)
            .named(
                "changeLibrary",
                "Put and delete files of a library; a faulty one costs only itself",
            )
            .with(&[DRY_RUN, PRUNE])
            .takes(json::<LibraryFiles>())
            .gives(200, json::<ChangedLibrary>())
            .refuses(&[409, 422]),
        Operation::delete("/v1/profiles/{name}", delete)
            .named("deleteLibrary", "Delete a library that no monitor uses")
            .with(&[DRY_RUN])
            .gives(200, json::<ChangedLibrary>())
            .refuses(&[409, 422]),
    ]
}

async fn list(State(control): Shared) -> Reply {
    blocking(move || json_reply(&List { items: control.libraries() })).await
}

async fn show(State(control): Shared, Named(name): Named, parameters: Parameters) -> Reply {
    let profile = parameters.text(PROFILE);
    blocking(move || json_reply(&control.library(&name, profile.as_deref())?)).await
}

async fn files(State(control): Shared, Named(name): Named) -> Reply {
    blocking(move || {
        let files = control.library_files(&name)?.into_iter();
        json_reply(&LibraryFiles {
            files: files.map(|file| (file.name, Some(file.text))).collect(),
        })
    })
    .await
}

async fn change(
    State(control): Shared,
    Named(name): Named,
    parameters: Parameters,
    body: Upload,
) -> Reply {
    let (prune, dry_run) = (parameters.flag(PRUNE)?, parameters.flag(DRY_RUN)?);
    blocking(move || {
        let LibraryFiles { files } =
            body.json(r#"{"files": {"PATH": "TEXT", "TO-REMOVE": null}}"#)?;
        json_reply(&control.change_library(&name, &files, prune, dry_run)?)
    })
    .await
}

async fn delete(State(control): Shared, Named(name): Named, parameters: Parameters) -> Reply {
    let dry_run = parameters.flag(DRY_RUN)?;
    blocking(move || json_reply(&control.change_library(&name, &[].into(), true, dry_run)?)).await
}
