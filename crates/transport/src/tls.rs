//! TLS over TCP, at either end, with each handshake measured.

use std::io;
use std::net::SocketAddr;
use std::ops::Deref;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use pqdns_metrics::{Handshake, HandshakeCounters, cpu_time_of};
use pqdns_tls::{ClientTls, Proof, ServerTls, names};
use rustls::pki_types::ServerName;
use rustls::{CommonState, HandshakeKind};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio_rustls::{LazyConfigAcceptor, TlsConnector, client, server};

use crate::{Client, Gate, STALL_TIMEOUT};

/// What rustls keeps for a client that does not read: one whole record.
const UNSENT_BYTES: usize = 17 * 1024;

/// What an encrypted listener needs beside its socket.
#[derive(Clone)]
pub struct Encryption {
    /// Its policy and certificates.
    pub tls: ServerTls,
    /// Where its handshakes are counted.
    pub handshakes: HandshakeCounters,
    /// Changes when the listener is about to close. No kernel closes QUIC connections for it.
    pub closing: tokio::sync::watch::Receiver<()>,
}

impl Encryption {
    /// `None` if the handshake fails, or the client has too many in progress.
    pub(crate) async fn accept(
        self: Arc<Self>,
        stream: TcpStream,
        address: SocketAddr,
        gate: &Gate,
    ) -> Option<(Box<server::TlsStream<Counted>>, Client)> {
        let ticket = gate.handshake(address.ip())?;
        let background = ticket.background().cloned();
        let background =
            background.or_else(|| self.tls.signs_slowly().then(|| gate.background())?);
        // Boxed, so that an idle connection does not keep the room that its handshake needed.
        let handshake = Box::pin(self.shake_hands(stream, Instant::now() + STALL_TIMEOUT));
        let (stream, post_quantum) = match background {
            Some(runtime) => runtime.spawn(handshake).await.ok()?,
            None => handshake.await,
        }?;
        Some((stream, Client { address, post_quantum }))
    }

    /// For a peer that may not ask. It gets a handshake only if it is the ACME server that is awaited.
    pub(crate) async fn accept_validation(&self, stream: TcpStream) -> Option<()> {
        if !self.tls.awaits_validation() {
            return None;
        }
        let handshake = async {
            let hello = LazyConfigAcceptor::new(Default::default(), stream).await.ok()?;
            let config = self.tls.config_for_validation(&hello.client_hello())?;
            hello.into_stream(config).await.ok().map(drop)
        };
        tokio::time::timeout(STALL_TIMEOUT, Box::pin(handshake)).await.ok()?
    }

    async fn shake_hands(
        self: Arc<Self>,
        stream: TcpStream,
        deadline: Instant,
    ) -> Option<(Box<server::TlsStream<Counted>>, bool)> {
        let stream = Counted { stream, bytes: [0, 0] };
        let left = || deadline.saturating_duration_since(Instant::now());
        let handshake = measured(async {
            let hello = LazyConfigAcceptor::new(Default::default(), stream).await?;
            // It may have waited so long for its turn that a signature would be wasted.
            if left().is_zero() {
                return Err(io::ErrorKind::TimedOut.into());
            }
            if let Some(config) = self.tls.config_for_validation(&hello.client_hello()) {
                return hello.into_stream(config).await.map(|_| None);
            }
            let (config, proof) = self.tls.config_for(&hello.client_hello());
            Ok(Some((Box::new(hello.into_stream(config).await?), proof)))
        });
        let result = crate::unless_stalled(handshake, left()).await;
        let result = result.map(|(client, times)| Some((client?, times))).transpose()?;
        let handshake = result
            .as_ref()
            .map(|((stream, proof), times)| describe(stream.get_ref(), *proof, *times));
        self.record(handshake);
        let post_quantum = handshake.is_ok_and(|handshake| handshake.post_quantum);
        let ((mut stream, _), _) = result.ok()?;
        stream.get_mut().1.set_buffer_limit(Some(UNSENT_BYTES));
        Some((stream, post_quantum))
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
    let start = Instant::now();
    let mut work = pin!(work);
    let mut total = Duration::ZERO;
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
