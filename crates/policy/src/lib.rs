//! Who may ask, which names never leave the network, and which answers are withheld.

mod access;
pub mod block;
mod cookies;
mod dns64;
pub mod local;
mod rebinding;
mod special_use;

pub use access::AccessList;
pub use cookies::CookieSecret;
pub use dns64::Dns64;
pub use rebinding::Rebinding;
pub use special_use::{SpecialUse, made_up_soa};
