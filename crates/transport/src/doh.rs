//! The DoH listeners: HTTP/1.1 and HTTP/2 over TLS, and HTTP/3 over QUIC.

use std::convert::Infallible;
use std::io;
use std::net::{TcpListener, UdpSocket};
use std::pin::pin;
use std::sync::Arc;

use bytes::Bytes;
use h3::error::{Code, StreamError};
use http_body_util::{BodyExt, Full};
use hyper::Request;
use hyper::body::Incoming;
use hyper::header::{ALT_SVC, HeaderValue};
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_rustls::server::TlsStream;

use crate::allowance::{Allowance, Charge};
use crate::http::{BROKEN_BODY, MAX_HEAD_LEN, OVERLOADED, Refusal, append, respond};
use crate::metered::Metered;
use crate::quic::Dialect;
use crate::tls::Counted;
use crate::{
    Client, ENCRYPTED_IDLE_TIMEOUT, Encryption, Handler, MAX_CONNECTIONS, MAX_PENDING,
    STALL_TIMEOUT, accept_each, quic,
};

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
    let allowance = Allowance::for_listener();
    accept_each(listener, MAX_CONNECTIONS, |stream, client| {
        let (encryption, handler) = (encryption.clone(), handler.clone());
        let (alternative, allowance) = (alternative.clone(), allowance.clone());
        async move {
            if handler.admits(client.ip())
                && let Ok((stream, client)) = encryption.accept(stream, client).await
            {
                serve_connection(stream, client, handler, alternative, allowance).await;
            }
        }
    })
    .await
}

async fn serve_connection(
    stream: TlsStream<Counted>,
    client: Client,
    handler: Arc<impl Handler>,
    alternative: HeaderValue,
    allowance: Allowance,
) {
    let last_request = Arc::new(Mutex::new(Instant::now()));
    let service = service_fn(|request: Request<Incoming>| {
        *last_request.lock() = Instant::now();
        let (handler, alternative, charge) =
            (handler.clone(), alternative.clone(), allowance.start());
        async move {
            let (head, body) = request.into_parts();
            let mut response = respond(&head, read_body(body, charge), client, &*handler).await;
            response.headers_mut().insert(ALT_SVC, alternative);
            Ok::<_, Infallible>(response.map(Full::new))
        }
    });
    // This also ends a client that trickles its headers or leaves its replies unread.
    let idle = async {
        let deadline = || *last_request.lock() + ENCRYPTED_IDLE_TIMEOUT;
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
    builder.max_concurrent_streams(MAX_PENDING as u32).max_header_list_size(MAX_HEAD_LEN);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
    tokio::select! { _ = &mut connection => return, () = idle => {} }
    connection.as_mut().graceful_shutdown();
    let _ = timeout(STALL_TIMEOUT, connection).await;
}

pub(crate) async fn read_body(mut body: Incoming, mut charge: Charge) -> Result<Vec<u8>, Refusal> {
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
            builder.build(Metered::new(peer.connection.clone(), allowance)).await
        else {
            return;
        };
        while let Ok(Ok(Some(request))) = timeout(ENCRYPTED_IDLE_TIMEOUT, requests.accept()).await {
            let (client, handler) = (peer.client(), handler.clone());
            tokio::spawn(async move { serve_request(request, client, &*handler).await });
        }
    })
    .await
}

async fn serve_request(
    request: h3::server::RequestResolver<Metered<h3_quinn::Connection>, Bytes>,
    client: Client,
    handler: &impl Handler,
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
    let send = async {
        stream.send_response(hyper::Response::from_parts(head, ())).await?;
        stream.send_data(body).await?;
        stream.finish().await
    };
    timeout(STALL_TIMEOUT, send).await.unwrap_or_else(|_| {
        stream.stop_stream(Code::H3_REQUEST_CANCELLED);
        Ok(())
    })
}
