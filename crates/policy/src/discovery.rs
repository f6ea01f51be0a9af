//! Tells clients that know only our address where the encrypted listeners are (RFC 9462).

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};

use pqdns_cache::{Answer, Status};
use pqdns_wire::{Name, Question, Rcode, Rdata, RrSet, RrType, Sections};
use tokio::time::Instant;

const NAME: &[u8] = b"\x04_dns\x08resolver\x04arpa\0";
const TTL: u32 = 300;

// RFC 9460 section 14.3.2 and RFC 9461 section 5.
const ALPN: u16 = 1;
const PORT: u16 = 3;
const IPV4_HINT: u16 = 4;
const IPV6_HINT: u16 = 6;
const DOH_TEMPLATE: u16 = 7;

/// Each key of `[listen]` and its protocols, in our order of preference.
const SERVICES: [(&str, &[u8]); 3] =
    [("dot", b"\x03dot"), ("doh", b"\x02h2\x02h3"), ("doq", b"\x03doq")];

/// The encrypted listeners, and what their certificates are good for.
#[derive(Clone, Debug, PartialEq)]
pub struct Discovery {
    target: Name,
    addresses: Vec<IpAddr>,
    listeners: Vec<(&'static str, SocketAddr)>,
    doh_path: &'static str,
}

impl Discovery {
    /// `names` and `addresses` must be in every certificate, since a client may get any of them.
    /// Each listener has its key in `[listen]`. `None` if no name is of use to another host.
    pub fn new(
        names: &[String],
        addresses: Vec<IpAddr>,
        listeners: Vec<(&'static str, SocketAddr)>,
        doh_path: &'static str,
    ) -> Option<Self> {
        let host = names.iter().find(|name| !name.starts_with('*') && *name != "localhost")?;
        Some(Self { target: host.parse().ok()?, addresses, listeners, doh_path })
    }

    /// `None` for any other question, and if the certificates would not pass a client's check.
    pub(crate) fn answer(&self, question: &Question, client: IpAddr) -> Option<Answer> {
        if question.name.as_wire() != NAME {
            return None;
        }
        let suits = |address: &IpAddr| address.is_loopback() == client.is_loopback();
        let addresses: Vec<_> = self.addresses.iter().copied().filter(suits).collect();
        // The client checks the certificate against the address that it asked (section 4.2).
        self.listening("dns")
            .find(|listener| addresses.iter().any(|&address| hears(*listener, address)))?;

        let rdata = self.services(&self.target, &addresses);
        let set = RrSet {
            owner: question.name.clone(),
            rtype: RrType::SVCB,
            ttl: TTL,
            rdata,
            signatures: Vec::new(),
        };
        let answer = if question.rtype == RrType::SVCB { vec![set.clone()] } else { Vec::new() };
        let sections = Sections { answer, authority: Vec::new() };
        (!set.rdata.is_empty()).then(|| {
            Answer::new(question, Rcode::NOERROR, &sections, Status::Insecure, Instant::now())
        })
    }

    fn listening(&self, key: &str) -> impl Iterator<Item = SocketAddr> {
        self.listeners.iter().filter(move |(found, _)| *found == key).map(|&(_, address)| address)
    }

    /// One SVCB record for each protocol and port that one of `addresses` serves.
    fn services(&self, target: &Name, addresses: &[IpAddr]) -> Vec<Rdata> {
        let mut records = Vec::new();
        for (priority, (key, alpn)) in (1_u16..).zip(SERVICES) {
            let ports: BTreeSet<_> = self.listening(key).map(|listener| listener.port()).collect();
            for port in ports {
                let mut v4 = Vec::new();
                let mut v6 = Vec::new();
                for &address in addresses {
                    match address {
                        _ if !self.listening(key).any(|listener| {
                            listener.port() == port && hears(listener, address)
                        }) => {}
                        IpAddr::V4(address) => v4.extend(address.octets()),
                        IpAddr::V6(address) => v6.extend(address.octets()),
                    }
                }
                let template =
                    if key == "doh" { format!("{}{{?dns}}", self.doh_path) } else { String::new() };
                let parameters = [
                    (ALPN, alpn),
                    (PORT, &port.to_be_bytes()),
                    (IPV4_HINT, &v4),
                    (IPV6_HINT, &v6),
                    (DOH_TEMPLATE, template.as_bytes()),
                ];
                let mut rdata = [&priority.to_be_bytes(), target.as_wire()].concat();
                for (key, value) in parameters.into_iter().filter(|(_, value)| !value.is_empty()) {
                    rdata.extend(
                        [key, value.len() as u16]
                            .map(u16::to_be_bytes)
                            .as_flattened()
                            .iter()
                            .chain(value),
                    );
                }
                if !v4.is_empty() || !v6.is_empty() {
                    records.push(rdata.into());
                }
            }
        }
        records
    }
}

fn hears(listener: SocketAddr, address: IpAddr) -> bool {
    listener.ip() == address
        || listener.ip().is_unspecified() && listener.is_ipv4() == address.is_ipv4()
}
