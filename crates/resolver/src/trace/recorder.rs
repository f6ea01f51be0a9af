//! Keeps each exchange of a trace.

use parking_lot::Mutex;
use pqdns_recursor::{Exchanged, Observer, Party};
use pqdns_wire::{Flags, Message, Name, Rcode, Record, RrType};

use super::{Query, milliseconds};

#[derive(Default)]
pub(crate) struct Recorder(Mutex<Vec<Recorded>>);

pub(super) struct Recorded {
    pub(super) zone: Name,
    /// For an upstream, which is asked about every zone below its own: the name that decides
    /// which.
    pub(super) subject: Option<Name>,
    pub(super) query: Query,
    /// The NS, DS and DNSKEY records of the reply.
    pub(super) records: Vec<Record>,
}

impl Recorder {
    pub(super) fn take(&self) -> Vec<Recorded> {
        std::mem::take(&mut self.0.lock())
    }
}

impl Observer for Recorder {
    fn exchanged(&self, exchange: &Exchanged) {
        let reply = exchange.reply.ok();
        let query = Query {
            question: exchange.question.to_string(),
            server: match exchange.server {
                Party::Authority(address) => address.to_string(),
                Party::Upstream(name) => name.into(),
            },
            transport: exchange.transport.into(),
            bytes: reply.map_or(0, |(_, len)| len),
            time_ms: milliseconds(exchange.time),
            outcome: exchange
                .reply
                .map_or_else(ToString::to_string, |(reply, _)| outcome(reply, exchange.zone)),
        };
        let is_wanted =
            |record: &&Record| matches!(record.rtype, RrType::NS | RrType::DS | RrType::DNSKEY);
        let records = reply
            .iter()
            .flat_map(|(reply, _)| reply.records())
            .filter(is_wanted)
            .cloned()
            .collect();
        let subject = matches!(exchange.server, Party::Upstream(_))
            .then(|| exchange.question.authority_name());
        self.0.lock().push(Recorded { zone: exchange.zone.clone(), subject, query, records });
    }
}

fn outcome(reply: &Message, zone: &Name) -> String {
    let referral = reply
        .authority
        .iter()
        .find(|record| record.rtype == RrType::NS && record.owner.is_below(zone));
    match referral {
        _ if reply.flags.has(Flags::TC) => "truncated".into(),
        _ if reply.rcode != Rcode::NOERROR => reply.rcode.to_string(),
        _ if !reply.answer.is_empty() => "answer".into(),
        Some(record) => format!("referral to {}", record.owner),
        None => "no such records".into(),
    }
}
