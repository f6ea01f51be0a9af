//! Keys that sign zones.

use std::sync::Arc;

use pqdns_crypto::{Algorithm, KeyPair};
use pqdns_dnssec::records::{PRIVATE_OID, RrsigHead, key_tag, signed_labels};
use pqdns_wire::{Name, Rdata, RrSet};

use crate::ZoneError;

/// The flags of a key that signs both the keys and the zone, and the protocol.
const FLAGS_AND_PROTOCOL: [u8; 3] = [1, 1, 3];

/// When signatures hold, in seconds since 1970.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "the fields of an RRSIG")]
pub struct Validity {
    pub inception: u32,
    pub expiration: u32,
}

impl Validity {
    /// From an hour before `now` until a year after.
    pub fn around(now: u32) -> Self {
        Self { inception: now.wrapping_sub(3_600), expiration: now.wrapping_add(365 * 86_400) }
    }
}

/// A private key with its DNSKEY.
#[derive(Clone)]
pub struct ZoneKey {
    pair: Arc<KeyPair>,
    number: u8,
    /// The length and OID that start each key and signature of algorithm 254.
    prefix: Vec<u8>,
}

impl ZoneKey {
    /// A new key, under the algorithm's registered number or else its OID.
    pub fn generate(algorithm: &'static Algorithm) -> Result<Self, ZoneError> {
        if let Some(number) = algorithm.number() {
            return Self::generate_as(algorithm, number);
        }
        let oid = algorithm.oid().ok_or(ZoneError::NeedsNumber(algorithm.name()))?;
        Ok(Self {
            prefix: [&[oid.len() as u8], oid].concat(),
            ..Self::generate_as(algorithm, PRIVATE_OID)?
        })
    }

    /// A new key under an experimental number.
    pub fn generate_as(algorithm: &Algorithm, number: u8) -> Result<Self, ZoneError> {
        Ok(Self { pair: Arc::new(KeyPair::generate(algorithm)?), number, prefix: Vec::new() })
    }

    /// The RDATA of its DNSKEY.
    pub fn dnskey(&self) -> Rdata {
        [&FLAGS_AND_PROTOCOL[..], &[self.number], &self.prefix, self.pair.public()].concat().into()
    }

    /// The fields of an honest RRSIG over `set`.
    pub fn head(&self, set: &RrSet, zone: &Name, validity: Validity) -> RrsigHead {
        RrsigHead {
            covered: set.rtype,
            algorithm: self.number,
            labels: signed_labels(&set.owner),
            original_ttl: set.ttl,
            expiration: validity.expiration,
            inception: validity.inception,
            key_tag: key_tag(&self.dnskey()),
            signer: zone.clone(),
        }
    }

    /// The RDATA of the RRSIG with these fields.
    pub fn sign(&self, head: &RrsigHead, set: &RrSet) -> Result<Rdata, ZoneError> {
        let signature = self.pair.sign(&head.signed_message(set))?;
        Ok([head.to_bytes(), self.prefix.clone(), signature].concat().into())
    }
}
