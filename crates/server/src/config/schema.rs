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
use pqdns_wire::text::TextError;
use pqdns_wire::text_file::line_at;
use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue};
use tracing::level_filters::LevelFilter;

use super::lan_schema;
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
    pub(super) allow: Option<Vec<Text<IpNet>>>,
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
    pub(super) zone: Option<Text<Name>>,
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

pub(super) fn parse(text: &str) -> Result<File, TextError> {
    let explain = |error: toml::de::Error| {
        let line = line_at(text, error.span().map_or(0, |span| span.start));
        TextError::new(
            line,
            suggest_key(error.message()).unwrap_or_else(|| in_plain_words(error.message())),
        )
    };
    let mut table = DeTable::parse(text).map_err(explain)?;
    lower_case_keys(table.get_mut(), text)?;
    File::deserialize(toml::de::Deserializer::from(table)).map_err(explain)
}

fn lower_case_keys(table: &mut DeTable, text: &str) -> Result<(), TextError> {
    for (mut key, mut value) in std::mem::take(table) {
        key.get_mut().to_mut().make_ascii_lowercase();
        let values = match value.get_mut() {
            DeValue::Array(items) => items.iter_mut().map(Spanned::get_mut).collect(),
            single => vec![single],
        };
        for value in values {
            if let DeValue::Table(inner) = value {
                lower_case_keys(inner, text)?;
            }
        }
        if table.insert(key.clone(), value).is_some() {
            return Err(TextError::new(
                line_at(text, key.span().start),
                format!("`{key}` is given twice"),
            ));
        }
    }
    Ok(())
}

fn in_plain_words(message: &str) -> String {
    message
        .replace(
            "map, expected a sequence",
            "map, expected a table in double brackets, as in [[forward]]",
        )
        .replace("expected a sequence", "expected a list in brackets")
        .replace("expected i64", "expected a whole number without quotes")
        .replace("expected u8", "expected a number from 0 to 255")
        .replace("expected a string", "expected text in quotes")
}

/// Rewrites serde's "unknown field `a`, expected one of `b`, `c`".
fn suggest_key(message: &str) -> Option<String> {
    let (unknown, known) = split_unknown_key(message)?;
    let likeness = |key: &str| strsim::jaro_winkler(key, unknown);
    let nearest = known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))?;
    let advice = match table_with_key(unknown) {
        Some(table) => format!("it belongs under [{table}]."),
        None => format!("did you mean `{nearest}`?"),
    };
    Some(format!(
        "unknown key `{}`; {advice} The keys here are {}",
        unknown.escape_debug(),
        known.join(", ")
    ))
}

fn split_unknown_key(message: &str) -> Option<(&str, Vec<&str>)> {
    let (unknown, known) = message.strip_prefix("unknown field `")?.rsplit_once("`, expected")?;
    Some((unknown, known.split('`').skip(1).step_by(2).collect()))
}

/// Asks serde for each table's keys by offering it a wrong one, so that they are listed only once.
fn table_with_key(key: &str) -> Option<String> {
    let keys_at = |prefix: &str| {
        let error = toml::from_str::<File>(&format!("{prefix}- = 0")).err();
        let keys = error.as_ref().and_then(|error| split_unknown_key(error.message()));
        keys.into_iter().flat_map(|(_, keys)| keys).map(str::to_owned).collect::<Vec<_>>()
    };
    keys_at("")
        .into_iter()
        .find(|table| keys_at(&format!("{table}.")).iter().any(|known| known == key))
}
