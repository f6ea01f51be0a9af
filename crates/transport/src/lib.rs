//! Carries DNS messages, as a listener and as a client. It does not look past their headers.

mod accept;
pub mod client;
mod datagram;
mod sockets;
mod stream;

use std::net::IpAddr;

use futures_util::future::BoxFuture;
use tokio::time::Instant;

pub use accept::accept_each;
pub use datagram::serve_udp;
pub use sockets::{bind_tcp, bind_udp};
pub use stream::serve_tcp;

/// Answers the requests of one listener.
pub trait Handler: Send + Sync + 'static {
    /// Appends the reply to `out` if it is at hand. `now` is when the request was read.
    fn handle(&self, request: &[u8], client: IpAddr, now: Instant, out: &mut Vec<u8>) -> Outcome;

    /// Tells that `count` hits, read at `since`, have been sent.
    fn hits_sent(&self, _since: Instant, _count: u64) {}
}

/// What became of a request.
pub enum Outcome {
    /// The reply came from the cache.
    Hit,
    /// The reply was made on the spot.
    Answered,
    /// The client may not ask. It gets this reply, and a connection is closed.
    Refused,
    /// There is no reply, and a connection is closed.
    Ignored,
    /// The reply, if any, comes later.
    Pending(BoxFuture<'static, Option<Vec<u8>>>),
}
