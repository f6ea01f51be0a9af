//! Signs a zone (RFC 4035 section 2, RFC 5155 section 7.1).

use std::collections::BTreeMap;

use data_encoding::BASE32HEX_NOPAD;
use pqdns_dnssec::records::{nsec3_hash, type_bitmaps};
use pqdns_wire::{Name, RrSet, RrType};

use crate::{Validity, Zone, ZoneError, ZoneKey};

/// How a zone proves that something is absent.
#[derive(Clone, Copy, Debug)]
pub enum Denial {
    /// With NSEC records.
    Nsec,
    /// With unsalted NSEC3 records.
    Nsec3 {
        /// Extra rounds of hashing.
        iterations: u16,
        /// Whether unsigned delegations are left out of the chain.
        opt_out: bool,
    },
}

impl Zone {
    /// Adds the DNSKEY set and the denial chain, and signs everything with each key.
    pub fn sign(
        &mut self,
        keys: &[ZoneKey],
        denial: Denial,
        validity: Validity,
    ) -> Result<(), ZoneError> {
        let origin = self.origin.clone();
        let soa = self.get(&origin, RrType::SOA);
        let (ttl, denial_ttl) =
            soa.map_or((0, 0), |soa| (soa.ttl, soa.soa_minimum().unwrap_or(0).min(soa.ttl)));
        let rdata = keys.iter().map(ZoneKey::dnskey).collect();
        self.insert(RrSet {
            owner: origin.clone(),
            rtype: RrType::DNSKEY,
            ttl,
            rdata,
            signatures: Vec::new(),
        });
        match denial {
            Denial::Nsec => self.add_nsec_chain(denial_ttl),
            Denial::Nsec3 { iterations, opt_out } => {
                self.add_nsec3_chain(iterations, opt_out, denial_ttl)?
            }
        }
        self.denial = Some(denial);

        let unsigned = self.clone();
        for set in self.sets_mut().filter(|set| unsigned.is_authoritative(set)) {
            let signatures =
                keys.iter().map(|key| key.sign(&key.head(set, &origin, validity), set));
            set.signatures = signatures.collect::<Result<_, _>>()?;
        }
        Ok(())
    }

    fn is_authoritative(&self, set: &RrSet) -> bool {
        self.cut(&set.owner).is_none_or(|cut| {
            cut.owner == set.owner && matches!(set.rtype, RrType::DS | RrType::NSEC)
        })
    }

    /// The types that each name's denial record lists. Glue has none.
    fn listed_types(&self) -> BTreeMap<Name, Vec<RrType>> {
        let mut names = BTreeMap::<_, Vec<_>>::new();
        for set in self.nodes.values().flatten() {
            if self.is_authoritative(set) {
                names.entry(set.owner.clone()).or_default().extend([set.rtype, RrType::RRSIG]);
            } else if self.cut(&set.owner) == Some(set) {
                names.entry(set.owner.clone()).or_default().push(RrType::NS);
            }
        }
        names
    }

    fn add_nsec_chain(&mut self, ttl: u32) {
        let names = self.listed_types();
        for ((name, types), next) in names.iter().zip(names.keys().cycle().skip(1)) {
            let types = type_bitmaps(types.iter().copied().chain([RrType::NSEC, RrType::RRSIG]));
            self.insert(RrSet::single(
                name.clone(),
                RrType::NSEC,
                ttl,
                &[next.as_wire(), &types].concat(),
            ));
        }
    }

    fn add_nsec3_chain(
        &mut self,
        iterations: u16,
        opt_out: bool,
        ttl: u32,
    ) -> Result<(), ZoneError> {
        let mut hashes = BTreeMap::new();
        for (name, types) in
            self.listed_types().into_iter().filter(|(_, types)| !opt_out || *types != [RrType::NS])
        {
            for empty in name.ancestry().take_while(|name| name.is_within(&self.origin)) {
                hashes.entry(nsec3_hash(&empty, &[], iterations)).or_default();
            }
            hashes.insert(nsec3_hash(&name, &[], iterations), types);
        }
        let [high, low] = iterations.to_be_bytes();
        for ((hash, types), next) in hashes.iter().zip(hashes.keys().cycle().skip(1)) {
            let head = [1, opt_out.into(), high, low, 0, next.len() as u8];
            let rdata = [&head[..], next, &type_bitmaps(types.iter().copied())].concat();
            let owner = self.origin.child(BASE32HEX_NOPAD.encode(hash).as_bytes())?;
            self.hashed.insert(hash.clone(), RrSet::single(owner, RrType::NSEC3, ttl, &rdata));
        }
        Ok(())
    }
}
