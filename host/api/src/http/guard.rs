//! What every request goes through. It lies around all routes, so a new one is closed unless it is
//! listed here, and it decides before any of the body is read.

use std::time::{Duration, Instant};

use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use parking_lot::Mutex;
use trapline_control::{Caller, Control, Role};
use trapline_delivery::connections::Trust;

use super::handler::Shared;
use super::problem::Problem;

/// Nothing but the console's own files runs or loads, and no text can be made markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";
const REFUSAL_LOG_INTERVAL: Duration = Duration::from_secs(10);
const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("x-content-type-options", "nosniff"),
    ("cache-control", "no-store"),
    ("referrer-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
];

pub(super) fn is_open(path: &str) -> bool {
    matches!(path, "/" | "/healthz" | "/readyz") || path.starts_with("/console/")
}

pub(super) fn needs_admin(method: &Method, path: &str) -> bool {
    !matches!(*method, Method::GET | Method::HEAD) || path.starts_with("/v1/tokens")
}

pub(super) async fn guard(State(control): Shared, mut request: Request, next: Next) -> Response {
    let mut response = match (!is_open(request.uri().path())).then(|| admit(&control, &request)) {
        None => next.run(request).await,
        Some(Ok(caller)) => {
            request.extensions().get::<Trust>().into_iter().for_each(Trust::grant);
            let (method, uri, name) =
                (request.method().clone(), request.uri().clone(), caller.name.clone());
            request.extensions_mut().insert(caller);
            let response = next.run(request).await;
            if !method.is_safe() && response.status().is_success() {
                tracing::info!(token = name, "{method} {uri}");
            }
            response
        }
        Some(Err(problem)) => {
            log_refusal(&problem);
            problem.into_response()
        }
    };
    for (name, value) in HEADERS {
        response
            .headers_mut()
            .insert(HeaderName::from_static(name), HeaderValue::from_static(value));
    }
    response
}

/// Not the path, where a mistaken client may have put a secret.
fn log_refusal(problem: &Problem) {
    /// When one was last logged, and how many have been left out since.
    static LOGGED: Mutex<(Option<Instant>, u64)> = Mutex::new((None, 0));
    let (last, unlogged) = &mut *LOGGED.lock();
    if last.is_some_and(|last| last.elapsed() < REFUSAL_LOG_INTERVAL) {
        return *unlogged += 1;
    }
    tracing::warn!(others_before = *unlogged, "a request was refused: {}", problem.detail);
    (*last, *unlogged) = (Some(Instant::now()), 0);
}

fn text(headers: &HeaderMap, name: impl header::AsHeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

fn admit(control: &Control, request: &Request) -> Result<Caller, Problem> {
    let (header, path) = (text(request.headers(), header::AUTHORIZATION), request.uri().path());
    // For a list of targets, Prometheus 2.42 leaves out the scheme unless its `type` is given.
    let is_bare = |token: &&str| path.starts_with("/v1/scrape/") && !token.contains(' ');
    let completed = header.filter(is_bare).map(|token| format!("Bearer {token}"));
    let caller = control.admit(completed.as_deref().or(header));
    let caller = caller.map_err(|detail| Problem::new(StatusCode::UNAUTHORIZED, detail))?;
    if is_cross_site(request.headers()) {
        Err(Problem::new(StatusCode::FORBIDDEN, "pages of other sites may not call this collector"))
    } else if caller.role == Role::Stream {
        let detail = format!("the token {:?} may only take streams", caller.name);
        Err(Problem::new(StatusCode::FORBIDDEN, detail))
    } else if caller.role != Role::Admin && needs_admin(request.method(), path) {
        let detail =
            format!("the token {:?} may only read; this needs the role `admin`", caller.name);
        Err(Problem::new(StatusCode::FORBIDDEN, detail))
    } else {
        Ok(caller)
    }
}

/// A browser never adds a token by itself, as it would a cookie. But a proxy in front may add one.
fn is_cross_site(headers: &HeaderMap) -> bool {
    match (text(headers, "sec-fetch-site"), text(headers, header::ORIGIN)) {
        (Some(site), _) => !matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => {
            let hosts = origin.split_once("://").zip(text(headers, header::HOST));
            !hosts.is_some_and(|((_, theirs), ours)| theirs.eq_ignore_ascii_case(ours))
        }
        (None, None) => false,
    }
}
