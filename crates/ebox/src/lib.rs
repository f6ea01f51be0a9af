//! E-Box: a server's certificate chain, signed by its own key and spread over DNS records.
//!
//! A publisher calls [`pack`]. A client calls [`fetch_from`], and offers the box's chain in its
//! rustls configuration with [`KnownChain::offer`]. A server that wraps its certificate resolver in
//! [`OmitKnownChain`] then leaves that chain out of the handshake. `examples/handshake.rs` has all three.
//!
//! A box proves nothing about a name. The client's own verifier still decides whom to trust.

mod fetch;
mod header;
mod location;
mod open;
mod pack;

use pqdns_crypto::UnknownAlgorithm;
pub use pqdns_tls::{KnownChain, OmitKnownChain};
pub use pqdns_wire::Name;
use pqdns_wire::Question;

pub use fetch::{fetch_from, fetch_with};
pub use header::{Header, MAX_RECORDS};
pub use location::{Fragment, Location};
pub use open::{EBox, sole_record};
pub use pack::{PackError, Packing, pack};

/// Why there is no box to use. Each calls for an ordinary handshake.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum Unusable {
    #[error("none is published")]
    Absent,
    #[error("it is incomplete: {0}: {1}")]
    Incomplete(Question, String),
    #[error("{0} has several records; remove those of an older box")]
    Ambiguous(Question),
    #[error("it claims more than {MAX_RECORDS} records of one type")]
    Oversized,
    #[error("it is malformed: {0}")]
    Malformed(&'static str),
    #[error("its {0} is not one that this version knows")]
    Unknown(&'static str),
    #[error(transparent)]
    Algorithm(#[from] UnknownAlgorithm),
    #[error("it is valid from {0} to {1}")]
    OutOfDate(time::Date, time::Date),
    #[error("its signature is wrong, or its records are of two versions")]
    Forged,
}

impl Unusable {
    /// Its label in metrics.
    pub fn label(&self) -> &'static str {
        match self {
            Self::Absent => "absent",
            Self::Incomplete(..) => "incomplete",
            Self::Oversized => "oversized",
            Self::Ambiguous(_) | Self::Malformed(_) | Self::Forged => "invalid",
            Self::Unknown(_) | Self::Algorithm(_) => "unsupported",
            Self::OutOfDate(..) => "expired",
        }
    }
}
