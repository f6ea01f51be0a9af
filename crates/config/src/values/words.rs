//! Choices among names, and values that other crates read.

use std::fmt;

use pqdns_crypto::Algorithm;
use pqdns_fragment::{Method, Mode};
use pqdns_policy::{BlockAnswer, CookieSecret, Dns64};
use pqdns_tls::names::{Group, Suite};
use pqdns_tls::{CertificateName, KeyAlgorithm, KeyPin, PostQuantum};
use pqdns_transport::{Address, ForwardingHeader, WebProxy};
use serde::{Deserialize, Serialize};
use tracing::level_filters::LevelFilter;

use super::{BadValue, FromText};

/// For types whose own errors show the right form.
macro_rules! from_text_by_parsing {
    ($($kind:ty),*) => {$(
        impl FromText for $kind {
            fn from_text(text: &str) -> Result<Self, BadValue> {
                text.parse().map_err(BadValue::Other)
            }
        }
    )*};
}

from_text_by_parsing!(
    Address,
    CertificateName,
    Dns64,
    ForwardingHeader,
    Group,
    KeyAlgorithm,
    PostQuantum,
    Suite
);

impl FromText for &'static Algorithm {
    fn from_text(text: &str) -> Result<Self, BadValue> {
        Algorithm::by_name(text).map_err(|error| BadValue::Other(error.to_string()))
    }
}

impl FromText for WebProxy {
    fn from_text(text: &str) -> Result<Self, BadValue> {
        if text.is_empty() {
            return Ok(Self::none());
        }
        Self::at(text).map_err(|error| BadValue::Other(error.to_string()))
    }
}

impl FromText for CookieSecret {
    fn from_text(text: &str) -> Result<Self, BadValue> {
        let bytes = data_encoding::HEXLOWER_PERMISSIVE.decode(text.as_bytes()).ok();
        bytes.and_then(|bytes| bytes.try_into().ok()).map(Self).ok_or(BadValue::CookieSecret)
    }
}

impl FromText for BlockAnswer {
    fn from_text(text: &str) -> Result<Self, BadValue> {
        match text.to_ascii_lowercase().as_str() {
            "nxdomain" => Ok(Self::NxDomain),
            "null" => Ok(Self::Null),
            _ => Err(BadValue::not(text, "an answer: use nxdomain or null")),
        }
    }
}

impl FromText for LevelFilter {
    fn from_text(text: &str) -> Result<Self, BadValue> {
        let expected = "a level: use off, error, warn, info or debug";
        text.parse().map_err(|_| BadValue::not(text, expected))
    }
}

/// The form of the log's lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LogFormat {
    /// With `key=value` fields.
    Text,
    /// One object a line.
    Json,
}

impl FromText for LogFormat {
    fn from_text(text: &str) -> Result<Self, BadValue> {
        match text.to_ascii_lowercase().as_str() {
            "text" => Ok(Self::Text),
            "json" => Ok(Self::Json),
            _ => Err(BadValue::not(text, "a format: use text or json")),
        }
    }
}

impl FromText for KeyPin {
    fn from_text(text: &str) -> Result<Self, BadValue> {
        text.parse::<Self>().map_err(|error| BadValue::Other(error.to_string()))
    }
}

/// Whether queries to name servers are encrypted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Encryption {
    /// Wherever a server offers it.
    Opportunistic,
    /// Only where a zone demands it.
    Off,
}

impl FromText for Encryption {
    fn from_text(text: &str) -> Result<Self, BadValue> {
        match text.to_ascii_lowercase().as_str() {
            "opportunistic" => Ok(Self::Opportunistic),
            "off" => Ok(Self::Off),
            _ => Err(BadValue::not(text, "a kind of encryption: use opportunistic or off")),
        }
    }
}

/// How an ACME server is shown control of a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AcmeChallenge {
    /// By a TXT record.
    Dns,
    /// By a handshake on port 443.
    TlsAlpn,
}

impl FromText for AcmeChallenge {
    fn from_text(text: &str) -> Result<Self, BadValue> {
        match text.to_ascii_lowercase().as_str() {
            "dns-01" => Ok(Self::Dns),
            "tls-alpn-01" => Ok(Self::TlsAlpn),
            _ => Err(BadValue::not(text, "a challenge: use dns-01 or tls-alpn-01")),
        }
    }
}

macro_rules! modes {
    ($($name:ident: $method:expr),*) => {$(
        /// A way to ask for fragments that this method has.
        #[derive(Clone, Copy, Debug)]
        pub struct $name(Mode);

        impl $name {
            /// That way.
            pub fn mode(&self) -> Mode {
                self.0
            }
        }

        impl FromText for $name {
            fn from_text(text: &str) -> Result<Self, BadValue> {
                $method.mode(text).map(Self).map_err(BadValue::Other)
            }
        }
    )*};
}

modes!(QbfMode: Method::Qbf, ArrfMode: Method::Arrf);

/// Where the shared cache is.
#[derive(Clone, PartialEq, Eq, Deserialize, Serialize)]
#[serde(untagged, expecting = "`url` is text in quotes, or for a cluster, a list of them")]
#[non_exhaustive]
pub enum StoreUrls {
    /// One node.
    One(String),
    /// Some nodes of a cluster.
    Many(Vec<String>),
}

impl StoreUrls {
    /// Each of them.
    pub fn all(&self) -> &[String] {
        match self {
            Self::One(url) => std::slice::from_ref(url),
            Self::Many(urls) => urls,
        }
    }
}

/// A URL may hold a password.
impl fmt::Debug for StoreUrls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("StoreUrls")
    }
}
