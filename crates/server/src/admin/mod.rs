//! The admin port: metrics, health checks, the status page and its API.

mod api;
#[cfg(unix)]
mod control;
mod doctor;
mod guard;
mod steering;
mod token;

use std::convert::Infallible;
use std::io;
use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::Full;
use hyper::header::{self, HeaderValue};
use hyper::http::request::Parts;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use pqdns_cache::{Limit, Quota};
use pqdns_metrics::Snapshot;
use pqdns_tls::Identity;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{Semaphore, watch};

pub(crate) use guard::Guard;
pub(crate) use token::parse_token;
pub use token::read_token;

use crate::keeper::Keeper;
use crate::shared::Shared;
use crate::workers::Phase;

const MAX_CONNECTIONS: usize = 256;

/// So that one host cannot keep health checks out.
const MAX_PER_ADDRESS: usize = 32;

const MAX_REQUEST_BYTES: usize = 16 * 1024;

/// Each makes up to a hundred queries that no cache spares.
const MAX_TRACES: usize = 4;

/// Each connection carries one request, and must be done by then.
const TIME_LIMIT: Duration = Duration::from_secs(10);

/// A reload may have large lists to read.
const OPERATOR_TIME_LIMIT: Duration = Duration::from_secs(300);

const PLAIN: &str = "text/plain; charset=utf-8";

/// Even markup that slipped into the page could load and run nothing.
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

/// A media type and a body, or a status and why.
type Page = Result<(&'static str, Bytes), Refusal>;
type Refusal = (StatusCode, String);

pub(crate) struct Admin {
    shared: Arc<Shared>,
    keeper: Arc<Keeper>,
    identity: Option<Arc<Identity>>,
    phase: watch::Receiver<Phase>,
    traces: Semaphore,
}

impl Admin {
    pub(crate) fn new(
        keeper: Arc<Keeper>,
        identity: Option<Arc<Identity>>,
        phase: watch::Receiver<Phase>,
    ) -> Arc<Self> {
        Arc::new(Self {
            shared: keeper.shared.clone(),
            keeper,
            identity,
            phase,
            traces: Semaphore::new(MAX_TRACES),
        })
    }

    pub(crate) async fn serve(
        self: Arc<Self>,
        listener: TcpListener,
        guard: Guard,
    ) -> io::Result<()> {
        let guard = Arc::new(guard);
        let room = Quota::new(Limit { in_all: MAX_CONNECTIONS, per_client: MAX_PER_ADDRESS });
        pqdns_transport::accept_each(listener, MAX_CONNECTIONS, |stream, client| {
            let admin = self.clone();
            let guard = guard.clone();
            let seat = room.take(client.ip(), 1);
            async move {
                if seat.is_some() || client.ip().is_loopback() {
                    admin.converse(stream, Some(&guard)).await;
                }
                drop(seat);
            }
        })
        .await
    }

    /// Without a guard, the peer is the operator, and may also reload and flush.
    async fn converse(&self, stream: impl AsyncRead + AsyncWrite + Unpin, guard: Option<&Guard>) {
        let service = service_fn(|request: Request<_>| async move {
            let (head, _) = request.into_parts();
            Ok::<_, Infallible>(response(self.page(&head, guard).await, &head))
        });
        let connection = http1::Builder::new()
            .keep_alive(false)
            .half_close(true)
            .max_buf_size(MAX_REQUEST_BYTES)
            .serve_connection(TokioIo::new(stream), service);
        let _ = tokio::time::timeout(
            if guard.is_some() { TIME_LIMIT } else { OPERATOR_TIME_LIMIT },
            connection,
        )
        .await;
    }

    async fn page(&self, head: &Parts, guard: Option<&Guard>) -> Page {
        let path = head.uri.path();
        let is_open = matches!(path, "/metrics" | "/healthz" | "/readyz");
        guard.map_or(Ok(()), |guard| guard.check(&head.headers, is_open))?;
        if !allowed_methods(path).split(", ").any(|method| head.method == method) {
            return Err((StatusCode::METHOD_NOT_ALLOWED, format!("use {}", allowed_methods(path))));
        }
        let parameters = api::Parameters::of(head.uri.query().unwrap_or_default());
        match path {
            "/metrics" => Ok((pqdns_metrics::CONTENT_TYPE, self.snapshot().to_text().into())),
            "/healthz" => Ok((PLAIN, "ok\n".into())),
            "/readyz" if *self.phase.borrow() == Phase::Serving => Ok((PLAIN, "ready\n".into())),
            "/readyz" => Err((StatusCode::SERVICE_UNAVAILABLE, "stopping".into())),
            "/" => Ok(("text/html; charset=utf-8", include_str!("page/index.html").into())),
            "/status.css" => {
                Ok(("text/css; charset=utf-8", include_str!("page/status.css").into()))
            }
            "/status.js" => {
                Ok(("text/javascript; charset=utf-8", include_str!("page/status.js").into()))
            }
            "/api/status" => self.status(),
            "/api/clients" => self.clients(),
            "/api/queries" => self.queries(&parameters),
            "/api/trace" => self.trace(&parameters).await,
            "/api/blocked" => self.blocked(),
            "/api/why" => self.why(&parameters).await,
            "/api/pause" => self.pause(&parameters),
            "/api/doctor" if guard.is_none() => self.doctor().await,
            "/api/reload" if guard.is_none() => self.reload().await,
            "/api/refresh" if guard.is_none() => self.refresh().await,
            "/api/flush" if guard.is_none() => self.flush(&parameters).await,
            _ => Err((
                StatusCode::NOT_FOUND,
                "the pages are /, /metrics, /healthz and /readyz".into(),
            )),
        }
    }

    fn snapshot(&self) -> Snapshot {
        let Shared { journal, gate, metrics, .. } = &*self.shared;
        let generation = self.shared.current.load();
        metrics.state().forget_configured();
        generation.lists.iter().for_each(|list| {
            metrics.state().add_list(&list.name, list.rules, list.skipped, list.error.is_some())
        });
        generation.resolver.report(metrics.state());
        journal.report(metrics.state());
        metrics.state().set_waiting(gate.waiting_queries());
        metrics.state().set_connections(gate.open_connections());
        let certificates = self.identity.iter().flat_map(|identity| identity.descriptions());
        for (which, certificate) in ["first", "second"].into_iter().zip(certificates) {
            metrics.state().set_certificate(which, certificate.expiry());
        }
        metrics.snapshot()
    }
}

/// What makes the resolver act is never a GET, which any other site could link to.
fn allowed_methods(path: &str) -> &'static str {
    let acts = matches!(
        path.strip_prefix("/api/"),
        Some("trace" | "doctor" | "why" | "pause" | "reload" | "refresh" | "flush")
    );
    if acts { "POST" } else { "GET, HEAD" }
}

fn response(page: Page, request: &Parts) -> Response<Full<Bytes>> {
    let (status, (media_type, body)) = match page {
        Ok(content) => (StatusCode::OK, content),
        Err((status, text)) => (status, (PLAIN, (text + "\n").into())),
    };
    let mut response = Response::new(Full::new(body));
    *response.status_mut() = status;
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::ALLOW, allowed_methods(request.uri.path())),
        (header::CONTENT_SECURITY_POLICY, CONTENT_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    let challenge = (status == StatusCode::UNAUTHORIZED)
        .then_some((header::WWW_AUTHENTICATE, "Basic realm=\"pqdnsd\""));
    response.headers_mut().extend(
        headers
            .into_iter()
            .chain(challenge)
            .map(|(name, value)| (name, HeaderValue::from_static(value))),
    );
    response
}
