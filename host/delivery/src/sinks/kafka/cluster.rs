//! The connections to a cluster, and the messages of one partition on their way there.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use rskafka::BackoffConfig;
use rskafka::client::error::{Error, ProtocolError};
use rskafka::client::partition::{Compression, PartitionClient, UnknownTopicHandling};
use rskafka::client::{Client, ClientBuilder, Credentials, SaslConfig};
use rskafka::record::Record as Message;
use rustls::ClientConfig;
use trapline_config::{Kafka, Sasl};

use crate::sinks::payload::RecordId;

/// Below the default of a broker's `message.max.bytes`.
const BATCH_BYTES: usize = 900_000;
/// What a message takes in a batch beside its key, value and headers.
const MESSAGE_OVERHEAD: usize = 32;
/// The client has a connection for each partition. These stay open; others last for one attempt.
const MOST_KEPT: usize = 128;
/// The client tries again only briefly, so that the output's status can tell of the cause.
const RETRY_TIME: Duration = Duration::from_millis(500);

pub struct Cluster {
    client: Client,
    pub partitions: u32,
    connections: BTreeMap<i32, Arc<PartitionClient>>,
}

/// What became of the messages for one partition. Those that it does not name were not taken.
#[derive(Default)]
pub struct Produced {
    pub taken: Vec<RecordId>,
    /// Each alone, with what is wrong with it.
    pub refused: Vec<(RecordId, ProtocolError)>,
    pub error: Option<Error>,
    connection: Option<Arc<PartitionClient>>,
}

async fn within<T>(spec: &Kafka, call: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    tokio::time::timeout(spec.timeout, call).await.unwrap_or(Err(Error::Timeout))
}

fn sasl(spec: &Kafka) -> Option<SaslConfig> {
    let (user, password) = (spec.user.as_deref()?, spec.password.as_ref()?.reveal());
    let credentials = Credentials::new(user.into(), password.into());
    Some(match spec.sasl? {
        Sasl::Plain => SaslConfig::Plain(credentials),
        Sasl::ScramSha256 => SaslConfig::ScramSha256(credentials),
        Sasl::ScramSha512 => SaslConfig::ScramSha512(credentials),
    })
}

impl Cluster {
    pub async fn connect(spec: &Kafka, tls: Option<Arc<ClientConfig>>) -> Result<Self, Error> {
        let backoff = BackoffConfig { deadline: Some(RETRY_TIME), ..BackoffConfig::default() };
        let mut builder =
            ClientBuilder::new(spec.brokers.iter().map(ToString::to_string).collect())
                .client_id("trapline")
                .backoff_config(backoff);
        if let Some(tls) = tls {
            builder = builder.tls_config(tls);
        }
        if let Some(sasl) = sasl(spec) {
            builder = builder.sasl_config(sasl);
        }
        let client = within(spec, builder.build()).await?;
        let mut cluster = Self { client, partitions: 0, connections: BTreeMap::new() };
        cluster.count_partitions(spec).await?;
        Ok(cluster)
    }

    pub async fn count_partitions(&mut self, spec: &Kafka) -> Result<(), Error> {
        let count = async || {
            let topics = within(spec, self.client.list_topics()).await?;
            let topic = topics.into_iter().find(|topic| *topic.name == *spec.topic);
            Ok::<_, Error>(topic.map_or(0, |topic| topic.partitions.len() as u32))
        };
        let mut partitions = count().await?;
        if partitions == 0 {
            // Asked for by name, a cluster makes the topic or says why not.
            self.open(spec, 0).await?;
            partitions = count().await?;
        }
        self.partitions = partitions;
        Ok(())
    }

    async fn open(&self, spec: &Kafka, partition: i32) -> Result<Arc<PartitionClient>, Error> {
        if let Some(known) = self.connections.get(&partition) {
            return Ok(known.clone());
        }
        let handling = UnknownTopicHandling::Error;
        within(spec, self.client.partition_client(&*spec.topic, partition, handling))
            .await
            .map(Arc::new)
    }

    pub fn keep_connection(&mut self, produced: &mut Produced) {
        let connection = produced.connection.take().filter(|_| self.connections.len() < MOST_KEPT);
        self.connections.extend(connection.map(|open| (open.partition(), open)));
    }

    /// One batch at a time, so that they stay in order. The client asks all replicas to acknowledge.
    pub async fn produce(
        &self,
        spec: &Kafka,
        partition: i32,
        mut waiting: &[(RecordId, Message)],
    ) -> Produced {
        let mut produced = Produced::default();
        let connection = match self.open(spec, partition).await {
            Ok(connection) => produced.connection.insert(connection).clone(),
            Err(error) => return Produced { error: Some(error), ..produced },
        };
        let compression = if spec.gzip { Compression::Gzip } else { Compression::NoCompression };
        let mut most = waiting.len();
        while !waiting.is_empty() {
            let (batch, rest) = waiting.split_at(fitting(waiting).min(most));
            let messages = batch.iter().map(|(_, message)| message.clone()).collect();
            match within(spec, connection.produce(messages, compression)).await {
                Ok(_) => {
                    produced.taken.extend(batch.iter().map(|(record, _)| record));
                    (waiting, most) = (rest, batch.len() + batch.len() / 4 + 1);
                }
                Err(Error::ServerError { protocol_error, .. })
                    if blames_message(protocol_error) =>
                {
                    if let [(record, _)] = batch {
                        produced.refused.push((*record, protocol_error));
                        waiting = rest;
                    }
                    most = batch.len().div_ceil(2);
                }
                Err(error) => return Produced { error: Some(error), ..produced },
            }
        }
        produced
    }
}

/// How many of the first fit one batch; at least one.
fn fitting(messages: &[(RecordId, Message)]) -> usize {
    let sizes = messages.iter().scan(0, |size, (_, message)| {
        *size += message.approximate_size() + MESSAGE_OVERHEAD;
        Some(*size)
    });
    sizes.take_while(|&size| size <= BATCH_BYTES).count().max(1)
}

fn blames_message(error: ProtocolError) -> bool {
    use ProtocolError::{InvalidRecord, InvalidTimestamp, MessageTooLarge, RecordListTooLarge};
    matches!(error, MessageTooLarge | RecordListTooLarge | InvalidRecord | InvalidTimestamp)
}
