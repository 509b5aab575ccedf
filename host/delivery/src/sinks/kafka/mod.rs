//! Produces a message for each record. The key is its agent, so one agent's records stay in order.

mod cluster;
mod partitioner;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::DateTime;
use futures_util::future::join_all;
use rskafka::client::error::{Error, ProtocolError};
use rskafka::record::Record as Message;
use rustls::ClientConfig;
use tokio::runtime::Runtime;
use trapline_config::Kafka;
use trapline_model::batch::Record;

use self::cluster::Cluster;
use super::payload::RecordId;
use super::{Endpoint, Failure, OpenError, Payload, tls};

const PARTITIONS_AT_ONCE: usize = 32;
/// How soon partitions that were added are used. It is the default of Kafka's own clients.
const METADATA_AGE: Duration = Duration::from_secs(300);

pub struct Producer {
    spec: Kafka,
    tls: Option<Arc<ClientConfig>>,
    /// Made anew after any failure.
    connection: Option<Connection>,
}

struct Connection {
    cluster: Cluster,
    runtime: Runtime,
    counted_at: Instant,
    /// Limits that let no message through are the topic's fault.
    has_taken: bool,
}

impl Producer {
    pub fn new(spec: &Kafka) -> Result<Self, OpenError> {
        let tls = spec.is_tls.then(|| tls::for_client(&spec.tls)).transpose()?.map(Arc::new);
        Ok(Self { spec: spec.clone(), tls, connection: None })
    }

    fn connect(&self) -> Result<Connection, Failure> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let cluster = runtime.block_on(Cluster::connect(&self.spec, self.tls.clone()));
        let cluster = cluster.map_err(|error| self.explain(&error))?;
        Ok(Connection { cluster, runtime, counted_at: Instant::now(), has_taken: false })
    }

    fn no_topic(&self) -> Failure {
        Failure::new(format!("Kafka has no topic {}; create it", self.spec.topic))
    }

    fn explain(&self, error: &Error) -> Failure {
        let words = match error {
            Error::ServerError {
                protocol_error: ProtocolError::UnknownTopicOrPartition, ..
            } => {
                return self.no_topic();
            }
            Error::ServerError { protocol_error, .. } => protocol_error.to_string(),
            Error::Timeout => "no answer in time".into(),
            // Each layer of retries puts its own words before the cause.
            other => other.to_string().rsplit("Source: ").next().unwrap_or_default().into(),
        };
        Failure::new(format!("Kafka: {words}"))
    }
}

/// A sender that is no agent is known by its address.
fn key(record: Record<'_>) -> String {
    let source = || record.field("source")?.to_string().parse::<SocketAddr>().ok();
    match record.agent() {
        "" => source().map(|source| source.ip().to_string()).unwrap_or_default(),
        agent => agent.into(),
    }
}

fn by_partition(
    payload: &mut Payload<'_>,
    partitions: u32,
) -> Result<BTreeMap<i32, Vec<(RecordId, Message)>>, Failure> {
    let mut messages: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for id in payload.records() {
        let Some(record) = payload.record(id) else { continue };
        let mut value = payload.body(&[payload.bytes(id)])?;
        let mut headers = BTreeMap::from([("id".into(), payload.id(id).into_bytes())]);
        match (&payload.framing().content_encoding, &*payload.framing().content_type) {
            (Some(encoding), _) => {
                _ = headers.insert("content-encoding".into(), encoding.clone().into())
            }
            (None, "application/x-ndjson") => _ = value.pop_if(|last| *last == b'\n'),
            _ => {}
        }
        let key = key(record).into_bytes();
        let partition = partitioner::partition(&key, partitions);
        let timestamp = DateTime::from_timestamp_millis(record.time() / 1000).unwrap_or_default();
        let message = Message { key: Some(key), value: Some(value), headers, timestamp };
        messages.entry(partition).or_default().push((id, message));
    }
    Ok(messages)
}

impl Endpoint for Producer {
    /// Many, since they are spread over the partitions.
    fn rows_at_once(&self) -> usize {
        8192
    }

    fn write(&mut self, payload: &mut Payload<'_>) -> Result<(), Failure> {
        let mut connection = self.connection.take().map_or_else(|| self.connect(), Ok)?;
        let Connection { cluster, runtime, counted_at, has_taken } = &mut connection;
        if counted_at.elapsed() > METADATA_AGE {
            let counted = runtime.block_on(cluster.count_partitions(&self.spec));
            *counted_at = counted.map(|()| Instant::now()).map_err(|error| self.explain(&error))?;
        }
        if cluster.partitions == 0 {
            return Err(self.no_topic());
        }
        let messages = Vec::from_iter(by_partition(payload, cluster.partitions)?);
        let (mut refused, mut error) = (Vec::new(), None);
        for some in messages.chunks(PARTITIONS_AT_ONCE) {
            let calls =
                some.iter().map(|(at, messages)| cluster.produce(&self.spec, *at, messages));
            for mut produced in runtime.block_on(join_all(calls)) {
                cluster.keep_connection(&mut produced);
                *has_taken |= !produced.taken.is_empty();
                produced.taken.into_iter().for_each(|record| payload.deliver(record));
                refused.extend(produced.refused);
                error = error.or(produced.error);
            }
        }
        if let Some(error) = error {
            return Err(self.explain(&error));
        }
        if let Some((_, cause)) = refused.first().filter(|_| !*has_taken) {
            return Err(Failure::undecided(format!("Kafka refuses every record: {cause}")));
        }
        for (record, cause) in refused {
            payload.reject(record, &format!("Kafka refuses it: {cause}").into());
        }
        self.connection = Some(connection);
        Ok(())
    }
}
