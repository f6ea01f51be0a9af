//! Access control by client address.

use std::net::IpAddr;
use std::ops::RangeInclusive;

use ipnet::IpNet;

/// Loopback, RFC 1918, shared address space (RFC 6598), link-local and unique local.
const PRIVATE: [&str; 9] = [
    "127.0.0.0/8",
    "192.168.0.0/16",
    "10.0.0.0/8",
    "172.16.0.0/12",
    "100.64.0.0/10",
    "169.254.0.0/16",
    "::1/128",
    "fe80::/10",
    "fc00::/7",
];

/// The networks whose queries are answered.
#[derive(Clone, Debug)]
pub struct AccessList {
    networks: Vec<IpNet>,
    /// Those of IPv4 again, in the form that is quickest to match. Every query is matched.
    ipv4: Vec<RangeInclusive<u32>>,
    includes_link: bool,
}

impl AccessList {
    /// Allows exactly `networks`.
    pub fn new(networks: Vec<IpNet>) -> Self {
        let range = |network: &IpNet| match network {
            IpNet::V4(v4) => Some(v4.network().to_bits()..=v4.broadcast().to_bits()),
            IpNet::V6(_) => None,
        };
        Self { ipv4: networks.iter().filter_map(range).collect(), networks, includes_link: false }
    }

    /// The private networks, the prefixes of this host's own links, and `others`.
    pub fn lan_and(others: &[IpNet]) -> Self {
        Self { includes_link: true, ..Self::new([Self::default().networks(), others].concat()) }
    }

    /// Whether the prefixes of this host's links may ask too. They change, so they are not listed.
    pub fn includes_link(&self) -> bool {
        self.includes_link
    }

    /// The networks that it allows.
    pub fn networks(&self) -> &[IpNet] {
        &self.networks
    }

    /// Whether nobody may ask.
    pub fn is_empty(&self) -> bool {
        self.networks.is_empty()
    }

    /// Whether `client` may ask. An IPv4 address mapped into IPv6 counts as IPv4.
    #[inline]
    pub fn allows(&self, client: IpAddr) -> bool {
        match client.to_canonical() {
            IpAddr::V4(v4) => self.ipv4.iter().any(|range| range.contains(&v4.to_bits())),
            ipv6 => self.networks.iter().any(|network| network.contains(&ipv6)),
        }
    }
}

/// Allows the addresses that cannot come from the Internet.
impl Default for AccessList {
    fn default() -> Self {
        Self::new(PRIVATE.map(|network| network.parse().expect("a valid constant")).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_allows_private_addresses_only() {
        let allows = |address: &str| AccessList::default().allows(address.parse().unwrap());
        assert!(
            ["127.0.0.9", "172.31.0.1", "100.127.0.1", "::ffff:10.0.0.1", "fd00::1"]
                .into_iter()
                .all(allows)
        );
        assert!(
            !["172.32.0.1", "100.128.0.1", "::ffff:192.0.2.1", "2001:db8::1"]
                .into_iter()
                .any(allows)
        );
    }
}
