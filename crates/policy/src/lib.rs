//! Who may ask, and which names never leave the network.

mod access;
mod special_use;

pub use access::AccessList;
pub use special_use::SpecialUse;
