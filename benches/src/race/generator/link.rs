//! One client's way to the resolver, over UDP, TCP or DoT.

use std::io::{self, ErrorKind};
use std::net::UdpSocket;
use std::os::fd::AsFd;
use std::os::linux::net::TcpStreamExt;
use std::time::Instant;

use pqdns_tls::ClientTls;
use pqdns_transport::Transport;
use pqdns_udp::{BATCH_LEN, Batch};
use quinn::udp::{Transmit, UdpSocketState};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, Interest};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use crate::Fallible;
use crate::resolvers::address_of;

/// A UDP client moves to its next port whenever it has no query open.
const PORTS: usize = 16;

pub(super) trait Stream: AsyncRead + AsyncWrite + Unpin {}
impl<S: AsyncRead + AsyncWrite + Unpin> Stream for S {}

pub(super) struct Port {
    socket: UdpSocket,
    readiness: tokio::net::UdpSocket,
    sender: UdpSocketState,
}

pub(super) enum Link {
    Datagrams { sockets: Vec<Port>, turn: usize, replies: Batch },
    Stream { stream: Box<dyn Stream>, socket: std::net::TcpStream, input: Vec<u8> },
}

impl Link {
    pub(super) async fn open(transport: Transport) -> Fallible<Self> {
        if transport == Transport::Udp {
            let open = |_| {
                let socket = UdpSocket::bind("127.0.0.1:0")?;
                let sender = UdpSocketState::new((&socket).into())?;
                Ok(Port {
                    readiness: tokio::net::UdpSocket::from_std(socket.try_clone()?)?,
                    socket,
                    sender,
                })
            };
            let sockets = (0..PORTS).map(open).collect::<io::Result<_>>()?;
            return Ok(Self::Datagrams { sockets, turn: 0, replies: Batch::new() });
        }
        let tcp = TcpStream::connect(address_of(transport)).await?;
        tcp.set_nodelay(true)?;
        let socket = tcp.as_fd().try_clone_to_owned()?.into();
        let stream: Box<dyn Stream> = if transport == Transport::Dot {
            let config = ClientTls::new(&super::policy()?, None, "dot")?.config();
            Box::new(TlsConnector::from(config).connect("localhost".try_into()?, tcp).await?)
        } else {
            Box::new(tcp)
        };
        Ok(Self::Stream { stream, socket, input: Vec::with_capacity(1 << 16) })
    }

    pub(super) fn append(&self, query: &[u8], batch: &mut Vec<u8>) {
        if matches!(self, Self::Stream { .. }) {
            batch.extend((query.len() as u16).to_be_bytes());
        }
        batch.extend(query);
    }

    /// Sends `count` queries of equal length with one system call. The kernel cuts datagrams apart.
    pub(super) async fn send(
        &mut self,
        batch: &[u8],
        count: usize,
        is_idle: bool,
    ) -> io::Result<()> {
        match self {
            Self::Stream { stream, .. } => stream.write_all(batch).await.and(stream.flush().await),
            Self::Datagrams { sockets, turn, .. } => {
                *turn = (*turn + usize::from(is_idle)) % PORTS;
                let Port { socket, sender, .. } = &sockets[*turn];
                let transmit = Transmit {
                    destination: address_of(Transport::Udp),
                    ecn: None,
                    contents: batch,
                    segment_size: (count > 1).then_some(batch.len() / count),
                    src_ip: None,
                };
                sender.try_send(socket.into(), &transmit)
            }
        }
    }

    /// A server that uses Nagle's algorithm would otherwise wait 40 ms for a delayed ACK.
    pub(super) fn acknowledge(&self) -> io::Result<()> {
        match self {
            Self::Stream { socket, .. } => socket.set_quickack(true),
            Self::Datagrams { .. } => Ok(()),
        }
    }

    /// Waits for something to read, and calls `take` on each reply in it.
    pub(super) async fn receive(&mut self, mut take: impl FnMut(&[u8], Instant)) -> io::Result<()> {
        match self {
            Self::Stream { stream, input, .. } => {
                if stream.read_buf(input).await? == 0 {
                    return Err(ErrorKind::UnexpectedEof.into());
                }
                let now = Instant::now();
                let mut rest = &input[..];
                while let Some((&len, after)) = rest.split_first_chunk()
                    && let Some((reply, after)) =
                        after.split_at_checked(u16::from_be_bytes(len).into())
                {
                    take(reply, now);
                    rest = after;
                }
                input.drain(..input.len() - rest.len());
            }
            Self::Datagrams { sockets, turn, replies } => {
                let Port { socket, readiness, .. } = &sockets[*turn];
                readiness.readable().await?;
                let _ = readiness.try_io(Interest::READABLE, || {
                    let count = replies.receive(socket)?;
                    let now = Instant::now();
                    replies.requests().for_each(|(reply, ..)| take(reply, now));
                    if count < BATCH_LEN { Err(ErrorKind::WouldBlock.into()) } else { Ok(()) }
                });
            }
        }
        Ok(())
    }
}
