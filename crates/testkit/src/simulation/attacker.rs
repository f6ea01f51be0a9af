//! Someone on the path, who sees every query and may do anything to its reply but sign.

use std::io;
use std::sync::Arc;

use pqdns_dnssec::records::RrsigHead;
use pqdns_wire::{Flags, Message, Rcode, Record, RrType};
use pqdns_zone::Tree;

use super::Dice;
use super::zones::{Forgery, Zones};
use crate::{Sent, question};

pub(super) struct Attacker {
    pub(super) dice: Dice,
    /// One reply in this many is attacked.
    pub(super) rarity: usize,
    pub(super) zones: Arc<Zones>,
    pub(super) honest: Arc<Tree>,
    /// The honest replies so far, to be replayed.
    pub(super) seen: Vec<Message>,
}

impl Attacker {
    pub(super) fn intercept(&mut self, sent: &Sent, reply: &mut Option<Message>) {
        self.seen.extend(reply.clone());
        if !self.dice.once_in(self.rarity) {
            return;
        }
        reply.take_if(|_| self.dice.once_in(12));
        if let Some(reply) = reply {
            (0..1 + self.dice.below(3)).for_each(|_| self.attack(sent, reply));
            reply.question = Some(sent.question.clone());
        }
    }

    pub(super) fn damage(&mut self, reply: &mut io::Result<Vec<u8>>) {
        let (Ok(bytes), true) = (&mut *reply, self.dice.once_in(4 * self.rarity)) else { return };
        let at = self.dice.below(bytes.len());
        match self.dice.below(4) {
            0 => bytes.truncate(at.max(pqdns_wire::HEADER_LEN)),
            1 => {
                *reply = Err(self
                    .dice
                    .pick(&[io::ErrorKind::ConnectionRefused, io::ErrorKind::InvalidData])
                    .into())
            }
            _ => bytes[at] ^= 1 << self.dice.below(8),
        }
    }

    fn attack(&mut self, sent: &Sent, reply: &mut Message) {
        let dice = &mut self.dice;
        match dice.below(10) {
            0 => {
                reply.rcode =
                    dice.pick(&[Rcode::NXDOMAIN, Rcode::NOERROR, Rcode::SERVFAIL, Rcode::FORMERR])
            }
            1 => {
                reply.flags = Flags::QR
                    | dice.pick(&[Flags::AA, Flags::NONE, Flags::TC, Flags::AA | Flags::AD])
            }
            2 => {
                let stripped = dice.pick(&[
                    RrType::RRSIG,
                    RrType::DS,
                    RrType::NSEC,
                    RrType::NSEC3,
                    RrType::DNSKEY,
                    RrType::SOA,
                ]);
                reply.answer.retain(|record| record.rtype != stripped);
                reply.authority.retain(|record| record.rtype != stripped);
            }
            3 | 4 => {
                let section = section(reply, dice);
                if !section.is_empty() {
                    let index = dice.below(section.len());
                    alter(section, index, sent, dice);
                }
            }
            5 => *reply = self.replay(sent),
            6 | 7 => {
                let mut other = self.replay(sent);
                let taken = std::mem::take(section(&mut other, &mut self.dice));
                let dice = &mut self.dice;
                let section = section(reply, dice);
                section.truncate(dice.pick(&[usize::MAX, 0]));
                // A wildcard's records and signatures fit any name, and so perhaps do others.
                let is_renamed = dice.once_in(3);
                section.extend(taken.into_iter().map(|record| Record {
                    owner: if is_renamed {
                        sent.question.name.clone()
                    } else {
                        record.owner.clone()
                    },
                    ..record
                }));
            }
            _ => {
                let forgery = dice.pick(&[
                    Forgery::Unsigned,
                    Forgery::OwnKeys,
                    Forgery::Expired,
                    Forgery::Downgraded,
                ]);
                let forged = self.zones.forged(forgery).answer(sent.server, &sent.query);
                // A zone that has only classical keys falls with them, and nothing can help that.
                let is_fair = |forged: &Message| {
                    let signatures =
                        forged.records().filter(|record| record.rtype == RrType::RRSIG);
                    let mut heads = signatures.filter_map(|record| RrsigHead::parse(&record.rdata));
                    !matches!(forgery, Forgery::Downgraded)
                        || heads.all(|(head, _)| self.zones.has_both_kinds(&head.signer))
                };
                forged.filter(is_fair).into_iter().for_each(|forged| *reply = forged);
            }
        }
    }

    /// An honest reply to another question: one that it has seen, or one that it asks for now.
    fn replay(&mut self, sent: &Sent) -> Message {
        let query = Message {
            question: Some(question(&self.zones.question(&mut self.dice))),
            ..sent.query.clone()
        };
        let asked =
            self.honest.answer(sent.server, &query).filter(|reply| reply.rcode != Rcode::REFUSED);
        asked.unwrap_or_else(|| self.dice.pick(&self.seen))
    }
}

fn section<'a>(reply: &'a mut Message, dice: &mut Dice) -> &'a mut Vec<Record> {
    match dice.below(5) {
        0 | 1 => &mut reply.answer,
        2 | 3 => &mut reply.authority,
        _ => &mut reply.additional,
    }
}

fn alter(section: &mut Vec<Record>, index: usize, sent: &Sent, dice: &mut Dice) {
    let mut record = section[index].clone();
    match dice.below(6) {
        0 => return drop(section.remove(index)),
        1 => record.ttl = dice.pick(&[0, u32::MAX, 1 << 30]),
        2 => record.owner = sent.question.name.suffix(dice.below(4)),
        3 => record.rtype = dice.pick(&[RrType::CNAME, RrType::DNAME, RrType::NS, RrType::A]),
        _ => {
            // The first bytes of a key or a signature say how it is to be checked.
            let mut bytes = record.rdata.to_vec();
            let reach = dice.pick(&[24, usize::MAX]);
            let at = dice.below(bytes.len().min(reach));
            let bit = dice.below(8);
            bytes.iter_mut().skip(at).take(1).for_each(|byte| *byte ^= 1 << bit);
            record.rdata = bytes.into();
        }
    }
    if dice.once_in(3) { section.push(record) } else { section[index] = record }
}
