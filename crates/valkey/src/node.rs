//! The connection to one node. We open its stream ourselves, so that it has our own TLS with its
//! hybrid key exchange, and a bound: the client would gather a reply of any size.

use std::cell::RefCell;
use std::io;
use std::net::ToSocketAddrs;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll, ready};

use redis::aio::{ConnectionLike, MultiplexedConnection};
use redis::cluster_async::Connect;
use redis::{
    AsyncConnectionConfig, Cmd, ConnectionAddr, ConnectionInfo, IntoConnectionInfo, Pipeline,
    RedisFuture, RedisResult, Value,
};
use rustls::ClientConfig;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::ABANDON_AFTER;

/// What may arrive without completing a reply that is waited for: two of the largest entries.
const MAX_UNCLAIMED: usize = 8 << 20;

thread_local! {
    /// A cluster connects through [`Connect`], which has no room for settings. Each store has a
    /// thread of its own.
    pub(super) static TLS: RefCell<Option<Arc<ClientConfig>>> = const { RefCell::new(None) };
}

#[derive(Clone)]
pub(super) struct Node {
    connection: MultiplexedConnection,
    unclaimed: Arc<AtomicUsize>,
    _driver: Arc<Driver>,
}

/// The task that reads and writes the stream, and ends with its last user.
struct Driver(tokio::task::AbortHandle);

impl Drop for Driver {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Node {
    async fn open(node: ConnectionInfo) -> RedisResult<Self> {
        let (host, port) = match node.addr() {
            ConnectionAddr::Tcp(host, port) => (host.clone(), *port),
            #[cfg(unix)]
            ConnectionAddr::Unix(path) => {
                return Self::log_in(tokio::net::UnixStream::connect(path).await?, &node).await;
            }
            _ => return Err(io::Error::from(io::ErrorKind::Unsupported).into()),
        };
        let stream = connect_tcp(host.clone(), port).await?;
        let Some(tls) = TLS.with_borrow(Clone::clone) else {
            return Self::log_in(stream, &node).await;
        };
        let name = host.try_into().map_err(io::Error::other)?;
        Self::log_in(TlsConnector::from(tls).connect(name, stream).await?, &node).await
    }

    async fn log_in(
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        node: &ConnectionInfo,
    ) -> RedisResult<Self> {
        let unclaimed = Arc::<AtomicUsize>::default();
        let (reader, writer) = tokio::io::split(stream);
        let stream = tokio::io::join(Bounded { reader, unclaimed: unclaimed.clone() }, writer);
        let config = AsyncConnectionConfig::new().set_response_timeout(Some(ABANDON_AFTER));
        let (connection, driver) =
            MultiplexedConnection::new_with_config(node.redis_settings(), stream, config).await?;
        Ok(Self {
            connection,
            unclaimed,
            _driver: Arc::new(Driver(tokio::spawn(driver).abort_handle())),
        })
    }
}

async fn connect_tcp(host: String, port: u16) -> io::Result<TcpStream> {
    // Not on the runtime's threads, which a stop waits for: the system's resolver may be us.
    let (sender, addresses) = tokio::sync::oneshot::channel();
    std::thread::Builder::new().spawn(move || sender.send((host, port).to_socket_addrs()))?;
    let addresses = addresses.await.map_err(io::Error::other)??;
    let stream = TcpStream::connect(addresses.as_slice()).await?;
    stream.set_nodelay(true).map(|()| stream)
}

impl Connect for Node {
    fn connect_with_config<'a, T>(node: T, _: AsyncConnectionConfig) -> RedisFuture<'a, Self>
    where
        T: IntoConnectionInfo + Send + 'a,
    {
        Box::pin(async {
            let opening = Self::open(node.into_connection_info()?);
            tokio::time::timeout(super::CONNECT_TIMEOUT, opening).await.map_err(io::Error::from)?
        })
    }
}

impl ConnectionLike for Node {
    fn req_packed_command<'a>(&'a mut self, command: &'a Cmd) -> RedisFuture<'a, Value> {
        Box::pin(async {
            self.connection
                .req_packed_command(command)
                .await
                .inspect(|_| self.unclaimed.store(0, Relaxed))
        })
    }

    fn req_packed_commands<'a>(
        &'a mut self,
        pipeline: &'a Pipeline,
        offset: usize,
        count: usize,
    ) -> RedisFuture<'a, Vec<Value>> {
        self.connection.req_packed_commands(pipeline, offset, count)
    }

    fn get_db(&self) -> i64 {
        self.connection.get_db()
    }
}

struct Bounded<R> {
    reader: R,
    unclaimed: Arc<AtomicUsize>,
}

impl<R: AsyncRead + Unpin> AsyncRead for Bounded<R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        if self.unclaimed.load(Relaxed) > MAX_UNCLAIMED {
            return Poll::Ready(Err(io::Error::other("it sends more than was asked for")));
        }
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.reader).poll_read(context, buffer))?;
        self.unclaimed.fetch_add(buffer.filled().len() - before, Relaxed);
        Poll::Ready(Ok(()))
    }
}
