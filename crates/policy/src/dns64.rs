//! AAAA records for names that have only A, in a network with NAT64 (RFC 6147).

use std::net::{Ipv4Addr, Ipv6Addr};

use ipnet::Ipv6Net;
use pqdns_wire::{Name, Rdata, RrType, Sections};

use crate::AccessList;

/// For a denial that came without an SOA (section 5.1.7).
const DEFAULT_TTL: u32 = 600;
const WELL_KNOWN: Ipv6Addr = Ipv6Addr::new(0x64, 0xff9b, 0, 0, 0, 0, 0, 0);

/// A NAT64 prefix.
#[derive(Clone, Debug)]
pub struct Dns64 {
    prefix: Ipv6Net,
    private: AccessList,
}

impl std::str::FromStr for Dns64 {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse::<Ipv6Net>() {
            Ok(prefix) if matches!(prefix.prefix_len(), 32 | 40 | 48 | 56 | 64 | 96) => {
                Ok(Self { prefix: prefix.trunc(), private: AccessList::default() })
            }
            _ => Err(format!(
                "{text:?} is not an IPv6 prefix of 32, 40, 48, 56, 64 or 96 bits, such as \
                 \"64:ff9b::/96\""
            )),
        }
    }
}

impl Dns64 {
    /// Whether the answer to an AAAA question has no address that an IPv6 client can use.
    pub fn is_needed(sections: &Sections) -> bool {
        let mut addresses = sections.answer.iter().flat_map(|set| set.addresses());
        addresses.all(|address| address.to_canonical().is_ipv4())
    }

    /// Turns the answer for A into one for AAAA, which lasts no longer than the `denial` of that.
    pub fn synthesise(&self, mut sections: Sections, denial: &Sections) -> Option<Sections> {
        let soa = denial.authority.iter().find(|set| set.rtype == RrType::SOA);
        let set = sections.answer.last_mut().filter(|set| set.rtype == RrType::A)?;
        set.rdata =
            set.rdata.iter().filter_map(|rdata| self.embed(*rdata.first_chunk()?)).collect();
        (set.rtype, set.ttl) = (RrType::AAAA, set.ttl.min(soa.map_or(DEFAULT_TTL, |soa| soa.ttl)));
        set.signatures.clear();
        (!set.rdata.is_empty()).then_some(sections)
    }

    /// The name in `in-addr.arpa` that stands for the reverse name of a synthesised address.
    pub fn reverse_target(&self, name: &Name) -> Option<Name> {
        let nibbles: Vec<_> = name
            .labels()
            .take(32)
            .map(|label| char::from(label[0]).to_digit(16))
            .collect::<Option<_>>()?;
        let address = Ipv6Addr::from_bits(
            nibbles.iter().rev().fold(0, |bits, &nibble| bits << 4 | u128::from(nibble)),
        );
        self.extract(address)
            .filter(|_| Name::reverse_of(address.into()) == *name)
            .map(|v4| Name::reverse_of(v4.into()))
    }

    /// The IPv4 address that the NAT64 turns `address` into.
    pub(crate) fn extract(&self, address: Ipv6Addr) -> Option<Ipv4Addr> {
        self.prefix
            .contains(&address)
            .then(|| self.places().map(|place| address.octets()[place]).into())
    }

    /// The well-known prefix may not carry a private address (RFC 6052 section 3.1).
    pub(crate) fn embed(&self, v4: [u8; 4]) -> Option<Rdata> {
        let mut octets = self.prefix.addr().octets();
        self.places().into_iter().zip(v4).for_each(|(place, byte)| octets[place] = byte);
        (self.prefix.addr() != WELL_KNOWN || !self.private.allows(Ipv4Addr::from(v4).into()))
            .then(|| octets.into())
    }

    /// Where the four bytes go. Byte 8 is always left out (RFC 6052 section 2.2).
    fn places(&self) -> [usize; 4] {
        let start = usize::from(self.prefix.prefix_len() / 8);
        [0, 1, 2, 3].map(|index| start + index + usize::from(start <= 8 && start + index >= 8))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_examples_of_rfc_6052_are_embedded_and_read_back() {
        for (prefix, address) in [
            ("2001:db8::/32", "2001:db8:c000:221::"),
            ("2001:db8:100::/40", "2001:db8:1c0:2:21::"),
            ("2001:db8:122:300::/56", "2001:db8:122:3c0:0:221::"),
            ("2001:db8:122:344::/64", "2001:db8:122:344:c0:2:2100::"),
            ("64:ff9b::/96", "64:ff9b::c000:221"),
        ] {
            let dns64: Dns64 = prefix.parse().unwrap();
            let address: Ipv6Addr = address.parse().unwrap();
            assert_eq!(*dns64.embed([192, 0, 2, 33]).unwrap(), address.octets());
            assert_eq!(
                dns64.reverse_target(&Name::reverse_of(address.into())).unwrap().to_string(),
                "33.2.0.192.in-addr.arpa."
            );
            assert_eq!(dns64.embed([10, 0, 0, 1]).is_none(), prefix.starts_with("64"));
        }
    }
}
