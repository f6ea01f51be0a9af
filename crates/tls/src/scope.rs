//! The names for which a local CA may issue (RFC 5280 section 4.2.1.10).
//!
//! Devices are asked to trust it, so whoever steals its key must not be able to pose as a bank.

use std::net::IpAddr;

use ipnet::IpNet;
use rcgen::{CidrSubnet, GeneralSubtree, NameConstraints};
use x509_parser::extensions::GeneralName;

use crate::CertificateName;

/// Where a host's own addresses may move: the private networks, and since providers change a
/// home's prefix, global IPv6.
const NETWORKS: [&str; 8] = [
    "10.0.0.0/8",
    "100.64.0.0/10",
    "127.0.0.0/8",
    "172.16.0.0/12",
    "192.168.0.0/16",
    "::1/128",
    "2000::/3",
    "fc00::/7",
];

#[derive(Clone, Debug)]
pub(crate) struct Scope {
    /// Each with the names below it.
    domains: Vec<String>,
    networks: Vec<IpNet>,
}

impl Default for Scope {
    /// A kind of name that is not listed at all would be free.
    fn default() -> Self {
        let networks = NETWORKS.iter().filter_map(|network| network.parse().ok()).collect();
        Self { domains: vec!["localhost".into()], networks }
    }
}

impl Scope {
    /// `None` for a certificate without constraints.
    pub(crate) fn of_certificate(der: &[u8]) -> Option<Self> {
        let (_, certificate) = x509_parser::parse_x509_certificate(der).ok()?;
        let constraints = certificate.name_constraints().ok()??;
        let mut scope = Self { domains: Vec::new(), networks: Vec::new() };
        for subtree in constraints.value.permitted_subtrees.iter().flatten() {
            match subtree.base {
                GeneralName::DNSName(domain) => scope.domains.push(domain.into()),
                GeneralName::IPAddress(bytes) => scope.networks.extend(network(bytes)),
                _ => {}
            }
        }
        Some(scope)
    }

    pub(crate) fn with(mut self, names: &[CertificateName]) -> Self {
        for name in names {
            match name.address() {
                _ if self.permits(name) => {}
                Some(address) => self.networks.push(address.into()),
                None => self.domains.push(name.0.trim_start_matches("*.").into()),
            }
        }
        self
    }

    pub(crate) fn permits(&self, name: &CertificateName) -> bool {
        let holds = |domain: &String| {
            name.0
                .strip_suffix(domain)
                .is_some_and(|start| start.is_empty() || start.ends_with('.'))
        };
        match name.address() {
            Some(address) => self.networks.iter().any(|network| network.contains(&address)),
            None => self.domains.iter().any(holds),
        }
    }

    pub(crate) fn constraints(&self) -> NameConstraints {
        let subnet = |network: &IpNet| {
            GeneralSubtree::IpAddress(CidrSubnet::from_addr_prefix(
                network.addr(),
                network.prefix_len(),
            ))
        };
        let domains = self.domains.iter().cloned().map(GeneralSubtree::DnsName);
        NameConstraints {
            permitted_subtrees: domains.chain(self.networks.iter().map(subnet)).collect(),
            excluded_subtrees: Vec::new(),
        }
    }
}

/// From an address and its mask.
fn network(bytes: &[u8]) -> Option<IpNet> {
    let address = |bytes: &[u8]| {
        let v4 = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
        v4.or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from)).ok()
    };
    let (start, mask) = bytes.split_at(bytes.len() / 2);
    IpNet::with_netmask(address(start)?, address(mask)?).ok()
}
