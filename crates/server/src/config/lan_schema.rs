//! The keys of `[local]`, `[block]` and `[dns64]`, and their defaults.

use std::path::PathBuf;

use ipnet::IpNet;
use pqdns_transport::WebProxy;
use pqdns_wire::Name;
use serde::Deserialize;
use toml::Spanned;

use super::values::{ByteSize, FromText, Seconds, Text};
use crate::screen::BlockAnswer;

type Entries = Vec<Spanned<String>>;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Local {
    pub(super) domain: Text<Option<Name>>,
    pub(super) records: Entries,
    pub(super) hosts: Vec<Spanned<PathBuf>>,
    pub(super) leases: Vec<PathBuf>,
}

impl Default for Local {
    fn default() -> Self {
        Self {
            domain: Text("lan".parse().ok()),
            records: Vec::new(),
            hosts: Vec::new(),
            leases: Vec::new(),
        }
    }
}

impl FromText for Option<Name> {
    fn from_text(text: &str) -> Result<Self, String> {
        Some(text.trim_matches('.'))
            .filter(|text| !text.is_empty())
            .map(Name::from_text)
            .transpose()
    }
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Block {
    pub(super) lists: Entries,
    pub(super) deny: Entries,
    pub(super) allow: Entries,
    pub(super) group: Vec<Spanned<Group>>,
    pub(super) answer: Text<BlockAnswer>,
    pub(super) refresh: Seconds<1, { 365 * 86_400 }>,
    pub(super) max_download: Text<ByteSize>,
    pub(super) proxy: Option<Text<WebProxy>>,
    pub(super) firefox_canary: bool,
    pub(super) private_relay: bool,
    pub(super) rebinding: bool,
    pub(super) rebinding_allow: Vec<Text<Name>>,
}

impl Default for Block {
    fn default() -> Self {
        Self {
            lists: Vec::new(),
            deny: Vec::new(),
            allow: Vec::new(),
            group: Vec::new(),
            answer: Text(BlockAnswer::NxDomain),
            refresh: Seconds(86_400),
            max_download: Text(ByteSize(256 << 20)),
            proxy: None,
            firefox_canary: false,
            private_relay: false,
            rebinding: false,
            rebinding_allow: Vec::new(),
        }
    }
}

impl FromText for WebProxy {
    fn from_text(text: &str) -> Result<Self, String> {
        if text.is_empty() {
            return Ok(Self::none());
        }
        Self::at(text).map_err(|error| error.to_string())
    }
}

impl FromText for BlockAnswer {
    fn from_text(text: &str) -> Result<Self, String> {
        match text.to_ascii_lowercase().as_str() {
            "nxdomain" => Ok(Self::NxDomain),
            "null" => Ok(Self::Null),
            _ => Err(format!("{text:?} is not an answer: use nxdomain or null")),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Group {
    pub(super) name: String,
    pub(super) clients: Vec<Text<IpNet>>,
    pub(super) inherit: Option<bool>,
    pub(super) lists: Entries,
    pub(super) deny: Entries,
    pub(super) allow: Entries,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Dns64 {
    pub(super) prefix: Option<Text<pqdns_policy::Dns64>>,
}
