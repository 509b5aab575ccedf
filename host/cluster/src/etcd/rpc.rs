//! One call, with its login, its time limit, and its retries on other members.

use std::time::Duration;

use futures_util::Stream;
use parking_lot::Mutex;
use prost::Message;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use tonic::client::Grpc;
use tonic::metadata::AsciiMetadataValue;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity};
use tonic::{Code, Request, Status, Streaming};
use tonic_prost::ProstCodec;

use super::messages::{LoggedIn, Login};
use crate::{Error, EtcdSettings};

/// etcd cuts off those who ping more often than every five seconds.
const PING: Duration = Duration::from_secs(10);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const BETWEEN_ROUNDS: Duration = Duration::from_millis(100);
const MAX_REPLY_BYTES: usize = 128 << 20;

#[derive(Clone, Copy)]
pub struct Timeouts {
    pub attempt: Duration,
    /// No attempt begins after this, once each member has had one.
    pub total: Duration,
}

pub struct Rpc {
    members: Vec<(String, Channel)>,
    current: watch::Sender<usize>,
    login: Option<Login>,
    token: Mutex<Option<AsciiMetadataValue>>,
}

fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    causes.last().unwrap_or(error).to_string()
}

fn endpoint(url: &str, settings: &EtcdSettings) -> Result<Endpoint, String> {
    let has_certificates = settings.ca.is_some() || settings.identity.is_some();
    let scheme = if has_certificates { "https" } else { "http" };
    let url = if url.contains("://") { url.into() } else { format!("{scheme}://{url}") };
    if url.contains('@') {
        return Err(
            "give etcd's user with --etcd-user, and its password as TRAPLINE_ETCD_PASSWORD".into(),
        );
    }
    let advice = || {
        format!("{url:?} is no address of etcd; write it as http://HOST:2379 or https://HOST:2379")
    };
    let endpoint = Endpoint::from_shared(url.clone()).map_err(|_| advice())?;
    let endpoint = endpoint
        .connect_timeout(CONNECT_TIMEOUT)
        .http2_keep_alive_interval(PING)
        .keep_alive_timeout(PING);
    match (endpoint.uri().scheme_str(), endpoint.uri().port()) {
        (Some("http"), Some(_)) if has_certificates => {
            Err(format!("{url} has no TLS; write https:// to use the certificates"))
        }
        (Some("http"), Some(_)) => Ok(endpoint),
        (Some("https"), Some(_)) => {
            let mut tls = match &settings.ca {
                Some(pem) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(pem)),
                None => ClientTlsConfig::new().with_native_roots(),
            };
            if let Some([chain, key]) = &settings.identity {
                tls = tls.identity(Identity::from_pem(chain, key));
            }
            endpoint
                .tls_config(tls)
                .map_err(|error| format!("cannot set up TLS to etcd: {}", root_cause(&error)))
        }
        _ => Err(advice()),
    }
}

/// The call had no token, or one that has expired or is from before a change of users.
fn asks_for_login(status: &Status) -> bool {
    let words = [
        "user name is empty",
        "revision of auth store is old",
        "invalid auth token",
        "permission denied",
    ];
    words.iter().any(|words| status.message().ends_with(words))
}

/// Another member would say the same.
fn is_refusal(status: &Status) -> bool {
    use Code::*;
    asks_for_login(status)
        || matches!(
            status.code(),
            InvalidArgument | NotFound | PermissionDenied | Unauthenticated | OutOfRange
        )
        || status.message().contains("database space exceeded")
}

impl Rpc {
    pub fn new(settings: &EtcdSettings) -> Result<Self, Error> {
        let member =
            |url: &String| Ok((url.clone(), endpoint(url.trim(), settings)?.connect_lazy()));
        let members: Vec<_> =
            settings.urls.iter().map(member).collect::<Result<_, _>>().map_err(Error::Settings)?;
        if members.is_empty() {
            return Err(Error::Settings("name a member of etcd with --etcd".into()));
        }
        let login = settings.login.clone().map(|[user, password]| Login { user, password });
        Ok(Self { members, current: watch::Sender::new(0), login, token: Mutex::default() })
    }

    pub fn url(&self) -> &str {
        &self.members[*self.current.borrow()].0
    }

    /// Ready when calls go to another member.
    pub async fn moved_on(&self) {
        let _ = self.current.subscribe().changed().await;
    }

    pub async fn call<Q, A>(&self, method: &str, request: Q, timeouts: Timeouts) -> Result<A, Error>
    where
        Q: Message + Clone + 'static,
        A: Message + Default + 'static,
    {
        let (deadline, mut attempts) = (Instant::now() + timeouts.total, 0);
        loop {
            let member = *self.current.borrow();
            let cause = match timeout(
                timeouts.attempt,
                self.call_logged_in(member, method, &request),
            )
            .await
            {
                Ok(Ok(reply)) => return Ok(reply),
                Ok(Err(status)) if is_refusal(&status) => return Err(self.refusal(&status)),
                Ok(Err(status)) => std::error::Error::source(&status)
                    .map_or_else(|| status.message().into(), root_cause),
                Err(_) => "no answer".into(),
            };
            let next = (member + 1) % self.members.len();
            self.current.send_if_modified(|current| {
                *current == member && std::mem::replace(current, next) != next
            });
            attempts += 1;
            if attempts >= self.members.len() && Instant::now() >= deadline {
                return Err(Error::Unreachable(format!("{}: {cause}", self.members[member].0)));
            }
            if attempts.is_multiple_of(self.members.len()) {
                sleep(BETWEEN_ROUNDS).await;
            }
        }
    }

    fn refusal(&self, status: &Status) -> Error {
        let cause = status.message().trim_start_matches("etcdserver: ");
        Error::Refused(match (asks_for_login(status), &self.login) {
            (true, None) => format!("{cause}; give --etcd-user and TRAPLINE_ETCD_PASSWORD"),
            (true, Some(_)) => {
                format!("{cause}; the user needs `readwrite` on all below --etcd-prefix")
            }
            _ => cause.into(),
        })
    }

    async fn call_logged_in<Q, A>(
        &self,
        member: usize,
        method: &str,
        request: &Q,
    ) -> Result<A, Status>
    where
        Q: Message + Clone + 'static,
        A: Message + Default + 'static,
    {
        let once = || self.unary(member, method, self.request(request.clone()));
        match (once().await, &self.login) {
            (Err(status), Some(login)) if asks_for_login(&status) => {
                let LoggedIn { token } =
                    self.unary(member, "Auth/Authenticate", Request::new(login.clone())).await?;
                *self.token.lock() = token.parse().ok();
                once().await
            }
            (outcome, _) => outcome,
        }
    }

    async fn unary<Q, A>(
        &self,
        member: usize,
        method: &str,
        request: Request<Q>,
    ) -> Result<A, Status>
    where
        Q: Message + 'static,
        A: Message + Default + 'static,
    {
        let (mut client, path) = self.client(member, method).await?;
        Ok(client.unary(request, path, ProstCodec::default()).await?.into_inner())
    }

    /// On the member in use, with the token that calls have.
    pub async fn stream<Q, A>(
        &self,
        method: &str,
        requests: impl Stream<Item = Q> + Send + 'static,
    ) -> Result<Streaming<A>, Status>
    where
        Q: Message + 'static,
        A: Message + Default + 'static,
    {
        let member = *self.current.borrow();
        let (mut client, path) = self.client(member, method).await?;
        Ok(client
            .streaming(self.request(requests), path, ProstCodec::default())
            .await?
            .into_inner())
    }

    async fn client(
        &self,
        member: usize,
        method: &str,
    ) -> Result<(Grpc<Channel>, tonic::codegen::http::uri::PathAndQuery), Status> {
        let mut client =
            Grpc::new(self.members[member].1.clone()).max_decoding_message_size(MAX_REPLY_BYTES);
        client.ready().await.map_err(|error| Status::unavailable(root_cause(&error)))?;
        let path = format!("/etcdserverpb.{method}")
            .parse()
            .map_err(|_| Status::invalid_argument(method))?;
        Ok((client, path))
    }

    fn request<T>(&self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        // A member that is cut off from the others then says so at once.
        request.metadata_mut().insert("hasleader", AsciiMetadataValue::from_static("true"));
        if let Some(token) = self.token.lock().clone() {
            request.metadata_mut().insert("token", token);
        }
        request
    }
}
