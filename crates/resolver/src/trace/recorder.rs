//! Keeps each exchange of a trace.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use pqdns_recursor::{Exchanged, Observer, Party};
use pqdns_wire::{Exposure, Flags, Message, Name, Rcode, Record, RrType};

use super::{Query, milliseconds};

#[derive(Default)]
pub(crate) struct Recorder {
    exchanges: Mutex<Vec<Recorded>>,
    hops: Mutex<BTreeMap<Name, Exposure>>,
}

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
        std::mem::take(&mut self.exchanges.lock())
    }

    /// The weakest for each zone.
    pub(super) fn hops(&self) -> BTreeMap<Name, Exposure> {
        self.hops.lock().clone()
    }

    fn record(&self, exchange: &Exchanged, server: String) {
        let reply = exchange.reply.ok();
        let query = Query {
            question: exchange.question.to_string(),
            server,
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
        let zone = exchange.zone.clone();
        self.exchanges.lock().push(Recorded { zone, subject, query, records });
    }
}

impl Observer for Recorder {
    fn exchanged(&self, exchange: &Exchanged) {
        let server = match exchange.server {
            Party::Authority(address) => address.to_string(),
            Party::Upstream(name) => name.into(),
        };
        self.record(exchange, server);
    }

    fn read_local_root(&self, exchange: &Exchanged) {
        self.record(exchange, "the local copy".into());
    }

    fn sent(&self, zone: &Name, exposure: Exposure) {
        let mut hops = self.hops.lock();
        let weakest = hops.entry(zone.clone()).or_insert(exposure);
        *weakest = exposure.min(*weakest);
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
