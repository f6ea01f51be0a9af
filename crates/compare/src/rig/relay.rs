//! Stands between one client and a server, and counts what passes.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::task::JoinHandle;

const BUFFER_LEN: usize = 1 << 16;

pub(super) struct Relay {
    pub(super) address: SocketAddr,
    bytes: Arc<AtomicUsize>,
    task: JoinHandle<io::Result<()>>,
}

impl Relay {
    pub(super) async fn start(server: SocketAddr, over_udp: bool) -> io::Result<Self> {
        let any_port = SocketAddr::new(server.ip(), 0);
        let bytes = Arc::<AtomicUsize>::default();
        let (address, task) = if over_udp {
            let socket = UdpSocket::bind(any_port).await?;
            (socket.local_addr()?, tokio::spawn(pass_datagrams(socket, server, bytes.clone())))
        } else {
            let listener = TcpListener::bind(any_port).await?;
            (listener.local_addr()?, tokio::spawn(pass_streams(listener, server, bytes.clone())))
        };
        Ok(Self { address, bytes, task })
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn pass_datagrams(
    socket: UdpSocket,
    server: SocketAddr,
    bytes: Arc<AtomicUsize>,
) -> io::Result<()> {
    let mut buffer = vec![0; BUFFER_LEN];
    let client = socket.peek_sender().await?;
    loop {
        let (len, sender) = socket.recv_from(&mut buffer).await?;
        bytes.fetch_add(len, Relaxed);
        socket.send_to(&buffer[..len], if sender == server { client } else { server }).await?;
    }
}

async fn pass_streams(
    listener: TcpListener,
    server: SocketAddr,
    bytes: Arc<AtomicUsize>,
) -> io::Result<()> {
    let mut client = listener.accept().await?.0;
    let mut server = TcpStream::connect(server).await?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let (from_client, to_client) = client.split();
    let (from_server, to_server) = server.split();
    tokio::try_join!(pass(from_client, to_server, &bytes), pass(from_server, to_client, &bytes))
        .map(drop)
}

async fn pass(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    bytes: &AtomicUsize,
) -> io::Result<()> {
    let mut buffer = vec![0; BUFFER_LEN];
    while let len @ 1.. = from.read(&mut buffer).await? {
        bytes.fetch_add(len, Relaxed);
        to.write_all(&buffer[..len]).await?;
    }
    Ok(())
}
