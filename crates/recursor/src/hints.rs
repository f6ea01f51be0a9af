//! Root hints.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use pqdns_wire::text::{TextError, parse_records};
use pqdns_wire::{Name, RrSet, RrType};

use crate::delegation::NameServer;

/// a.root-servers.net to m.root-servers.net, from IANA's `named.root` of April 2024.
const PUBLIC_ROOT: [([u8; 4], [u16; 8]); 13] = [
    ([198, 41, 0, 4], [0x2001, 0x503, 0xba3e, 0, 0, 0, 0x2, 0x30]),
    ([170, 247, 170, 2], [0x2801, 0x1b8, 0x10, 0, 0, 0, 0, 0xb]),
    ([192, 33, 4, 12], [0x2001, 0x500, 0x2, 0, 0, 0, 0, 0xc]),
    ([199, 7, 91, 13], [0x2001, 0x500, 0x2d, 0, 0, 0, 0, 0xd]),
    ([192, 203, 230, 10], [0x2001, 0x500, 0xa8, 0, 0, 0, 0, 0xe]),
    ([192, 5, 5, 241], [0x2001, 0x500, 0x2f, 0, 0, 0, 0, 0xf]),
    ([192, 112, 36, 4], [0x2001, 0x500, 0x12, 0, 0, 0, 0, 0xd0d]),
    ([198, 97, 190, 53], [0x2001, 0x500, 0x1, 0, 0, 0, 0, 0x53]),
    ([192, 36, 148, 17], [0x2001, 0x7fe, 0, 0, 0, 0, 0, 0x53]),
    ([192, 58, 128, 30], [0x2001, 0x503, 0xc27, 0, 0, 0, 0x2, 0x30]),
    ([193, 0, 14, 129], [0x2001, 0x7fd, 0, 0, 0, 0, 0, 0x1]),
    ([199, 7, 83, 42], [0x2001, 0x500, 0x9f, 0, 0, 0, 0, 0x42]),
    ([202, 12, 27, 33], [0x2001, 0xdc3, 0, 0, 0, 0, 0, 0x35]),
];

/// The servers to ask first.
#[derive(Clone, Debug)]
pub struct RootHints(pub(crate) Vec<NameServer>);

impl RootHints {
    /// The public root.
    pub fn public() -> Self {
        let server = |(letter, (v4, v6)): (char, _)| NameServer {
            name: format!("{letter}.root-servers.net").parse().expect("a valid constant"),
            glue: vec![Ipv4Addr::from(v4).into(), Ipv6Addr::from(v6).into()],
        };
        Self(('a'..).zip(PUBLIC_ROOT).map(server).collect())
    }

    /// The addresses of the servers.
    pub fn addresses(&self) -> impl Iterator<Item = IpAddr> {
        self.0.iter().flat_map(|server| server.glue.iter().copied())
    }

    /// The same, without the public servers that allow no zone transfer (RFC 8806 appendix A).
    pub fn transfer_addresses(&self) -> impl Iterator<Item = IpAddr> {
        let refuses = |name: &Name| {
            let name = name.to_string();
            name.strip_suffix(".root-servers.net.").is_some_and(|letter| !"bcdfgk".contains(letter))
        };
        let willing = self.0.iter().filter(move |server| !refuses(&server.name));
        willing.flat_map(|server| server.glue.iter().copied())
    }

    /// Reads NS records of the root, and their A and AAAA records.
    pub fn parse(text: &str) -> Result<Self, TextError> {
        let records = parse_records(text, &Name::root())?;
        let is_hint = |record: &pqdns_wire::Record| {
            record.address().is_some() || record.rtype == RrType::NS && record.owner.is_root()
        };
        if let Some((line, other)) = records.iter().find(|(_, record)| !is_hint(record)) {
            let found = format!("{} {}", other.owner, other.rtype);
            return Err(TextError::new(
                *line,
                format!("hints are NS records of the root, A and AAAA, not {found}"),
            ));
        }
        let sets = RrSet::group(records.iter().map(|(_, record)| record));
        let names = sets.iter().filter(|set| set.rtype == RrType::NS).flat_map(RrSet::targets);
        let servers: Vec<_> = names
            .map(|name| {
                let glue = sets
                    .iter()
                    .filter(|set| set.owner == name)
                    .flat_map(RrSet::addresses)
                    .collect();
                NameServer { name, glue }
            })
            .filter(|server| !server.glue.is_empty())
            .collect();
        if servers.is_empty() {
            let line = records.first().map_or(1, |(line, _)| *line);
            return Err(TextError::new(line, "no NS record of the root has an A or AAAA record"));
        }
        Ok(Self(servers))
    }
}
