//! One host's stream: connect, pass each batch on, acknowledge it, and connect again.

use std::sync::mpsc::Sender;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use arrow_flight::flight_service_client::FlightServiceClient;
use arrow_flight::{FlightData, FlightDescriptor};
use tokio::sync::{mpsc, oneshot};
use tokio_stream::wrappers::ReceiverStream;
use tonic::metadata::AsciiMetadataValue;
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint};
use tonic::{Code, Request, Status};
use trapline_model::terminal::printable;
use trapline_stream::{Ack, Subscription};

use crate::settings::Settings;

const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(2);
/// For connecting, between pings, and for the answer to one.
const PATIENCE: Duration = Duration::from_secs(10);
/// For one batch with its dictionaries. A host sends an eighth of that at most.
const MAX_SHIPMENT_BYTES: usize = 128 << 20;
const MAX_COMPLAINTS: usize = 16;
const MAX_MESSAGES: usize = 1024;
/// Lets a whole batch come without waiting for a round trip.
const WINDOW_BYTES: u32 = 8 << 20;

/// A record batch, after the messages that it needs.
pub struct Shipment {
    pub source: usize,
    pub messages: Vec<FlightData>,
    /// The number to acknowledge, or why the messages cannot be read.
    pub answer: oneshot::Sender<Result<u64>>,
}

pub struct Source {
    number: usize,
    endpoint: Endpoint,
    authorization: AsciiMetadataValue,
    pub subscription: Subscription,
    has_connected: bool,
    /// Those that were logged since it was last connected.
    complaints: Vec<String>,
    pause: Duration,
}

impl Source {
    pub fn all(settings: &Settings) -> Result<Vec<Self>> {
        let read = |path: &std::path::Path| {
            std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
        };
        let token = match &settings.token_file {
            Some(path) => read(path)?,
            None => std::env::var("TRAPLINE_TOKEN").unwrap_or_default(),
        };
        ensure!(
            !token.trim().is_empty(),
            "give the collector's token as TRAPLINE_TOKEN, or with --token-file"
        );
        let mut authorization = AsciiMetadataValue::try_from(format!("Bearer {}", token.trim()))
            .map_err(|_| anyhow!("the token must be one line of printable ASCII"))?;
        authorization.set_sensitive(true);
        let tls = match &settings.ca {
            Some(path) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(read(path)?)),
            None => ClientTlsConfig::new().with_native_roots(),
        };
        if [&settings.monitor, &settings.agent, &settings.kind].iter().any(|list| !list.is_empty())
        {
            tracing::info!("records outside the selection are not kept for this subscriber");
        }
        let subscription = Subscription {
            stream: settings.stream.clone(),
            monitors: settings.monitor.clone(),
            agents: settings.agent.clone(),
            kinds: settings.kind.clone(),
            subscriber: settings.subscriber.clone(),
            client: None,
        };
        let mut sources = Vec::new();
        for (number, uri) in settings.from.iter().enumerate() {
            ensure!(!settings.from[..number].contains(uri), "--from names {uri} twice");
            let mut endpoint = Endpoint::from(uri.clone())
                .connect_timeout(PATIENCE)
                .timeout(PATIENCE)
                .http2_keep_alive_interval(PATIENCE)
                .keep_alive_timeout(PATIENCE)
                .initial_stream_window_size(WINDOW_BYTES)
                .initial_connection_window_size(WINDOW_BYTES);
            if uri.scheme_str() == Some("https") {
                endpoint = endpoint.tls_config(tls.clone()).context("cannot set up TLS")?;
            } else {
                ensure!(
                    settings.ca.is_none(),
                    "--ca is for TLS; write each --from as grpc+tls://HOST:PORT"
                );
            }
            sources.push(Self {
                number,
                endpoint,
                authorization: authorization.clone(),
                subscription: subscription.clone(),
                has_connected: false,
                complaints: Vec::new(),
                pause: FIRST_RETRY,
            });
        }
        Ok(sources)
    }

    fn address(&self) -> &str {
        self.endpoint.uri().authority().map_or("", |authority| authority.as_str())
    }

    /// Ends only if the host has never accepted the token, which no waiting will mend.
    pub async fn follow(mut self, shipments: Sender<Shipment>) -> Result<()> {
        loop {
            let Err(error) = self.receive(&shipments).await;
            let status = error.downcast_ref::<Status>();
            let cause = match status.filter(|status| std::error::Error::source(status).is_none()) {
                Some(status) => printable(status.message()),
                None => printable(&error.root_cause().to_string()),
            };
            if !self.has_connected
                && status.is_some_and(|status| {
                    matches!(status.code(), Code::Unauthenticated | Code::PermissionDenied)
                })
            {
                bail!("{}: {cause}", self.address());
            }
            if self.complaints.len() < MAX_COMPLAINTS && !self.complaints.contains(&cause) {
                tracing::warn!(
                    "{}: {cause}{}; trying again",
                    self.address(),
                    self.advice(&cause, status)
                );
                self.complaints.push(cause);
            }
            tokio::time::sleep(self.pause).await;
            self.pause = (self.pause * 2).min(LAST_RETRY);
        }
    }

    fn advice(&self, cause: &str, status: Option<&Status>) -> &'static str {
        let is_hosts_answer = |status: &Status| {
            matches!(status.code(), Code::NotFound | Code::AlreadyExists | Code::InvalidArgument)
        };
        if cause.contains("CaUsedAsEndEntity") {
            " (a self-signed certificate needs basicConstraints=CA:FALSE)"
        } else if self.has_connected || status.is_some_and(is_hosts_answer) {
            ""
        } else {
            " (--from takes the collector's --flight address, with grpc+tls:// if that has TLS)"
        }
    }

    async fn receive(&mut self, shipments: &Sender<Shipment>) -> Result<std::convert::Infallible> {
        let client = FlightServiceClient::new(self.endpoint.connect().await?);
        let (replies, outbound) = mpsc::channel(2);
        let descriptor = FlightDescriptor::new_cmd(serde_json::to_vec(&self.subscription)?);
        replies.send(FlightData::new().with_descriptor(descriptor)).await?;
        let mut request = Request::new(ReceiverStream::new(outbound));
        request.metadata_mut().insert("authorization", self.authorization.clone());
        let mut client = client.max_decoding_message_size(MAX_SHIPMENT_BYTES);
        let mut inbound = client.do_exchange(request).await?.into_inner();

        let (mut messages, mut bytes, mut has_schema) = (Vec::new(), 0, false);
        loop {
            let message = inbound.message().await?.context("the collector has ended the stream")?;
            if !std::mem::replace(&mut has_schema, true) {
                tracing::info!("connected to {}", self.address());
                (self.has_connected, self.complaints) = (true, Vec::new());
            }
            bytes += message.data_header.len() + message.data_body.len();
            ensure!(
                bytes <= MAX_SHIPMENT_BYTES && messages.len() < MAX_MESSAGES,
                "the collector sends a batch that is too large"
            );
            let is_batch = !message.app_metadata.is_empty();
            messages.push(message);
            if is_batch {
                let (answer, answered) = oneshot::channel();
                let messages = std::mem::take(&mut messages);
                // Either fails only once the archive has stopped, which then says why.
                let _ = shipments.send(Shipment { source: self.number, messages, answer });
                let Ok(answer) = answered.await else { return std::future::pending().await };
                let ack = serde_json::to_vec(&Ack { batch: answer? })?;
                // If the stream has ended, the next read says why.
                let _ = replies.send(FlightData::new().with_app_metadata(ack)).await;
                (bytes, self.pause) = (0, FIRST_RETRY);
            }
        }
    }
}
