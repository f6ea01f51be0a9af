//! The DoH listeners: HTTP/1.1 and HTTP/2 over TLS, and HTTP/3 over QUIC.

use std::io;
use std::net::{TcpListener, UdpSocket};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use bytes::Bytes;
use h3::error::{Code, StreamError};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::header::{ALT_SVC, HeaderValue};
use hyper::http::request::Parts;
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_rustls::server::TlsStream;

use crate::accept::accept_clients;
use crate::http::{BROKEN_BODY, MAX_HEAD_LEN, OVERLOADED, Refusal, append, respond};
use crate::metered::Metered;
use crate::overload::Charge;
use crate::quic::Dialect;
use crate::tls::Counted;
use crate::{
    Client, ENCRYPTED_IDLE_TIMEOUT, Encryption, Gate, Handler, MAX_STREAMS, STALL_TIMEOUT, quic,
};

/// The request bodies of one HTTP/2 connection that have arrived and are not yet read.
const HTTP2_WINDOW: u32 = 128 * 1024;

/// By how many its cancelled requests may outnumber its finished ones (CVE-2023-44487). A browser
/// that leaves a page cancels at most those that are open.
const MAX_CANCELLED: u32 = 4 * MAX_STREAMS;

/// A peer has a control stream, two for QPACK, and a few of the kinds that it sends to test us.
pub(crate) const HTTP3: Dialect = Dialect { unidirectional_streams: 8, no_error: 0x100 };

/// Serves DoH over TCP, and points clients to HTTP/3 on the same port. Returns only if the runtime fails.
pub async fn serve_doh(
    listener: TcpListener,
    encryption: Encryption,
    handler: Arc<impl Handler>,
) -> io::Result<()> {
    let alternative = format!("h3=\":{}\"; ma=86400", listener.local_addr()?.port());
    let alternative = HeaderValue::try_from(alternative).map_err(io::Error::other)?;
    let encryption = Arc::new(encryption);
    accept_clients(listener, handler, move |stream, client, handler, gate| async move {
        if handler.admits(client.ip())
            && let Some((stream, client)) = encryption.accept(stream, client, &gate).await
        {
            serve_connection(stream, client, handler, alternative, gate).await;
        }
    })
    .await
}

/// What the requests of one connection show of its client.
struct Conduct {
    last_request: Mutex<Instant>,
    cancelled: AtomicU32,
    is_abusive: Notify,
}

/// A request that has not been answered. If it is dropped so, it was cancelled.
struct Open(Option<Arc<Conduct>>);

impl Open {
    fn finish(mut self) {
        if let Some(conduct) = self.0.take() {
            let _ = conduct.cancelled.try_update(Relaxed, Relaxed, |count| count.checked_sub(1));
        }
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        if let Some(conduct) = &self.0
            && conduct.cancelled.fetch_add(1, Relaxed) >= MAX_CANCELLED
        {
            conduct.is_abusive.notify_one();
        }
    }
}

async fn serve_connection(
    stream: Box<TlsStream<Counted>>,
    client: Client,
    handler: Arc<impl Handler>,
    alternative: HeaderValue,
    gate: Arc<Gate>,
) {
    let allowance = gate.allowance(client.address.ip());
    let conduct = Arc::new(Conduct {
        last_request: Instant::now().into(),
        cancelled: 0.into(),
        is_abusive: Notify::new(),
    });
    let service = service_fn(|request: Request<Incoming>| {
        *conduct.last_request.lock() = Instant::now();
        let (handler, alternative) = (handler.clone(), alternative.clone());
        let (open, charge) = (Open(Some(conduct.clone())), allowance.open_stream());
        async move {
            let response = async {
                let ((head, body), mut charge) = (request.into_parts(), charge?);
                charge.add(head_len(&head)).then_some(())?;
                let body = read_body(body, &mut charge);
                let (mut head, body) = respond(&head, body, client, &*handler).await.into_parts();
                head.headers.insert(ALT_SVC, alternative);
                Some(Response::from_parts(head, Full::new(charge.hold(body)?)))
            };
            let response = response.await;
            open.finish();
            // An error resets the stream.
            response.ok_or(io::Error::from(io::ErrorKind::OutOfMemory))
        }
    });
    // This also ends a client that trickles its headers or leaves its replies unread.
    let idle = async {
        let deadline = || *conduct.last_request.lock() + ENCRYPTED_IDLE_TIMEOUT;
        while Instant::now() < deadline() {
            sleep_until(deadline()).await;
        }
    };
    if stream.get_ref().1.alpn_protocol() != Some(b"h2") {
        let connection = http1::Builder::new()
            .max_buf_size(MAX_HEAD_LEN as usize)
            .serve_connection(TokioIo::new(stream), service);
        return tokio::select! { _ = connection => {} () = idle => {} };
    }
    let mut builder = http2::Builder::new(TokioExecutor::new());
    builder
        .max_concurrent_streams(MAX_STREAMS)
        .max_header_list_size(MAX_HEAD_LEN)
        .initial_connection_window_size(HTTP2_WINDOW);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
    tokio::select! {
        result = &mut connection => {
            let is_abuse = result.is_err_and(|error| was_told_to_calm_down(&error));
            if is_abuse || conduct.cancelled.load(Relaxed) > MAX_STREAMS {
                gate.penalise(client.address.ip());
            }
            return;
        }
        () = conduct.is_abusive.notified() => return gate.penalise(client.address.ip()),
        () = idle => {}
    }
    connection.as_mut().graceful_shutdown();
    let _ = timeout(STALL_TIMEOUT, connection).await;
}

/// h2 ends a connection itself if requests are cancelled faster than they are taken up.
fn was_told_to_calm_down(error: &hyper::Error) -> bool {
    let cause =
        std::error::Error::source(error).and_then(|cause| cause.downcast_ref::<h2::Error>());
    cause.and_then(h2::Error::reason) == Some(h2::Reason::ENHANCE_YOUR_CALM)
}

fn head_len(head: &Parts) -> usize {
    let headers = head.headers.iter().map(|(name, value)| name.as_str().len() + value.len());
    head.uri.path_and_query().map_or(0, |target| target.as_str().len()) + headers.sum::<usize>()
}

pub(crate) async fn read_body(mut body: Incoming, charge: &mut Charge) -> Result<Vec<u8>, Refusal> {
    let mut bytes = Vec::new();
    while let Some(frame) = body.frame().await {
        let piece = frame.map_err(|_| BROKEN_BODY)?.into_data().unwrap_or_default();
        if !charge.add(piece.len()) {
            return Err(OVERLOADED);
        }
        append(&mut bytes, piece)?;
    }
    Ok(bytes)
}

/// Serves DoH over HTTP/3. Returns only if the runtime fails.
pub async fn serve_doh3(
    socket: UdpSocket,
    encryption: Encryption,
    handler: Arc<impl Handler>,
) -> io::Result<()> {
    quic::listen(socket, encryption, handler, HTTP3, |peer, handler, allowance| async move {
        let mut builder = h3::server::builder();
        builder.max_field_section_size(MAX_HEAD_LEN.into()).send_grease(false);
        let Ok(mut requests) =
            builder.build(Metered::new(peer.connection.clone(), allowance.clone())).await
        else {
            return;
        };
        while let Ok(Ok(Some(request))) = timeout(ENCRYPTED_IDLE_TIMEOUT, requests.accept()).await {
            let Some(charge) = allowance.open_stream() else { continue };
            let (client, handler) = (peer.client(), handler.clone());
            tokio::spawn(async move { serve_request(request, client, &*handler, charge).await });
        }
    })
    .await
}

async fn serve_request(
    request: h3::server::RequestResolver<Metered<h3_quinn::Connection>, Bytes>,
    client: Client,
    handler: &impl Handler,
    charge: Charge,
) -> Result<(), StreamError> {
    let Ok(request) = timeout(STALL_TIMEOUT, request.resolve_request()).await else {
        return Ok(());
    };
    let (request, mut stream) = request?;
    let body = async {
        let mut bytes = Vec::new();
        while let Some(piece) = stream.recv_data().await.map_err(|_| BROKEN_BODY)? {
            append(&mut bytes, piece)?;
        }
        Ok(bytes)
    };
    let (head, body) = respond(&request.into_parts().0, body, client, handler).await.into_parts();
    let Some(body) = charge.hold(body) else {
        stream.stop_stream(Code::H3_EXCESSIVE_LOAD);
        return Ok(());
    };
    let send = async {
        stream.send_response(Response::from_parts(head, ())).await?;
        stream.send_data(body).await?;
        stream.finish().await
    };
    timeout(STALL_TIMEOUT, send).await.unwrap_or_else(|_| {
        stream.stop_stream(Code::H3_REQUEST_CANCELLED);
        Ok(())
    })
}
