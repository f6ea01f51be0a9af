//! Signs a zone (RFC 4035 section 2, RFC 5155 section 7.1).

use std::collections::BTreeMap;
use std::num::NonZero;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use data_encoding::BASE32HEX_NOPAD;
use pqdns_crypto::CannotSign;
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
    /// Adds the keys and the denial chain, and signs everything, on all cores. `progress` is told
    /// how many sets are signed, and of how many.
    pub fn sign(
        &mut self,
        keys: &[ZoneKey],
        denial: Denial,
        validity: Validity,
        progress: &(dyn Fn(usize, usize) + Sync),
    ) -> Result<(), ZoneError> {
        let origin = self.origin.clone();
        let soa = self.get(&origin, RrType::SOA).ok_or(ZoneError::NoSoa)?;
        let ttl = soa.ttl;
        let denial_ttl = soa.soa_minimum().unwrap_or(0).min(soa.ttl);
        self.publish(keys, ttl);
        match denial {
            Denial::Nsec => self.add_nsec_chain(denial_ttl),
            Denial::Nsec3 { iterations, opt_out } => {
                self.add_nsec3_chain(iterations, opt_out, denial_ttl)?
            }
        }
        self.denial = Some(denial);

        let wanted: Vec<_> = self.sets().map(|set| self.is_authoritative(set)).collect();
        let total = wanted.iter().filter(|&&wanted| wanted).count();
        let done = AtomicUsize::new(0);
        let sets = Mutex::new(
            self.sets_mut().zip(wanted).filter_map(|(set, wanted)| wanted.then_some(set)),
        );
        let next = || sets.lock().ok()?.next();
        let work = || {
            while let Some(set) = next() {
                let signers = keys.iter().filter(|key| signs(key, set.rtype, keys));
                let signatures =
                    signers.map(|key| key.sign(&key.head(set, &origin, validity), set));
                set.signatures = signatures.collect::<Result<_, _>>()?;
                progress(done.fetch_add(1, Relaxed) + 1, total);
            }
            Ok(())
        };
        thread::scope(|scope| {
            let cores = thread::available_parallelism().map_or(1, NonZero::get);
            let helpers: Vec<_> = (1..cores).map(|_| scope.spawn(work)).collect();
            let own = work();
            helpers
                .into_iter()
                .map(|helper| helper.join().unwrap_or(Err(CannotSign.into())))
                .fold(own, Result::and)
        })
    }

    /// Keys that the zone lists already stay, as they must during a rollover, unless their
    /// algorithm would have no signatures (RFC 4035 section 2.2).
    fn publish(&mut self, keys: &[ZoneKey], ttl: u32) {
        let owner = self.origin.clone();
        let listed = self.get(&owner, RrType::DNSKEY);
        let ttl = listed.map_or(ttl, |set| set.ttl);
        let mut rdata = listed.map_or(Vec::new(), |set| set.rdata.clone());
        rdata.retain(|listed| keys.iter().all(|key| key.dnskey != *listed));
        rdata.retain(|listed| keys.iter().any(|key| listed.get(3) == Some(&key.number())));
        rdata.extend(keys.iter().map(ZoneKey::dnskey));
        self.insert(RrSet { owner, rtype: RrType::DNSKEY, ttl, rdata, signatures: Vec::new() });
    }

    /// Whether the set is the zone's own, and not glue or hidden by a DNAME.
    fn is_authoritative(&self, set: &RrSet) -> bool {
        let is_own = self.cut(&set.owner).is_none_or(|cut| {
            cut.owner == set.owner && matches!(set.rtype, RrType::DS | RrType::NSEC)
        });
        set.rtype == RrType::NSEC3 || is_own && !self.is_below_dname(&set.owner)
    }

    pub(crate) fn is_below_dname(&self, name: &Name) -> bool {
        name.ancestry().skip(1).any(|above| self.get(&above, RrType::DNAME).is_some())
    }

    /// The types that each name's denial record lists. Glue has none.
    fn listed_types(&self) -> BTreeMap<Name, Vec<RrType>> {
        let mut names = BTreeMap::<_, Vec<_>>::new();
        for set in self.nodes.values().flatten() {
            if self.is_authoritative(set) {
                names.entry(set.owner.clone()).or_default().extend([set.rtype, RrType::RRSIG]);
            } else if self.cut(&set.owner) == Some(set) && !self.is_below_dname(&set.owner) {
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
        let [high, low] = iterations.to_be_bytes();
        self.insert(RrSet::single(
            self.origin.clone(),
            RrType::NSEC3PARAM,
            ttl,
            &[1, 0, high, low, 0],
        ));
        let mut hashes = BTreeMap::new();
        for (name, types) in
            self.listed_types().into_iter().filter(|(_, types)| !opt_out || *types != [RrType::NS])
        {
            for empty in name.ancestry().take_while(|name| name.is_within(&self.origin)) {
                hashes.entry(nsec3_hash(&empty, &[], iterations)).or_default();
            }
            hashes.insert(nsec3_hash(&name, &[], iterations), types);
        }
        for ((hash, types), next) in hashes.iter().zip(hashes.keys().cycle().skip(1)) {
            let head = [1, opt_out.into(), high, low, 0, next.len() as u8];
            let rdata = [&head[..], next, &type_bitmaps(types.iter().copied())].concat();
            let owner = self.origin.child(BASE32HEX_NOPAD.encode(hash).as_bytes())?;
            self.hashed.insert(hash.clone(), RrSet::single(owner, RrType::NSEC3, ttl, &rdata));
        }
        Ok(())
    }
}

/// Where an algorithm has both a key-signing and a zone-signing key, each does its own part.
fn signs(key: &ZoneKey, rtype: RrType, all: &[ZoneKey]) -> bool {
    // CDS and CDNSKEY, too, need a key that the parent knows (RFC 7344 section 4.1).
    let is_about_keys = matches!(rtype, RrType::DNSKEY | RrType(59 | 60));
    let is_for_it = |key: &ZoneKey| key.is_entry_point() == is_about_keys;
    is_for_it(key)
        || !all.iter().any(|other| {
            (other.algorithm, other.number()) == (key.algorithm, key.number()) && is_for_it(other)
        })
}
