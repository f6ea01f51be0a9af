//! Joins the recursor to real sockets.

use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;
use std::{fmt, io};

use futures_util::future::BoxFuture;
use pqdns_metrics::Metrics;
use pqdns_recursor::{ForwardRule, Network, Protocol, Upstream};
use pqdns_resolver::{Environment, Resolver, WallClock};
use pqdns_tls::TlsError;
use pqdns_transport::{Address, Fetcher, Host, Peers, Remote, Transport, client};
use pqdns_wire::Name;

use crate::Config;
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
            Protocol::Udp => Box::pin(client::over_udp_unless_forged(server, query)),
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

/// What every resolver of one process is connected by.
pub(crate) struct Wiring {
    environment: Environment,
    fetcher: Arc<Fetcher>,
}

impl Wiring {
    /// Name servers are reached through `environment`, and upstreams on real sockets.
    pub(crate) fn new(environment: Environment, peers: &Peers, metrics: &Metrics) -> Self {
        Self { environment, fetcher: fetcher(peers, metrics) }
    }

    /// Real sockets and a random seed.
    pub(crate) fn on_sockets(
        clock: Arc<dyn WallClock>,
        locate: impl Fn(IpAddr) -> Option<SocketAddr> + Send + Sync + 'static,
        peers: &Peers,
        metrics: &Metrics,
    ) -> Self {
        let fetcher = fetcher(peers, metrics);
        let network = Arc::new(Sockets { locate, fetcher: fetcher.clone() });
        Self { environment: Environment { network, clock, seed: rand::random() }, fetcher }
    }

    /// A resolver with its upstreams. Makes no connection yet.
    pub(crate) fn resolver(
        &self,
        config: &Config,
        metrics: &Metrics,
    ) -> Result<Arc<Resolver>, TlsError> {
        let mut settings = config.resolver.clone();
        let late = LateResolver::default();
        for rule in &config.forward {
            settings.recursion.forward.push(forward_rule(rule, metrics, &self.fetcher, &late)?);
        }
        let resolver = Resolver::new(settings, self.environment.clone(), metrics);
        late.get_or_init(|| Arc::downgrade(&resolver));
        Ok(resolver)
    }
}

fn fetcher(peers: &Peers, metrics: &Metrics) -> Arc<Fetcher> {
    Arc::new(Fetcher::new(peers.clone(), metrics.large_answers().clone()))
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
        let resolver = resolver.clone();
        let domain = address.certificate_name();
        let held_chain =
            move || Some(resolver.get()?.upgrade()?.held_box(domain.as_ref()?)?.chain().clone());
        let is_fragment_peer = matches!(address.host, Host::Address(host) if fetcher.is_peer(host));
        let over_tcp = (address.transport == Transport::Udp)
            .then(|| Remote::new(address.over_tcp(), &rule.policy, None, None))
            .transpose()?;
        Ok::<Arc<dyn Upstream>, TlsError>(Arc::new(RemoteUpstream {
            remote: remote.fetching_with(fetcher).knowing(held_chain),
            is_fragment_peer,
            over_tcp: over_tcp.map(RemoteUpstream::alone).map(Box::new),
        }))
    };
    Ok(ForwardRule {
        zone: rule.zone.clone(),
        upstreams: rule.upstreams.iter().map(upstream).collect::<Result<_, _>>()?,
        bootstrap: rule.bootstrap.iter().map(upstream).collect::<Result<_, _>>()?,
        checking_disabled: rule.checking_disabled,
    })
}

struct RemoteUpstream {
    remote: Remote,
    /// The reference daemons know no EDNS options.
    is_fragment_peer: bool,
    over_tcp: Option<Box<Self>>,
}

impl RemoteUpstream {
    fn alone(remote: Remote) -> Self {
        Self { remote, is_fragment_peer: false, over_tcp: None }
    }
}

impl Upstream for RemoteUpstream {
    fn host_name(&self) -> Option<&Name> {
        match &self.remote.address().host {
            Host::Name(name) => Some(name),
            Host::Address(_) => None,
        }
    }

    fn transport(&self) -> &'static str {
        self.remote.address().transport.label()
    }

    fn is_encrypted(&self) -> bool {
        self.remote.address().transport.is_encrypted()
    }

    fn is_lossy(&self) -> bool {
        self.remote.address().transport == Transport::Udp
    }

    fn takes_cookies(&self) -> bool {
        self.is_lossy() && !self.is_fragment_peer
    }

    fn over_tcp(&self) -> Option<&dyn Upstream> {
        Some(self.over_tcp.as_deref()?)
    }

    fn despite_the_clock(&self) -> Option<Arc<dyn Upstream>> {
        Some(Arc::new(Self::alone(self.remote.despite_the_clock()?)))
    }

    fn exchange<'a>(
        &'a self,
        addresses: &'a [IpAddr],
        query: Vec<u8>,
        expected: usize,
    ) -> BoxFuture<'a, io::Result<Vec<u8>>> {
        let hosts = match &self.remote.address().host {
            Host::Address(own) => std::slice::from_ref(own),
            Host::Name(_) => addresses,
        };
        Box::pin(self.remote.exchange_expecting(hosts, query, expected, UPSTREAM_PATIENCE))
    }
}

impl fmt::Display for RemoteUpstream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.remote.address().fmt(f)
    }
}
