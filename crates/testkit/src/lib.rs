//! A simulated Internet and clock, with the real resolver on them.
//!
//! Tests run under `#[tokio::test(start_paused = true)]`, where waiting takes no real time.

mod internet;
mod metrics;
mod pki;
mod port853;
mod root;
pub mod simulation;
pub mod untidy;
mod upstream;
mod world;

use std::net::{IpAddr, Ipv4Addr};

use pqdns_crypto::Algorithm;
use pqdns_wire::text::parse_records;
use pqdns_wire::{Name, Question, Record};
use pqdns_zone::{ZoneKey, ZoneSpec};

pub use internet::{Internet, START, Sent};
pub use metrics::sum_of_series;
pub use pki::Pki;
pub use port853::{Manner, Port853};
pub use root::{add_digest, root_text, root_with_digest};
pub use upstream::{Condition, SimulatedUpstream};
pub use world::World;

/// The server of the root.
pub const ROOT: u8 = 1;
/// The server of `tld.`
pub const TLD: u8 = 2;

/// The address of the simulated server with this number.
pub fn host(number: u8) -> IpAddr {
    Ipv4Addr::new(192, 0, 2, number).into()
}

/// Parses a name.
pub fn name(text: &str) -> Name {
    text.parse().unwrap()
}

/// Parses `NAME` or `NAME TYPE`. The default type is A.
pub fn question(text: &str) -> Question {
    let (owner, rtype) = text.split_once(' ').unwrap_or((text, "A"));
    Question::new(name(owner), rtype.parse().unwrap())
}

/// Parses zone-file text.
pub fn records(text: &str) -> Vec<Record> {
    parse_records(text, &Name::root()).unwrap().into_iter().map(|(_, record)| record).collect()
}

/// A new key of the named algorithm.
pub fn key(algorithm: &str) -> ZoneKey {
    ZoneKey::generate(Algorithm::by_name(algorithm).unwrap()).unwrap()
}

/// An unsigned zone on one server. Beside `records`, it has `www A 10.0.0.1`.
pub fn unsigned(origin: &str, server: u8, records: &str) -> ZoneSpec {
    ZoneSpec::new(name(origin), host(server), &format!("www 3600 A 10.0.0.1\n$TTL 3600\n{records}"))
}

/// The same, signed with Ed25519 and NSEC.
pub fn signed(origin: &str, server: u8, records: &str) -> ZoneSpec {
    ZoneSpec { keys: vec![key("ed25519")], ..unsigned(origin, server, records) }
}
