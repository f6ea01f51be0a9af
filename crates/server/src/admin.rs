//! The admin port: `/metrics`, `/healthz` and `/readyz`.

use std::convert::Infallible;
use std::io;
use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::Full;
use hyper::header::{ALLOW, CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::sync::watch;

use crate::responder::Shared;
use crate::workers::Phase;

const MAX_CONNECTIONS: usize = 64;
const MAX_REQUEST_BYTES: usize = 16 * 1024;

/// Each connection carries one request, and must be done by then.
const TIME_LIMIT: Duration = Duration::from_secs(10);

pub(crate) async fn serve(
    listener: TcpListener,
    shared: Arc<Shared>,
    phase: watch::Receiver<Phase>,
) -> io::Result<()> {
    pqdns_transport::accept_each(listener, MAX_CONNECTIONS, |stream, _| {
        let (shared, phase) = (shared.clone(), phase.clone());
        let service = service_fn(move |request| {
            let response =
                respond(request.method(), request.uri().path(), &shared, *phase.borrow());
            std::future::ready(Ok::<_, Infallible>(response))
        });
        let connection = http1::Builder::new()
            .keep_alive(false)
            .max_buf_size(MAX_REQUEST_BYTES)
            .serve_connection(TokioIo::new(stream), service);
        tokio::time::timeout(TIME_LIMIT, connection)
    })
    .await
}

fn respond(method: &Method, path: &str, shared: &Shared, phase: Phase) -> Response<Full<Bytes>> {
    let plain = "text/plain; charset=utf-8";
    let (status, media_type, body) = match path {
        _ if method != Method::GET && method != Method::HEAD => {
            (StatusCode::METHOD_NOT_ALLOWED, plain, "use GET\n".into())
        }
        "/metrics" => {
            shared.resolver.report();
            (StatusCode::OK, pqdns_metrics::CONTENT_TYPE, shared.metrics.render())
        }
        "/healthz" => (StatusCode::OK, plain, "ok\n".into()),
        "/readyz" if phase == Phase::Serving => (StatusCode::OK, plain, "ready\n".into()),
        "/readyz" => (StatusCode::SERVICE_UNAVAILABLE, plain, "stopping\n".into()),
        _ => {
            (StatusCode::NOT_FOUND, plain, "the pages are /metrics, /healthz and /readyz\n".into())
        }
    };
    let mut response = Response::new(Full::from(body));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
    response.headers_mut().insert(ALLOW, HeaderValue::from_static("GET, HEAD"));
    response
}
