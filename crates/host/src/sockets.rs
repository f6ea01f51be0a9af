//! Binds sockets, which is all that needs privileges, or takes them from the service manager.

use std::io;
use std::net::{SocketAddr, TcpListener, UdpSocket};

use listenfd::ListenFd;
use pqdns_transport::{bind_tcp, bind_udp, bind_udp_and_tcp, share_tcp, share_udp};

/// The sockets on one address.
#[non_exhaustive]
pub struct Sockets {
    /// With the port that they really have.
    pub address: SocketAddr,
    /// Each is for another worker.
    pub udp: Vec<UdpSocket>,
    /// Likewise.
    pub tcp: Vec<TcpListener>,
    /// Whether the service manager holds one of them too, so that closing it frees no port.
    pub is_inherited: bool,
}

/// The sockets that the process was started with, until a listener with their address takes them.
#[derive(Default)]
pub struct Inherited {
    udp: Vec<UdpSocket>,
    tcp: Vec<TcpListener>,
}

impl Inherited {
    /// It changes the environment, so it must come before any thread starts.
    pub fn from_environment() -> io::Result<Self> {
        let mut passed = ListenFd::from_env();
        let mut udp = Vec::new();
        let mut tcp = Vec::new();
        for index in 0..passed.len() {
            match passed.take_udp_socket(index) {
                Ok(socket) => udp.extend(socket),
                Err(_) => tcp.extend(passed.take_tcp_listener(index).map_err(|_| {
                    io::Error::other(
                        "the service manager passed a socket that is neither UDP nor TCP",
                    )
                })?),
            }
        }
        Ok(Self { udp, tcp })
    }

    /// That many sockets of each kind.
    pub fn take_or_bind(
        &mut self,
        address: SocketAddr,
        udp_count: usize,
        tcp_count: usize,
    ) -> io::Result<Sockets> {
        if address.port() == 0 && udp_count > 0 && tcp_count > 0 {
            let (address, (udp, tcp)) = bind_udp_and_tcp(address, udp_count, tcp_count)?;
            return Ok(Sockets { address, udp, tcp, is_inherited: false });
        }
        let is_there = |local: io::Result<SocketAddr>| local.is_ok_and(|local| local == address);
        let held_before = self.count();
        let mut udp = Vec::new();
        let mut tcp = Vec::new();
        let mut bound = address;
        // UDP comes first, so that whoever waits for the TCP port to open loses no datagram.
        if udp_count > 0 {
            udp = match self.udp.extract_if(.., |socket| is_there(socket.local_addr())).next() {
                Some(socket) => share_udp(socket, udp_count)?,
                None => bind_udp(address, udp_count)?,
            };
            bound = udp[0].local_addr()?;
        }
        if tcp_count > 0 {
            tcp = match self.tcp.extract_if(.., |socket| is_there(socket.local_addr())).next() {
                Some(socket) => share_tcp(socket, tcp_count)?,
                None => bind_tcp(address, tcp_count)?,
            };
            bound = tcp[0].local_addr()?;
        }
        Ok(Sockets { address: bound, udp, tcp, is_inherited: self.count() < held_before })
    }

    fn count(&self) -> usize {
        self.udp.len() + self.tcp.len()
    }

    /// Warns of each socket that nothing has taken.
    pub fn close_the_rest(self) {
        let udp = self.udp.iter().map(|socket| ("UDP", socket.local_addr()));
        for (kind, address) in udp.chain(self.tcp.iter().map(|socket| ("TCP", socket.local_addr())))
        {
            let address = address.map(|address| address.to_string()).unwrap_or_default();
            tracing::warn!(
                %kind, %address,
                "the service manager passed a socket that is not in [listen], so its clients get no answer"
            );
        }
    }
}
