//! Joins the recursor to real sockets.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use futures_util::future::BoxFuture;
use pqdns_recursor::{Network, Protocol};
use pqdns_resolver::{Environment, SystemClock};
use pqdns_transport::client;

/// Reaches each name server at the socket address that the function gives.
struct Sockets<F>(F);

impl<F: Fn(IpAddr) -> Option<SocketAddr> + Send + Sync> Network for Sockets<F> {
    fn exchange(
        &self,
        server: IpAddr,
        protocol: Protocol,
        query: Vec<u8>,
    ) -> BoxFuture<'_, io::Result<Vec<u8>>> {
        match (self.0(server), protocol) {
            (Some(address), Protocol::Udp) => Box::pin(client::over_udp(address, query)),
            (Some(address), Protocol::Tcp) => Box::pin(client::over_tcp(address, query)),
            (None, _) => Box::pin(async { Err(io::ErrorKind::HostUnreachable.into()) }),
        }
    }
}

/// Real sockets, the real clock and a random seed.
pub(crate) fn environment(
    locate: impl Fn(IpAddr) -> Option<SocketAddr> + Send + Sync + 'static,
) -> Environment {
    Environment {
        network: Arc::new(Sockets(locate)),
        clock: Arc::new(SystemClock),
        seed: rand::random(),
    }
}
