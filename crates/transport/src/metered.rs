//! Counts the bytes of each stream between quinn and h3.
//!
//! h3 buffers a whole frame of any declared length, and keeps reading meanwhile, so QUIC's own
//! windows bound nothing.

use std::task::{Context, Poll, ready};

use bytes::Bytes;
use h3::error::Code;
use h3::quic::{self, ConnectionErrorIncoming, StreamErrorIncoming, StreamId, WriteBuf};

use crate::overload::{Allowance, Charge};

/// The largest message with its headers, and room to spare.
const MAX_STREAM_LEN: usize = 96 * 1024;

type Polled<T, E = StreamErrorIncoming> = Poll<Result<T, E>>;

/// A connection, or its handle for opening streams.
#[derive(Clone)]
pub(crate) struct Metered<T> {
    inner: T,
    allowance: Allowance,
}

pub(crate) struct MeteredStream<S> {
    inner: S,
    charge: Charge,
}

impl Metered<h3_quinn::Connection> {
    pub(crate) fn new(connection: quinn::Connection, allowance: Allowance) -> Self {
        Self { inner: h3_quinn::Connection::new(connection), allowance }
    }
}

impl<T> Metered<T> {
    fn meter<S>(&self, inner: S) -> MeteredStream<S> {
        MeteredStream { inner, charge: self.allowance.start() }
    }
}

impl<T: quic::Connection<Bytes>> quic::Connection<Bytes> for Metered<T>
where
    T::RecvStream: quic::RecvStream<Buf = Bytes>,
    T::BidiStream: quic::RecvStream<Buf = Bytes>,
{
    type RecvStream = MeteredStream<T::RecvStream>;
    type OpenStreams = Metered<T::OpenStreams>;

    fn poll_accept_recv(
        &mut self,
        context: &mut Context,
    ) -> Polled<Self::RecvStream, ConnectionErrorIncoming> {
        self.inner.poll_accept_recv(context).map_ok(|stream| self.meter(stream))
    }

    fn poll_accept_bidi(
        &mut self,
        context: &mut Context,
    ) -> Polled<Self::BidiStream, ConnectionErrorIncoming> {
        self.inner.poll_accept_bidi(context).map_ok(|stream| self.meter(stream))
    }

    fn opener(&self) -> Self::OpenStreams {
        Metered { inner: self.inner.opener(), allowance: self.allowance.clone() }
    }
}

impl<T: quic::OpenStreams<Bytes>> quic::OpenStreams<Bytes> for Metered<T>
where
    T::BidiStream: quic::RecvStream<Buf = Bytes>,
{
    type BidiStream = MeteredStream<T::BidiStream>;
    type SendStream = T::SendStream;

    fn poll_open_bidi(&mut self, context: &mut Context) -> Polled<Self::BidiStream> {
        self.inner.poll_open_bidi(context).map_ok(|stream| self.meter(stream))
    }

    fn poll_open_send(&mut self, context: &mut Context) -> Polled<Self::SendStream> {
        self.inner.poll_open_send(context)
    }

    fn close(&mut self, code: Code, reason: &[u8]) {
        self.inner.close(code, reason);
    }
}

impl<S: quic::RecvStream<Buf = Bytes>> quic::RecvStream for MeteredStream<S> {
    type Buf = Bytes;

    /// Going over either bound closes the connection.
    fn poll_data(&mut self, context: &mut Context) -> Polled<Option<Bytes>> {
        let data = ready!(self.inner.poll_data(context))?;
        if self.charge.add(data.as_ref().map_or(0, Bytes::len))
            && self.charge.total() <= MAX_STREAM_LEN
        {
            return Poll::Ready(Ok(data));
        }
        let connection_error =
            ConnectionErrorIncoming::InternalError("a stream is too long".into());
        Poll::Ready(Err(StreamErrorIncoming::ConnectionErrorIncoming { connection_error }))
    }

    fn stop_sending(&mut self, code: u64) {
        self.inner.stop_sending(code);
    }

    fn recv_id(&self) -> StreamId {
        self.inner.recv_id()
    }
}

impl<S: quic::SendStream<Bytes>> quic::SendStream<Bytes> for MeteredStream<S> {
    fn poll_ready(&mut self, context: &mut Context) -> Polled<()> {
        self.inner.poll_ready(context)
    }

    fn send_data<D: Into<WriteBuf<Bytes>>>(&mut self, data: D) -> Result<(), StreamErrorIncoming> {
        self.inner.send_data(data)
    }

    fn poll_finish(&mut self, context: &mut Context) -> Polled<()> {
        self.inner.poll_finish(context)
    }

    fn reset(&mut self, code: u64) {
        self.inner.reset(code);
    }

    fn send_id(&self) -> StreamId {
        self.inner.send_id()
    }
}
