//! Why a lookup found nothing.

use std::fmt::Display;
use std::io;
use std::net::IpAddr;
use std::sync::Arc;

use pqdns_wire::{Name, Rcode, WireError};

use crate::Limit;

/// A lookup that ended without an answer or a denial.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("zone {zone}: {cause}")]
pub struct LookupError {
    /// The zone whose servers were being asked.
    pub zone: Name,
    /// What went wrong.
    pub cause: Cause,
}

/// What stopped a lookup.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum Cause {
    #[error("no name server gave an answer; {server} {fault}")]
    Servers { server: IpAddr, fault: ServerFault },
    /// A forward rule or a demand for encryption left no server that could be used.
    #[error("{0}")]
    Upstream(Arc<str>),
    #[error("no name server has a usable address")]
    NoAddress,
    #[error("the addresses of its name servers depend on each other in a cycle")]
    Cycle,
    #[error(transparent)]
    Spent(#[from] Limit),
}

const UNMET_DEMAND: &str = "encryption is demanded";

impl Cause {
    pub(crate) fn of_upstream(miss: &str) -> Self {
        Self::Upstream(format!("no upstream gave an answer; {miss}").into())
    }

    pub(crate) fn of_demand(zone: &Name, obstacle: impl Display) -> Self {
        Self::Upstream(format!("{UNMET_DEMAND} for {zone}, and {obstacle}").into())
    }

    /// Whether no server of the zone could be reached in the way that the operator demands.
    pub fn is_unmet_demand(&self) -> bool {
        matches!(self, Self::Upstream(text) if text.starts_with(UNMET_DEMAND))
    }

    /// Whether a failure of our own link, or of an upstream's, would look the same.
    pub fn may_be_outage(&self) -> bool {
        match self {
            Self::Servers { fault, .. } => matches!(
                fault,
                ServerFault::Silent
                    | ServerFault::HeldDown
                    | ServerFault::Unreachable(_)
                    | ServerFault::NoSocket
            ),
            Self::Upstream(_) | Self::NoAddress | Self::Spent(Limit::Time) => true,
            Self::Cycle | Self::Spent(_) => false,
        }
    }
}

/// What one server did wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum ServerFault {
    #[error("did not reply")]
    Silent,
    #[error("is left alone after repeated silence")]
    HeldDown,
    #[error("could not be reached: {0}")]
    Unreachable(io::ErrorKind),
    #[error("was not asked, since this host is out of file descriptors")]
    NoSocket,
    #[error("has its replies forged, and failed over TCP")]
    Forged,
    #[error("changed the letter case of the question")]
    WrongCase,
    #[error("truncated its reply and failed over TCP")]
    TcpFailed,
    #[error("sent a malformed reply: {0}")]
    Malformed(WireError),
    #[error("replied {0}")]
    Rcode(Rcode),
    #[error("does not serve the zone")]
    Lame,
}
