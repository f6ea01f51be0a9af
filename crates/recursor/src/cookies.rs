//! Our side of DNS cookies with one server (RFC 7873, and RFC 9018 section 3).

use std::time::Duration;

use pqdns_wire::{Edns, Message, Rcode};
use tokio::time::Instant;

/// Some servers that know EDNS refuse any option. Their refusal may be forged, so it is soon forgotten.
const REFUSAL_TIME: Duration = Duration::from_secs(60);

const CLIENT_LEN: usize = 8;

/// The client cookie is random for each server, so that no two can recognise us by it.
#[derive(Default)]
pub(crate) struct Jar {
    /// Ours, and after it the server's if it has given one.
    cookie: Vec<u8>,
    /// Until then the server gets none.
    refused_until: Option<Instant>,
}

/// What a reply's cookie says of it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Taste {
    Good,
    /// The server wants the query again, with the cookie that it has now given, or with none.
    AskAgain,
    /// The reply may be forged.
    Suspect,
}

impl Jar {
    pub(crate) fn edns(&mut self) -> Edns {
        if self.refused_until.is_some_and(|until| Instant::now() < until) {
            return Edns::new(true);
        }
        if self.cookie.is_empty() {
            self.cookie = rand::random::<[u8; CLIENT_LEN]>().into();
        }
        Edns { cookie: self.cookie.clone(), ..Edns::new(true) }
    }

    pub(crate) fn taste(&mut self, sent: &Edns, reply: &Message) -> Taste {
        let given = reply.edns.as_ref().map_or(&[][..], |edns| &edns.cookie);
        match given.len() {
            _ if sent.cookie.is_empty() => Taste::Good,
            0 if sent.cookie.len() == CLIENT_LEN => {
                if reply.edns.is_none() || !matches!(reply.rcode, Rcode::FORMERR | Rcode::BADVERS) {
                    return Taste::Good;
                }
                self.refused_until = Some(Instant::now() + REFUSAL_TIME);
                Taste::AskAgain
            }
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
