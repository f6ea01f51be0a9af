//! The socket of one outgoing QUIC connection.
//!
//! quinn's own is made for bulk transfer, and has it set aside 3 MB for offloaded reads. That took
//! longer than the handshake. With this one it needs 47 kB.

use std::io::{self, IoSliceMut};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use quinn::udp::{RecvMeta, Transmit};
use quinn::{AsyncUdpSocket, Endpoint, EndpointConfig, TokioRuntime, UdpPoller};
use tokio::io::ReadBuf;
use tokio::net::UdpSocket;

/// An endpoint for one connection to `server`.
pub(crate) async fn endpoint_for(server: SocketAddr) -> io::Result<Endpoint> {
    let any =
        if server.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = Arc::new(Socket(UdpSocket::bind(SocketAddr::new(any, 0)).await?));
    Endpoint::new_with_abstract_socket(
        EndpointConfig::default(),
        None,
        socket,
        Arc::new(TokioRuntime),
    )
}

#[derive(Debug)]
struct Socket(UdpSocket);

#[derive(Debug)]
struct Writable(Arc<Socket>);

impl AsyncUdpSocket for Socket {
    fn create_io_poller(self: Arc<Self>) -> Pin<Box<dyn UdpPoller>> {
        Box::pin(Writable(self))
    }

    fn try_send(&self, transmit: &Transmit) -> io::Result<()> {
        match self.0.try_send_to(transmit.contents, transmit.destination) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Err(error),
            // To QUIC, any other failure is a lost packet.
            _ => Ok(()),
        }
    }

    fn poll_recv(
        &self,
        context: &mut Context,
        buffers: &mut [IoSliceMut],
        meta: &mut [RecvMeta],
    ) -> Poll<io::Result<usize>> {
        let mut buffer = ReadBuf::new(&mut buffers[0]);
        let addr = ready!(self.0.poll_recv_from(context, &mut buffer))?;
        let len = buffer.filled().len();
        meta[0] = RecvMeta { addr, len, stride: len, ..RecvMeta::default() };
        Poll::Ready(Ok(1))
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.0.local_addr()
    }
}

impl UdpPoller for Writable {
    fn poll_writable(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.0.0.poll_send_ready(context)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endpoint_is_small() {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let used = allocation_counter::measure(|| {
            drop(runtime.block_on(endpoint_for(([127, 0, 0, 1], 853).into())).unwrap())
        });
        assert!(used.bytes_max < 200_000, "{used:?}");
    }
}
