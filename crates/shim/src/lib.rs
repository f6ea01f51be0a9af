//! Stands before an authoritative server, and gives it QBF or ARRF, and DoT and DoQ.
//!
//! It starts in two steps, so that privileges can be dropped between them.

mod listeners;
mod relay;

use std::io;
use std::net::SocketAddr;

use pqdns_host::Workers;
use pqdns_tls::{Files, TlsError};
use pqdns_transport::{Limits, Peers};

pub use listeners::Bound;

/// What a shim is told.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// The authoritative server.
    pub server: SocketAddr,
    /// Where it takes UDP and TCP.
    pub listen: Vec<SocketAddr>,
    /// Where it takes DoT.
    pub dot: Vec<SocketAddr>,
    /// Where it takes DoQ.
    pub doq: Vec<SocketAddr>,
    /// Where it serves `/metrics`.
    pub metrics: Option<SocketAddr>,
    /// With none, it makes an ECDSA and an ML-DSA certificate at each start.
    pub certificates: Vec<Files>,
    /// Who gets fragments. Everyone else gets the server's own replies.
    pub peers: Peers,
    /// Small UDP replies a second to one public network. 0 is no limit.
    pub reply_rate: u32,
    /// The number of workers.
    pub threads: usize,
}

impl Settings {
    /// It has no listener yet.
    pub fn new(server: SocketAddr) -> Self {
        Self {
            server,
            listen: Vec::new(),
            dot: Vec::new(),
            doq: Vec::new(),
            metrics: None,
            certificates: Vec::new(),
            peers: Peers::default(),
            reply_rate: Limits::default().reply_rate,
            threads: 1,
        }
    }
}

/// Why a shim could not start.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum ShimError {
    #[error("cannot listen on {address} for --{key}: {source}")]
    Bind { key: &'static str, address: SocketAddr, source: io::Error },
    #[error(transparent)]
    Tls(#[from] TlsError),
    #[error("cannot start: {0}")]
    System(#[from] io::Error),
}

/// A running shim. Dropping it stops it.
pub struct Shim {
    addresses: Vec<(&'static str, SocketAddr)>,
    _workers: Workers,
}

impl Shim {
    /// Each listener's name in [`Settings`], and its address with the port that it really has.
    pub fn addresses(&self) -> &[(&'static str, SocketAddr)] {
        &self.addresses
    }
}
