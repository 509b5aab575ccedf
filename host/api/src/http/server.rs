//! HTTP on a connection, and how slow a client may be.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::time::timeout;
use trapline_control::Control;
use trapline_delivery::Tls;
use trapline_delivery::connections::{self, Connection};

use super::routes::router;

const MAX_CONNECTIONS: usize = 256;
/// For the head of a request. An idle connection closes after this too.
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);
const LINGER: Duration = Duration::from_secs(2);
const MAX_HEAD_BYTES: usize = 64 << 10;

/// Answers requests until `shutdown` is ready and the open ones are done.
pub async fn serve(
    listener: TcpListener,
    control: Arc<Control>,
    tls: Option<Arc<Tls>>,
    shutdown: impl Future<Output = ()>,
) -> io::Result<()> {
    let router = router(control);
    connections::serve(listener, MAX_CONNECTIONS, tls, shutdown, |connection| {
        answer(router, connection)
    })
    .await;
    Ok(())
}

async fn answer(router: Router, Connection { mut stream, trust, mut stopped }: Connection) {
    let routes = TowerToHyperService::new(router);
    let service = service_fn(move |mut request: hyper::Request<hyper::body::Incoming>| {
        request.extensions_mut().insert(trust.clone());
        routes.call(request)
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_buf_size(MAX_HEAD_BYTES);
    let mut connection = http.serve_connection(TokioIo::new(&mut stream), service);
    tokio::select! {
        _ = &mut connection => drop(connection),
        _ = stopped.changed() => {
            std::pin::Pin::new(&mut connection).graceful_shutdown();
            return drop(connection.await);
        }
    }
    // Closed with some of a request unread, it would be reset, and the end of the reply lost.
    let _ = timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await;
}
