//! The Flight calls, and the server that answers them.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use arrow_flight::flight_service_server::{FlightService, FlightServiceServer};
use arrow_flight::{
    Action, ActionType, Criteria, Empty, FlightData, FlightDescriptor, FlightEndpoint, FlightInfo,
    HandshakeRequest, HandshakeResponse, PollInfo, PutResult, SchemaResult, Ticket,
};
use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};
use hyper::server::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio_stream::wrappers::ReceiverStream;
use tonic::service::interceptor::InterceptedService;
use tonic::{Request, Response, Status, Streaming};
use trapline_config::Quoted;
use trapline_stream::{Encoder, Selection, Subscription};

use super::Stream;
use super::link::{self, Outbound};
use super::reader::Reader;
use crate::connections::{self, Connection};
use crate::route::{Route, queue_name};
use crate::{Delivery, Tls};

/// For a first message, between pings, and for the answer to one.
const PATIENCE: Duration = Duration::from_secs(10);
/// Clients send only subscriptions and acknowledgements.
const MAX_REQUEST_BYTES: usize = 1 << 20;
/// How soon a quiet call learns that its token has been revoked.
const RECHECK: Duration = Duration::from_secs(1);
/// More than a stream's readers and subscribers, so that the former cannot keep the latter out.
const MAX_CONNECTIONS: usize = 512;
const MAX_CALLS_A_CONNECTION: u32 = 256;

type Reply<T> = Result<Response<T>, Status>;
type Items<T> = BoxStream<'static, Result<T, Status>>;

/// What the token of a call allows.
#[derive(Clone, Debug, Default)]
pub struct Permit {
    /// A subscriber's acknowledgements delete records, which a reader's token may not.
    pub may_subscribe: bool,
    /// Once it is set, the call ends.
    pub revoked: Arc<AtomicBool>,
}

pub struct FlightServer {
    /// For the protocol `h2`.
    pub tls: Option<Arc<Tls>>,
}

impl FlightServer {
    /// Answers calls until `shutdown` is ready and the open ones are done. `admit` gets each call's
    /// `authorization` header, and says what is wrong with it.
    pub async fn serve(
        self,
        listener: TcpListener,
        delivery: Arc<Delivery>,
        admit: impl Fn(Option<&str>) -> Result<Permit, &'static str> + Clone + Send + Sync + 'static,
        shutdown: impl Future<Output = ()>,
    ) -> io::Result<()> {
        let service = FlightServiceServer::new(Service(delivery))
            .max_decoding_message_size(MAX_REQUEST_BYTES);
        let answer = |Connection { stream, trust, mut stopped }| async move {
            let guard = move |mut request: Request<()>| {
                let header = request.metadata().get("authorization");
                let permit = admit(header.and_then(|header| header.to_str().ok()))
                    .map_err(Status::unauthenticated)?;
                trust.grant();
                request.extensions_mut().insert(permit);
                Ok(request)
            };
            let service = TowerToHyperService::new(InterceptedService::new(service, guard));
            let mut connection = http2::Builder::new(TokioExecutor::new())
                .timer(TokioTimer::new())
                .max_concurrent_streams(MAX_CALLS_A_CONNECTION)
                .keep_alive_interval(PATIENCE)
                .keep_alive_timeout(2 * PATIENCE)
                .serve_connection(TokioIo::new(stream), service);
            tokio::select! {
                _ = &mut connection => return,
                _ = stopped.changed() => std::pin::Pin::new(&mut connection).graceful_shutdown(),
            }
            let _ = connection.await;
        };
        connections::serve(listener, MAX_CONNECTIONS, self.tls, shutdown, answer).await;
        Ok(())
    }
}

struct Service(Arc<Delivery>);

fn internal(error: impl ToString) -> Status {
    Status::internal(error.to_string())
}

fn unimplemented<T>() -> Reply<T> {
    Err(Status::unimplemented("streams are read with DoGet or DoExchange, and a bearer token"))
}

/// A descriptor is the path of one stream's name, or a command that reads as a ticket does.
fn ticket_of(descriptor: &FlightDescriptor) -> &[u8] {
    match &descriptor.path[..] {
        [name] => name.as_bytes(),
        _ => &descriptor.cmd,
    }
}

fn subscribe(ticket: &[u8]) -> Result<(Subscription, Encoder, FlightData), Status> {
    let subscription = Subscription::read(ticket).map_err(Status::invalid_argument)?;
    let selection = Selection::of(&subscription).map_err(Status::invalid_argument)?;
    let (encoder, schema) = Encoder::new(selection).map_err(internal)?;
    Ok((subscription, encoder, schema))
}

fn permit_of<T>(request: &Request<T>) -> Permit {
    request.extensions().get().cloned().unwrap_or_default()
}

fn respond(
    Permit { revoked, .. }: Permit,
    schema: FlightData,
    batches: impl stream::Stream<Item = Outbound> + Send + 'static,
) -> Reply<Items<FlightData>> {
    let batches = stream::unfold((batches.boxed(), revoked), async |(mut batches, revoked)| {
        let batch = match tokio::time::timeout(RECHECK, batches.next()).await {
            _ if revoked.load(Ordering::Relaxed) => {
                Err(Status::unauthenticated("the token has been revoked"))
            }
            Ok(batch) => batch?,
            Err(_) => Ok(Vec::new()),
        };
        Some((batch, (batches, revoked)))
    });
    let messages = batches.map_ok(|messages| stream::iter(messages).map(Ok)).try_flatten();
    Ok(Response::new(stream::iter([Ok(schema)]).chain(messages).boxed()))
}

impl Service {
    /// No output changes while `then` runs.
    fn find<T>(
        &self,
        name: &str,
        then: impl FnOnce(&Route, &Arc<Stream>) -> Result<T, Status>,
    ) -> Result<T, Status> {
        let routes = self.0.routes.read();
        let streams =
            || routes.outputs.iter().filter_map(|route| Some((route, route.stream.as_ref()?)));
        let Some((route, stream)) = streams().find(|(route, _)| route.name == name) else {
            let names: Vec<_> = streams().map(|(route, _)| &*route.name).take(20).collect();
            let names = if names.is_empty() { "none".into() } else { names.join(", ") };
            return Err(Status::not_found(format!(
                "no flight output is named {}; the collector has {names}",
                Quoted(name)
            )));
        };
        then(route, stream)
    }

    fn describe(&self, descriptor: FlightDescriptor) -> Result<FlightInfo, Status> {
        let ticket = ticket_of(&descriptor).to_vec();
        self.find(&subscribe(&ticket)?.0.stream, |_, _| Ok(()))?;
        let schema = trapline_stream::schema().map_err(internal)?;
        let info = FlightInfo::new().try_with_schema(&schema).map_err(internal)?;
        let endpoint = FlightEndpoint::new().with_ticket(Ticket::new(ticket));
        Ok(info.with_descriptor(descriptor).with_endpoint(endpoint))
    }
}

#[tonic::async_trait]
impl FlightService for Service {
    type HandshakeStream = Items<HandshakeResponse>;
    type ListFlightsStream = Items<FlightInfo>;
    type DoGetStream = Items<FlightData>;
    type DoPutStream = Items<PutResult>;
    type DoExchangeStream = Items<FlightData>;
    type DoActionStream = Items<arrow_flight::Result>;
    type ListActionsStream = Items<ActionType>;

    async fn list_flights(&self, _: Request<Criteria>) -> Reply<Items<FlightInfo>> {
        let describe = |name| self.describe(FlightDescriptor::new_path(vec![name])).ok();
        let names = self.0.status().streams.into_iter().map(|stream| stream.name);
        let flights: Vec<_> = names.filter_map(describe).map(Ok).collect();
        Ok(Response::new(stream::iter(flights).boxed()))
    }

    async fn get_flight_info(&self, request: Request<FlightDescriptor>) -> Reply<FlightInfo> {
        self.describe(request.into_inner()).map(Response::new)
    }

    async fn get_schema(&self, request: Request<FlightDescriptor>) -> Reply<SchemaResult> {
        Ok(Response::new(SchemaResult { schema: self.describe(request.into_inner())?.schema }))
    }

    async fn do_get(&self, request: Request<Ticket>) -> Reply<Items<FlightData>> {
        let (subscription, encoder, schema) = subscribe(&request.get_ref().ticket)?;
        if subscription.subscriber.is_some() {
            return Err(Status::invalid_argument(
                "a subscriber must acknowledge, so it needs DoExchange",
            ));
        }
        let reader =
            self.find(&subscription.stream, |_, stream| Reader::join(stream.clone(), encoder))?;
        respond(permit_of(&request), schema, stream::try_unfold(reader, Reader::next))
    }

    async fn do_exchange(
        &self,
        request: Request<Streaming<FlightData>>,
    ) -> Reply<Items<FlightData>> {
        let permit = permit_of(&request);
        if !permit.may_subscribe {
            return Err(Status::permission_denied(
                "a subscriber takes records out of its queue, so it needs a token with the role `stream`",
            ));
        }
        let mut inbound = request.into_inner();
        let first = tokio::time::timeout(PATIENCE, inbound.message()).await.unwrap_or(Ok(None))?;
        let descriptor = first.and_then(|first| first.flight_descriptor);
        let descriptor = descriptor
            .ok_or_else(|| Status::invalid_argument("the first message must have a descriptor"))?;
        let (Subscription { stream, subscriber, client, .. }, encoder, schema) =
            subscribe(ticket_of(&descriptor))?;
        let (link, session, response) = link::open(encoder);
        let ended = self.find(&stream, |route, stream| {
            let output_queue = match &subscriber {
                Some(name) => route.queues.iter().find(|output_queue| output_queue.name == queue_name(&route.name, name)),
                None => route.queues.first(),
            };
            let output_queue = output_queue.ok_or_else(|| {
                Status::not_found(format!("the output {} has no such subscriber; add its name to `subscribers`", route.name))
            })?;
            let ended = stream.connect(&output_queue.name, client).ok_or_else(|| {
                Status::already_exists("another client is connected as this subscriber; to have both, give the output `subscribers = [\"default\", \"second\"]`, and connect as \"second\"")
            })?;
            output_queue.set_transmitter(Some(Box::new(link)));
            Ok(ended)
        })?;
        tokio::spawn(session.run(inbound, ended));
        respond(permit, schema, ReceiverStream::new(response))
    }

    async fn list_actions(&self, _: Request<Empty>) -> Reply<Items<ActionType>> {
        Ok(Response::new(stream::empty().boxed()))
    }

    async fn handshake(
        &self,
        _: Request<Streaming<HandshakeRequest>>,
    ) -> Reply<Items<HandshakeResponse>> {
        unimplemented()
    }

    async fn poll_flight_info(&self, _: Request<FlightDescriptor>) -> Reply<PollInfo> {
        unimplemented()
    }

    async fn do_put(&self, _: Request<Streaming<FlightData>>) -> Reply<Items<PutResult>> {
        unimplemented()
    }

    async fn do_action(&self, _: Request<Action>) -> Reply<Items<arrow_flight::Result>> {
        unimplemented()
    }
}
