//! Settings that are each valid, but not together.

use std::net::SocketAddr;

use ipnet::IpNet;
use pqdns_wire::Name;

/// A conflict, and the key on whose line it is shown.
pub(crate) struct Fault {
    pub(crate) key: String,
    pub(crate) conflict: Conflict,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Conflict {
    #[error("[listen] has no `dns`, `dot`, `doh` or `doq` address, so no query could arrive")]
    NoListener,
    #[error("`{0}` on {1} and `{2}` on {3} need the same port")]
    SamePort(&'static str, SocketAddr, &'static str, SocketAddr),
    #[error("`names` is for certificates that pqdnsd makes, so it cannot go with `certificate`")]
    NamesWithCertificate,
    #[error("this rule has no `upstreams`")]
    NoUpstream,
    #[error("the bootstrap server {0} must be given by its address")]
    NamedBootstrap(String),
    #[error("{upstream} is not encrypted, so it cannot meet `{demand}`")]
    PlainUpstream { upstream: String, demand: &'static str },
    #[error("{0} has a rule already; list all its upstreams there")]
    ZoneTwice(Name),
    #[error("`ipv4` and `ipv6` are both off, so no server could be asked")]
    NoFamily,
    #[error("{0} is listed for both qbf and arrf")]
    BothMethods(IpNet),
    #[error("this group has no `clients`")]
    NoClients,
    #[error("a network of this group is also in {0:?}")]
    NetworkTwice(String),
}

impl Conflict {
    pub(crate) fn at<T>(self, key: impl Into<String>) -> Result<T, Fault> {
        Err(Fault { key: key.into(), conflict: self })
    }
}
