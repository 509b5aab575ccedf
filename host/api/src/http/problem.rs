//! Errors as RFC 9457 problem documents.

use std::fmt::Display;

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use trapline_cluster::Error as ClusterError;
use trapline_config as config;
use trapline_control::{ApplyError, TailError};
use trapline_delivery::OpenError;
use trapline_store::Error as StoreError;

use crate::messages::ProblemDocument;

#[derive(Debug)]
pub struct Problem {
    status: StatusCode,
    pub detail: String,
    errors: Vec<config::Problem>,
    omitted: usize,
    /// The check that a module failed.
    check: Option<&'static str>,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl Display) -> Self {
        Self { status, detail: detail.to_string(), errors: Vec::new(), omitted: 0, check: None }
    }

    pub fn of_fields(status: StatusCode, faults: &config::Problems) -> Self {
        Self {
            errors: faults.listed().into(),
            omitted: faults.omitted(),
            ..Self::new(status, faults)
        }
    }

    pub fn of_check(self, check: &'static str) -> Self {
        Self {
            detail: format!("the module failed the {check} check: {}", self.detail),
            check: Some(check),
            ..self
        }
    }

    pub fn of_parameter(name: &str, message: impl Display) -> Self {
        config::Problem { path: name.into(), message: message.to_string() }.into()
    }

    pub fn internal(error: impl Display) -> Self {
        tracing::error!("{error}");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, error)
    }
}

/// The request could not even be read.
impl From<config::Problem> for Problem {
    fn from(fault: config::Problem) -> Self {
        Self { errors: vec![fault.clone()], ..Self::new(StatusCode::BAD_REQUEST, fault) }
    }
}

impl From<ApplyError> for Problem {
    fn from(error: ApplyError) -> Self {
        match &error {
            ApplyError::Invalid(faults) => {
                Self::of_fields(StatusCode::UNPROCESSABLE_ENTITY, faults)
            }
            ApplyError::NotFound(..)
            | ApplyError::Missing(_)
            | ApplyError::Store(StoreError::Forgotten(_) | StoreError::OtherKey(_)) => {
                Self::new(StatusCode::NOT_FOUND, error)
            }
            ApplyError::Conflict(_) => Self::new(StatusCode::CONFLICT, error),
            ApplyError::Store(StoreError::Backup(_)) => {
                Self::new(StatusCode::UNPROCESSABLE_ENTITY, error)
            }
            ApplyError::Precondition(_) => Self::new(StatusCode::PRECONDITION_FAILED, error),
            ApplyError::Stopping => Self::new(StatusCode::SERVICE_UNAVAILABLE, error),
            ApplyError::Store(_)
            | ApplyError::Cluster(ClusterError::Store(_) | ClusterError::NotStored(_)) => {
                Self::internal(error)
            }
            ApplyError::Cluster(ClusterError::Unreachable(_)) => Self::new(
                StatusCode::SERVICE_UNAVAILABLE,
                format_args!("nothing was changed, since {error}"),
            ),
            ApplyError::Cluster(_) => Self::new(StatusCode::SERVICE_UNAVAILABLE, error),
        }
    }
}

impl From<TailError> for Problem {
    fn from(error: TailError) -> Self {
        match error {
            TailError::Open(OpenError::TooManyTails(_)) => {
                Self::new(StatusCode::TOO_MANY_REQUESTS, error)
            }
            _ => Self::internal(error),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let Self { status, detail, errors, omitted, check } = self;
        let body = ProblemDocument {
            r#type: "about:blank".into(),
            title: status.canonical_reason().unwrap_or_default().into(),
            status: status.as_u16(),
            detail,
            errors,
            errors_omitted: (omitted > 0).then_some(omitted),
            check: check.map(String::from),
        };
        let mut response =
            (status, [(header::CONTENT_TYPE, "application/problem+json")], Json(body))
                .into_response();
        if status == StatusCode::UNAUTHORIZED {
            response
                .headers_mut()
                .insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
