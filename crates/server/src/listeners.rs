//! Binds every socket, which is all that needs privileges.

use std::io;
use std::net::{SocketAddr, TcpListener, UdpSocket};

use pqdns_transport::{bind_tcp, bind_udp, bind_udp_and_tcp};

use crate::{Config, StartError};

/// One socket of each kind for each worker, except that a QUIC address has a single one, so that a
/// client may change its own address.
#[derive(Default)]
pub(crate) struct Listeners {
    pub(crate) admin: Option<TcpListener>,
    pub(crate) dot: Vec<Vec<TcpListener>>,
    pub(crate) doh: Vec<(Vec<UdpSocket>, Vec<TcpListener>)>,
    pub(crate) doq: Vec<UdpSocket>,
    pub(crate) dns: Vec<(Vec<UdpSocket>, Vec<TcpListener>)>,
    /// Each listener's key in `[listen]`, and its address with the port that it really has.
    pub(crate) addresses: Vec<(&'static str, SocketAddr)>,
}

/// Sockets, and the address that they got.
type Bound<T> = io::Result<(SocketAddr, T)>;

impl Listeners {
    pub(crate) fn bind(Config { listen, threads, .. }: &Config) -> Result<Self, StartError> {
        let (mut all, workers) = (Self::default(), *threads);
        if let Some(address) = listen.admin {
            all.admin = all.note("admin", address.0, bind_only_tcp(address.0, 1))?.pop();
        }
        for address in &listen.dot {
            let sockets = all.note("dot", address.0, bind_only_tcp(address.0, workers))?;
            all.dot.push(sockets);
        }
        for address in &listen.doh {
            let sockets = all.note("doh", address.0, bind_udp_and_tcp(address.0, 1, workers))?;
            all.doh.push(sockets);
        }
        for address in &listen.doq {
            let sockets = all.note("doq", address.0, bind_only_udp(address.0))?;
            all.doq.extend(sockets);
        }
        // Last, so that whoever waits for this port finds all the others open.
        for address in &listen.dns {
            let sockets =
                all.note("dns", address.0, bind_udp_and_tcp(address.0, workers, workers))?;
            all.dns.push(sockets);
        }
        Ok(all)
    }

    fn note<T>(
        &mut self,
        key: &'static str,
        address: SocketAddr,
        bound: Bound<T>,
    ) -> Result<T, StartError> {
        let (bound, sockets) = bound.map_err(|source| StartError::Bind {
            setting: format!("[listen] {key}"),
            address,
            source,
        })?;
        self.addresses.push((key, bound));
        Ok(sockets)
    }
}

fn bind_only_tcp(address: SocketAddr, count: usize) -> Bound<Vec<TcpListener>> {
    let listeners = bind_tcp(address, count)?;
    Ok((listeners[0].local_addr()?, listeners))
}

fn bind_only_udp(address: SocketAddr) -> Bound<Vec<UdpSocket>> {
    let sockets = bind_udp(address, 1)?;
    Ok((sockets[0].local_addr()?, sockets))
}
