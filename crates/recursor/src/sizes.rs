//! How large each zone's answers are likely to be.
//!
//! A guess only chooses the transport, so it may come from data that is not validated.

use std::time::Duration;

use pqdns_cache::Store;
use pqdns_wire::{Message, Name, Question, Rcode, Record, RrSet, RrType, UDP_PAYLOAD};
use tokio::time::Instant;

const MEMORY: Duration = Duration::from_secs(86_400);

/// More than an RRSIG by RSA-4096, and less than one by Falcon-512.
const LARGE_RRSIG_LEN: usize = 640;

/// An answer with three ML-DSA-44 signatures.
const POST_QUANTUM_GUESS: usize = 7_600;

/// Stands for all types in a key.
const EVERY_TYPE: RrType = RrType(0);

const RRSIG_SIGNER_OFFSET: usize = 18;

pub(crate) struct Sizes(Store<usize>);

impl Sizes {
    pub(crate) fn new(capacity: usize) -> Self {
        Self(Store::new(capacity))
    }

    pub(crate) fn set_capacity(&self, capacity: usize) {
        self.0.set_capacity(capacity);
    }

    /// The bytes to expect for `rtype` in `zone`, if its answers have shown anything.
    pub(crate) fn expected(&self, zone: &Name, rtype: RrType) -> Option<usize> {
        self.get(zone, EVERY_TYPE).max(self.get(zone, rtype))
    }

    /// Takes note of a reply of `len` bytes, for which `expected` was the guess.
    ///
    /// Large signatures make all of a zone's answers large. Any other large reply speaks for its
    /// type alone, so that one long TXT record does not move a zone to TCP.
    pub(crate) fn learn(
        &self,
        zone: &Name,
        rtype: RrType,
        reply: &Message,
        len: usize,
        expected: usize,
    ) {
        if len.max(expected) <= UDP_PAYLOAD.into()
            || !matches!(reply.rcode, Rcode::NOERROR | Rcode::NXDOMAIN)
        {
            return;
        }
        let (all, own) = if signatures(reply).any(|rrsig| rrsig.rdata.len() > LARGE_RRSIG_LEN) {
            // Too high a guess costs a few small datagrams, and too low a one a round trip.
            (len.max(self.get(zone, EVERY_TYPE).unwrap_or(0) * 31 / 32), 0)
        } else {
            (0, len)
        };
        for (rtype, len) in [(EVERY_TYPE, all), (rtype, own)] {
            if self.get(zone, rtype) != Some(len) {
                let key = Question::new(zone.clone(), rtype).key();
                self.0.insert(&key, len, 0, Instant::now() + MEMORY);
            }
        }
    }

    fn get(&self, zone: &Name, rtype: RrType) -> Option<usize> {
        self.0.get(&Question::new(zone.clone(), rtype).key(), Instant::now())
    }
}

/// The guess for a zone that has not answered yet. The numbers are ML-DSA-44's, those of the
/// post-quantum testbeds, and that of algorithms with an OID.
pub(crate) fn guess_from_ds(ds: &RrSet) -> usize {
    let is_large = |rdata: &[u8]| matches!(rdata.get(2), Some(17..=19 | 244..=254));
    if ds.rdata.iter().any(|rdata| is_large(rdata)) { POST_QUANTUM_GUESS } else { 0 }
}

/// The zone of `name`, as far as an upstream's reply shows it.
pub(crate) fn zone_in(reply: &Message, name: &Name) -> Name {
    let signer =
        |rrsig: &Record| Some(Name::split_from(rrsig.rdata.get(RRSIG_SIGNER_OFFSET..)?)?.0);
    let signer = signatures(reply).find_map(signer).filter(|signer| name.is_within(signer));
    signer.unwrap_or_else(|| name.clone())
}

fn signatures(reply: &Message) -> impl Iterator<Item = &Record> {
    reply.records().filter(|record| record.rtype == RrType::RRSIG)
}
