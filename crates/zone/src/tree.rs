//! A small DNS of its own: zones from a root down, with their delegations filled in.

use std::net::IpAddr;

use pqdns_wire::text::parse_records;
use pqdns_wire::{Message, Name, Rcode, Record, RrType};

use crate::{Denial, TTL, Validity, Zone, ZoneError, ZoneKey};

/// What a zone of a [`Tree`] is made from.
#[derive(Clone)]
pub struct ZoneSpec {
    /// Its name.
    pub origin: Name,
    /// The addresses that serve it.
    pub servers: Vec<IpAddr>,
    /// Its NS names. If there are none, it has `ns` under its own name, with glue for `servers`.
    pub name_servers: Vec<Name>,
    /// Zone-file text, without the SOA and the NS set.
    pub records: String,
    /// The keys that sign it. With none, it is unsigned.
    pub keys: Vec<ZoneKey>,
    /// How it proves absence.
    pub denial: Denial,
    /// Whether its parent has a DS for each key.
    pub publish_ds: bool,
}

impl ZoneSpec {
    /// An unsigned zone on one server.
    pub fn new(origin: Name, server: IpAddr, records: &str) -> Self {
        let name_servers = Vec::new();
        let keys = Vec::new();
        let records = records.to_owned();
        Self {
            origin,
            servers: vec![server],
            name_servers,
            records,
            keys,
            denial: Denial::Nsec,
            publish_ds: true,
        }
    }

    /// The NS set and its glue.
    fn delegation(&self) -> Result<Vec<Record>, ZoneError> {
        let ns = |name: &Name| record(&self.origin, RrType::NS, name.as_wire());
        if !self.name_servers.is_empty() {
            return Ok(self.name_servers.iter().map(ns).collect());
        }
        let name = self.origin.child(b"ns")?;
        let glue = self.servers.iter().map(|address| match address {
            IpAddr::V4(v4) => record(&name, RrType::A, &v4.octets()),
            IpAddr::V6(v6) => record(&name, RrType::AAAA, &v6.octets()),
        });
        Ok(std::iter::once(ns(&name)).chain(glue).collect())
    }

    fn ds(&self) -> Vec<Record> {
        self.keys
            .iter()
            .filter(|_| self.publish_ds)
            .filter_map(|key| key.ds(&self.origin))
            .collect()
    }

    fn build(&self, all: &[Self], validity: Validity) -> Result<Zone, ZoneError> {
        let text = format!("@ {TTL} SOA ns admin 1 3600 600 86400 300\n{}", self.records);
        let mut records: Vec<_> =
            parse_records(&text, &self.origin)?.into_iter().map(|(_, record)| record).collect();
        records.extend(self.delegation()?);
        let descendants = || all.iter().filter(|spec| spec.origin.is_below(&self.origin));
        for child in descendants()
            .filter(|child| !descendants().any(|other| child.origin.is_below(&other.origin)))
        {
            records.extend(child.delegation()?.into_iter().chain(child.ds()));
        }
        let mut zone = Zone::new(self.origin.clone(), &records);
        if !self.keys.is_empty() {
            zone.sign(&self.keys, self.denial, validity, &|_, _| ())?;
        }
        Ok(zone)
    }
}

fn record(owner: &Name, rtype: RrType, rdata: &[u8]) -> Record {
    Record { owner: owner.clone(), rtype, ttl: TTL, rdata: rdata.into() }
}

/// Zones and the addresses that serve them.
#[derive(Clone)]
pub struct Tree {
    zones: Vec<(Vec<IpAddr>, Zone)>,
    hints: String,
    anchors: String,
}

impl Tree {
    /// Builds and signs the zones. One of them should be the root.
    pub fn build(specs: &[ZoneSpec], validity: Validity) -> Result<Self, ZoneError> {
        let text =
            |records: Vec<Record>| records.iter().map(|record| format!("{record}\n")).collect();
        let root = specs.iter().find(|spec| spec.origin.is_root());
        let zones =
            specs.iter().map(|spec| Ok((spec.servers.clone(), spec.build(specs, validity)?)));
        Ok(Self {
            zones: zones.collect::<Result<_, ZoneError>>()?,
            hints: text(root.map(ZoneSpec::delegation).transpose()?.unwrap_or_default()),
            anchors: text(root.map(ZoneSpec::ds).unwrap_or_default()),
        })
    }

    /// The text of a root hints file.
    pub fn hints(&self) -> &str {
        &self.hints
    }

    /// The text of a trust anchor file.
    pub fn anchors(&self) -> &str {
        &self.anchors
    }

    /// The zone called `origin`.
    pub fn zone_mut(&mut self, origin: &Name) -> Option<&mut Zone> {
        self.zones.iter_mut().map(|(_, zone)| zone).find(|zone| zone.origin == *origin)
    }

    /// What `server` replies, from the closest zone that it has. `None` if no server is there.
    pub fn answer(&self, server: IpAddr, query: &Message) -> Option<Message> {
        let name = query.question.as_ref()?.authority_name();
        let hosted = self
            .zones
            .iter()
            .filter(|(servers, _)| servers.contains(&server))
            .map(|(_, zone)| zone);
        let closest = hosted
            .max_by_key(|zone| name.is_within(&zone.origin).then(|| zone.origin.label_count()))?;
        Some(if name.is_within(&closest.origin) {
            closest.answer(query)
        } else {
            query.reply(Rcode::REFUSED)
        })
    }
}
