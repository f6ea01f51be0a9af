//! TLS over TCP, at either end, with each handshake measured.

use std::io;
use std::net::SocketAddr;
use std::ops::Deref;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use pqdns_metrics::{Handshake, HandshakeCounters, cpu_time_of};
use pqdns_tls::{ClientTls, Proof, ServerTls, names};
use rustls::pki_types::ServerName;
use rustls::{CommonState, HandshakeKind};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio_rustls::{LazyConfigAcceptor, TlsConnector, client, server};

use crate::{Client, STALL_TIMEOUT};

/// What an encrypted listener needs beside its socket.
#[derive(Clone)]
pub struct Encryption {
    /// Its policy and certificates.
    pub tls: ServerTls,
    /// Where its handshakes are counted.
    pub handshakes: HandshakeCounters,
    /// Changes when the program is about to stop. No kernel closes QUIC connections for it.
    pub closing: tokio::sync::watch::Receiver<()>,
}

impl Encryption {
    pub(crate) async fn accept(
        &self,
        stream: TcpStream,
        address: SocketAddr,
    ) -> io::Result<(server::TlsStream<Counted>, Client)> {
        let stream = Counted { stream, bytes: [0, 0] };
        let handshake = measured(async {
            let hello = LazyConfigAcceptor::new(Default::default(), stream).await?;
            let (config, proof) = self.tls.config_for(&hello.client_hello());
            Ok((hello.into_stream(config).await?, proof))
        });
        // Boxed, so that an idle connection does not keep the room that its handshake needed.
        let result = Box::pin(crate::unless_stalled(handshake, STALL_TIMEOUT)).await;
        let handshake = result
            .as_ref()
            .map(|((stream, proof), times)| describe(stream.get_ref(), *proof, *times));
        self.record(handshake);
        let post_quantum = handshake.is_ok_and(|handshake| handshake.post_quantum);
        Ok((result?.0.0, Client { address, post_quantum }))
    }

    pub(crate) fn record(&self, handshake: Result<Handshake, &io::Error>) {
        let handshake =
            handshake.inspect_err(|error| tracing::debug!(?error, "a client's handshake failed"));
        self.handshakes.record(handshake.ok().as_ref());
    }
}

pub(crate) async fn connect(
    server: SocketAddr,
    name: ServerName<'static>,
    tls: &ClientTls,
) -> io::Result<(client::TlsStream<Counted>, Handshake)> {
    let stream = Counted { stream: crate::client::connect_tcp(server).await?, bytes: [0, 0] };
    // The block defers making the key share until the clock runs.
    let (stream, times) =
        measured(async { TlsConnector::from(tls.config()).connect(name, stream).await }).await?;
    let handshake = describe(stream.get_ref(), tls.last_proof(), times);
    Ok((stream, handshake))
}

/// Adds the elapsed time and the CPU time of `work` to its result.
async fn measured<T>(work: impl Future<Output = io::Result<T>>) -> io::Result<(T, [Duration; 2])> {
    let (start, mut work, mut total) = (Instant::now(), pin!(work), Duration::ZERO);
    let poll = |context: &mut Context| {
        let (poll, cpu) = cpu_time_of(|| work.as_mut().poll(context));
        total += cpu;
        poll
    };
    let value = std::future::poll_fn(poll).await?;
    Ok((value, [start.elapsed(), total]))
}

fn describe(
    (counted, connection): (&Counted, &impl Deref<Target: Deref<Target = CommonState>>),
    proof: Option<Proof>,
    [duration, cpu]: [Duration; 2],
) -> Handshake {
    let resumed = connection.handshake_kind() == Some(HandshakeKind::Resumed);
    let proof = proof.filter(|_| !resumed);
    let group = connection.negotiated_key_exchange_group().map(|group| group.name());
    Handshake {
        group: names::group_name(group),
        post_quantum: names::is_post_quantum(group),
        signature: names::scheme_name(proof.map(|proof| proof.scheme)),
        chain_omitted: proof.is_some_and(|proof| proof.chain_omitted),
        cipher: names::suite_name(connection.negotiated_cipher_suite().map(|suite| suite.suite())),
        resumed,
        duration,
        cpu,
        bytes: counted.bytes,
    }
}

/// A stream that counts the bytes sent and received.
pub(crate) struct Counted {
    stream: TcpStream,
    bytes: [u64; 2],
}

impl AsyncRead for Counted {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(context, buffer))?;
        self.bytes[1] += (buffer.filled().len() - before) as u64;
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Counted {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[io::IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        parts: &[io::IoSlice],
    ) -> Poll<io::Result<usize>> {
        let written = ready!(Pin::new(&mut self.stream).poll_write_vectored(context, parts))?;
        self.bytes[0] += written as u64;
        Poll::Ready(Ok(written))
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
