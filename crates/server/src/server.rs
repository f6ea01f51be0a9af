//! Starts and stops a resolver.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{io, thread};

use pqdns_admin::Daemon;
use pqdns_host::{Inherited, Workers};
use pqdns_metrics::{Metrics, Snapshot};
use pqdns_resolver::{Environment, Resolver, WallClock};
use pqdns_setup::{Certificates, DNS_PORT, Locate, Setup, Wiring};
use pqdns_wire::Name;

use crate::listeners::{self, Bound};
use crate::supervisor::Supervisor;
use crate::{Config, ReloadError, StartError};

/// How long a stop waits for queries that are being resolved.
const GRACE: Duration = Duration::from_secs(1);

/// For the last replies, and then for the packets that close QUIC connections, to leave.
const LAST_PACKETS: Duration = Duration::from_millis(20);

/// A running resolver. Dropping it stops it at once.
pub struct Server {
    workers: Workers,
    supervisor: Arc<Supervisor>,
    first_addresses: Vec<(&'static str, SocketAddr)>,
}

/// All that a start needs but the network.
pub(crate) struct Start {
    pub(crate) setup: Setup,
    pub(crate) sockets: Vec<Bound>,
    pub(crate) certificates: Option<Certificates>,
    pub(crate) metrics: Metrics,
}

impl Start {
    pub(crate) fn new(setup: Setup, sockets: Vec<Bound>) -> Result<Self, StartError> {
        let certificates = Certificates::load(&setup, None)?;
        for warning in certificates.iter().flat_map(Certificates::warnings) {
            tracing::warn!("{warning}");
        }
        Ok(Self { setup, sockets, certificates, metrics: Metrics::default() })
    }

    fn binding(Config(setup): Config) -> Result<Self, StartError> {
        let sockets = listeners::bind_all(&setup, Inherited::default())?;
        Self::new(setup, sockets)
    }

    pub(crate) fn on_sockets(
        self,
        clock: Arc<dyn WallClock>,
        locate: Locate,
    ) -> Result<Server, StartError> {
        let wiring = Wiring::on_sockets(clock, locate, &self.metrics);
        self.with(wiring)
    }

    fn with(self, wiring: Wiring) -> Result<Server, StartError> {
        let mut workers = Workers::default();
        let supervisor = Supervisor::start(self, wiring, &mut workers)?;
        let first_addresses = supervisor.report().addresses.clone();
        Ok(Server { workers, supervisor, first_addresses })
    }
}

impl Server {
    /// Binds every listener and starts the workers.
    pub fn start(config: Config, environment: Environment) -> Result<Self, StartError> {
        let start = Start::binding(config)?;
        let wiring = Wiring::new(environment, &start.metrics);
        start.with(wiring)
    }

    /// The same on real sockets, where `locate` says at which one each name server is. Only one that
    /// is on port 53 has a port 853.
    pub fn start_on_sockets(
        config: Config,
        clock: Arc<dyn WallClock>,
        locate: impl Fn(IpAddr) -> Option<SocketAddr> + Send + Sync + 'static,
    ) -> Result<Self, StartError> {
        Self::start_on_ports(config, clock, move |server, port| match locate(server)? {
            socket if port == DNS_PORT => Some(socket),
            socket => (socket.port() == DNS_PORT).then_some((socket.ip(), port).into()),
        })
    }

    /// The same, where `locate` is asked for a server's port 53 or 853.
    pub fn start_on_ports(
        config: Config,
        clock: Arc<dyn WallClock>,
        locate: impl Fn(IpAddr, u16) -> Option<SocketAddr> + Send + Sync + 'static,
    ) -> Result<Self, StartError> {
        Start::binding(config)?.on_sockets(clock, Arc::new(locate))
    }

    pub(crate) fn resolver(&self) -> Arc<Resolver> {
        self.supervisor.shared.resolver()
    }

    /// Calls `report` after each `interval`, unless a thread is stuck.
    pub(crate) fn watch(&mut self, interval: Duration, report: fn()) -> io::Result<()> {
        self.workers.watch(interval, report)
    }

    /// The listeners that it started with: each one's key in `[listen]`, and its address with the
    /// port that it really has.
    pub fn addresses(&self) -> &[(&'static str, SocketAddr)] {
        &self.first_addresses
    }

    /// The first address of the listener with this key, as it is now.
    pub fn address(&self, key: &str) -> Option<SocketAddr> {
        let report = self.supervisor.report();
        report.addresses.iter().find(|(found, _)| *found == key).map(|&(_, address)| address)
    }

    /// Applies its configuration file again, and returns remarks on it. It keeps its cache and its
    /// clients' connections. After an error, nothing has changed.
    pub fn reload(&self) -> Result<Vec<String>, ReloadError> {
        self.supervisor.reload_file()
    }

    /// Forgets all that it has learned, and has those that share its cache do the same.
    pub fn flush(&self) {
        self.supervisor.flush(&Name::root());
    }

    /// Its counters, as they are now.
    pub fn counters(&self) -> Snapshot {
        self.supervisor.shared.metrics.snapshot()
    }

    /// Gives waiting queries a moment to finish, saves the cache, and stops.
    pub fn stop(self) {
        self.supervisor.begin_to_stop();
        let deadline = Instant::now() + GRACE;
        while self.supervisor.shared.gate.waiting_queries() > 0 && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(10));
        }
        thread::sleep(LAST_PACKETS);
        self.supervisor.close_quic_connections();
        self.supervisor.save_state();
        thread::sleep(LAST_PACKETS);
    }
}
