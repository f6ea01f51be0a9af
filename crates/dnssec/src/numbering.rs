//! Which algorithm a number stands for.

use std::collections::HashMap;

use pqdns_crypto::Algorithm;
use pqdns_wire::Name;

use crate::records::PRIVATE_OID;

/// Experimental algorithm numbers. Testbeds collide with each other and with IANA, so each number
/// holds only at and below one name.
#[derive(Clone, Debug, Default)]
pub struct Numbering(pub(crate) HashMap<(Name, u8), &'static Algorithm>);

impl Numbering {
    /// Makes `number` mean `algorithm` in `zone` and the zones below it.
    pub fn insert(&mut self, zone: Name, number: u8, algorithm: &'static Algorithm) {
        self.0.insert((zone, number), algorithm);
    }

    /// The meaning of `number` in `zone`, if it has one without an OID.
    pub(crate) fn algorithm(&self, zone: &Name, number: u8) -> Option<&'static Algorithm> {
        let configured = zone.ancestry().find_map(|name| self.0.get(&(name, number)).copied());
        configured.or_else(|| Algorithm::by_number(number))
    }

    /// Whether a DS with this number can lead to a key that we support.
    pub(crate) fn may_support(&self, zone: &Name, number: u8) -> bool {
        number == PRIVATE_OID || self.algorithm(zone, number).is_some()
    }

    /// The algorithm of a key field, and the key proper.
    pub(crate) fn identify<'a>(
        &self,
        zone: &Name,
        number: u8,
        field: &'a [u8],
    ) -> Option<(&'static Algorithm, &'a [u8])> {
        match number {
            PRIVATE_OID => Algorithm::split_oid(field),
            _ => Some((self.algorithm(zone, number)?, field)),
        }
    }
}
