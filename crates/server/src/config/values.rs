//! Values that are written as text, each with an error that shows the right form.

use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;
use pqdns_crypto::Algorithm;
use pqdns_policy::{CookieSecret, Dns64};
use pqdns_tls::names::{Group, Suite};
use pqdns_tls::{CertificateName, KeyAlgorithm, PostQuantum};
use pqdns_transport::{Address, ForwardingHeader};
use pqdns_wire::Name;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use tracing::level_filters::LevelFilter;

use super::LogFormat;

const MAX_THREADS: usize = 1024;

/// Below this, the smallest stores could not hold one post-quantum zone's keys.
const MIN_CACHE_SIZE: usize = 1 << 20;

/// A value read from a string.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Text<T>(pub(crate) T);

pub(crate) trait FromText: Sized {
    fn from_text(text: &str) -> Result<Self, String>;
}

impl<'de, T: FromText> Deserialize<'de> for Text<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        T::from_text(String::deserialize(deserializer)?.trim()).map(Self).map_err(D::Error::custom)
    }
}

pub(super) fn unwrap_all<T>(values: Vec<Text<T>>) -> Vec<T> {
    values.into_iter().map(|value| value.0).collect()
}

impl FromText for SocketAddr {
    fn from_text(text: &str) -> Result<Self, String> {
        text.parse().map_err(|_| {
            format!("{text:?} is not an address and port, such as \"127.0.0.1:53\" or \"[::1]:53\"")
        })
    }
}

impl FromText for IpNet {
    fn from_text(text: &str) -> Result<Self, String> {
        parse_network(text)
    }
}

/// Reads a network, or an address as the network of that one host.
pub fn parse_network(text: &str) -> Result<IpNet, String> {
    let network = text.trim().parse().or_else(|_| text.trim().parse::<IpAddr>().map(IpNet::from));
    network
        .map(|network| network.trunc())
        .map_err(|_| format!("{text:?} is not an address or a network, such as \"192.168.1.0/24\""))
}

impl FromText for Name {
    fn from_text(text: &str) -> Result<Self, String> {
        Self::from_unicode(text).map_err(|error| format!("{text:?} is not a domain name: {error}"))
    }
}

impl FromText for &'static Algorithm {
    fn from_text(text: &str) -> Result<Self, String> {
        Algorithm::by_name(text).map_err(|error| error.to_string())
    }
}

impl FromText for LevelFilter {
    fn from_text(text: &str) -> Result<Self, String> {
        text.parse()
            .map_err(|_| format!("{text:?} is not a level: use off, error, warn, info or debug"))
    }
}

impl FromText for LogFormat {
    fn from_text(text: &str) -> Result<Self, String> {
        match text.to_ascii_lowercase().as_str() {
            "text" => Ok(Self::Text),
            "json" => Ok(Self::Json),
            _ => Err(format!("{text:?} is not a format: use text or json")),
        }
    }
}

/// For types whose own errors show the right form.
macro_rules! from_text_by_parsing {
    ($($kind:ty),*) => {$(
        impl FromText for $kind {
            fn from_text(text: &str) -> Result<Self, String> {
                text.parse()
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

impl FromText for CookieSecret {
    fn from_text(text: &str) -> Result<Self, String> {
        let bytes = data_encoding::HEXLOWER_PERMISSIVE
            .decode(text.as_bytes())
            .ok()
            .and_then(|bytes| bytes.try_into().ok());
        bytes.map(Self).ok_or("the secret is 32 hex digits, as from `openssl rand -hex 16`".into())
    }
}

/// A time from `LEAST` to `MOST` seconds: a number, or text with units. `false` is 0.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "WrittenTime")]
pub(super) struct Seconds<const LEAST: u32, const MOST: u32>(pub(super) u32);

#[derive(Deserialize)]
#[serde(untagged, expecting = "a time is a number of seconds, or text such as \"15m\" or \"1d\"")]
enum WrittenTime {
    Number(i64),
    Text(String),
    Switch(bool),
}

impl<const LEAST: u32, const MOST: u32> TryFrom<WrittenTime> for Seconds<LEAST, MOST> {
    type Error = String;

    fn try_from(written: WrittenTime) -> Result<Self, String> {
        let seconds = match written {
            WrittenTime::Number(number) => number.try_into().ok(),
            WrittenTime::Text(text) => pqdns_wire::text::seconds(text.trim()),
            WrittenTime::Switch(is_on) => (!is_on).then_some(0),
        };
        let valid = seconds.filter(|seconds| (LEAST..=MOST).contains(seconds));
        valid.map(Self).ok_or(format!(
            "this is not a time from {LEAST} to {MOST} seconds, such as 300, \"15m\" or \"1h\""
        ))
    }
}

#[derive(PartialEq, Eq, Hash)]
pub(super) struct AlgorithmNumber(pub(super) u8);

impl FromText for AlgorithmNumber {
    fn from_text(text: &str) -> Result<Self, String> {
        match text.parse() {
            Ok(number @ 1..=252) => Ok(Self(number)),
            _ => Err(format!("{text:?} is not an algorithm number from 1 to 252")),
        }
    }
}

pub(super) struct ByteSize(pub(super) usize);

impl FromText for ByteSize {
    fn from_text(text: &str) -> Result<Self, String> {
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let unit = match unit.to_ascii_lowercase().as_str() {
            "" | "b" => 1.0,
            "kb" => 1e3,
            "mb" => 1e6,
            "gb" => 1e9,
            "k" | "kib" => 2_f64.powi(10),
            "m" | "mib" => 2_f64.powi(20),
            "g" | "gib" => 2_f64.powi(30),
            _ => f64::NAN,
        };
        match number.trim().parse().map(|number: f64| number * unit) {
            Ok(bytes) if bytes >= MIN_CACHE_SIZE as f64 => Ok(Self(bytes as usize)),
            Ok(bytes) if !bytes.is_nan() => {
                Err(format!("{text:?} is too small: the least is \"1MiB\""))
            }
            _ => Err(format!("{text:?} is not a size, such as \"64MiB\" or \"1GiB\"")),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(try_from = "i64")]
pub(super) struct Threads(pub(super) usize);

impl TryFrom<i64> for Threads {
    type Error = String;

    fn try_from(count: i64) -> Result<Self, String> {
        let valid = usize::try_from(count).ok().filter(|&count| count <= MAX_THREADS);
        valid
            .map(Self)
            .ok_or_else(|| format!("`threads` must be from 0 (one a core) to {MAX_THREADS}"))
    }
}
