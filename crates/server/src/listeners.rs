//! Binds every socket, which is all that needs privileges, or takes it from the service manager.

use std::io;
use std::net::{SocketAddr, TcpListener, UdpSocket};

use listenfd::ListenFd;
use pqdns_transport::{bind_tcp, bind_udp, bind_udp_and_tcp, share_tcp, share_udp};

use crate::{Config, StartError};

/// One socket of each kind for each worker, except that a QUIC address has a single one, so that a
/// client may change its own address.
#[derive(Default)]
pub(crate) struct Listeners {
    pub(crate) admin: Option<TcpListener>,
    pub(crate) dot: Vec<Vec<TcpListener>>,
    pub(crate) doh: Vec<Sockets>,
    pub(crate) doq: Vec<UdpSocket>,
    pub(crate) dns: Vec<Sockets>,
    /// Each listener's key in `[listen]`, and its address with the port that it really has.
    pub(crate) addresses: Vec<(&'static str, SocketAddr)>,
}

type Sockets = (Vec<UdpSocket>, Vec<TcpListener>);

/// The sockets that the process was started with, until a listener with their address takes them.
#[derive(Default)]
pub(crate) struct Inherited {
    udp: Vec<UdpSocket>,
    tcp: Vec<TcpListener>,
}

impl Listeners {
    pub(crate) fn bind(config: &Config) -> Result<Self, StartError> {
        Self::take_or_bind(config, Inherited::default())
    }

    pub(crate) fn take_or_bind(
        Config { listen, threads, .. }: &Config,
        mut inherited: Inherited,
    ) -> Result<Self, StartError> {
        let mut all = Self::default();
        let workers = *threads;
        let mut open = |key, address, counts| {
            let failed =
                |source| StartError::Bind { setting: format!("[listen] {key}"), address, source };
            let (bound, sockets) = inherited.take_or_bind(address, counts).map_err(failed)?;
            all.addresses.push((key, bound));
            Ok::<_, StartError>(sockets)
        };
        if let Some(address) = listen.admin {
            all.admin = open("admin", address.0, [0, 1])?.1.pop();
        }
        for address in &listen.dot {
            all.dot.push(open("dot", address.0, [0, workers])?.1);
        }
        for address in &listen.doh {
            all.doh.push(open("doh", address.0, [1, workers])?);
        }
        for address in &listen.doq {
            all.doq.extend(open("doq", address.0, [1, 0])?.0);
        }
        // Last, so that whoever waits for this port finds all the others open.
        for address in &listen.dns {
            all.dns.push(open("dns", address.0, [workers, workers])?);
        }
        inherited.close_the_rest();
        Ok(all)
    }
}

impl Inherited {
    /// It changes the environment, so it must come before any thread starts.
    pub(crate) fn from_environment() -> io::Result<Self> {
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

    /// That many sockets of each kind, and the address that they got.
    fn take_or_bind(
        &mut self,
        address: SocketAddr,
        [udp_count, tcp_count]: [usize; 2],
    ) -> io::Result<(SocketAddr, Sockets)> {
        if address.port() == 0 && udp_count > 0 && tcp_count > 0 {
            return bind_udp_and_tcp(address, udp_count, tcp_count);
        }
        let is_there = |local: io::Result<SocketAddr>| local.is_ok_and(|local| local == address);
        let (mut udp, mut tcp) = Sockets::default();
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
        Ok((bound, (udp, tcp)))
    }

    fn close_the_rest(self) {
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
