//! Joins the recursor to real sockets.

use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;
use std::{fmt, io};

use futures_util::future::BoxFuture;
use pqdns_metrics::Metrics;
use pqdns_recursor::{ForwardRule, Network, Protocol, Upstream};
use pqdns_resolver::{Environment, Resolver, Settings, WallClock};
use pqdns_tls::TlsError;
use pqdns_transport::{Address, Fetcher, Host, Peers, Remote, Transport, client};
use pqdns_wire::Name;

use crate::config::Forward;

/// For a connection, and then for a reply. Two tries fit in the time of one question.
const UPSTREAM_PATIENCE: Duration = Duration::from_secs(3);

/// Reaches each name server at the socket address that `locate` gives.
struct Sockets<F> {
    locate: F,
    fetcher: Arc<Fetcher>,
}

impl<F: Fn(IpAddr) -> Option<SocketAddr> + Send + Sync> Network for Sockets<F> {
    fn exchange(
        &self,
        server: IpAddr,
        protocol: Protocol,
        query: Vec<u8>,
    ) -> BoxFuture<'_, io::Result<Vec<u8>>> {
        let Some(server) = (self.locate)(server) else {
            return Box::pin(async { Err(io::ErrorKind::HostUnreachable.into()) });
        };
        match protocol {
            Protocol::Udp => Box::pin(client::over_udp(server, query)),
            Protocol::Tcp => {
                Box::pin(
                    async move { self.fetcher.over_tcp(server, &query, UPSTREAM_PATIENCE).await },
                )
            }
            Protocol::Fragments { expected, patience } => Box::pin(async move {
                self.fetcher.in_fragments(server, &query, expected, patience).await
            }),
        }
    }

    fn is_peer(&self, server: IpAddr) -> bool {
        (self.locate)(server).is_some_and(|server| self.fetcher.is_peer(server.ip()))
    }
}

/// Real sockets and a random seed.
pub(crate) fn environment(
    clock: Arc<dyn WallClock>,
    locate: impl Fn(IpAddr) -> Option<SocketAddr> + Send + Sync + 'static,
    fetcher: Arc<Fetcher>,
) -> Environment {
    Environment { network: Arc::new(Sockets { locate, fetcher }), clock, seed: rand::random() }
}

/// The resolver, with its upstreams. Makes no connection yet.
pub(crate) fn resolver(
    mut settings: Settings,
    rules: &[Forward],
    peers: &Peers,
    metrics: &Metrics,
    environment: impl FnOnce(Arc<Fetcher>) -> Environment,
) -> Result<Arc<Resolver>, TlsError> {
    let (fetcher, late) = (
        Arc::new(Fetcher::new(peers.clone(), metrics.large_answers().clone())),
        LateResolver::default(),
    );
    for rule in rules {
        settings.recursion.forward.push(forward_rule(rule, metrics, &fetcher, &late)?);
    }
    let resolver = Resolver::new(settings, environment(fetcher), metrics);
    late.get_or_init(|| Arc::downgrade(&resolver));
    Ok(resolver)
}

/// The resolver, which is made after the upstreams that look in its E-Box cache.
type LateResolver = Arc<OnceLock<Weak<Resolver>>>;

fn forward_rule(
    rule: &Forward,
    metrics: &Metrics,
    fetcher: &Arc<Fetcher>,
    resolver: &LateResolver,
) -> Result<ForwardRule, TlsError> {
    let upstream = |address: &Address| {
        let counters = address
            .transport
            .is_encrypted()
            .then(|| metrics.handshakes(address.transport.upstream_label()));
        let remote = Remote::new(address.clone(), &rule.policy, rule.roots.as_ref(), counters)?;
        let (resolver, domain) = (resolver.clone(), address.certificate_name());
        let held_chain =
            move || Some(resolver.get()?.upgrade()?.held_box(domain.as_ref()?)?.chain().clone());
        Ok::<Arc<dyn Upstream>, TlsError>(Arc::new(RemoteUpstream(
            remote.fetching_with(fetcher).knowing(held_chain),
        )))
    };
    Ok(ForwardRule {
        zone: rule.zone.clone(),
        upstreams: rule.upstreams.iter().map(upstream).collect::<Result<_, _>>()?,
        bootstrap: rule.bootstrap.iter().map(upstream).collect::<Result<_, _>>()?,
        checking_disabled: rule.checking_disabled,
    })
}

struct RemoteUpstream(Remote);

impl Upstream for RemoteUpstream {
    fn host_name(&self) -> Option<&Name> {
        match &self.0.address().host {
            Host::Name(name) => Some(name),
            Host::Address(_) => None,
        }
    }

    fn transport(&self) -> &'static str {
        self.0.address().transport.label()
    }

    fn is_encrypted(&self) -> bool {
        self.0.address().transport.is_encrypted()
    }

    fn is_lossy(&self) -> bool {
        self.0.address().transport == Transport::Udp
    }

    fn exchange<'a>(
        &'a self,
        addresses: &'a [IpAddr],
        query: Vec<u8>,
        expected: usize,
    ) -> BoxFuture<'a, io::Result<Vec<u8>>> {
        let hosts = match &self.0.address().host {
            Host::Address(own) => std::slice::from_ref(own),
            Host::Name(_) => addresses,
        };
        Box::pin(self.0.exchange_expecting(hosts, query, expected, UPSTREAM_PATIENCE))
    }
}

impl fmt::Display for RemoteUpstream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.address().fmt(f)
    }
}
