//! The endpoint of one outgoing QUIC connection.
//!
//! quinn's own socket is made for bulk transfer, and has it set aside 3 MB for offloaded reads. That
//! took longer than the handshake. With this one it needs 47 kB.

use std::io::{self, ErrorKind, IoSliceMut};
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Instant;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use quinn::udp::{RecvMeta, Transmit};
use quinn::{
    AsyncTimer, AsyncUdpSocket, ClientConfig, Connection, Endpoint, EndpointConfig, Runtime,
    TokioRuntime, UdpPoller,
};
use tokio::io::{Interest, ReadBuf};
use tokio::net::UdpSocket;
use tokio::sync::Notify;
use tokio::task::AbortHandle;

use crate::client::connect_udp;

/// Dropping it before it has connected frees its socket at once. quinn would keep that for seconds,
/// and most name servers have no QUIC.
pub(crate) struct Dialer {
    endpoint: Endpoint,
    socket: Arc<Socket>,
    tasks: Arc<Tasks>,
    server: SocketAddr,
}

impl Dialer {
    pub(crate) fn new(server: SocketAddr) -> io::Result<Self> {
        let inner = UdpSocket::from_std(connect_udp(server)?)?;
        let socket = Arc::new(Socket { inner, refused: Notify::new() });
        let tasks = Arc::<Tasks>::default();
        let config = EndpointConfig::default();
        let endpoint =
            Endpoint::new_with_abstract_socket(config, None, socket.clone(), tasks.clone())?;
        Ok(Self { endpoint, socket, tasks, server })
    }

    /// Fails at once if ICMP says that the port is closed.
    pub(crate) async fn connect(self, config: ClientConfig, name: &str) -> io::Result<Connection> {
        let connecting = self.endpoint.connect_with(config, self.server, name);
        let refused = || Err(ErrorKind::ConnectionRefused.into());
        let connection = tokio::select! {
            connection = connecting.map_err(io::Error::other)? => connection?,
            _ = self.socket.inner.ready(Interest::ERROR) => return refused(),
            () = self.socket.refused.notified() => return refused(),
        };
        self.tasks.0.lock().clear();
        Ok(connection)
    }
}

impl Drop for Dialer {
    fn drop(&mut self) {
        self.tasks.0.lock().drain(..).for_each(|task| task.abort());
    }
}

/// tokio, with a note of what quinn has spawned.
#[derive(Debug, Default)]
struct Tasks(Mutex<Vec<AbortHandle>>);

impl Runtime for Tasks {
    fn new_timer(&self, time: Instant) -> Pin<Box<dyn AsyncTimer>> {
        TokioRuntime.new_timer(time)
    }

    fn spawn(&self, task: BoxFuture<'static, ()>) {
        self.0.lock().push(tokio::spawn(task).abort_handle());
    }

    fn wrap_udp_socket(&self, socket: std::net::UdpSocket) -> io::Result<Arc<dyn AsyncUdpSocket>> {
        TokioRuntime.wrap_udp_socket(socket)
    }

    fn now(&self) -> Instant {
        TokioRuntime.now()
    }
}

#[derive(Debug)]
struct Socket {
    inner: UdpSocket,
    /// Any call may be the one that takes the error of an ICMP message.
    refused: Notify,
}

#[derive(Debug)]
struct Writable(Arc<Socket>);

impl Socket {
    /// To QUIC, any failure is a lost packet.
    fn note(&self, error: &io::Error) {
        if error.kind() == ErrorKind::ConnectionRefused {
            self.refused.notify_one();
        }
    }
}

impl AsyncUdpSocket for Socket {
    fn create_io_poller(self: Arc<Self>) -> Pin<Box<dyn UdpPoller>> {
        Box::pin(Writable(self))
    }

    fn try_send(&self, transmit: &Transmit) -> io::Result<()> {
        match self.inner.try_send(transmit.contents) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Err(error),
            Err(error) => self.note(&error),
            Ok(_) => {}
        }
        Ok(())
    }

    fn poll_recv(
        &self,
        context: &mut Context,
        buffers: &mut [IoSliceMut],
        meta: &mut [RecvMeta],
    ) -> Poll<io::Result<usize>> {
        let mut buffer = ReadBuf::new(&mut buffers[0]);
        match ready!(self.inner.poll_recv_from(context, &mut buffer)) {
            Ok(addr) => {
                let len = buffer.filled().len();
                meta[0] = RecvMeta { addr, len, stride: len, ..RecvMeta::default() };
                Poll::Ready(Ok(1))
            }
            Err(error) => {
                self.note(&error);
                Poll::Ready(Ok(0))
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.inner.local_addr()
    }
}

impl UdpPoller for Writable {
    fn poll_writable(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.0.inner.poll_send_ready(context)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_endpoint_is_small() {
        let used = allocation_counter::measure(|| {
            drop(Dialer::new(([127, 0, 0, 1], 853).into()).unwrap());
        });
        assert!(used.bytes_max < 200_000, "{used:?}");
    }
}
