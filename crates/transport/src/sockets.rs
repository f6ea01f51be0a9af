//! Binds one socket for each worker to the same address.

use std::io;
use std::net::{SocketAddr, TcpListener, UdpSocket};

use socket2::{Domain, Socket, Type};

type BothKinds = (Vec<UdpSocket>, Vec<TcpListener>);

/// Room for a burst of a few thousand queries. The system may grant less.
const RECEIVE_BUFFER: usize = 4 << 20;
const BACKLOG: i32 = 4096;

/// What the kernel keeps for a client that does not read. Its own bound is megabytes.
#[cfg(target_os = "linux")]
const UNSENT_BYTES: u32 = 32 * 1024;

/// `count` UDP sockets on `address`, ready for [`crate::serve_udp`].
pub fn bind_udp(address: SocketAddr, count: usize) -> io::Result<Vec<UdpSocket>> {
    bind_many(address, Type::DGRAM, count)?.into_iter().map(prepare_udp).collect()
}

/// `count` TCP listeners on `address`, ready for [`crate::serve_tcp`].
pub fn bind_tcp(address: SocketAddr, count: usize) -> io::Result<Vec<TcpListener>> {
    bind_many(address, Type::STREAM, count)?.into_iter().map(prepare_tcp).collect()
}

/// Like [`bind_udp`], for a socket that someone else has bound. Workers take turns at it.
pub fn share_udp(socket: UdpSocket, count: usize) -> io::Result<Vec<UdpSocket>> {
    let socket = prepare_udp(socket.into())?;
    (0..count).map(|_| socket.try_clone()).collect()
}

/// The same, like [`bind_tcp`].
pub fn share_tcp(listener: TcpListener, count: usize) -> io::Result<Vec<TcpListener>> {
    listener.set_nonblocking(true)?;
    let listener = prepare_tcp(listener.into())?;
    (0..count).map(|_| listener.try_clone()).collect()
}

fn prepare_udp(socket: Socket) -> io::Result<UdpSocket> {
    // The service manager may have granted more than we can ask for.
    if !socket.recv_buffer_size().is_ok_and(|size| size >= RECEIVE_BUFFER) {
        let _ = socket.set_recv_buffer_size(RECEIVE_BUFFER);
    }
    let socket = socket.into();
    pqdns_udp::configure(&socket).map(|()| socket)
}

fn prepare_tcp(socket: Socket) -> io::Result<TcpListener> {
    #[cfg(target_os = "linux")]
    socket.set_tcp_notsent_lowat(UNSENT_BYTES)?;
    socket.listen(BACKLOG).map(|()| socket.into())
}

/// Both kinds on one port, and the address that they got.
///
/// UDP comes first, so that whoever waits for the TCP port to open loses no datagram. For port 0,
/// the port that UDP gets may be taken for TCP, so it tries a few.
pub fn bind_udp_and_tcp(
    address: SocketAddr,
    udp_count: usize,
    tcp_count: usize,
) -> io::Result<(SocketAddr, BothKinds)> {
    let attempt = || {
        let udp = bind_udp(address, udp_count)?;
        let address = udp.first().map_or(Ok(address), UdpSocket::local_addr)?;
        Ok((address, (udp, bind_tcp(address, tcp_count)?)))
    };
    let retries = if address.port() == 0 { 8 } else { 0 };
    (0..retries).fold(attempt(), |result, _| result.or_else(|_: io::Error| attempt()))
}

fn bind_many(address: SocketAddr, kind: Type, count: usize) -> io::Result<Vec<Socket>> {
    // With SO_REUSEPORT we would silently share the port with another resolver, so try without.
    let alone = bind(address, kind, |_| Ok(()))?;
    #[cfg(target_os = "linux")]
    if count > 1 {
        let address = alone.local_addr()?.as_socket().unwrap_or(address);
        drop(alone);
        return (0..count)
            .map(|_| bind(address, kind, |socket| socket.set_reuse_port(true)))
            .collect();
    }
    // Other systems do not spread the load over such sockets, so workers take turns at one.
    (0..count).map(|_| alone.try_clone()).collect()
}

fn bind(
    address: SocketAddr,
    kind: Type,
    prepare: impl Fn(&Socket) -> io::Result<()>,
) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(address), kind, None)?;
    prepare(&socket)?;
    if address.is_ipv6() {
        socket.set_only_v6(true)?;
    }
    if kind == Type::STREAM && cfg!(unix) {
        // Lets a restart bind while old connections linger.
        socket.set_reuse_address(true)?;
    }
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    Ok(socket)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_that_another_resolver_shares_among_its_workers_is_busy() {
        let any = "127.0.0.1:0".parse().unwrap();
        let udp = bind_udp(any, 2).unwrap();
        let tcp = bind_tcp(any, 2).unwrap();
        assert_eq!(
            bind_udp(udp[1].local_addr().unwrap(), 2).unwrap_err().kind(),
            io::ErrorKind::AddrInUse
        );
        assert_eq!(
            bind_tcp(tcp[1].local_addr().unwrap(), 2).unwrap_err().kind(),
            io::ErrorKind::AddrInUse
        );
    }
}
