//! The routes that Prometheus scrapes.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Redirect};
use futures_util::stream;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, mpsc};
use trapline_control::{Control, ScrapeError, ScrapeTarget};
use trapline_delivery::Scraper;

use super::extract::{Named, Parameters};
use super::handler::{Reply, Shared, blocking, json_reply};
use super::operation::{Content, Operation, json};
use super::parameter::{Parameter, Shape};
use super::problem::Problem;

/// Each has a thread and an instance of the formatter. The others wait.
static SCRAPES_OF_ONE: Semaphore = Semaphore::const_new(4);
static SCRAPES_OF_ALL: Semaphore = Semaphore::const_new(2);
/// A client that takes no part for this long is cut off.
const SEND_TIMEOUT: Duration = Duration::from_secs(30);

const TARGET: Parameter =
    Parameter::new("target", Shape::Text, "An agent's name; by default all that this node polls");

pub(super) fn operations() -> Vec<Operation> {
    vec![
        Operation::get("/v1/scrape/{name}", scrape)
            .named("scrape", "The latest values that an output of the type `scrape` takes")
            .with(&[TARGET])
            .gives(200, Content::Text("text/plain"))
            .gives(307, Content::Nothing)
            .refuses(&[503]),
        Operation::get("/v1/scrape/{name}/targets", targets)
            .named("listScrapeTargets", "Each agent at the node that polls it, for http_sd_configs")
            .gives(200, json::<Vec<ScrapeTarget>>()),
    ]
}

impl From<ScrapeError> for Problem {
    fn from(error: ScrapeError) -> Self {
        match error {
            ScrapeError::NoOutput(_) | ScrapeError::NoAgent(_) => {
                Self::new(StatusCode::NOT_FOUND, error)
            }
            ScrapeError::Formatter(_) => Self::internal(error),
            _ => Self::new(StatusCode::SERVICE_UNAVAILABLE, error),
        }
    }
}

async fn scrape(State(control): Shared, Named(name): Named, given: Parameters, uri: Uri) -> Reply {
    let scraper = control.scraper(&name)?;
    control.check_polling()?;
    let content_type = [(header::CONTENT_TYPE, scraper.content_type.clone())];
    let Some(agent) = given.text(TARGET) else {
        return Ok((content_type, of_all(control, scraper).await?).into_response());
    };
    let place = SCRAPES_OF_ONE.acquire().await.map_err(Problem::internal)?;
    let scraped = blocking(move || Ok((control.scrape_agent(&scraper, &agent), place).0)).await?;
    match scraped {
        Ok(text) => Ok((content_type, text).into_response()),
        // With no scheme, since the client's own holds for every node.
        Err(ScrapeError::Elsewhere(api)) => {
            let path = uri.path_and_query().map_or("", |path| path.as_str());
            Ok(Redirect::temporary(&format!("//{api}{path}")).into_response())
        }
        Err(error) => Err(error.into()),
    }
}

/// The body ends in an error unless it is whole, so that no part is taken for all.
async fn of_all(control: Arc<Control>, scraper: Arc<Scraper>) -> Result<Body, Problem> {
    let place = SCRAPES_OF_ALL.acquire().await.map_err(Problem::internal)?;
    let ((sender, receiver), runtime) = (mpsc::channel(2), Handle::current());
    tokio::task::spawn_blocking(move || {
        let (mut is_whole, _place) = (true, place);
        let send = |part| runtime.block_on(sender.send_timeout(part, SEND_TIMEOUT)).is_ok();
        let outcome = control.scrape_all(&scraper, |text| {
            is_whole = send(Some(text));
            is_whole
        });
        match outcome {
            Ok(()) => _ = is_whole && send(None),
            Err(error) => tracing::warn!("a scrape was cut short: {error}"),
        }
    });
    Ok(Body::from_stream(stream::unfold(receiver, async |mut receiver| {
        let part = match receiver.recv().await {
            Some(part) => Ok(part?),
            None => Err("the scrape was cut short"),
        };
        Some((part, receiver))
    })))
}

async fn targets(State(control): Shared, Named(name): Named, headers: HeaderMap) -> Reply {
    control.scraper(&name)?;
    let host = headers.get(header::HOST).and_then(|host| host.to_str().ok());
    let host = host
        .ok_or_else(|| Problem::new(StatusCode::BAD_REQUEST, "the request has no Host header"))?;
    let host = host.to_owned();
    blocking(move || json_reply(&control.scrape_targets(&format!("/v1/scrape/{name}"), &host)))
        .await
}
