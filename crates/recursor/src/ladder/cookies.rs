//! Our side of DNS cookies with one server (RFC 7873, and RFC 9018 section 3).

use pqdns_wire::Message;

const CLIENT_LEN: usize = 8;

/// The client cookie is random for each server, so that no two can recognise us by it.
#[derive(Default)]
pub(crate) struct Jar {
    /// Ours, and after it the server's if it has given one.
    cookie: Vec<u8>,
}

/// What a reply has in place of the cookie that was sent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Echo {
    /// Our cookie, or none from a server that has never given one.
    Right,
    /// None, though the server has given one before.
    Missing,
    Wrong,
}

impl Jar {
    pub(crate) fn cookie(&mut self) -> Vec<u8> {
        if self.cookie.is_empty() {
            self.cookie = rand::random::<[u8; CLIENT_LEN]>().into();
        }
        self.cookie.clone()
    }

    /// Keeps the server's cookie, if `reply` has one beside ours.
    pub(crate) fn check(&mut self, sent: &[u8], reply: &Message) -> Echo {
        let given = reply.edns.as_ref().map_or(&[][..], |edns| &edns.cookie);
        match given.len() {
            _ if sent.is_empty() => Echo::Right,
            0 if sent.len() == CLIENT_LEN => Echo::Right,
            0 => Echo::Missing,
            CLIENT_LEN if given == sent => Echo::Right,
            16..=40 if given[..CLIENT_LEN] == sent[..CLIENT_LEN] => {
                self.cookie = given.into();
                Echo::Right
            }
            _ => Echo::Wrong,
        }
    }

    /// For a server that has stopped giving cookies, as one node of an anycast address may.
    pub(super) fn forget(&mut self) {
        self.cookie.clear();
    }
}
