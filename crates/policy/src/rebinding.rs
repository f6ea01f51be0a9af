//! Keeps public names from pointing into the private network (DNS rebinding).

use std::net::IpAddr;

use pqdns_wire::{Name, RrSet, RrType, Sections};

use crate::{AccessList, Dns64};

// The keys of SVCB parameters (RFC 9460 section 14.3.2).
const IPV4_HINT: u16 = 4;
const IPV6_HINT: u16 = 6;

/// The protection, and its exceptions.
#[derive(Clone, Debug)]
pub struct Rebinding {
    private: AccessList,
    exempt: Vec<Name>,
    dns64: Option<Dns64>,
}

impl Rebinding {
    /// Names at and below `exempt` may have any address. One under `dns64` counts as the IPv4 one
    /// in it.
    pub fn new(exempt: Vec<Name>, dns64: Option<Dns64>) -> Self {
        Self { private: AccessList::default(), exempt, dns64 }
    }

    /// Removes each record with a private address from the answer for `asked`, and returns whether
    /// there was one. The name that was asked decides, since that is the origin to a browser.
    pub fn filter(&self, asked: &Name, sections: &mut Sections) -> bool {
        if self.exempt.iter().any(|exempt| asked.is_within(exempt)) {
            return false;
        }
        let mut changed = false;
        for RrSet { rtype, rdata, signatures, .. } in &mut sections.answer {
            if rdata
                .extract_if(.., |rdata| {
                    addresses(*rtype, rdata).into_iter().any(|address| self.is_private(address))
                })
                .count()
                > 0
            {
                signatures.clear();
                changed = true;
            }
        }
        sections.answer.retain(|set| !set.rdata.is_empty());
        changed
    }

    /// The unspecified addresses reach the client's own host.
    fn is_private(&self, address: IpAddr) -> bool {
        let address = match (address, &self.dns64) {
            (IpAddr::V6(v6), Some(dns64)) => dns64.extract(v6).map_or(address, IpAddr::V4),
            _ => address,
        };
        self.private.allows(address)
            || address.is_unspecified()
            || matches!(address.to_canonical(), IpAddr::V4(v4) if v4.octets()[0] == 0)
    }
}

fn addresses(rtype: RrType, rdata: &[u8]) -> Vec<IpAddr> {
    match rtype {
        RrType::A => split::<4>(rdata).collect(),
        RrType::AAAA => split::<16>(rdata).collect(),
        RrType::SVCB | RrType::HTTPS => hints(rdata),
        _ => Vec::new(),
    }
}

fn hints(rdata: &[u8]) -> Vec<IpAddr> {
    let mut found = Vec::new();
    let mut rest = rdata.get(2..).and_then(Name::split_from).map_or(&[][..], |(_, rest)| rest);
    while let Some((&[a, b, c, d], tail)) = rest.split_first_chunk() {
        let value;
        (value, rest) = tail.split_at(tail.len().min(u16::from_be_bytes([c, d]).into()));
        match u16::from_be_bytes([a, b]) {
            IPV4_HINT => found.extend(split::<4>(value)),
            IPV6_HINT => found.extend(split::<16>(value)),
            _ => {}
        }
    }
    found
}

fn split<const N: usize>(bytes: &[u8]) -> impl Iterator<Item = IpAddr>
where
    IpAddr: From<[u8; N]>,
{
    bytes.as_chunks().0.iter().map(|&octets| octets.into())
}
