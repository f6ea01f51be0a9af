//! Carries an answer that is too large for one datagram in several, by QBF or by ARRF, in the
//! formats of their reference daemons. docs/large-answers.md describes both.
//!
//! There is no I/O and no clock here. A [`Reassembly`] says what to send and takes what arrives, and
//! a [`Split`] gives the replies to each [`Request`].

mod arrf;
mod method;
mod qbf;
mod raw;
mod requester;
mod responder;

pub use method::{Method, Mode};
pub use requester::{Inconsistent, Reassembly};
pub use responder::{Request, Split};
