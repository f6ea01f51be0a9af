//! Hosts files.

use pqdns_lists::is_boilerplate;
use pqdns_wire::Name;

use super::{Host, Parsed};

/// Reads lines of an address and its names.
pub fn parse_hosts(text: &str) -> Parsed {
    let mut parsed = Parsed::default();
    for (number, line) in (1..).zip(text.lines()) {
        let mut words = line.split('#').next().unwrap_or_default().split_whitespace();
        // Debian gives the host's own name this address, which is of no use to any other.
        let Some(first) = words.next().filter(|&first| first != "127.0.1.1") else { continue };
        // A link-local address may carry its interface.
        let address = first.split('%').next().and_then(|address| address.parse().ok());
        let names: Vec<_> = words
            .map(|word| {
                (!is_boilerplate(word))
                    .then(|| Name::from_unicode(word).ok().filter(|name| !name.is_root()))
            })
            .collect();
        if address.is_none() || names.is_empty() || names.contains(&Some(None)) {
            parsed.skipped.push(number);
        }
        let hosts = names
            .into_iter()
            .filter_map(|name| Some(Host { name: name??, address: address?, expires: None }));
        parsed.hosts.extend(hosts);
    }
    parsed
}
