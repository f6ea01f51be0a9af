//! Settings in which a network can stand: who may ask, and the zone of a forward rule.

use ipnet::IpNet;
use pqdns_policy::AccessList;
use pqdns_wire::Name;

use super::values::{FromText, parse_network};

/// An entry of `allow`.
pub(super) enum Clients {
    /// The private networks, and the prefixes of this host's links.
    Lan,
    Network(IpNet),
}

impl FromText for Clients {
    fn from_text(text: &str) -> Result<Self, String> {
        if text.eq_ignore_ascii_case("lan") {
            return Ok(Self::Lan);
        }
        parse_network(text).map(Self::Network)
    }
}

pub(super) fn access_list(entries: &[Clients]) -> AccessList {
    let network = |entry: &Clients| match entry {
        Clients::Lan => None,
        Clients::Network(network) => Some(*network),
    };
    let networks: Vec<_> = entries.iter().filter_map(network).collect();
    if networks.len() < entries.len() {
        AccessList::lan_and(&networks)
    } else {
        AccessList::new(networks)
    }
}

/// A zone, or the reverse zones of a network.
pub(super) struct Zones(pub(super) Vec<Name>);

impl FromText for Zones {
    fn from_text(text: &str) -> Result<Self, String> {
        let looks_like_network =
            text.split_once('/').is_some_and(|(address, _)| parse_network(address).is_ok());
        match parse_network(text) {
            Ok(network) => Ok(Self(reverse_zones(network))),
            Err(error) if looks_like_network => Err(error),
            Err(_) => Ok(Self(vec![Name::from_text(text)?])),
        }
    }
}

/// A label is a byte of IPv4 or a nibble of IPv6, so a network that ends inside one has several.
fn reverse_zones(network: IpNet) -> Vec<Name> {
    const ARPA_LABELS: usize = 2;
    let label_bits = if network.addr().is_ipv4() { 8 } else { 4 };
    let labels = network.prefix_len().div_ceil(label_bits);
    let parts = network.subnets(labels * label_bits).into_iter().flatten();
    parts
        .map(|part| Name::reverse_of(part.addr()).suffix(ARPA_LABELS + usize::from(labels)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_network_stands_for_exactly_its_reverse_zones() {
        for (text, count, last) in [
            ("192.168.1.7/24", 1, "1.168.192.in-addr.arpa."),
            ("172.16.0.0/12", 16, "31.172.in-addr.arpa."),
            ("10.0.0.64/26", 64, "127.0.0.10.in-addr.arpa."),
            ("10.0.0.1", 1, "1.0.0.10.in-addr.arpa."),
            ("fd00:12::/31", 2, "3.1.0.0.0.0.d.f.ip6.arpa."),
            ("0/25.2.0.192.in-addr.arpa", 1, "0/25.2.0.192.in-addr.arpa."),
        ] {
            let Zones(zones) = Zones::from_text(text).unwrap();
            assert_eq!((zones.len(), zones.last().unwrap().to_string()), (count, last.into()));
        }
        assert!(Zones::from_text("192.168.1.0/33").is_err());
    }
}
