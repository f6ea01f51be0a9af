//! Valkey or Redis as the store of the shared cache: one node or a cluster, with our own TLS.

mod node;
mod urls;

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use futures_util::future::BoxFuture;
use pqdns_fleet::{Connection, Store};
use redis::aio::ConnectionLike;
use redis::cluster::ClusterClient;
use redis::cluster_async::Connect;
use redis::{ConnectionInfo, RedisError, RedisResult};
use rustls::ClientConfig;
use tokio::runtime::Handle;

use node::Node;
pub use urls::{BadUrl, Nodes};

/// For one node. It is short, so that a cluster's dead nodes leave time for the others.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);

/// Ends the client's own work on a request that we have given up. It is above our every timeout.
const ABANDON_AFTER: Duration = Duration::from_secs(3);

/// Where the store is, and how to log in.
#[derive(Clone)]
pub struct StoreAddress {
    kind: Kind,
    tls: Option<Arc<ClientConfig>>,
    /// Its addresses, with no password.
    label: String,
}

#[derive(Clone)]
enum Kind {
    Single(Box<ConnectionInfo>),
    Cluster(Box<ClusterClient>),
}

impl StoreAddress {
    /// Makes no connection. `tls` is needed if the nodes speak it.
    pub fn new(nodes: Nodes, tls: Option<ClientConfig>) -> Result<Self, BadUrl> {
        let Nodes { nodes, is_cluster, .. } = nodes;
        let label = nodes.iter().map(|node| node.addr().to_string()).collect::<Vec<_>>().join(",");
        let kind = match &nodes[..] {
            [node] if !is_cluster => Kind::Single(node.clone().into()),
            _ => {
                // Enough to follow a slot that moves. Waiting for a failover is no quicker than
                // resolving.
                let builder =
                    ClusterClient::builder(nodes).retries(2).min_retry_wait(1).max_retry_wait(10);
                let client = builder.response_timeout(ABANDON_AFTER).build();
                Kind::Cluster(client.map_err(|error| BadUrl::Cluster(error.to_string()))?.into())
            }
        };
        Ok(Self { kind, tls: tls.map(Arc::new), label })
    }

    async fn connect(self) -> RedisResult<Box<dyn Connection>> {
        node::TLS.set(self.tls);
        Ok(match self.kind {
            Kind::Single(node) => {
                Box::new(Session(Node::connect_with_config(*node, Default::default()).await?))
            }
            Kind::Cluster(client) => {
                Box::new(Session(client.get_async_generic_connection::<Node>().await?))
            }
        })
    }
}

impl fmt::Debug for StoreAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.label)
    }
}

/// The client of one store.
pub struct Valkey {
    address: StoreAddress,
    runtime: Handle,
}

impl Valkey {
    /// `runtime` must be single-threaded, and serve no other store.
    pub fn new(address: StoreAddress, runtime: Handle) -> Self {
        Self { address, runtime }
    }
}

impl Store for Valkey {
    fn connect(&self) -> BoxFuture<'_, io::Result<Box<dyn Connection>>> {
        let address = self.address.clone();
        let connecting = self
            .runtime
            .spawn(async { tokio::time::timeout(ABANDON_AFTER, address.connect()).await });
        Box::pin(async { connecting.await??.map_err(explain) })
    }
}

struct Session<C>(C);

impl<C: ConnectionLike + Clone + Send + Sync> Connection for Session<C> {
    fn get<'a>(&'a self, key: &'a str, limit: usize) -> BoxFuture<'a, io::Result<Vec<u8>>> {
        Box::pin(async move {
            let reply = redis::cmd("GETRANGE")
                .arg(key)
                .arg(0)
                .arg(limit - 1)
                .query_async(&mut self.0.clone())
                .await;
            match reply {
                // Someone has put a list or the like there, which our next write replaces.
                Err(error) if error.code() == Some("WRONGTYPE") => Ok(Vec::new()),
                reply => reply.map_err(explain),
            }
        })
    }

    fn set<'a>(
        &'a self,
        key: &'a str,
        value: &'a [u8],
        seconds: u32,
    ) -> BoxFuture<'a, io::Result<()>> {
        Box::pin(async move {
            let mut command = redis::cmd("SET");
            command.arg(key).arg(value).arg("EX").arg(seconds);
            command.exec_async(&mut self.0.clone()).await.map_err(explain)
        })
    }
}

/// The store's own words are cut short and escaped, since they go to the log.
fn explain(error: RedisError) -> io::Error {
    let advice = match error.code() {
        Some("MOVED") => "; set `cluster = true` under [shared_cache]",
        Some("NOAUTH") => "; set `password_file` under [shared_cache]",
        _ => "",
    };
    let text: String = error.to_string().chars().take(300).collect();
    io::Error::other(text.replace(char::is_control, " ").replace('"', "") + advice)
}
