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
    /// Those of them that are a host's one label. It may be a top-level domain too, such as `dev`,
    /// so the names below it are excluded.
    bare: Vec<String>,
    networks: Vec<IpNet>,
}

impl Default for Scope {
    /// A kind of name that is not listed at all would be free.
    fn default() -> Self {
        let networks = NETWORKS.iter().filter_map(|network| network.parse().ok()).collect();
        Self { domains: vec!["localhost".into()], bare: Vec::new(), networks }
    }
}

impl Scope {
    /// `None` for a certificate without constraints.
    pub(crate) fn of_certificate(der: &[u8]) -> Option<Self> {
        let (_, certificate) = x509_parser::parse_x509_certificate(der).ok()?;
        let constraints = certificate.name_constraints().ok()??;
        let mut scope = Self { domains: Vec::new(), bare: Vec::new(), networks: Vec::new() };
        for subtree in constraints.value.permitted_subtrees.iter().flatten() {
            match subtree.base {
                GeneralName::DNSName(domain) => scope.domains.push(domain.into()),
                GeneralName::IPAddress(bytes) => scope.networks.extend(network(bytes)),
                _ => {}
            }
        }
        for subtree in constraints.value.excluded_subtrees.iter().flatten() {
            if let GeneralName::DNSName(below) = subtree.base {
                scope.bare.push(below.trim_start_matches('.').into());
            }
        }
        Some(scope)
    }

    pub(crate) fn with(mut self, names: &[CertificateName]) -> Self {
        for name in names {
            match name.address() {
                _ if self.permits(name) => {}
                Some(address) => self.networks.push(address.into()),
                None => self.add_domain(&name.0),
            }
        }
        self
    }

    fn add_domain(&mut self, name: &str) {
        match name.rsplit_once('.') {
            Some((_, top)) => self.bare.retain(|bare| bare != top),
            None if self.domains.iter().any(|domain| is_below(domain, name)) => {}
            None => self.bare.push(name.into()),
        }
        self.domains.push(name.trim_start_matches("*.").into());
    }

    pub(crate) fn permits(&self, name: &CertificateName) -> bool {
        let holds = |domain: &String| name.0 == *domain || is_below(&name.0, domain);
        match name.address() {
            Some(address) => self.networks.iter().any(|network| network.contains(&address)),
            None if self.bare.iter().any(|bare| is_below(&name.0, bare)) => false,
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
        let below = |bare| GeneralSubtree::DnsName(format!(".{bare}"));
        NameConstraints {
            permitted_subtrees: domains.chain(self.networks.iter().map(subnet)).collect(),
            excluded_subtrees: self.bare.iter().map(below).collect(),
        }
    }
}

fn is_below(name: &str, domain: &str) -> bool {
    name.strip_suffix(domain).is_some_and(|start| start.ends_with('.'))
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
