//! DoH over HTTP/1.1.

use std::io;

use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};

use super::Service;
use crate::Handler;
use crate::http::{BROKEN_BODY, MAX_HEAD_LEN, OVERLOADED, Refusal, append};
use crate::overload::Charge;

pub(super) async fn serve(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    service: &Service<impl Handler>,
) {
    let answer = service_fn(|request: Request<Incoming>| async {
        let no_room = || io::Error::from(io::ErrorKind::OutOfMemory);
        let (head, body) = request.into_parts();
        let mut charge = service.admit(&head).ok_or_else(no_room)?;
        let (head, body) = service.respond(&head, read_body(body, &mut charge)).await.into_parts();
        let body = charge.hold(body).ok_or_else(no_room)?;
        Ok::<_, io::Error>(Response::from_parts(head, Full::new(body)))
    });
    let connection = http1::Builder::new()
        .max_buf_size(MAX_HEAD_LEN as usize)
        .serve_connection(TokioIo::new(stream), answer);
    tokio::select! { _ = connection => {} () = service.idle() => {} }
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
