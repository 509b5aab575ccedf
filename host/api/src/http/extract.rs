//! The parts of a request. Unlike axum's own extractors, these refuse with problem documents.

use std::convert::Infallible;
use std::fmt::Display;
use std::time::Duration;

use axum::body::HttpBody;
use axum::extract::{FromRequest, FromRequestParts, Path, Query, Request};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use futures_util::StreamExt;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout_at};
use trapline_config::{Kind, nearest};
use trapline_control::{ApplyOptions, Caller, Precondition};

use super::parameter::{DETAIL, DRY_RUN, LIMIT, Parameter, Shape};
use super::problem::Problem;
use crate::messages::MAX_BODY_BYTES;

/// A body may pause for this long, and must otherwise come at that many bytes a second.
const BODY_TIMEOUT: Duration = Duration::from_secs(10);
const LEAST_BODY_RATE: u32 = 4 << 10;

/// The query string.
pub(super) struct Parameters(Vec<(String, String)>);

impl Parameters {
    /// Refuses all others: a misspelt `dry-run` must not apply for real.
    pub fn only(&self, known: &[&str]) -> Result<(), Problem> {
        for (position, (name, _)) in self.0.iter().enumerate() {
            if !known.contains(&name.as_str()) {
                let hint = nearest(name, known.iter().copied());
                let hint =
                    hint.map(|meant| format!("; did you mean `{meant}`?")).unwrap_or_default();
                return Err(Problem::of_parameter(name, format_args!("unknown parameter{hint}")));
            }
            if self.0[..position].iter().any(|(earlier, _)| earlier == name) {
                return Err(Problem::of_parameter(name, "is given twice"));
            }
        }
        Ok(())
    }

    pub fn text(&self, Parameter { name, .. }: Parameter) -> Option<String> {
        self.0.iter().find(|(given, _)| given == name).map(|(_, value)| value.clone())
    }

    pub fn parsed<T>(
        &self,
        parameter: Parameter,
        expected: impl Display,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, Problem> {
        let refusal = || Problem::of_parameter(parameter.name, format_args!("must be {expected}"));
        self.text(parameter).map(|text| parse(&text.to_lowercase()).ok_or_else(refusal)).transpose()
    }

    pub fn flag(&self, parameter: Parameter) -> Result<bool, Problem> {
        let flag = self.parsed(parameter, "true or false", |text| match text {
            "true" | "1" | "" => Some(true),
            "false" | "0" => Some(false),
            _ => None,
        });
        Ok(flag?.unwrap_or(false))
    }

    pub fn number(&self, parameter: Parameter) -> Result<Option<usize>, Problem> {
        let Shape::Number(from, to) = parameter.shape else { return Ok(None) };
        self.parsed(parameter, format_args!("from {from} to {to}"), |text| {
            text.parse().ok().filter(|&number| (from..=to).contains(&(number as u64)))
        })
    }

    /// The length of a page.
    pub fn limit(&self) -> Result<usize, Problem> {
        Ok(self.number(LIMIT)?.unwrap_or(100))
    }

    /// The position of the word among those that the parameter takes.
    pub fn choice(&self, parameter: Parameter) -> Result<Option<usize>, Problem> {
        let Shape::Word(words) = parameter.shape else { return Ok(None) };
        self.parsed(parameter, words.join(" or "), |text| {
            words.iter().position(|word| *word == text)
        })
    }
}

impl<S: Sync> FromRequestParts<S> for Parameters {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let pairs = Query::try_from_uri(&parts.uri);
        Ok(Self(pairs.map_err(|error| Problem::new(error.status(), error.body_text()))?.0))
    }
}

/// `dry-run`, `detail`, and the caller as the author.
pub(super) struct ChangeOptions(pub ApplyOptions);

impl<S: Sync> FromRequestParts<S> for ChangeOptions {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let given = Parameters::from_request_parts(parts, state).await?;
        let author = parts.extensions.get::<Caller>().map_or("", |caller| &caller.name);
        let (dry_run, detail) = (given.flag(DRY_RUN)?, given.flag(DETAIL)?);
        Ok(Self(ApplyOptions { dry_run, detail, ..ApplyOptions::by(author) }))
    }
}

/// The one variable part of a route.
pub(super) struct Named<T = String>(pub T);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Named<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let path = Path::from_request_parts(parts, state).await;
        Ok(Self(path.map_err(|error| Problem::new(error.status(), error.body_text()))?.0))
    }
}

/// The `{kind}` of a route and its `{name}`, which is empty where it has none.
pub(super) struct Target(pub Kind, pub String);

impl<S: Send + Sync> FromRequestParts<S> for Target {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        #[derive(Deserialize)]
        struct Segments {
            kind: String,
            #[serde(default)]
            name: String,
        }

        let Named(Segments { kind, name }) = Named::from_request_parts(parts, state).await?;
        Ok(Self(kind.parse().map_err(|why| Problem::new(StatusCode::NOT_FOUND, why))?, name))
    }
}

/// `If-Match` and `If-None-Match`.
pub(super) struct Conditional(pub Precondition);

impl<S: Sync> FromRequestParts<S> for Conditional {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        let tags = |name| {
            let lines = parts.headers.get_all(name).into_iter();
            let lines = lines.map(|line| line.to_str().unwrap_or_default().to_owned());
            lines.reduce(|all, line| format!("{all},{line}"))
        };
        let (if_match, if_none_match) = (tags(header::IF_MATCH), tags(header::IF_NONE_MATCH));
        Ok(Self(Precondition { if_match, if_none_match }))
    }
}

/// The whole body, whatever its content type.
pub(super) struct Upload<const MOST: usize = MAX_BODY_BYTES>(pub Vec<u8>);

impl Upload {
    /// The error gives the `shape`, where the library's would quote the body.
    pub fn json<T: DeserializeOwned>(self, shape: &str) -> Result<T, Problem> {
        serde_json::from_slice(&self.0).map_err(|error| {
            let (line, column) = (error.line(), error.column());
            Problem::new(
                StatusCode::BAD_REQUEST,
                format!("line {line}, column {column}: the body must be {shape}"),
            )
        })
    }
}

impl<S: Send + Sync, const MOST: usize> FromRequest<S> for Upload<MOST> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        let too_large = || {
            let detail = format!("the body is larger than {} MiB; send it in parts", MOST >> 20);
            Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail)
        };
        let too_slow = |_| Problem::new(StatusCode::REQUEST_TIMEOUT, "the body comes too slowly");
        let announced = request.body().size_hint().lower();
        if announced > MOST as u64 {
            return Err(too_large());
        }
        let (mut chunks, mut body) =
            (request.into_body().into_data_stream(), Vec::with_capacity(announced as usize));
        let mut deadline = Instant::now() + BODY_TIMEOUT;
        while let Some(chunk) = timeout_at(deadline, chunks.next()).await.map_err(too_slow)? {
            let chunk = chunk.map_err(|error| Problem::new(StatusCode::BAD_REQUEST, error))?;
            if body.len() + chunk.len() > MOST {
                return Err(too_large());
            }
            body.extend_from_slice(&chunk);
            let earned = Duration::from_secs(chunk.len() as u64) / LEAST_BODY_RATE;
            deadline = (deadline + earned).min(Instant::now() + BODY_TIMEOUT);
        }
        Ok(Self(body))
    }
}
