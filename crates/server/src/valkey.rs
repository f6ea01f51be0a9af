//! Valkey or Redis as the store of the shared cache.

use std::time::Duration;
use std::{fmt, io};

use futures_util::future::BoxFuture;
use pqdns_fleet::{Connection, Store};
use redis::aio::ConnectionLike;
use redis::cluster::ClusterClient;
use redis::io::tcp::TcpSettings;
use redis::{
    AsyncConnectionConfig, Client, ConnectionInfo, RedisError, RedisResult, TlsCertificates,
};
use tokio::runtime::Handle;

/// Ends the client's own work on a request that we have given up. It is above our every timeout.
const ABANDON_AFTER: Duration = Duration::from_secs(3);

/// Where the store is, and how to log in.
#[derive(Clone)]
pub(crate) struct Endpoint {
    kind: Kind,
    /// Its addresses, with no password.
    label: String,
}

#[derive(Clone)]
enum Kind {
    Single(Box<Client>),
    Cluster(Box<ClusterClient>),
}

impl Endpoint {
    /// Makes no connection. Unless `is_cluster`, there must be one node.
    pub(crate) fn new(
        nodes: Vec<ConnectionInfo>,
        is_cluster: bool,
        tls: Option<TlsCertificates>,
    ) -> RedisResult<Self> {
        let label = nodes.iter().map(|node| node.addr().to_string()).collect::<Vec<_>>().join(",");
        let tcp = TcpSettings::default().set_nodelay(true);
        let kind = match &nodes[..] {
            [node] if !is_cluster => {
                let node = node.clone().set_tcp_settings(tcp);
                Kind::Single(Box::new(match tls {
                    Some(tls) => Client::build_with_tls(node, tls)?,
                    None => Client::open(node)?,
                }))
            }
            _ => {
                // Enough to follow a slot that moves. Waiting for a failover is no quicker than resolving.
                let builder =
                    ClusterClient::builder(nodes).retries(2).min_retry_wait(1).max_retry_wait(10);
                let builder = builder.tcp_settings(tcp).response_timeout(ABANDON_AFTER);
                Kind::Cluster(Box::new(
                    tls.into_iter().fold(builder, |builder, tls| builder.certs(tls)).build()?,
                ))
            }
        };
        Ok(Self { kind, label })
    }

    async fn connect(self) -> RedisResult<Box<dyn Connection>> {
        Ok(match self.kind {
            Kind::Single(client) => {
                let config = AsyncConnectionConfig::new().set_response_timeout(Some(ABANDON_AFTER));
                Box::new(Session(
                    client.get_multiplexed_async_connection_with_config(&config).await?,
                ))
            }
            Kind::Cluster(client) => Box::new(Session(client.get_async_connection().await?)),
        })
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.label)
    }
}

/// An endpoint, and the runtime that reads and writes its connections.
pub(crate) struct Valkey(pub(crate) Endpoint, pub(crate) Handle);

impl Store for Valkey {
    fn connect(&self) -> BoxFuture<'_, io::Result<Box<dyn Connection>>> {
        let endpoint = self.0.clone();
        let connecting =
            self.1.spawn(async { tokio::time::timeout(ABANDON_AFTER, endpoint.connect()).await });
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
    io::Error::other(text.replace(char::is_control, " ") + advice)
}
