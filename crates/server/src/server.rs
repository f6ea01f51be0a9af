//! Binds the listeners and runs one worker on each core.

use std::mem::take;
use std::net::{IpAddr, SocketAddr, TcpListener, UdpSocket};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{io, thread};

use pqdns_fleet::Fleet;
use pqdns_metrics::{Metrics, Snapshot};
use pqdns_resolver::{Environment, WallClock};
use pqdns_transport::{
    Gate, Peers, Splitter, Transport, serve_doh, serve_doh3, serve_doq, serve_dot, serve_tcp,
    serve_udp_splitting,
};
use pqdns_wire::Name;
use tokio::sync::watch;

use crate::admin::{Admin, Guard};
use crate::config::CONTROL_SOCKET;
use crate::discovery::Discovery;
use crate::encryption::Certificates;
use crate::keeper::{Keeper, ReloadError};
use crate::listeners::Listeners;
use crate::network::Wiring;
use crate::on_link::Follower;
use crate::responder::{RateLimited, Responder};
use crate::shared::Shared;
use crate::valkey::{Endpoint, Valkey};
use crate::workers::{Phase, Task, Workers};
use crate::{Config, StartError};

/// How long a stop waits for queries that are being resolved.
const GRACE: Duration = Duration::from_secs(1);

/// For the last replies, and then for the packets that close QUIC connections, to leave.
const LAST_PACKETS: Duration = Duration::from_millis(20);

/// How long a start waits for the shared cache, whose flushes may take from the restored one.
const FIRST_CONTACT: Duration = Duration::from_millis(500);

/// A running resolver. Dropping it stops it at once.
pub struct Server {
    workers: Workers,
    shared: Arc<Shared>,
    keeper: Arc<Keeper>,
    addresses: Vec<(&'static str, SocketAddr)>,
    closing: watch::Sender<()>,
}

impl Server {
    /// Binds every listener and starts the workers.
    pub fn start(config: Config, environment: Environment) -> Result<Self, StartError> {
        let metrics = Metrics::default();
        let listeners = Listeners::bind(&config)?;
        Self::start_in(
            Wiring::new(environment, &config.peers, &metrics),
            config,
            listeners,
            metrics,
        )
    }

    /// The same on real sockets, where `locate` says at which one each name server is.
    pub fn start_on_sockets(
        config: Config,
        clock: Arc<dyn WallClock>,
        locate: impl Fn(IpAddr) -> Option<SocketAddr> + Send + Sync + 'static,
    ) -> Result<Self, StartError> {
        Self::start_bound(Listeners::bind(&config)?, config, clock, locate)
    }

    pub(crate) fn start_bound(
        listeners: Listeners,
        config: Config,
        clock: Arc<dyn WallClock>,
        locate: impl Fn(IpAddr) -> Option<SocketAddr> + Send + Sync + 'static,
    ) -> Result<Self, StartError> {
        let metrics = Metrics::default();
        Self::start_in(
            Wiring::on_sockets(clock, locate, &config.peers, &metrics),
            config,
            listeners,
            metrics,
        )
    }

    fn start_in(
        wiring: Wiring,
        config: Config,
        mut listeners: Listeners,
        metrics: Metrics,
    ) -> Result<Self, StartError> {
        let certificates = Certificates::load(&config)?;
        let guard = config.listen.admin.map(|address| Guard::new(&config, address.0));
        let peers = config.peers.clone();
        let threads = config.threads;
        let mut workers = Workers::new();
        let background =
            (0..threads).map(|index| workers.spawn_background(format!("background-{index}")));
        let gate = Gate::new(
            config.limits_that_fit(),
            background.collect::<Result<_, _>>()?,
            metrics.shed().clone(),
        )
        .behind(config.proxies.clone());
        let endpoint = config.shared_cache.as_ref().map(|shared| shared.endpoint.clone());
        let control_socket = config.state_dir.as_ref().map(|dir| dir.join(CONTROL_SOCKET));
        let keeper = Keeper::new(config, wiring, gate, metrics)?;
        let shared = keeper.shared.clone();
        let mut server = Self {
            workers,
            shared: shared.clone(),
            keeper: keeper.clone(),
            addresses: take(&mut listeners.addresses),
            closing: watch::Sender::new(()),
        };
        let mut tasks: Vec<Vec<Task>> = (0..threads).map(|_| Vec::new()).collect();
        let mut chores: Vec<Task> = Vec::new();

        let identity = certificates.as_ref().map(|certificates| certificates.identity.clone());
        let admin = Admin::new(keeper.clone(), identity, server.workers.phase.subscribe());
        if let Some((listener, guard)) = listeners.admin.take().zip(guard) {
            chores.push(Box::pin(admin.clone().serve(listener, guard)));
        }
        #[cfg(unix)]
        chores.extend(control_socket.and_then(|path| admin.serve_control(path)));
        server.listen_plain(take(&mut listeners.dns), peers, &mut tasks);
        if let Some(certificates) = certificates {
            server.listen_encrypted(listeners, &certificates, &mut tasks)?;
            chores.push(Box::pin(certificates.clone().keep_fresh()));
            shared
                .discovery
                .get_or_init(|| Discovery::new(certificates.identity, server.addresses.clone()));
        }

        if let Some((fleet, endpoint)) = keeper.fleet.clone().zip(endpoint) {
            server.join(fleet, endpoint)?;
        }
        chores.push(Box::pin(keeper.run()));
        chores.push(Box::pin(Follower::start(shared).run()));
        for (index, tasks) in tasks.into_iter().enumerate() {
            server.workers.spawn(format!("worker-{index}"), tasks)?;
        }
        server.workers.spawn("admin".into(), chores)?;
        Ok(server)
    }

    /// A flush walks the whole cache, so it has another thread than the store's replies.
    fn join(&mut self, fleet: Arc<Fleet>, endpoint: Endpoint) -> io::Result<()> {
        tracing::info!(store = ?endpoint, "connecting to the shared cache");
        let store = Valkey(endpoint, self.workers.spawn("store".into(), Vec::new())?);
        let keeper = self.keeper.clone();
        let (tried, first_try) = mpsc::channel::<()>();
        let upkeep = async move { fleet.run(&store, &*keeper, move || drop(tried)).await };
        self.workers.spawn("fleet".into(), vec![Box::pin(upkeep)])?;
        let _ = first_try.recv_timeout(FIRST_CONTACT);
        Ok(())
    }

    /// Calls `report` after each `interval`, unless a thread is stuck.
    pub(crate) fn watch(&mut self, interval: Duration, report: fn()) -> io::Result<()> {
        self.workers.watch(interval, report)
    }

    fn listen_plain(
        &self,
        sockets: Vec<(Vec<UdpSocket>, Vec<TcpListener>)>,
        peers: Peers,
        tasks: &mut [Vec<Task>],
    ) {
        let shared = &self.shared;
        let counters = self.shared.metrics.large_answers().clone();
        let splitter = (!peers.is_empty())
            .then(|| Splitter::new(peers, Responder::for_fragments(shared), counters));
        for (udp, tcp) in sockets {
            for ((tasks, udp), tcp) in tasks.iter_mut().zip(udp).zip(tcp) {
                let limited = Arc::new(RateLimited(Responder::new(shared, Transport::Udp)));
                tasks.push(Box::pin(serve_udp_splitting(udp, limited, splitter.clone())));
                tasks.push(Box::pin(serve_tcp(tcp, Responder::new(shared, Transport::Tcp))));
            }
        }
    }

    fn listen_encrypted(
        &self,
        listeners: Listeners,
        certificates: &Certificates,
        tasks: &mut [Vec<Task>],
    ) -> Result<(), StartError> {
        let responder = |transport| Responder::new(&self.shared, transport);
        let encryption = |transport| {
            certificates.encryption(transport, &self.shared.metrics, self.closing.subscribe())
        };
        let mut quic: Vec<Task> = Vec::new();
        for tcp in listeners.dot {
            let dot = encryption(Transport::Dot)?;
            for (tasks, tcp) in tasks.iter_mut().zip(tcp) {
                tasks.push(Box::pin(serve_dot(tcp, dot.clone(), responder(Transport::Dot))));
            }
        }
        for (udp, tcp) in listeners.doh {
            let doh = encryption(Transport::Doh)?;
            for (tasks, tcp) in tasks.iter_mut().zip(tcp) {
                tasks.push(Box::pin(serve_doh(tcp, doh.clone(), responder(Transport::Doh))));
            }
            for udp in udp {
                quic.push(Box::pin(serve_doh3(
                    udp,
                    encryption(Transport::Doh3)?,
                    responder(Transport::Doh3),
                )));
            }
        }
        for udp in listeners.doq {
            quic.push(Box::pin(serve_doq(
                udp,
                encryption(Transport::Doq)?,
                responder(Transport::Doq),
            )));
        }
        for (task, worker) in quic.into_iter().zip((0..tasks.len()).cycle()) {
            tasks[worker].push(task);
        }
        Ok(())
    }

    /// Each listener's key in `[listen]`, and its address with the port that it really has.
    pub fn addresses(&self) -> &[(&'static str, SocketAddr)] {
        &self.addresses
    }

    /// The first address of the listener with this key.
    pub fn address(&self, key: &str) -> Option<SocketAddr> {
        self.addresses.iter().find(|(found, _)| *found == key).map(|&(_, address)| address)
    }

    /// Applies its configuration file again, and returns remarks on it. It keeps its cache and its
    /// clients' connections. After an error, nothing has changed.
    pub fn reload(&self) -> Result<Vec<String>, ReloadError> {
        self.keeper.reload()
    }

    /// Forgets all that it has learned, and has those that share its cache do the same.
    pub fn flush(&self) {
        self.keeper.flush(&Name::root());
    }

    /// Its counters, as they are now.
    pub fn counters(&self) -> Snapshot {
        self.shared.metrics.snapshot()
    }

    /// Gives waiting queries a moment to finish, saves the cache, and stops.
    pub fn stop(self) {
        self.workers.phase.send_replace(Phase::Draining);
        let deadline = Instant::now() + GRACE;
        while self.shared.gate.waiting_queries() > 0 && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(10));
        }
        thread::sleep(LAST_PACKETS);
        self.closing.send_replace(());
        self.keeper.save_cache();
        thread::sleep(LAST_PACKETS);
    }
}
