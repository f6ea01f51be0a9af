//! Keys and DS records as an operator needs to see them. Nothing here is validated.

use pqdns_crypto::Algorithm;
use pqdns_wire::{Name, Rdata};

use crate::Validator;
use crate::records::{Ds, key_tag, zone_key};

/// One DNSKEY.
#[derive(Clone, Debug)]
pub struct KeyDescription {
    /// Its key tag.
    pub tag: u16,
    /// Its algorithm's number.
    pub number: u8,
    /// Its algorithm, if that is supported.
    pub algorithm: Option<&'static Algorithm>,
    /// The bytes of the key itself.
    pub len: usize,
    /// Whether a DS or a trust anchor is its digest.
    pub is_vouched_for: bool,
}

impl Validator {
    /// The DS data of the anchor at `zone` itself. A negative anchor has none.
    pub fn anchor_at(&self, zone: &Name) -> Option<&[Rdata]> {
        self.anchors.at(zone)
    }

    /// `None` for a key that may not sign a zone.
    pub fn describe_key(
        &self,
        zone: &Name,
        dnskey: &[u8],
        all_ds: &[Rdata],
    ) -> Option<KeyDescription> {
        let (number, field) = zone_key(dnskey)?;
        let tag = key_tag(dnskey);
        let known = self.numbering.identify(zone, number, field);
        let mut all_ds = all_ds.iter().filter_map(|rdata| Ds::parse(rdata));
        Some(KeyDescription {
            tag,
            number,
            algorithm: known.map(|(algorithm, _)| algorithm),
            len: known.map_or(field, |(_, key)| key).len(),
            is_vouched_for: all_ds.any(|ds| ds.key_tag == tag && ds.is_digest_of(zone, dnskey)),
        })
    }
}
