//! Sending a request, and telling a reply from a refusal.

use std::any::Any;
use std::fmt::Display;
use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use ureq::http::{self, StatusCode, header};
use ureq::tls::TlsConfig;
use ureq::{BodyReader, SendBody};

use super::error::{ClientError, Result};
use super::reply::{Records, Reply};
use super::request::{Request, console_link};
use crate::messages::PASSPHRASE_HEADER;

/// Says how far a call has come, each time that it is asked.
pub type Activity = Box<dyn Fn() -> String + Send>;

/// It has no `Debug`, since it holds a secret.
pub struct ClientSettings {
    /// Such as `http://127.0.0.1:8161`.
    pub base: String,
    pub token: String,
    /// Where the token was found, for the error if it is refused.
    pub token_source: String,
    pub tls: TlsConfig,
    /// Called when a wait begins. What it gives is dropped when the wait ends.
    pub show_progress: fn(Activity) -> Box<dyn Any>,
}

/// Calls one collector. Its methods block.
pub struct Client {
    agent: ureq::Agent,
    settings: ClientSettings,
}

/// A body that tells how much of it is left to send.
struct Counted<'a>(&'a [u8], Arc<AtomicUsize>);

impl Read for Counted<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|_| self.1.store(self.0.len(), Ordering::Relaxed))
    }
}

impl Client {
    pub fn new(settings: ClientSettings) -> Self {
        // Neither a proxy nor a redirect gets to see the token.
        let config = ureq::Agent::config_builder().proxy(None).max_redirects(0);
        let config = config
            .tls_config(settings.tls.clone())
            .http_status_as_error(false)
            // The collector closes idle connections, and one may go just as it is used again.
            .max_idle_connections(0)
            .timeout_connect(Some(Duration::from_secs(10)))
            .timeout_await_100(Some(Duration::from_secs(10)));
        Self { agent: config.build().new_agent(), settings }
    }

    /// It opens the console, signed in with this client's token.
    pub fn console_link(&self) -> String {
        console_link(&self.settings.base, &self.settings.token)
    }

    pub(super) fn call<T: DeserializeOwned>(&self, request: Request) -> Result<Reply<T>> {
        Ok(Reply::new(&self.settings.base, self.receive(self.send(request)?)?))
    }

    /// The whole reply, or none of it.
    pub(super) fn download(&self, request: Request) -> Result<Vec<u8>> {
        let reply = self.send(request)?;
        let _progress = (self.settings.show_progress)(Box::new(|| "receiving".into()));
        self.receive(reply)
    }

    pub(super) fn stream(&self, request: Request) -> Result<Records> {
        Ok(Records::new(&self.settings.base, self.send(request)?))
    }

    pub(super) fn to_json(&self, body: &impl Serialize) -> Result<Vec<u8>> {
        serde_json::to_vec(body).map_err(|error| self.invalid(error))
    }

    pub(super) fn invalid(&self, cause: impl Display) -> ClientError {
        ClientError::Request { base: self.settings.base.clone(), cause: cause.to_string() }
    }

    fn receive(&self, mut reply: impl Read) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        match reply.read_to_end(&mut bytes) {
            Ok(_) => Ok(bytes),
            Err(error) => Err(ClientError::unreadable(&self.settings.base, error)),
        }
    }

    /// Gives the body of a successful reply.
    fn send(
        &self,
        Request { method, target, passphrase, body }: Request,
    ) -> Result<BodyReader<'static>> {
        let ClientSettings { base, token, token_source, show_progress, .. } = &self.settings;
        let mut request = http::Request::builder()
            .method(method)
            .uri(format!("{base}{target}"))
            .header(header::AUTHORIZATION, format!("Bearer {token}"));
        if let Some(passphrase) = passphrase {
            request = request.header(PASSPHRASE_HEADER, passphrase);
        }
        let (size, unsent) = (body.len(), Arc::new(AtomicUsize::new(body.len())));
        let mut counted = Counted(body, unsent.clone());
        let _progress = show_progress(Box::new(move || match unsent.load(Ordering::Relaxed) {
            0 => "the collector is at work".into(),
            unsent => format!("sending, {}% of {} KiB", (size - unsent) * 100 / size, size >> 10),
        }));
        let invalid = |error| self.invalid(error);
        let reply = if body.is_empty() {
            self.agent.run(request.body(()).map_err(invalid)?)
        } else {
            // So that a refusal is heard, instead of breaking a long upload.
            let request =
                request.header(header::EXPECT, "100-continue").header(header::CONTENT_LENGTH, size);
            self.agent.run(request.body(SendBody::from_reader(&mut counted)).map_err(invalid)?)
        };
        let mut reply =
            reply.map_err(|cause| ClientError::Unreachable { base: base.clone(), cause })?;
        let (status, base) = (reply.status(), base.clone());
        if status.is_success() {
            return Ok(reply.into_body().into_reader());
        }
        Err(match (reply.body_mut().read_json(), status) {
            (Err(_), _) => ClientError::Foreign { base, status },
            (Ok(_), StatusCode::UNAUTHORIZED) => {
                ClientError::Unauthorized { base, token_source: token_source.clone() }
            }
            (Ok(problem), StatusCode::CONFLICT | StatusCode::UNPROCESSABLE_ENTITY) => {
                ClientError::Rejected(problem)
            }
            (Ok(problem), _) => ClientError::Failed(problem),
        })
    }
}
