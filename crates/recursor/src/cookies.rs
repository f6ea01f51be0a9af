//! Our side of DNS cookies with one server (RFC 7873, and RFC 9018 section 3).

use pqdns_wire::{Edns, Message, Rcode};

const CLIENT_LEN: usize = 8;

/// The client cookie is random for each server, so that no two can recognise us by it.
#[derive(Default)]
pub(crate) struct Jar {
    /// Ours, and after it the server's if it has given one.
    cookie: Vec<u8>,
}

/// What a reply's cookie says of it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Taste {
    Good,
    /// The server wants the query again, with the cookie that it has now given.
    AskAgain,
    /// The reply may be forged.
    Suspect,
}

impl Jar {
    pub(crate) fn edns(&mut self) -> Edns {
        if self.cookie.is_empty() {
            self.cookie = rand::random::<[u8; CLIENT_LEN]>().into();
        }
        Edns { cookie: self.cookie.clone(), ..Edns::new(true) }
    }

    pub(crate) fn taste(&mut self, sent: &Edns, reply: &Message) -> Taste {
        let given = reply.edns.as_ref().map_or(&[][..], |edns| &edns.cookie);
        match given.len() {
            _ if sent.cookie.is_empty() => Taste::Good,
            0 if sent.cookie.len() == CLIENT_LEN => Taste::Good,
            CLIENT_LEN if *given == sent.cookie => Taste::Good,
            16..=40 if given[..CLIENT_LEN] == sent.cookie[..CLIENT_LEN] => {
                self.cookie = given.into();
                if reply.rcode == Rcode::BADCOOKIE { Taste::AskAgain } else { Taste::Good }
            }
            _ => Taste::Suspect,
        }
    }

    /// For a server that has stopped giving cookies, as one node of an anycast address may.
    pub(crate) fn forget(&mut self) {
        self.cookie.clear();
    }
}
