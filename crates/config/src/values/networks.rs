//! Addresses, networks and names.

use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;
use pqdns_wire::Name;

use super::{BadValue, FromText};

impl FromText for SocketAddr {
    fn from_text(text: &str) -> Result<Self, BadValue> {
        let expected = r#"an address and port, such as "127.0.0.1:53" or "[::1]:53""#;
        text.parse().map_err(|_| BadValue::not(text, expected))
    }
}

impl FromText for IpNet {
    fn from_text(text: &str) -> Result<Self, BadValue> {
        parse_network(text)
    }
}

/// Reads a network, or an address as the network of that one host.
pub fn parse_network(text: &str) -> Result<IpNet, BadValue> {
    let expected = r#"an address or a network, such as "192.168.1.0/24""#;
    let network = text.trim().parse().or_else(|_| text.trim().parse::<IpAddr>().map(IpNet::from));
    network.map(|network| network.trunc()).map_err(|_| BadValue::not(text, expected))
}

impl FromText for Name {
    fn from_text(text: &str) -> Result<Self, BadValue> {
        Self::from_unicode(text).map_err(|source| BadValue::Name { text: text.into(), source })
    }
}

/// A domain, or with no text, none.
pub type LocalDomain = Option<Name>;

impl FromText for LocalDomain {
    fn from_text(text: &str) -> Result<Self, BadValue> {
        let text = Some(text.trim_matches('.')).filter(|text| !text.is_empty());
        text.map(Name::from_text).transpose()
    }
}

/// An entry of `allow`.
#[derive(Clone, Copy, Debug)]
pub struct Clients(Option<IpNet>);

impl Clients {
    /// `None` for `"lan"`: the private networks, and the prefixes of this host's links.
    pub fn network(self) -> Option<IpNet> {
        self.0
    }
}

impl FromText for Clients {
    fn from_text(text: &str) -> Result<Self, BadValue> {
        let is_lan = text.eq_ignore_ascii_case("lan");
        (!is_lan).then(|| parse_network(text)).transpose().map(Self)
    }
}

/// A zone, or the reverse zones of a network.
#[derive(Clone, Debug)]
pub struct Zones(Vec<Name>);

impl Zones {
    /// One or more.
    pub fn names(&self) -> &[Name] {
        &self.0
    }
}

impl FromText for Zones {
    fn from_text(text: &str) -> Result<Self, BadValue> {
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
