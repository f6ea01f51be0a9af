//! The `[proxy]` table.

use ipnet::IpNet;
use pqdns_transport::{ForwardingHeader, Proxies};
use serde::Deserialize;

use super::values::{Text, unwrap_all};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Table {
    protocol: Vec<Text<IpNet>>,
    forwarded_for: Vec<Text<IpNet>>,
    header: Text<ForwardingHeader>,
}

impl From<Table> for Proxies {
    fn from(table: Table) -> Self {
        Self::new(unwrap_all(table.protocol), unwrap_all(table.forwarded_for), table.header.0)
    }
}
