//! Receives and sends many datagrams with one system call.
//!
//! Linux uses `recvmmsg` and `sendmmsg`, and replies from the address that was asked even on a
//! wildcard socket. Elsewhere the same interface makes one call a datagram, and the system picks
//! the source address.

#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "std has no batched system calls")]
mod linux;
#[cfg(any(test, not(target_os = "linux")))]
mod portable;

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, UdpSocket};

#[cfg(target_os = "linux")]
use linux as system;
#[cfg(not(target_os = "linux"))]
use portable as system;

/// The most datagrams in one batch.
pub const BATCH_LEN: usize = 32;

/// Longer datagrams are cut. A query with cookies, padding and a signature is under half of this.
const MAX_DATAGRAM_LEN: usize = 1536;

/// The two ends of a datagram.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Route {
    /// The other host.
    pub peer: SocketAddr,
    /// Our address, known only on a wildcard socket.
    local: Option<Local>,
}

/// Where a datagram arrived.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Linux tells it"))]
struct Local {
    address: IpAddr,
    interface: u32,
}

/// A received datagram and the reply to it.
struct Slot {
    request: [u8; MAX_DATAGRAM_LEN],
    len: usize,
    route: Route,
    reply: Vec<u8>,
}

/// Buffers for a batch of requests and their replies. Nothing is allocated after `new`.
pub struct Batch {
    slots: Vec<Slot>,
    filled: usize,
}

/// Prepares a bound socket for batches.
pub fn configure(socket: &UdpSocket) -> io::Result<()> {
    socket.set_nonblocking(true)?;
    system::configure(socket)
}

/// Sends one reply outside a batch.
pub fn send(socket: &UdpSocket, route: Route, reply: &[u8]) {
    system::send(socket, std::iter::once((route, reply)));
}

impl Batch {
    /// An empty batch.
    #[expect(clippy::new_without_default, reason = "100 KB of buffers is no default")]
    pub fn new() -> Self {
        let route = Route { peer: (Ipv4Addr::UNSPECIFIED, 0).into(), local: None };
        let slot = |_| Slot {
            request: [0; _],
            len: 0,
            route,
            reply: Vec::with_capacity(MAX_DATAGRAM_LEN),
        };
        Self { slots: (0..BATCH_LEN).map(slot).collect(), filled: 0 }
    }

    /// Takes the datagrams that are waiting, without blocking, and returns their number.
    pub fn receive(&mut self, socket: &UdpSocket) -> io::Result<usize> {
        self.filled = 0;
        self.filled = system::receive(socket, &mut self.slots)?;
        Ok(self.filled)
    }

    /// Each request, with its route and an empty buffer for the reply.
    pub fn requests(&mut self) -> impl Iterator<Item = (&[u8], Route, &mut Vec<u8>)> {
        self.slots[..self.filled].iter_mut().map(|slot| {
            slot.reply.clear();
            (&slot.request[..slot.len], slot.route, &mut slot.reply)
        })
    }

    /// Sends the replies that are not empty. One that the system refuses is lost, as it could be
    /// on any link, and the rest still go.
    pub fn send_replies(&self, socket: &UdpSocket) {
        let answered = self.slots[..self.filled].iter().filter(|slot| !slot.reply.is_empty());
        system::send(socket, answered.map(|slot| (slot.route, &slot.reply[..])));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A server on `bind`, and a client that has sent `count` datagrams to `ask`.
    fn pair(bind: &str, ask: &str, count: u8) -> io::Result<(UdpSocket, UdpSocket)> {
        let server = UdpSocket::bind((bind, 0))?;
        configure(&server)?;
        let client = UdpSocket::bind((if ask == "::1" { "::1" } else { "127.0.0.1" }, 0))?;
        client.connect((ask, server.local_addr()?.port()))?;
        client.set_read_timeout(Some(std::time::Duration::from_secs(10)))?;
        for number in 0..count {
            client.send(&[number])?;
        }
        Ok((server, client))
    }

    fn received(client: &UdpSocket) -> Vec<u8> {
        let mut buffer = [0; 16];
        let len = client.recv(&mut buffer).unwrap();
        buffer[..len].to_vec()
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn a_wildcard_socket_replies_from_the_address_that_was_asked() {
        let has_ipv6 = UdpSocket::bind("[::1]:0").is_ok();
        let cases = [("0.0.0.0", "127.0.0.7"), ("::", "::1"), ("::", "127.0.0.7")];
        for (bind, ask) in cases.into_iter().filter(|&(bind, _)| has_ipv6 || bind != "::") {
            // The client is connected, so it hears only `ask`.
            let (server, client) = pair(bind, ask, 40).unwrap();
            let mut batch = Batch::new();
            let mut total = 0;
            while total < 40 {
                total += batch.receive(&server).unwrap_or(0);
                for (request, _, reply) in
                    batch.requests().filter(|(request, ..)| request[0] % 2 == 0)
                {
                    reply.extend([request[0], 99]);
                }
                batch.send_replies(&server);
            }
            for number in (0..40).step_by(2) {
                assert_eq!(received(&client), [number, 99]);
            }
        }
    }

    #[test]
    fn a_reply_that_cannot_be_sent_does_not_stop_the_batch() {
        let (server, client) = pair("127.0.0.1", "127.0.0.1", 0).unwrap();
        let good = Route { peer: client.local_addr().unwrap(), local: None };
        let port_zero = Route { peer: (Ipv4Addr::LOCALHOST, 0).into(), local: None };
        system::send(&server, [(good, &[1][..]), (port_zero, &[2]), (good, &[3])].into_iter());
        assert_eq!([received(&client), received(&client)], [[1], [3]]);
    }

    #[test]
    fn the_portable_fallback_echoes() {
        let (server, client) = pair("127.0.0.1", "127.0.0.1", 1).unwrap();
        portable::configure(&server).unwrap();
        let mut slots = Batch::new().slots;
        while portable::receive(&server, &mut slots).is_err() {}
        portable::send(
            &server,
            std::iter::once((slots[0].route, &slots[0].request[..slots[0].len])),
        );
        assert_eq!(received(&client), [0]);
    }
}
