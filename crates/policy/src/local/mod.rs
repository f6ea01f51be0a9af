//! The network's own names: from the configuration, hosts files and DHCP leases.

mod hosts;
mod leases;

use std::collections::{HashMap, HashSet};
use std::net::IpAddr;

pub(crate) use hosts::is_boilerplate;
pub use hosts::parse_hosts;
pub use leases::{is_kea_leases, parse_leases};
use pqdns_wire::{Content, Name, Question, Record, RrSet, RrType, Step};

use crate::special_use::{LOCALHOST, made_up_soa, made_up_step};

/// Short, since addresses change with their leases.
pub const TTL: u32 = 60;

/// Records of one name and type. A thousand devices may all call themselves `iphone`.
const MAX_SET_LEN: usize = 256;

/// A name and one of its addresses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Host {
    /// A single label stands for that name under the local domain.
    pub name: Name,
    /// Its address.
    pub address: IpAddr,
    /// When its lease ends, in seconds since 1970.
    pub expires: Option<u64>,
}

/// What a file gave.
#[derive(Clone, Debug, Default)]
pub struct Parsed {
    /// In the file's order.
    pub hosts: Vec<Host>,
    /// The lines that could not be read.
    pub skipped: Vec<usize>,
}

/// Every local name.
#[derive(Clone, Debug, Default)]
pub struct LocalNames {
    domain: Option<Name>,
    sets: HashMap<Name, Vec<RrSet>>,
    /// The names above those, which exist though they have no records.
    ancestors: HashSet<Name>,
}

impl LocalNames {
    /// A device cannot take a name that the operator has given, nor any outside `domain`.
    pub fn new<'a>(
        domain: Option<Name>,
        records: &[Record],
        hosts: impl Iterator<Item = &'a Host>,
        leases: impl Iterator<Item = &'a Host>,
    ) -> Self {
        let mut names = Self { domain, ..Self::default() };
        let given: Vec<_> = records.iter().cloned().chain(hosts.map(address_record)).collect();
        let mut pointers = HashMap::new();
        let mut all = Vec::new();
        for mut record in given {
            if record.rtype == RrType::CNAME
                && let Some(target) = Name::split_from(&record.rdata)
                    .filter(|_| *record.rdata != *LOCALHOST)
                    .and_then(|(target, _)| names.qualified(&target))
            {
                record.rdata = target.as_wire().into();
            }
            // A bare name is answered too, for clients without a search domain.
            all.extend(
                names.qualified(&record.owner).map(|owner| Record { owner, ..record.clone() }),
            );
            // A bare `*` would stand for the whole Internet.
            all.extend(Some(record).filter(|record| record.owner.as_wire() != b"\x01*\0"));
        }
        let taken: HashSet<_> = all.iter().map(|record| record.owner.clone()).collect();
        let leased = leases.filter_map(|lease| {
            Some(Record { owner: names.qualified(&lease.name)?, ..address_record(lease) })
        });
        all.extend(leased.filter(|record| !taken.contains(&record.owner)));
        for record in all.iter().filter(|record| !record.owner.is_wildcard()) {
            // The first name of an address is its own.
            let owner = record
                .address()
                .filter(|address| !address.is_unspecified() && !address.is_loopback())
                .map(Name::reverse_of);
            if let Some(owner) = owner.filter(|owner| !taken.contains(owner)) {
                pointers.entry(owner.clone()).or_insert(Record {
                    owner,
                    rtype: RrType::PTR,
                    ttl: record.ttl,
                    rdata: record.owner.as_wire().into(),
                });
            }
        }
        all.into_iter().chain(pointers.into_values()).for_each(|record| names.add(record));
        names
    }

    /// The name that a single label stands for.
    pub fn qualified(&self, name: &Name) -> Option<Name> {
        let domain =
            self.domain.as_ref().filter(|domain| name.label_count() == 1 && name != *domain)?;
        name.rebased(&Name::root(), domain).ok()
    }

    fn add(&mut self, Record { owner, rtype, ttl, rdata }: Record) {
        self.ancestors.extend(owner.ancestry().skip(1));
        let sets = self.sets.entry(owner.clone()).or_default();
        match sets.iter_mut().find(|set| set.rtype == rtype) {
            Some(set) if set.rdata.len() >= MAX_SET_LEN || set.rdata.contains(&rdata) => {}
            Some(set) => set.rdata.push(rdata),
            None => sets.push(RrSet::single(owner, rtype, ttl, &rdata)),
        }
    }

    /// The number of names that have records.
    pub fn count(&self) -> usize {
        self.sets.len()
    }

    /// Whether `name` has local records, itself or by a wildcard.
    pub fn holds(&self, name: &Name) -> bool {
        self.find(name).is_some()
    }

    /// Whether `name` is in the local domain.
    pub fn is_in_domain(&self, name: &Name) -> bool {
        self.domain.as_ref().is_some_and(|domain| name.is_within(domain))
    }

    fn find(&self, name: &Name) -> Option<&[RrSet]> {
        if self.sets.is_empty() {
            return None;
        }
        self.sets.get(name).or_else(|| Some(self.wildcard_above(name)?.1)).map(Vec::as_slice)
    }

    fn wildcard_above(&self, name: &Name) -> Option<(Name, &Vec<RrSet>)> {
        name.ancestry().skip(1).filter(|above| self.ancestors.contains(above)).find_map(|above| {
            let sets = self.sets.get(&above.child(b"*").ok()?)?;
            Some((above, sets))
        })
    }

    /// The name just above the `*`, if it is a wildcard that gives `name` its records.
    pub fn wildcard_parent(&self, name: &Name) -> Option<Name> {
        (!self.sets.contains_key(name)).then(|| Some(self.wildcard_above(name)?.0))?
    }

    /// A lease's records under its bare name. A device that calls itself `com` must not take that
    /// zone's other records.
    fn find_bare(&self, Question { name, rtype }: &Question) -> Option<&[RrSet]> {
        is_host_type(*rtype).then(|| self.sets.get(&self.qualified(name)?))?.map(Vec::as_slice)
    }

    /// The answer, if the name is local. With `is_forwarded`, the rest of the domain is not.
    pub fn answer(&self, question: &Question, is_forwarded: bool) -> Option<Step> {
        let Question { name, rtype } = question;
        let content = match self.find(name).or_else(|| self.find_bare(question)) {
            Some(sets) => {
                let of_type = |wanted| {
                    sets.iter()
                        .filter(move |set| set.rtype == wanted || wanted == RrType::ANY)
                        .map(|set| RrSet { owner: name.clone(), ..set.clone() })
                };
                match (of_type(RrType::CNAME).next(), of_type(*rtype).collect::<Vec<_>>()) {
                    (_, found) if !found.is_empty() => Content::Records(found),
                    (Some(set), _) => {
                        let target = set.targets().next();
                        Content::Alias { set, target }
                    }
                    (None, _) => Content::NoData,
                }
            }
            None if is_forwarded || !self.is_in_domain(name) => return None,
            None if self.domain.as_ref() == Some(name) && *rtype == RrType::SOA => {
                Content::Records(vec![made_up_soa(name, TTL)])
            }
            None if self.domain.as_ref() == Some(name) || self.ancestors.contains(name) => {
                Content::NoData
            }
            None => Content::NxDomain,
        };
        let zone = self
            .domain
            .clone()
            .filter(|domain| name.is_within(domain))
            .unwrap_or_else(|| name.clone());
        Some(made_up_step(question, content, zone, TTL))
    }
}

/// Whether a client asks for this type in order to reach a host.
pub fn is_host_type(rtype: RrType) -> bool {
    matches!(rtype, RrType::A | RrType::AAAA | RrType::HTTPS)
}

fn address_record(Host { name, address, .. }: &Host) -> Record {
    let (rtype, rdata) = match address {
        IpAddr::V4(v4) => (RrType::A, v4.octets().into()),
        IpAddr::V6(v6) => (RrType::AAAA, v6.octets().into()),
    };
    Record { owner: name.clone(), rtype, ttl: TTL, rdata }
}
