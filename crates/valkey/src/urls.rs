//! From URLs to the nodes of a store.

use redis::{ConnectionInfo, IntoConnectionInfo};
use url::Url;

/// URLs that name no store. An error never repeats one, since it may hold a password.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
#[non_exhaustive]
pub enum BadUrl {
    #[error("give one URL, or with `cluster = true`, one or more")]
    Count,
    #[error("either every node has TLS, or none")]
    MixedTls,
    #[error(
        "this is not a URL such as \"redis://192.0.2.1:6379\", \"rediss://cache.example\" or \
         \"unix:///run/valkey.sock\": {0}"
    )]
    Form(String),
    #[error(
        "this URL takes no `#`: write it as %23 in a password, and name a private CA with `ca`"
    )]
    Fragment,
    #[error("the URL has a password, and so has `password_file`")]
    TwoPasswords,
    #[error("{0}")]
    Cluster(String),
}

/// One node, or some of a cluster's.
pub struct Nodes {
    pub(crate) nodes: Vec<ConnectionInfo>,
    pub(crate) is_cluster: bool,
    is_tls: bool,
}

impl Nodes {
    /// `password` is for URLs that have none.
    pub fn parse(
        urls: &[String],
        is_cluster: bool,
        password: Option<&str>,
    ) -> Result<Self, BadUrl> {
        if urls.is_empty() || urls.len() > 1 && !is_cluster {
            return Err(BadUrl::Count);
        }
        let (nodes, are_tls): (Vec<_>, Vec<bool>) =
            urls.iter().map(|url| node(url, password)).collect::<Result<_, _>>()?;
        let is_tls = are_tls[0];
        if are_tls.contains(&!is_tls) {
            return Err(BadUrl::MixedTls);
        }
        Ok(Self { nodes, is_cluster, is_tls })
    }

    /// Whether they speak TLS.
    pub fn is_tls(&self) -> bool {
        self.is_tls
    }
}

/// The node, and whether it speaks TLS.
fn node(url: &str, password: Option<&str>) -> Result<(ConnectionInfo, bool), BadUrl> {
    let mut url = Url::parse(url.trim()).map_err(|error| BadUrl::Form(error.to_string()))?;
    if url.fragment().is_some() {
        return Err(BadUrl::Fragment);
    }
    // TLS is ours to add, so the client is not told of it.
    let is_tls = matches!(url.scheme(), "rediss" | "valkeys") && url.set_scheme("redis").is_ok();
    let node = url.into_connection_info().map_err(|error| BadUrl::Form(error.to_string()))?;
    let login = node.redis_settings().clone();
    match (password, login.password()) {
        (Some(_), Some(_)) => Err(BadUrl::TwoPasswords),
        (Some(password), None) => {
            Ok((node.set_redis_settings(login.set_password(password)), is_tls))
        }
        (None, _) => Ok((node, is_tls)),
    }
}
