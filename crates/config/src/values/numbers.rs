//! Counts, times and sizes.

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

use super::{BadValue, FromText};

/// Below this, the smallest stores could not hold one post-quantum zone's keys.
const MIN_SIZE: ByteSize = ByteSize::mib(1);

/// A number that lies outside its bounds.
#[derive(Debug, thiserror::Error)]
pub enum OutOfRange {
    #[error("this must be a number from {0} to {1}")]
    Count(u32, u32),
    #[error("this is not a time from {0} to {1} seconds, such as 300, \"15m\" or \"1h\"")]
    Seconds(u32, u32),
}

/// A whole number from `LEAST` to `MOST`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(try_from = "i64")]
pub struct Count<const LEAST: u32, const MOST: u32 = 10_000_000>(u32);

impl<const LEAST: u32, const MOST: u32> Count<LEAST, MOST> {
    /// The number.
    pub fn get(self) -> u32 {
        self.0
    }
}

impl<const LEAST: u32, const MOST: u32> TryFrom<i64> for Count<LEAST, MOST> {
    type Error = OutOfRange;

    fn try_from(count: i64) -> Result<Self, OutOfRange> {
        let valid = u32::try_from(count).ok().filter(|count| (LEAST..=MOST).contains(count));
        valid.map(Self).ok_or(OutOfRange::Count(LEAST, MOST))
    }
}

/// A time from `LEAST` to `MOST` seconds: a number, or text as for a zone file's TTL. `false` is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(try_from = "WrittenTime")]
pub struct Seconds<const LEAST: u32, const MOST: u32>(u32);

impl<const LEAST: u32, const MOST: u32> Seconds<LEAST, MOST> {
    /// The number of seconds.
    pub fn get(self) -> u32 {
        self.0
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a time is a number of seconds, or text such as \"15m\" or \"1d\"")]
enum WrittenTime {
    Number(i64),
    Text(String),
    Switch(bool),
}

impl<const LEAST: u32, const MOST: u32> TryFrom<WrittenTime> for Seconds<LEAST, MOST> {
    type Error = OutOfRange;

    fn try_from(written: WrittenTime) -> Result<Self, OutOfRange> {
        let seconds = match written {
            WrittenTime::Number(number) => number.try_into().ok(),
            WrittenTime::Text(text) => pqdns_wire::text::seconds(text.trim()),
            WrittenTime::Switch(is_on) => (!is_on).then_some(0),
        };
        let valid = seconds.filter(|seconds| (LEAST..=MOST).contains(seconds));
        valid.map(Self).ok_or(OutOfRange::Seconds(LEAST, MOST))
    }
}

/// A number of bytes, of at least 1 MiB.
#[derive(Clone, Copy, Debug)]
pub struct Size(ByteSize);

impl Size {
    /// The number.
    pub fn bytes(&self) -> usize {
        self.0.as_u64().try_into().unwrap_or(usize::MAX)
    }
}

impl FromText for Size {
    fn from_text(text: &str) -> Result<Self, BadValue> {
        // A letter alone is a binary unit, as in Unbound's and BIND's files.
        let rest = if text.ends_with(['k', 'K', 'm', 'M', 'g', 'G']) { "iB" } else { "" };
        match format!("{}{rest}", text.trim_start_matches('+')).parse() {
            Ok(size) if size >= MIN_SIZE => Ok(Self(size)),
            Ok(_) => Err(BadValue::SmallSize(text.into())),
            Err(_) => Err(BadValue::not(text, r#"a size, such as "64MiB" or "1GiB""#)),
        }
    }
}

/// A DNSSEC algorithm's number that a zone may give a meaning of its own.
#[derive(Clone, Copy, Debug)]
pub struct AlgorithmNumber(u8);

impl AlgorithmNumber {
    /// The number.
    pub fn number(&self) -> u8 {
        self.0
    }
}

impl FromText for AlgorithmNumber {
    fn from_text(text: &str) -> Result<Self, BadValue> {
        match text.parse() {
            Ok(number @ 1..=252) => Ok(Self(number)),
            _ => Err(BadValue::not(text, "an algorithm number from 1 to 252")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_keep_their_released_meaning() {
        for (text, bytes) in [
            ("1048576", 1 << 20),
            ("1m", 1 << 20),
            ("2048 K", 2 << 20),
            ("64MiB", 64 << 20),
            ("1.5 gib", 3 << 29),
            (".5G", 1 << 29),
            ("2MB", 2_000_000),
            ("+2000kb", 2_000_000),
        ] {
            assert_eq!(Size::from_text(text).unwrap().bytes(), bytes, "{text}");
        }
    }
}
