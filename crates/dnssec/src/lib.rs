//! The DNSSEC validator (RFC 4033 to 4035, 5155, 6840, 9276 and 9824).
//!
//! It opens no socket and keeps no cache. Records, shared zone keys and the time come through
//! [`Source`], and what passes comes back as [`Verified`], which nothing else can make.

mod anchors;
mod bogus;
mod chain;
mod denial;
mod describe;
mod effort;
mod keys;
mod nsec;
mod nsec3;
mod numbering;
mod ranges;
pub mod records;
mod retry;
mod rollover;
mod signature;
mod validator;
mod withheld;

pub use anchors::TrustAnchors;
pub use bogus::{Bogus, Cause, Remark};
pub use chain::Trust;
pub use describe::KeyDescription;
pub use effort::{Effort, Spent};
pub use numbering::Numbering;
pub use ranges::Ranges;
pub use rollover::Rollover;
pub use signature::SignatureCheck;
pub use validator::{Security, Source, Validator, Verified};
