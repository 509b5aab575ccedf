//! The routes that read and change the configuration.

use std::time::SystemTime;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use serde_json::{Value, json};
use trapline_config::{Action, Document, Entry, Kind};
use trapline_control::{Applied, ApplyError, Precondition, etag};
use trapline_model::time::micros;

use super::extract::{ChangeOptions, Conditional, Parameters, Target, Upload};
use super::handler::{Reply, Shared, blocking, json_reply};
use super::operation::{Content, Operation, json};
use super::parameter::{DETAIL, DRY_RUN, IF_MATCH, LIMIT, Parameter, Shape};
use super::problem::Problem;
use crate::messages::{List, NamedEntry, Page};

const IF_NONE_MATCH: Parameter =
    Parameter::header("If-None-Match", "Only if it lacks this ETag; with `*`, if it is new");
const PRUNE: Parameter =
    Parameter::new("prune", Shape::Flag, "Also delete every entry that the document lacks");
const FORMAT: Parameter =
    Parameter::new("format", Shape::Word(&["json", "toml"]), "JSON by default");
const AFTER: Parameter = Parameter::new("after", Shape::Text, "The `next` of the page before");
const COUNT: Parameter = Parameter::new("count", Shape::Number(1, 100), "How many; 5 by default");
const SCHEDULE: [Parameter; 3] = [
    Parameter::new("every", Shape::Text, "An interval"),
    Parameter::new("cron", Shape::Text, "Or else a cron expression"),
    Parameter::new("timezone", Shape::Text, "An IANA zone"),
];
const WINDOW: [Parameter; 3] = [
    Parameter::new("days", Shape::Text, "Those of the window"),
    Parameter::new("from", Shape::Text, "When the window opens"),
    Parameter::new("to", Shape::Text, "When it closes"),
];

pub(super) fn operations() -> Vec<Operation> {
    vec![
        Operation::post("/v1/apply", apply)
            .named("apply", "Merge a document by name, all or nothing")
            .with(&[DRY_RUN, PRUNE, DETAIL, IF_MATCH])
            .takes(Content::Configuration("Configuration"))
            .gives(200, json::<Applied>())
            .refuses(&[412, 422]),
        Operation::get("/v1/config", export)
            .named("getConfiguration", "The whole document, with secrets masked")
            .with(&[FORMAT, IF_NONE_MATCH])
            .gives(200, Content::Configuration("Configuration"))
            .gives(200, Content::Text("application/toml"))
            .gives(304, Content::Nothing),
        Operation::get("/v1/{kind}", list)
            .named("list{Kind}s", "A page of {kind}s, in order of name")
            .with(&[LIMIT, AFTER, IF_NONE_MATCH])
            .gives(200, Content::Configuration("{Kind}Page"))
            .gives(304, Content::Nothing),
        Operation::get("/v1/{kind}/{name}", get)
            .named("get{Kind}", "The keys of one {kind}, with its ETag")
            .with(&[IF_NONE_MATCH])
            .gives(200, Content::Configuration("{Kind}"))
            .gives(304, Content::Nothing),
        Operation::put("/v1/{kind}/{name}", put)
            .named("put{Kind}", "Create or replace one {kind}")
            .with(&[DRY_RUN, DETAIL, IF_MATCH, IF_NONE_MATCH])
            .takes(Content::Configuration("{Kind}"))
            .gives(200, json::<Applied>())
            .gives(201, json::<Applied>())
            .refuses(&[412, 422]),
        Operation::delete("/v1/{kind}/{name}", delete)
            .named("delete{Kind}", "Delete one {kind} that nothing uses")
            .with(&[DRY_RUN, DETAIL, IF_MATCH])
            .gives(200, json::<Applied>())
            .refuses(&[409, 412]),
        Operation::get("/v1/firings", firings)
            .named("listFirings", "When a schedule with these keys would fire next")
            .with(&[&SCHEDULE[..], &WINDOW, &[COUNT]].concat())
            .gives(200, json::<List<String>>())
            .refuses(&[422]),
    ]
}

/// The body is made only if the client does not have this revision.
fn tagged(revision: u64, condition: &Precondition, body: impl FnOnce() -> Reply) -> Reply {
    let known = condition.is_known(Some(revision));
    let reply = if known { StatusCode::NOT_MODIFIED.into_response() } else { body()? };
    Ok(([(header::ETAG, etag(revision))], reply).into_response())
}

async fn apply(
    State(control): Shared,
    parameters: Parameters,
    ChangeOptions(options): ChangeOptions,
    Conditional(condition): Conditional,
    Upload(body): Upload,
) -> Reply {
    let prune = parameters.flag(PRUNE)?;
    blocking(move || {
        let document = Document::read(&body)?;
        drop(body);
        let document = if prune { document.pruning() } else { document };
        json_reply(&control.apply_if(document, &condition, &options)?)
    })
    .await
}

async fn export(
    State(control): Shared,
    parameters: Parameters,
    Conditional(condition): Conditional,
) -> Reply {
    let is_toml = parameters.choice(FORMAT)? == Some(1);
    blocking(move || {
        control.read(|config, revision| {
            tagged(revision, &condition, || match is_toml {
                true => Ok(([(header::CONTENT_TYPE, "application/toml")], config.to_toml())
                    .into_response()),
                false => json_reply(config),
            })
        })
    })
    .await
}

async fn list(
    State(control): Shared,
    Target(kind, _): Target,
    parameters: Parameters,
    Conditional(condition): Conditional,
) -> Reply {
    let limit = parameters.limit()?;
    blocking(move || {
        control.read(|config, revision| {
            let mut entries = config.entries_after(kind, parameters.text(AFTER).as_deref());
            let items: Vec<_> = entries
                .by_ref()
                .take(limit)
                .map(|(name, entry)| NamedEntry { name: name.clone(), entry })
                .collect();
            let next = entries.next().and(items.last()).map(|last| last.name.clone());
            let page = Page { items, total: config.count(kind), next };
            tagged(revision, &condition, || json_reply(&page))
        })
    })
    .await
}

async fn get(
    State(control): Shared,
    Target(kind, name): Target,
    Conditional(condition): Conditional,
) -> Reply {
    blocking(move || {
        let (entry, revision) = control.get(kind, &name)?;
        tagged(revision, &condition, || json_reply(&entry))
    })
    .await
}

async fn put(
    State(control): Shared,
    Target(kind, name): Target,
    ChangeOptions(options): ChangeOptions,
    Conditional(condition): Conditional,
    Upload(body): Upload,
) -> Reply {
    blocking(move || {
        let entry = Document::read_entry(kind, &name, &body)?;
        let (applied, revision) = control.put((kind, &name), entry, &condition, &options)?;
        let created =
            !applied.dry_run && applied.diff.iter().any(|change| change.action == Action::Create);
        let status = if created { StatusCode::CREATED } else { StatusCode::OK };
        let tag = revision.map(|revision| [(header::ETAG, etag(revision))]);
        Ok((status, tag, json_reply(&applied)?).into_response())
    })
    .await
}

async fn delete(
    State(control): Shared,
    Target(kind, name): Target,
    ChangeOptions(options): ChangeOptions,
    Conditional(condition): Conditional,
) -> Reply {
    blocking(move || match control.delete((kind, &name), &condition, &options) {
        Err(ApplyError::Invalid(uses)) => Err(Problem::of_fields(StatusCode::CONFLICT, &uses)),
        applied => json_reply(&applied?),
    })
    .await
}

async fn firings(parameters: Parameters) -> Reply {
    let table = |keys: [Parameter; 3]| {
        Value::from_iter(keys.map(|key| (key.name, json!(parameters.text(key)))))
    };
    let (mut keys, count) = (table(SCHEDULE), parameters.number(COUNT)?.unwrap_or(5));
    if WINDOW.iter().any(|&key| parameters.text(key).is_some()) {
        keys["window"] = table(WINDOW);
    }
    blocking(move || {
        let entry = Entry::from_revealed(Kind::Schedules, "preview", keys.to_string().as_bytes());
        let now = micros(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
        let items = match entry.map_err(ApplyError::from)? {
            Entry::Schedule(schedule) => match schedule.starves_agents() {
                None => schedule.firings(now, count),
                Some(fault) => {
                    let faults = trapline_config::Problems::one("schedules.preview.every", fault);
                    return Err(ApplyError::from(faults).into());
                }
            },
            _ => Vec::new(),
        };
        json_reply(&List { items })
    })
    .await
}
