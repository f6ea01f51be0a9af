//! The keys of the file and their defaults. docs/configuration.md describes each.

use std::collections::HashMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use ipnet::IpNet;
use pqdns_crypto::Algorithm;
use pqdns_wire::Name;
use pqdns_wire::text::TextError;
use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue};
use tracing::level_filters::LevelFilter;

use super::text_file::line_at;
use super::values::{AlgorithmNumber, ByteSize, Text, Threads};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct File {
    pub(super) server: Server,
    pub(super) listen: Option<Spanned<Listen>>,
    pub(super) recursion: Recursion,
    pub(super) dnssec: Dnssec,
    pub(super) cache: Cache,
    pub(super) log: Log,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Server {
    pub(super) threads: Threads,
    pub(super) state_dir: Option<PathBuf>,
    pub(super) allow: Option<Vec<Text<IpNet>>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Listen {
    pub(crate) dns: Vec<Text<SocketAddr>>,
    pub(crate) admin: Option<Text<SocketAddr>>,
}

impl Listen {
    pub(super) fn on_loopback() -> Self {
        let port = |port| Text((Ipv4Addr::LOCALHOST, port).into());
        Self { dns: vec![port(5335)], admin: Some(port(9153)) }
    }
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Recursion {
    pub(super) root_hints: Option<Spanned<PathBuf>>,
    pub(super) qname_minimisation: bool,
    pub(super) ipv4: Spanned<bool>,
    pub(super) ipv6: Spanned<bool>,
}

impl Default for Recursion {
    fn default() -> Self {
        let on = || Spanned::new(0..0, true);
        Self { root_hints: None, qname_minimisation: true, ipv4: on(), ipv6: on() }
    }
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Dnssec {
    pub(super) validate: bool,
    pub(super) trust_anchors: Option<Spanned<PathBuf>>,
    pub(super) insecure: Vec<Text<Name>>,
    pub(super) refuse_downgrade: bool,
    pub(super) numbering:
        HashMap<Text<Name>, HashMap<Text<AlgorithmNumber>, Text<&'static Algorithm>>>,
}

impl Default for Dnssec {
    fn default() -> Self {
        Self {
            validate: true,
            trust_anchors: None,
            insecure: Vec::new(),
            refuse_downgrade: true,
            numbering: HashMap::new(),
        }
    }
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Cache {
    pub(super) size: Text<ByteSize>,
}

impl Default for Cache {
    fn default() -> Self {
        Self { size: Text(ByteSize(64 << 20)) }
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
            suggest_key(error.message()).unwrap_or_else(|| error.message().to_owned()),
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

/// Rewrites serde's "unknown field `a`, expected one of `b`, `c`".
fn suggest_key(message: &str) -> Option<String> {
    let (unknown, known) = message.strip_prefix("unknown field `")?.rsplit_once("`, expected")?;
    let known: Vec<_> = known.split('`').skip(1).step_by(2).collect();
    let nearest = known.iter().max_by(|a, b| {
        strsim::jaro_winkler(a, unknown).total_cmp(&strsim::jaro_winkler(b, unknown))
    })?;
    let unknown = unknown.escape_debug();
    Some(format!(
        "unknown key `{unknown}`; did you mean `{nearest}`? The keys here are {}",
        known.join(", ")
    ))
}
