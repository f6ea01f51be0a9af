//! The keys of the file and their defaults. docs/configuration.md describes each.

use std::collections::HashMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use ipnet::IpNet;
use pqdns_cache::{MAX_NEGATIVE_TTL, MAX_TTL};
use pqdns_crypto::Algorithm;
use pqdns_policy::CookieSecret;
use pqdns_resolver::Caching;
use pqdns_tls::names::{Group, Suite};
use pqdns_tls::{CertificateName, KeyAlgorithm, PostQuantum};
use pqdns_transport::Address;
use pqdns_wire::Name;
use serde::Deserialize;
use toml::Spanned;
use tracing::level_filters::LevelFilter;

use super::lan_schema;
use super::networks::{Clients, Zones};
use super::values::{AlgorithmNumber, ByteSize, Seconds, Text, Threads};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct File {
    pub(super) server: Server,
    pub(super) listen: Option<Spanned<Listen>>,
    pub(super) tls: Option<Spanned<Tls>>,
    pub(super) recursion: Recursion,
    pub(super) forward: Vec<Spanned<Forward>>,
    pub(super) dnssec: Dnssec,
    pub(super) fragments: Fragments,
    pub(super) cache: Cache,
    pub(super) limits: super::limits::Table,
    pub(super) shared_cache: Option<Spanned<super::shared_cache::Table>>,
    pub(super) proxy: super::proxy::Table,
    pub(super) log: Log,
    pub(super) local: lan_schema::Local,
    pub(super) block: lan_schema::Block,
    pub(super) dns64: lan_schema::Dns64,
    pub(super) admin: Admin,
    pub(super) query_log: QueryLog,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Server {
    pub(super) threads: Threads,
    pub(super) state_dir: Option<PathBuf>,
    pub(super) user: Option<Spanned<String>>,
    pub(super) allow: Option<Vec<Text<Clients>>>,
    pub(super) cookie_secret: Option<Text<CookieSecret>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Listen {
    pub(crate) dns: Vec<Text<SocketAddr>>,
    pub(crate) dot: Vec<Text<SocketAddr>>,
    pub(crate) doh: Vec<Text<SocketAddr>>,
    pub(crate) doq: Vec<Text<SocketAddr>>,
    pub(crate) admin: Option<Text<SocketAddr>>,
}

impl Listen {
    /// The addresses of DoT, DoH and DoQ.
    pub(crate) fn encrypted(&self) -> impl Iterator<Item = SocketAddr> {
        self.dot.iter().chain(&self.doh).chain(&self.doq).map(|address| address.0)
    }

    /// Describes two listeners that need the same socket.
    pub(super) fn clash(&self) -> Option<String> {
        let tcp = [
            ("dns", &self.dns[..]),
            ("dot", &self.dot),
            ("doh", &self.doh),
            ("admin", self.admin.as_slice()),
        ];
        let udp = [("dns", &self.dns[..]), ("doq", &self.doq), ("doh", &self.doh)];
        let overlap = |a: SocketAddr, b: SocketAddr| {
            let same_host = a.ip() == b.ip() || a.ip().is_unspecified() || b.ip().is_unspecified();
            a.port() == b.port() && a.port() != 0 && a.is_ipv4() == b.is_ipv4() && same_host
        };
        [&tcp[..], &udp].into_iter().find_map(|keys| {
            let all: Vec<_> = keys
                .iter()
                .flat_map(|&(key, addresses)| addresses.iter().map(move |address| (key, address.0)))
                .collect();
            all.iter().enumerate().find_map(|(index, &(key, address))| {
                let (other_key, other) =
                    all[..index].iter().find(|(_, other)| overlap(address, *other))?;
                Some(format!(
                    "`{other_key}` on {other} and `{key}` on {address} need the same port"
                ))
            })
        })
    }

    pub(super) fn on_loopback() -> Self {
        let port = |port| Text((Ipv4Addr::LOCALHOST, port).into());
        Self {
            dns: vec![port(5335)],
            dot: vec![port(8853)],
            doh: vec![port(8443)],
            doq: vec![port(8853)],
            admin: Some(port(9153)),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Tls {
    pub(super) certificate: Option<Spanned<PathBuf>>,
    pub(super) key: Option<Spanned<PathBuf>>,
    pub(super) second_certificate: Option<Spanned<PathBuf>>,
    pub(super) second_key: Option<Spanned<PathBuf>>,
    pub(super) names: Vec<Text<CertificateName>>,
    pub(super) post_quantum: Text<PostQuantum>,
    pub(super) groups: Option<Vec<Text<Group>>>,
    pub(super) cipher_suites: Option<Vec<Text<Suite>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Forward {
    pub(super) zone: Option<Text<Zones>>,
    pub(super) upstreams: Vec<Text<Address>>,
    pub(super) bootstrap: Vec<Text<Address>>,
    pub(super) insecure: bool,
    pub(super) ca: Option<Spanned<PathBuf>>,
    pub(super) signatures: Vec<Text<KeyAlgorithm>>,
    pub(super) post_quantum: Text<PostQuantum>,
    pub(super) groups: Option<Vec<Text<Group>>>,
    pub(super) cipher_suites: Option<Vec<Text<Suite>>>,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Recursion {
    pub(super) root_hints: Option<Spanned<PathBuf>>,
    pub(super) qname_minimisation: bool,
    pub(super) cookies: bool,
    pub(super) random_case: bool,
    pub(super) ipv4: Spanned<bool>,
    pub(super) ipv6: Spanned<bool>,
}

impl Default for Recursion {
    fn default() -> Self {
        let on = || Spanned::new(0..0, true);
        Self {
            root_hints: None,
            qname_minimisation: true,
            cookies: true,
            random_case: true,
            ipv4: on(),
            ipv6: on(),
        }
    }
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Dnssec {
    pub(super) validate: bool,
    pub(super) trust_anchors: Option<Spanned<PathBuf>>,
    pub(super) insecure: Vec<Text<Name>>,
    pub(super) refuse_downgrade: bool,
    pub(super) rollover: bool,
    pub(super) time_servers: Vec<Text<Name>>,
    pub(super) numbering:
        HashMap<Text<Name>, HashMap<Text<AlgorithmNumber>, Text<&'static Algorithm>>>,
}

/// The defaults of common systems.
const TIME_SERVERS: [&str; 7] = [
    "pool.ntp.org",
    "ntp.ubuntu.com",
    "time.apple.com",
    "time.cloudflare.com",
    "time.google.com",
    "time.nist.gov",
    "time.windows.com",
];

impl Default for Dnssec {
    fn default() -> Self {
        Self {
            validate: true,
            trust_anchors: None,
            insecure: Vec::new(),
            refuse_downgrade: true,
            rollover: true,
            time_servers: TIME_SERVERS
                .iter()
                .filter_map(|name| name.parse().ok().map(Text))
                .collect(),
            numbering: HashMap::new(),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Fragments {
    pub(super) qbf: Vec<Spanned<Text<IpNet>>>,
    pub(super) arrf: Vec<Spanned<Text<IpNet>>>,
    pub(super) qbf_mode: Option<Spanned<String>>,
    pub(super) arrf_mode: Option<Spanned<String>>,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Cache {
    pub(super) size: Text<ByteSize>,
    pub(super) ebox_size: Text<ByteSize>,
    pub(super) ebox_warm: Vec<Text<Name>>,
    pub(super) min_ttl: Seconds<0, 3600>,
    pub(super) max_ttl: Seconds<1, MAX_TTL>,
    pub(super) max_negative_ttl: Seconds<0, MAX_NEGATIVE_TTL>,
    pub(super) serve_stale: Seconds<0, { 7 * 86_400 }>,
    pub(super) prefetch: bool,
    pub(super) aggressive_nsec: bool,
    pub(super) persist: bool,
}

impl Cache {
    pub(super) fn caching(&self) -> Caching {
        let Self { prefetch, aggressive_nsec, .. } = *self;
        Caching {
            min_ttl: self.min_ttl.0,
            max_ttl: self.max_ttl.0,
            max_negative_ttl: self.max_negative_ttl.0,
            serve_stale: self.serve_stale.0,
            prefetch,
            aggressive_nsec,
        }
    }
}

impl Default for Cache {
    fn default() -> Self {
        let Caching { min_ttl, max_ttl, max_negative_ttl, serve_stale, prefetch, aggressive_nsec } =
            Caching::default();
        Self {
            size: Text(ByteSize(64 << 20)),
            ebox_size: Text(ByteSize(16 << 20)),
            ebox_warm: Vec::new(),
            min_ttl: Seconds(min_ttl),
            max_ttl: Seconds(max_ttl),
            max_negative_ttl: Seconds(max_negative_ttl),
            serve_stale: Seconds(serve_stale),
            prefetch,
            aggressive_nsec,
            persist: true,
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Log {
    pub(crate) level: Text<LevelFilter>,
    pub(crate) format: Text<LogFormat>,
}

impl Default for Log {
    fn default() -> Self {
        Self { level: Text(LevelFilter::INFO), format: Text(LogFormat::Text) }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Admin {
    pub(super) token_file: Option<Spanned<PathBuf>>,
    pub(super) hosts: Vec<Text<Name>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct QueryLog {
    pub(super) file: Option<Spanned<String>>,
    pub(super) dnstap: Option<Spanned<String>>,
    pub(super) size: Option<Text<ByteSize>>,
    pub(super) keep: Option<u8>,
    pub(super) hide_clients: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum LogFormat {
    Text,
    Json,
}
