//! The `[limits]` table.

use ipnet::IpNet;
use pqdns_cache::Limit;
use pqdns_policy::AccessList;
use pqdns_transport::Limits;
use serde::Deserialize;

use super::Config;
use super::values::{ByteSize, Text, unwrap_all};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Table {
    connections: Option<Count<1>>,
    connections_per_client: Option<Count<1>>,
    handshakes: Option<Count<1>>,
    handshakes_per_client: Option<Count<1>>,
    queries: Option<Count<1>>,
    queries_per_client: Option<Count<1>>,
    buffers: Option<Text<ByteSize>>,
    buffers_per_client: Option<Text<ByteSize>>,
    reply_rate: Option<Count<0>>,
    lan: Vec<Text<IpNet>>,
}

const MAX_COUNT: u32 = 10_000_000;

#[derive(Deserialize)]
#[serde(try_from = "i64")]
struct Count<const LEAST: u32>(u32);

impl<const LEAST: u32> TryFrom<i64> for Count<LEAST> {
    type Error = String;

    fn try_from(count: i64) -> Result<Self, String> {
        let valid = u32::try_from(count).ok().filter(|count| (LEAST..=MAX_COUNT).contains(count));
        valid.map(Self).ok_or_else(|| format!("this limit must be from {LEAST} to {MAX_COUNT}"))
    }
}

impl From<Table> for Limits {
    fn from(table: Table) -> Self {
        let usual = Self::default();
        let limit = |[in_all, per_client]: [Option<usize>; 2], usual: Limit| Limit {
            in_all: in_all.unwrap_or(usual.in_all),
            per_client: per_client.unwrap_or(usual.per_client),
        };
        let counts = |pair: [Option<Count<1>>; 2]| pair.map(|count| Some(count?.0 as usize));
        let buffers = [table.buffers, table.buffers_per_client].map(|size| Some(size?.0.0));
        Self {
            connections: limit(
                counts([table.connections, table.connections_per_client]),
                usual.connections,
            ),
            handshakes: limit(
                counts([table.handshakes, table.handshakes_per_client]),
                usual.handshakes,
            ),
            queries: limit(counts([table.queries, table.queries_per_client]), usual.queries),
            buffers: limit(buffers, usual.buffers),
            reply_rate: table.reply_rate.map_or(usual.reply_rate, |rate| rate.0),
            lan: [AccessList::default().networks(), &unwrap_all(table.lan)].concat(),
        }
    }
}

impl Config {
    /// Its limits, with connections lowered so that they leave file descriptors for resolving.
    pub(crate) fn limits_that_fit(&self) -> Limits {
        let mut limits = self.limits.clone();
        #[cfg(unix)]
        if let Some(files) = rustix::process::getrlimit(rustix::process::Resource::Nofile).current
            && let most = usize::try_from(files / 4 * 3).unwrap_or(usize::MAX)
            && most < limits.connections.in_all
        {
            tracing::info!(connections = most, files, "the limit on open files bounds connections");
            limits.connections.in_all = most;
        }
        limits
    }
}
