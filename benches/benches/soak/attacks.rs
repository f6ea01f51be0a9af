//! Each attack runs as fast as one thread can, from loopback addresses of its own.

use std::error::Error;
use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use data_encoding::BASE64URL_NOPAD;
use quinn::crypto::rustls::QuicClientConfig;
use rustls::{ClientConfig, ClientConnection};
use tokio::io::{AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};
use tokio::task::yield_now;
use tokio::time::sleep;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use crate::daemon::{DNS, DOH, DOT_AND_DOQ, Daemon};
use crate::{NewNames, block_on, framed, query};

/// More than any attack reaches in its time.
const MAX_BLOWS: u64 = 10_000_000;

type Outcome = Result<(), Box<dyn Error + Send + Sync>>;

#[derive(Clone, Copy)]
pub(crate) enum Attack {
    None,
    RandomNames,
    DeadZone,
    KeyTrap,
    TlsHandshakes,
    QuicHandshakes,
    Http2Resets,
    SlowReaders,
}

pub(crate) struct Attacker {
    addresses: usize,
    dot: Arc<ClientConfig>,
    doh: Arc<ClientConfig>,
    doq: Arc<ClientConfig>,
    blows: AtomicU64,
}

impl Attacker {
    pub(crate) fn new(daemon: &Daemon, addresses: usize) -> Arc<Self> {
        let [dot, doh, doq] = ["dot", "h2", "doq"].map(|protocol| daemon.client_config(protocol));
        Arc::new(Self { addresses, dot, doh, doq, blows: AtomicU64::new(0) })
    }

    /// Returns the queries, handshakes or connections that it made.
    pub(crate) fn run(self: Arc<Self>, attack: Attack, time: Duration) -> u64 {
        let tasks = match attack {
            Attack::None => 0,
            Attack::RandomNames | Attack::DeadZone | Attack::KeyTrap => 1,
            Attack::TlsHandshakes | Attack::QuicHandshakes => 250,
            Attack::Http2Resets => 50,
            Attack::SlowReaders => 1000,
        };
        block_on(async {
            (0..tasks).for_each(|task| drop(tokio::spawn(self.clone().repeat(attack, task))));
            sleep(time).await;
        });
        self.blows.load(Relaxed)
    }

    async fn repeat(self: Arc<Self>, attack: Attack, task: usize) {
        while self.strike(0) {
            let source = source(task % self.addresses);
            let outcome = match attack {
                Attack::None => return,
                Attack::RandomNames => self.send_names("flooded.tld").await,
                Attack::DeadZone => self.send_names("dead.tld").await,
                Attack::KeyTrap => self.send_names("trap.tld").await,
                Attack::TlsHandshakes => self.replay_hellos(source).await,
                Attack::QuicHandshakes => self.open_quic(source).await,
                Attack::Http2Resets => self.cancel_requests(source, [16, 100][task % 2]).await,
                Attack::SlowReaders => self.never_read(source, task.is_multiple_of(2)).await,
            };
            if outcome.is_err() {
                sleep(Duration::from_millis(1)).await;
            }
        }
    }

    /// Counts `blows`, and says whether more may follow.
    fn strike(&self, blows: u64) -> bool {
        self.blows.fetch_add(blows, Relaxed) < MAX_BLOWS
    }

    async fn send_names(&self, zone: &str) -> Outcome {
        let sockets = (0..self.addresses).map(|index| UdpSocket::bind(source(index)));
        let sockets = sockets.collect::<io::Result<Vec<_>>>()?;
        let mut names = NewNames::below(zone);
        while self.strike(500) {
            sockets
                .iter()
                .cycle()
                .take(500)
                .try_for_each(|socket| socket.send_to(names.next(), DNS).map(drop))?;
            yield_now().await;
        }
        Ok(())
    }

    /// One hello serves again and again, so the server's key exchange and signature cost us
    /// nothing.
    async fn replay_hellos(&self, source: SocketAddr) -> Outcome {
        let mut hello = Vec::new();
        ClientConnection::new(self.dot.clone(), "localhost".try_into()?)?.write_tls(&mut hello)?;
        while self.strike(1) {
            let mut stream = connect(source, DOT_AND_DOQ).await?;
            stream.write_all(&hello).await?;
            stream.read_u8().await?;
        }
        Ok(())
    }

    async fn open_quic(&self, source: SocketAddr) -> Outcome {
        let config =
            quinn::ClientConfig::new(Arc::new(QuicClientConfig::try_from(self.doq.clone())?));
        let endpoint = quinn::Endpoint::client(source)?;
        while self.strike(1) {
            let _ = endpoint.connect_with(config.clone(), DOT_AND_DOQ, "localhost")?.await;
        }
        Ok(())
    }

    /// The HTTP/2 library itself takes 100 at once for an attack, but not 16.
    async fn cancel_requests(&self, source: SocketAddr, at_once: u64) -> Outcome {
        let stream = connect_tls(source, DOH, &self.doh).await?;
        let (mut sender, connection) =
            h2::client::Builder::new().handshake::<_, Bytes>(stream).await?;
        tokio::spawn(connection);
        let mut names = NewNames::below("flooded.tld");
        while self.strike(at_once) {
            let mut streams = Vec::new();
            for _ in 0..at_once {
                let url = format!(
                    "https://localhost/dns-query?dns={}",
                    BASE64URL_NOPAD.encode(names.next())
                );
                sender = sender.ready().await?;
                streams.push(sender.send_request(hyper::Request::get(url).body(())?, true)?);
            }
            // They go out now, and dropping them then resets them.
            yield_now().await;
        }
        Ok(())
    }

    /// Asks for an answer of 30 kB without end, until the server hangs up.
    async fn never_read(&self, source: SocketAddr, encrypts: bool) -> Outcome {
        self.strike(1);
        let mut stream: Box<dyn AsyncWrite + Send + Unpin> = match encrypts {
            true => Box::new(connect_tls(source, DOT_AND_DOQ, &self.dot).await?),
            false => Box::new(connect(source, DNS).await?),
        };
        let queries = framed(&query("big.good.tld TXT")).repeat(50);
        for _ in 0..100 {
            stream.write_all(&queries).await?;
            stream.flush().await?;
            sleep(Duration::from_millis(500)).await;
        }
        Ok(())
    }
}

pub(crate) fn source(index: usize) -> SocketAddr {
    ([127, 1, 0, 1 + index as u8], 0).into()
}

async fn connect(source: SocketAddr, server: SocketAddr) -> io::Result<TcpStream> {
    let socket = TcpSocket::new_v4()?;
    // Closed connections would use up the ports.
    socket.set_zero_linger()?;
    socket.set_nodelay(true)?;
    socket.bind(source)?;
    socket.connect(server).await
}

pub(crate) async fn connect_tls(
    source: SocketAddr,
    server: SocketAddr,
    config: &Arc<ClientConfig>,
) -> io::Result<TlsStream<TcpStream>> {
    let name = "localhost".try_into().map_err(io::Error::other)?;
    TlsConnector::from(config.clone()).connect(name, connect(source, server).await?).await
}
