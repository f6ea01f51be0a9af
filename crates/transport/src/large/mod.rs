//! Answers that do not fit a datagram: over kept TCP connections, or with peers, in fragments.

mod fetcher;
mod held;
mod kept;
mod reassemble;
mod splitter;

use std::net::IpAddr;

pub use fetcher::Fetcher;
use ipnet::IpNet;
use pqdns_fragment::{Method, Mode};
pub use splitter::Splitter;

/// The addresses with which a method of fragmentation is spoken.
#[derive(Clone, Debug, Default)]
pub struct Peers(Vec<(IpNet, Method, Mode)>);

impl Peers {
    /// Every address, with the fastest mode of `method`.
    pub fn everyone(method: Method) -> Self {
        let networks = [IpNet::V4(Default::default()), IpNet::V6(Default::default())];
        Self::default().with(&networks, method, method.fastest_mode())
    }

    /// Adds `networks`. The mode matters only when they are asked.
    pub fn with(mut self, networks: &[IpNet], method: Method, mode: Mode) -> Self {
        self.0.extend(networks.iter().map(|&network| (network, method, mode)));
        self
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The narrowest network decides.
    fn find(&self, address: IpAddr) -> Option<(Method, Mode)> {
        let holders =
            self.0.iter().filter(|(network, ..)| network.contains(&address.to_canonical()));
        holders
            .max_by_key(|(network, ..)| network.prefix_len())
            .map(|&(_, method, mode)| (method, mode))
    }
}
