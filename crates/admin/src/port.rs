//! The admin port, and the bounds on a connection.

use std::future::ready;
use std::io;
use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::middleware::{map_request_with_state, map_response};
use axum::routing::get;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use pqdns_cache::{Limit, Quota};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::watch;

use crate::refusal::Refusal;
use crate::routes::{self, OPEN_PATHS, Stranger};
use crate::{Daemon, Guard};

/// So that one host cannot keep health checks out.
const CONNECTIONS: Limit = Limit { in_all: 256, per_client: 32 };

const MAX_REQUEST_BYTES: usize = 16 * 1024;

/// Each connection carries one request, and must be done by then.
const TIME_LIMIT: Duration = Duration::from_secs(10);

/// Each request must pass the latest `guard`. Returns only if the runtime fails.
pub async fn serve_port(
    listener: TcpListener,
    daemon: Arc<dyn Daemon>,
    guard: watch::Receiver<Guard>,
) -> io::Result<()> {
    let routes = routes::for_port(daemon)
        .layer(map_request_with_state(guard, admit))
        .layer(map_response(routes::add_headers));
    serve(listener, routes).await
}

/// Serves only `/metrics`, from `text`, to anyone. Returns only if the runtime fails.
pub async fn serve_metrics(
    listener: TcpListener,
    text: impl Fn() -> String + Clone + Send + Sync + 'static,
) -> io::Result<()> {
    let page = move || ready(([(CONTENT_TYPE, pqdns_metrics::CONTENT_TYPE)], text()));
    serve(listener, Router::new().route("/metrics", get(page))).await
}

async fn serve(listener: TcpListener, routes: Router) -> io::Result<()> {
    let quota = Quota::new(CONNECTIONS);
    pqdns_transport::accept_each(listener, CONNECTIONS.in_all, |stream, client| {
        let routes = routes.clone();
        let share = quota.take(client.ip(), 1);
        async move {
            if share.is_some() || client.ip().is_loopback() {
                serve_connection(stream, routes, TIME_LIMIT).await;
            }
            drop(share);
        }
    })
    .await
}

async fn admit(
    State(guard): State<watch::Receiver<Guard>>,
    mut request: Request,
) -> Result<Request, Refusal> {
    let is_open = OPEN_PATHS.contains(&request.uri().path());
    let guard = guard.borrow();
    guard.check(request.headers(), is_open)?;
    if guard.check(request.headers(), false).is_err() {
        request.extensions_mut().insert(Stranger);
    }
    Ok(request)
}

pub(crate) async fn serve_connection(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    routes: Router,
    time_limit: Duration,
) {
    let connection = http1::Builder::new()
        .keep_alive(false)
        .half_close(true)
        .max_buf_size(MAX_REQUEST_BYTES)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes));
    let _ = tokio::time::timeout(time_limit, connection).await;
}
