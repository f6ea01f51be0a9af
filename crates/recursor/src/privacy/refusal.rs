//! Why a server could not be reached with encryption.

use std::io::{self, ErrorKind};
use std::net::IpAddr;
use std::sync::Arc;

use crate::{Protocol, ServerFault};

/// Of two, the greater tells the operator more.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
#[error("port 853 of {server} failed: {cause}")]
pub(crate) struct Refusal {
    reach: Reach,
    server: IpAddr,
    cause: Arc<str>,
}

/// How far a connection came.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    /// As to an IPv6 server from an IPv4 network.
    NotSent,
    Silence,
    ClosedPort,
    /// A TLS peer has spoken.
    Handshake,
}

impl Refusal {
    pub(crate) fn new(server: IpAddr, error: &io::Error) -> Self {
        Self {
            reach: Reach::of(error),
            server,
            cause: format!("{:.200}", error.to_string()).into(),
        }
    }
}

impl Reach {
    pub(super) fn of(error: &io::Error) -> Self {
        match error.kind() {
            ErrorKind::ConnectionAborted | ErrorKind::InvalidData | ErrorKind::Other => {
                Self::Handshake
            }
            ErrorKind::TimedOut => Self::Silence,
            _ if ServerFault::of(error, Protocol::Tcp).sent_nothing() => Self::NotSent,
            _ => Self::ClosedPort,
        }
    }
}
