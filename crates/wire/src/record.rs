//! Records, alone and in sets.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use crate::{Name, RrType, rdata};

/// Uncompressed RDATA, in the letter case in which it arrived.
pub type Rdata = Arc<[u8]>;

/// One record of the Internet class.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// The name that it belongs to.
    pub owner: Name,
    /// Its type.
    pub rtype: RrType,
    /// Seconds for which it may be cached.
    pub ttl: u32,
    /// Its data.
    pub rdata: Rdata,
}

impl Record {
    /// The address in an A or AAAA record.
    pub fn address(&self) -> Option<IpAddr> {
        address(self.rtype, &self.rdata)
    }

    /// About how many bytes of memory it takes.
    pub fn footprint(&self) -> usize {
        size_of::<Self>() + self.owner.as_wire().len() + self.rdata.len()
    }

    /// The type that this record is, or signs.
    fn set_type(&self) -> RrType {
        match (self.rtype, self.rdata.first_chunk()) {
            (RrType::RRSIG, Some(&covered)) => RrType(u16::from_be_bytes(covered)),
            (rtype, _) => rtype,
        }
    }
}

/// All records of one name and type, with the RRSIGs that cover them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RrSet {
    /// The name that the records belong to.
    pub owner: Name,
    /// Their type.
    pub rtype: RrType,
    /// The lowest of their TTLs (RFC 2181 section 5.2).
    pub ttl: u32,
    /// The data of each record.
    pub rdata: Vec<Rdata>,
    /// The data of each RRSIG.
    pub signatures: Vec<Rdata>,
}

impl RrSet {
    /// A set of one unsigned record.
    pub fn single(owner: Name, rtype: RrType, ttl: u32, rdata: &[u8]) -> Self {
        Self { owner, rtype, ttl, rdata: vec![rdata.into()], signatures: Vec::new() }
    }

    /// Gathers records into sets in order of first appearance, without duplicates.
    /// Signatures whose records are absent are dropped.
    pub fn group<'a>(records: impl IntoIterator<Item = &'a Record>) -> Vec<Self> {
        let mut sets: Vec<Self> = Vec::new();
        let mut positions = HashMap::new();
        for record in records {
            let rtype = record.set_type();
            let position = *positions.entry((&record.owner, rtype)).or_insert(sets.len());
            if position == sets.len() {
                let rdata = Vec::new();
                let signatures = Vec::new();
                sets.push(Self {
                    owner: record.owner.clone(),
                    rtype,
                    ttl: u32::MAX,
                    rdata,
                    signatures,
                });
            }
            let set = &mut sets[position];
            set.ttl = set.ttl.min(record.ttl);
            let list =
                if record.rtype == RrType::RRSIG { &mut set.signatures } else { &mut set.rdata };
            list.push(record.rdata.clone());
        }
        sets.retain(|set| !set.rdata.is_empty());
        for set in &mut sets {
            remove_duplicates(&mut set.rdata);
            remove_duplicates(&mut set.signatures);
        }
        sets
    }

    /// The records, followed by the signatures if `signed`.
    pub fn records(&self, signed: bool) -> impl Iterator<Item = Record> {
        let data = self.rdata.iter().map(|rdata| (self.rtype, rdata));
        let signatures = self.signatures.iter().map(|rdata| (RrType::RRSIG, rdata));
        data.chain(signatures.filter(move |_| signed)).map(|(rtype, rdata)| Record {
            owner: self.owner.clone(),
            rtype,
            ttl: self.ttl,
            rdata: rdata.clone(),
        })
    }

    /// The name that each record starts with, as in NS, CNAME and DNAME.
    pub fn targets(&self) -> impl Iterator<Item = Name> {
        self.rdata.iter().filter_map(|rdata| Some(Name::split_from(rdata)?.0))
    }

    /// The addresses in an A or AAAA set.
    pub fn addresses(&self) -> impl Iterator<Item = IpAddr> {
        self.rdata.iter().filter_map(|rdata| address(self.rtype, rdata))
    }

    /// The MINIMUM field of an SOA, which bounds negative caching (RFC 2308 section 5).
    pub fn soa_minimum(&self) -> Option<u32> {
        let rdata = self.rdata.first().filter(|_| self.rtype == RrType::SOA)?;
        rdata.last_chunk().copied().map(u32::from_be_bytes)
    }

    /// The data as it is signed: canonical, sorted and distinct (RFC 4034 sections 6.2 and 6.3).
    pub fn canonical_rdata(&self) -> Vec<Vec<u8>> {
        let canonical = |original: &Rdata| {
            let mut copy = original.to_vec();
            rdata::names(self.rtype, original).for_each(|name| copy[name].make_ascii_lowercase());
            copy
        };
        let mut all: Vec<_> = self.rdata.iter().map(canonical).collect();
        all.sort_unstable();
        all.dedup();
        all
    }

    /// Roughly the heap bytes that the set holds.
    pub fn weight(&self) -> usize {
        let data: usize = self.rdata.iter().chain(&self.signatures).map(|r| r.len() + 48).sum();
        size_of::<Self>() + self.owner.as_wire().len() + data
    }
}

/// Keeps the order, in which servers express preference.
fn remove_duplicates(list: &mut Vec<Rdata>) {
    if list.len() > 1 {
        let mut seen = std::collections::HashSet::with_capacity(list.len());
        list.retain(|rdata| seen.insert(rdata.clone()));
    }
}

fn address(rtype: RrType, rdata: &[u8]) -> Option<IpAddr> {
    match rtype {
        RrType::A => <[u8; 4]>::try_from(rdata).ok().map(IpAddr::from),
        RrType::AAAA => <[u8; 16]>::try_from(rdata).ok().map(IpAddr::from),
        _ => None,
    }
}
