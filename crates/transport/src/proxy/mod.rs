//! Learns from a listed proxy who its client is.

mod forwarded;
mod protocol;

use std::net::IpAddr;

use ipnet::IpNet;

use crate::Handler;
pub use forwarded::ForwardingHeader;
pub(crate) use protocol::{read_header, strip_header};

/// The peers that may speak for other clients. By default there are none.
#[derive(Clone, Debug, Default)]
pub struct Proxies {
    protocol: Vec<IpNet>,
    forwarding: Vec<IpNet>,
    header: ForwardingHeader,
}

impl Proxies {
    /// Those in `protocol` must start each connection and datagram with a PROXY header. Those in
    /// `forwarding` may name the client of a DoH request in `header`.
    pub fn new(protocol: Vec<IpNet>, forwarding: Vec<IpNet>, header: ForwardingHeader) -> Self {
        Self { protocol, forwarding, header }
    }

    /// Whether a header is due is never guessed, or a client could send its own through the proxy.
    #[inline]
    pub(crate) fn sends_protocol(&self, peer: IpAddr) -> bool {
        is_in(&self.protocol, peer)
    }

    /// Whether `peer` is worth a connection: it may ask itself, or may speak for those who do.
    pub(crate) fn may_connect(&self, peer: IpAddr, handler: &impl Handler) -> bool {
        self.forwards(peer) || handler.admits(peer)
    }

    #[inline]
    fn forwards(&self, peer: IpAddr) -> bool {
        is_in(&self.forwarding, peer)
    }
}

#[inline]
fn is_in(networks: &[IpNet], address: IpAddr) -> bool {
    networks.iter().any(|network| network.contains(&address.to_canonical()))
}
