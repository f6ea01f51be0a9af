//! The ways in which real name servers are broken.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use pqdns_recursor::Protocol;
use pqdns_wire::{Flags, HEADER_LEN, Message, Rcode, Record, RrType};

use crate::{Internet, Sent, records};

/// One fault of one server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names describe the variants")]
#[non_exhaustive]
pub enum Fault {
    Dead,
    Refuses,
    Fails,
    RefersToTheRoot,
    StripsSignatures,
    ChangesAddresses,
    Slow,
    FailsOnce,
    LosesTheFirstQuery,
    DropsTcp,
    DropsUdp,
    EchoesOptionsAsFormerr,
    GivesBadversForOptions,
    RefusesOptions,
    DropsOptions,
    DemandsCookies,
    GivesCookiesFromSomeNodes,
    GivesWrongCookies,
    CountsAMissingOpt,
    LowersCase,
    DropsMixedCase,
    DeniesMixedCase,
    DeniesEmptyNames,
    DropsEmptyNames,
    LacksEdns,
    DropsEdns,
    MisplacesOpt,
    GivesTwoAliases,
    OffersRecursion,
}

const SERVER_COOKIE: [u8; 16] = [9; 16];

impl Fault {
    /// Those that make a server useless.
    pub const FATAL: &[Self] = &[Self::Dead, Self::Refuses, Self::Fails, Self::RefersToTheRoot];

    /// Those that do so in a signed zone. In another they go unnoticed.
    pub const BOGUS: &[Self] = &[Self::StripsSignatures, Self::ChangesAddresses];

    /// Those that a resolver can get around.
    pub const FORGIVABLE: &[Self] = &[
        Self::Slow,
        Self::FailsOnce,
        Self::LosesTheFirstQuery,
        Self::DropsTcp,
        Self::DropsUdp,
        Self::EchoesOptionsAsFormerr,
        Self::GivesBadversForOptions,
        Self::RefusesOptions,
        Self::DropsOptions,
        Self::DemandsCookies,
        Self::GivesCookiesFromSomeNodes,
        Self::GivesWrongCookies,
        Self::CountsAMissingOpt,
        Self::LowersCase,
        Self::DropsMixedCase,
        Self::DeniesMixedCase,
        Self::DeniesEmptyNames,
        Self::DropsEmptyNames,
        Self::OffersRecursion,
    ];

    /// Those that it can get around only where it needs no signatures.
    pub const FORGIVABLE_IF_UNSIGNED: &[Self] =
        &[Self::LacksEdns, Self::DropsEdns, Self::MisplacesOpt, Self::GivesTwoAliases];

    /// Whether a server with both can be asked at all.
    pub(super) fn goes_with(self, other: Self) -> bool {
        let clashes = |a, b| matches!((a, b), (Self::DropsUdp, Self::DropsTcp));
        self != other && !clashes(self, other) && !clashes(other, self)
    }

    /// Gives this fault to the server with that number.
    pub fn afflict(self, internet: &Internet, server: u8) {
        match self {
            Self::Slow => internet.set_latency(server, Duration::from_millis(700)),
            Self::CountsAMissingOpt | Self::MisplacesOpt | Self::LowersCase => {
                internet.tamper(move |sent, reply| {
                    if let Some(bytes) = reply.as_mut().ok().filter(|_| sent.to(server)) {
                        self.change_bytes(sent, bytes);
                    }
                });
            }
            _ => {
                let count = AtomicUsize::new(0);
                internet.intercept(move |sent, reply| {
                    if sent.to(server) {
                        let number = count.fetch_add(1, Relaxed);
                        reply.take_if(|reply| self.drops(sent, reply, number));
                        reply.iter_mut().for_each(|reply| self.change(sent, reply, number));
                    }
                });
            }
        }
    }

    /// `number` counts the server's queries.
    fn drops(self, sent: &Sent, reply: &Message, number: usize) -> bool {
        match self {
            Self::Dead => true,
            Self::LosesTheFirstQuery => number == 0,
            Self::DropsTcp => sent.protocol == Protocol::Tcp,
            Self::DropsUdp => sent.protocol != Protocol::Tcp,
            Self::DropsOptions => !cookie(sent).is_empty(),
            Self::DropsEdns => sent.query.edns.is_some(),
            Self::DropsMixedCase => sent.is_mixed_case,
            Self::DropsEmptyNames => is_empty_name(sent, reply),
            _ => false,
        }
    }

    fn change(self, sent: &Sent, reply: &mut Message, number: usize) {
        let error = |rcode| sent.query.reply(rcode);
        let own_cookie = cookie(sent).get(..8);
        match (self, own_cookie) {
            (Self::Refuses, _) | (Self::RefusesOptions, Some(_)) => *reply = error(Rcode::REFUSED),
            (Self::Fails, _) => *reply = error(Rcode::SERVFAIL),
            (Self::FailsOnce, _) if number == 0 => *reply = error(Rcode::SERVFAIL),
            (Self::RefersToTheRoot, _) => {
                *reply = Message { authority: records(". NS ns."), ..error(Rcode::NOERROR) };
            }
            (Self::StripsSignatures, _) => {
                reply.answer.retain(|record| record.rtype != RrType::RRSIG);
                reply.authority.retain(|record| record.rtype != RrType::RRSIG);
            }
            (Self::ChangesAddresses, _) => {
                // The addresses of name servers are not validated, and a false one is a dead
                // server.
                let is_a_hosts =
                    |record: &&mut Record| record.rtype == RrType::A && record.rdata[0] == 10;
                reply
                    .answer
                    .iter_mut()
                    .filter(is_a_hosts)
                    .for_each(|a| a.rdata = [10, 6, 6, 6].into());
            }
            (Self::EchoesOptionsAsFormerr, Some(_)) => {
                *reply = Message { edns: sent.query.edns.clone(), ..error(Rcode::FORMERR) };
            }
            (Self::GivesBadversForOptions, Some(_)) => *reply = error(Rcode::BADVERS),
            (Self::DemandsCookies, Some(own)) => {
                if !cookie(sent).ends_with(&SERVER_COOKIE) {
                    *reply = error(Rcode::BADCOOKIE);
                }
                set_cookie(reply, own);
            }
            (Self::GivesCookiesFromSomeNodes, Some(own)) if number.is_multiple_of(4) => {
                set_cookie(reply, own)
            }
            (Self::GivesWrongCookies, Some(_)) => set_cookie(reply, &[1; 8]),
            (Self::DeniesMixedCase, _) if sent.is_mixed_case && reply.flags.has(Flags::AA) => {
                *reply = Message { flags: reply.flags, ..error(Rcode::NXDOMAIN) };
            }
            (Self::DeniesEmptyNames, _) if is_empty_name(sent, reply) => {
                reply.rcode = Rcode::NXDOMAIN
            }
            (Self::LacksEdns, _) if sent.query.edns.is_some() => {
                *reply = Message { edns: None, question: None, ..error(Rcode::FORMERR) };
            }
            (Self::GivesTwoAliases, _) => {
                let alias =
                    reply.answer.iter().find(|record| record.rtype == RrType::CNAME).cloned();
                reply
                    .answer
                    .extend(alias.map(|alias| Record { rdata: (*b"\x04gone\0").into(), ..alias }));
            }
            (Self::OffersRecursion, _) => reply.flags = reply.flags.without(Flags::AA) | Flags::RA,
            _ => {}
        }
    }

    fn change_bytes(self, sent: &Sent, bytes: &mut Vec<u8>) {
        let question_end = HEADER_LEN + sent.question.name.as_wire().len();
        let Some(reply) = Message::parse(bytes).ok().filter(|reply| reply.question.is_some())
        else {
            return;
        };
        let opt_len = reply.edns.as_ref().map_or(0, |edns| match edns.cookie.len() {
            0 => 11,
            len => 15 + len,
        });
        let opt_start = bytes.len() - opt_len;
        match self {
            Self::LowersCase => bytes[HEADER_LEN..question_end].make_ascii_lowercase(),
            Self::CountsAMissingOpt if reply.rcode.0 < 16 => bytes.truncate(opt_start),
            Self::MisplacesOpt if !reply.answer.is_empty() => {
                bytes[question_end + 4..].rotate_right(opt_len)
            }
            _ => {}
        }
    }
}

fn cookie(sent: &Sent) -> &[u8] {
    sent.query.edns.as_ref().map_or(&[], |edns| &edns.cookie)
}

fn set_cookie(reply: &mut Message, client_part: &[u8]) {
    reply.edns.iter_mut().for_each(|edns| edns.cookie = [client_part, &SERVER_COOKIE].concat());
}

/// Whether the query is a minimised one for a name that has only children.
fn is_empty_name(sent: &Sent, reply: &Message) -> bool {
    sent.question.rtype == RrType::A
        && reply.rcode == Rcode::NOERROR
        && reply.answer.is_empty()
        && reply.authority.iter().any(|record| record.rtype == RrType::SOA)
}
