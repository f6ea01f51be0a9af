//! The tables of the file. A new setting is a new key in one of them.
//!
//! Their descriptions are also the manual's, so their links lead to its pages.

mod acme;
mod caching;
mod lan;
mod listen;
mod monitoring;
mod privacy;
mod resolving;
mod serving;

pub use acme::Acme;
pub use caching::{Cache, SharedCache};
pub use lan::{Block, Dns64, Group, Local};
pub use listen::{Endpoint, Listen, Service};
pub use monitoring::{Admin, Log, QueryLog};
pub use privacy::{EncryptedZone, RootZone};
pub use resolving::{Dnssec, Forward, Fragments, Recursion};
pub use serving::{Limits, Proxy, Server, Tls};
