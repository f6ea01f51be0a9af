//! Compares what a server says on port 853 with what it says on port 53.
//!
//! Another program may have port 853, such as a resolver or a proxy with other zones.

use std::collections::HashSet;
use std::net::IpAddr;

use pqdns_wire::{Flags, Message, Name, Question, RrType, ServerId};

use crate::ladder::{Worth, worth};
use crate::scrub::{Reply, Scrubber};

#[derive(Clone, Copy)]
pub(crate) struct Quality {
    worth: Worth,
    is_signed: bool,
}

impl Quality {
    /// `server` was asked `question` as an authority for `zone`.
    pub(crate) fn of(reply: &Message, zone: &Name, question: &Question, server: IpAddr) -> Self {
        let scrubber = Scrubber::new(reply, zone, ServerId::Authority(server));
        let is_usable = match scrubber.interpret(question) {
            _ if reply.flags.has(Flags::TC) => false,
            Ok(Reply::Answer(first, _)) => !scrubber.is_doubtful(&first),
            Ok(Reply::Referral(_)) => true,
            Err(_) => false,
        };
        let mut records = reply.answer.iter().chain(&reply.authority);
        Self {
            worth: if is_usable { worth(reply) } else { Worth::Error },
            is_signed: records.any(|record| record.rtype == RrType::RRSIG),
        }
    }

    pub(crate) fn is_usable(self) -> bool {
        self.worth > Worth::Error
    }

    pub(crate) fn is_below(self, other: Self) -> bool {
        self.worth < other.worth || other.is_signed && !self.is_signed
    }
}

/// Whether the two have the same answer and proofs, in any order. A server may leave its NS set out
/// to fit a datagram.
pub(super) fn say_the_same(first: &Message, second: &Message) -> bool {
    let [first, second] = [first, second].map(|reply| {
        let proofs = reply.authority.iter().filter(|_| reply.answer.is_empty());
        let records = reply.answer.iter().chain(proofs);
        let data = records.map(|record| (&record.owner, record.rdata.to_ascii_lowercase()));
        (reply.rcode, data.collect::<HashSet<_>>())
    });
    first == second
}
