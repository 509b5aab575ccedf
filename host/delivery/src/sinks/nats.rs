//! Publishes to JetStream, a message for each record. Its `id` is the message id, so the server
//! leaves out repeats however they are batched.

use std::error::Error;

use async_nats::header::NATS_MESSAGE_ID;
use async_nats::jetstream::context::{PublishError, PublishErrorKind};
use async_nats::jetstream::{self, Context, ErrorCode};
use async_nats::{ConnectOptions, HeaderMap, ServerAddr};
use tokio::runtime::Runtime;
use trapline_config::{ClientTls, Nats};

use super::payload::RecordId;
use super::{Endpoint, Failure, OpenError, Payload, tls};

/// Below the 5,000 at which the client would wait for us to read acknowledgements.
const UNACKNOWLEDGED: usize = 2048;

pub struct Publisher {
    spec: Nats,
    servers: Vec<ServerAddr>,
    tls: rustls::ClientConfig,
    /// Made anew after any failure. The runtime answers the server's pings between attempts.
    connection: Option<(Context, Runtime)>,
    /// Whether the stream has taken a record over this connection. Limits that let none through
    /// are the server's fault.
    has_taken: bool,
}

impl Publisher {
    pub fn new(spec: &Nats) -> Result<Self, OpenError> {
        let servers =
            spec.url.reveal().split(',').map(|url| url.trim().parse()).collect::<Result<_, _>>();
        let servers = servers
            .map_err(|error| OpenError::Key("url", format!("is not a NATS URL: {error}")))?;
        let tls = ClientTls { ca: spec.ca.clone(), certificate: None, key: None };
        let tls = tls::for_client(&tls)?;
        let publisher =
            Self { spec: spec.clone(), servers, tls, connection: None, has_taken: false };
        publisher.options().map_err(|_| {
            OpenError::Key("credentials", "must be the text of a .creds file".into())
        })?;
        Ok(publisher)
    }

    fn options(&self) -> std::io::Result<ConnectOptions> {
        let Nats { user, password, token, credentials, timeout, .. } = &self.spec;
        let mut options = ConnectOptions::new()
            .name("trapline")
            .connection_timeout(*timeout)
            .tls_client_config(self.tls.clone());
        // Given any TLS settings, the client insists on TLS unless it is told not to.
        if self.spec.ca.is_none() && !self.servers.iter().any(ServerAddr::tls_required) {
            options = options.tls_optional();
        } else {
            options = options.require_tls(true);
        }
        if let (Some(user), Some(password)) = (user, password) {
            options = options.user_and_password(user.to_string(), password.reveal().into());
        }
        if let Some(token) = token {
            options = options.token(token.reveal().into());
        }
        match credentials {
            Some(text) => options.credentials(text.reveal()),
            None => Ok(options),
        }
    }

    fn connect(&self) -> Result<(Context, Runtime), Failure> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .thread_name("nats")
            .enable_all()
            .build()?;
        let options = self.options()?;
        let context = runtime
            .block_on(async { options.connect(&self.servers[..]).await.map(jetstream::new) });
        let mut context =
            context.map_err(|error| Failure::new(format!("cannot connect to NATS: {error}")))?;
        context.set_timeout(self.spec.timeout);
        Ok((context, runtime))
    }

    /// All are sent before the first acknowledgement is awaited.
    async fn publish(
        &mut self,
        context: &Context,
        payload: &mut Payload<'_>,
        records: &[RecordId],
    ) -> Result<(), Failure> {
        let mut sent = Vec::new();
        for &record in records {
            let mut headers = HeaderMap::new();
            headers.insert(NATS_MESSAGE_ID, payload.id(record));
            if let Some(encoding) = &payload.framing().content_encoding {
                headers.insert("Content-Encoding", encoding.as_str());
            }
            let body = payload.body(&[payload.bytes(record)])?.into();
            match context.publish_with_headers(self.spec.subject.to_string(), headers, body).await {
                Err(error) if !is_too_large(&error) => return Err(self.explain(&error)),
                outcome => sent.push((record, outcome)),
            }
        }
        for (record, outcome) in sent {
            match async { outcome?.await }.await {
                Ok(_) => {
                    payload.deliver(record);
                    self.has_taken = true;
                }
                Err(error) if is_too_large(&error) => {}
                Err(error) => return Err(self.explain(&error)),
            }
        }
        Ok(())
    }

    fn explain(&self, error: &PublishError) -> Failure {
        Failure::new(match error.kind() {
            PublishErrorKind::StreamNotFound => {
                format!("no JetStream stream takes the subject {}; create one", self.spec.subject)
            }
            _ => format!("JetStream did not acknowledge: {error}"),
        })
    }
}

fn is_too_large(error: &PublishError) -> bool {
    let of_stream = error.source().and_then(|source| source.downcast_ref::<jetstream::Error>());
    error.kind() == PublishErrorKind::MaxPayloadExceeded
        || of_stream
            .is_some_and(|error| error.error_code() == ErrorCode::STREAM_MESSAGE_EXCEEDS_MAXIMUM)
}

impl Endpoint for Publisher {
    fn write(&mut self, payload: &mut Payload<'_>) -> Result<(), Failure> {
        let (context, runtime) = self.connection.take().map_or_else(|| self.connect(), Ok)?;
        for records in payload.records().chunks(UNACKNOWLEDGED) {
            runtime
                .block_on(self.publish(&context, payload, records))
                .inspect_err(|_| self.has_taken = false)?;
        }
        let too_large = payload.records();
        if !too_large.is_empty() && !self.has_taken {
            return Err(Failure::undecided(
                "every record is larger than the server or the stream allows".into(),
            ));
        }
        let cause = "it is larger than the server or the stream allows".into();
        too_large.into_iter().for_each(|record| payload.reject(record, &cause));
        self.connection = Some((context, runtime));
        Ok(())
    }
}
