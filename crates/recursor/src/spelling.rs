//! Random letter case in a question, which a forger must guess as well (draft-vixie-dnsext-dns0x20).

use std::time::Duration;

use pqdns_wire::{HEADER_LEN, Message, Name, Rcode, RrType};
use tokio::time::Instant;

/// For a server that is known not to cope.
const PLAIN_TIME: Duration = Duration::from_secs(900);

/// For one that has never answered such a question, and may be dropping them.
const DOUBT_TIME: Duration = Duration::from_secs(60);

/// A forger would have to guess the port and the ID this many times in a row.
const MISMATCHES: u8 = 2;

/// After this many denials that lower case confirmed, a server is believed. Other errors get one.
const SECOND_OPINIONS: u8 = 3;

/// How one server takes random case.
#[derive(Default)]
pub(crate) struct Spelling {
    is_proven: bool,
    mismatches: u8,
    second_opinions: u8,
    plain_until: Option<Instant>,
}

impl Spelling {
    pub(crate) fn is_mixed(&self) -> bool {
        self.plain_until.is_none_or(|until| Instant::now() >= until)
    }

    /// Some servers echo mixed case and then fail to find the name. So until one has found such a
    /// name, its errors are checked in lower case. Returns whether `reply` is one to check.
    pub(crate) fn doubts(&mut self, reply: &Message) -> bool {
        self.mismatches = 0;
        self.is_proven |= reply.rcode == Rcode::NOERROR;
        let is_signed = reply.authority.iter().any(|record| record.rtype == RrType::RRSIG);
        let most = if reply.rcode == Rcode::NXDOMAIN { SECOND_OPINIONS } else { 1 };
        let doubts = !self.is_proven && !is_signed && self.second_opinions < most;
        self.second_opinions += u8::from(doubts);
        doubts
    }

    pub(crate) fn mismatched(&mut self) {
        self.mismatches = self.mismatches.saturating_add(1);
        if self.mismatches >= MISMATCHES {
            self.give_up();
        }
    }

    pub(crate) fn met_silence(&mut self) {
        if !self.is_proven && self.is_mixed() {
            self.plain_until = Some(Instant::now() + DOUBT_TIME);
        }
    }

    pub(crate) fn give_up(&mut self) {
        *self = Self { plain_until: Some(Instant::now() + PLAIN_TIME), ..Self::default() };
    }
}

/// The name of a question, as it was sent.
pub(crate) struct Mixed(Vec<u8>);

impl Mixed {
    /// Mixes the case of `name` in `query`. Some letter is always raised, so that a server which
    /// lowers them all shows itself.
    pub(crate) fn write(name: &Name, query: &mut [u8]) -> Self {
        let wire = &mut query[HEADER_LEN..][..name.as_wire().len()];
        while has_letters(name) && wire == name.as_wire() {
            // Length bytes are below 64, so none is taken for a letter.
            for chunk in wire.chunks_mut(64) {
                let bits: u64 = rand::random();
                let chosen =
                    chunk.iter_mut().enumerate().filter(|(index, _)| bits >> index & 1 == 1);
                chosen.for_each(|(_, byte)| byte.make_ascii_uppercase());
            }
        }
        Self(wire.to_vec())
    }

    /// Whether `reply` has the same case, or is an error without a question. Its question is then put
    /// in lower case, since the names in its records may point there.
    pub(crate) fn is_echoed_in(&self, reply: &mut [u8]) -> bool {
        if reply.get(4..6) == Some(&[0, 0]) {
            return true;
        }
        let name = reply.get_mut(HEADER_LEN..HEADER_LEN + self.0.len());
        name.filter(|name| **name == self.0[..]).map(<[u8]>::make_ascii_lowercase).is_some()
    }
}

pub(crate) fn has_letters(name: &Name) -> bool {
    name.as_wire().iter().any(u8::is_ascii_lowercase)
}
