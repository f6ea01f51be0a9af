//! Binds the listeners and runs one worker on each core.

use std::net::{IpAddr, SocketAddr, TcpListener, UdpSocket};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{io, thread};

use pqdns_metrics::{Metrics, Snapshot};
use pqdns_resolver::{Environment, WallClock};
use pqdns_transport::{
    Peers, Splitter, Transport, bind_tcp, bind_udp, bind_udp_and_tcp, serve_doh, serve_doh3,
    serve_doq, serve_dot, serve_tcp, serve_udp_splitting,
};
use pqdns_wire::Name;
use tokio::sync::watch;

use crate::Config;
use crate::admin::{Admin, Guard};
use crate::config::{CONTROL_SOCKET, Listen};
use crate::discovery::Discovery;
use crate::encryption::Certificates;
use crate::keeper::{Keeper, ReloadError};
use crate::network::Wiring;
use crate::responder::Responder;
use crate::shared::Shared;
use crate::workers::{Phase, Task, Workers};

/// How long a stop waits for queries that are being resolved.
const GRACE: Duration = Duration::from_secs(1);

/// For the last replies, and then for the packets that close QUIC connections, to leave.
const LAST_PACKETS: Duration = Duration::from_millis(20);

/// Why the daemon could not start.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum StartError {
    #[error("cannot listen on {address} for {setting}: {source}{}", advice(source, *address))]
    Bind { setting: String, address: SocketAddr, source: io::Error },
    #[error("cannot start: {0}")]
    System(#[from] io::Error),
    #[error(transparent)]
    Tls(#[from] pqdns_tls::TlsError),
    #[error("cannot build the demo's zones: {0}")]
    Demo(Box<dyn std::error::Error + Send + Sync>),
}

fn advice(error: &io::Error, address: SocketAddr) -> String {
    match error.kind() {
        io::ErrorKind::AddrInUse => format!(
            ". Stop the program that has the port (`ss -lntup 'sport = :{}'` shows it), or choose another port",
            address.port()
        ),
        io::ErrorKind::PermissionDenied => {
            ". A port below 1024 needs root or the capability for it \
            (`sudo setcap cap_net_bind_service=+ep` on this program). Or choose a port such as 5335"
                .into()
        }
        io::ErrorKind::AddrNotAvailable => {
            ". No interface has that address: use one that does, or 0.0.0.0 for all".into()
        }
        _ => String::new(),
    }
}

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
        Self::start_in(Wiring::new(environment, &config.peers, &metrics), config, metrics)
    }

    /// The same on real sockets, where `locate` says at which one each name server is.
    pub fn start_on_sockets(
        config: Config,
        clock: Arc<dyn WallClock>,
        locate: impl Fn(IpAddr) -> Option<SocketAddr> + Send + Sync + 'static,
    ) -> Result<Self, StartError> {
        let metrics = Metrics::default();
        Self::start_in(Wiring::on_sockets(clock, locate, &config.peers, &metrics), config, metrics)
    }

    fn start_in(wiring: Wiring, config: Config, metrics: Metrics) -> Result<Self, StartError> {
        let (certificates, guard) = (
            Certificates::load(&config)?,
            config.listen.admin.map(|address| Guard::new(&config, address.0)),
        );
        let (listen, peers, threads) =
            (config.listen.clone(), config.peers.clone(), config.threads);
        let control_socket = config.state_dir.as_ref().map(|dir| dir.join(CONTROL_SOCKET));
        let keeper = Keeper::new(config, wiring, metrics)?;
        let shared = keeper.shared.clone();
        let mut server = Self {
            workers: Workers::new(),
            shared: shared.clone(),
            keeper: keeper.clone(),
            addresses: Vec::new(),
            closing: watch::Sender::new(()),
        };
        let mut tasks: Vec<Vec<Task>> = (0..threads).map(|_| Vec::new()).collect();
        let mut chores: Vec<Task> = Vec::new();

        let identity = certificates.as_ref().map(|certificates| certificates.identity.clone());
        let admin = Admin::new(keeper.clone(), identity, server.workers.phase.subscribe());
        if let Some((address, guard)) = listen.admin.zip(guard) {
            let mut listeners =
                server.bind("admin", address.0, |address| bind_only_tcp(address, 1))?;
            chores.push(Box::pin(admin.clone().serve(listeners.remove(0), guard)));
        }
        if let Some(certificates) = &certificates {
            server.listen_encrypted(&listen, certificates, &mut tasks)?;
            chores.push(Box::pin(certificates.clone().keep_fresh()));
        }
        #[cfg(unix)]
        chores.extend(control_socket.and_then(|path| admin.serve_control(path)));
        // Last, so that whoever waits for this port finds all the others open.
        server.listen_plain(&listen, peers, &mut tasks)?;
        if let Some(certificates) = certificates {
            shared
                .discovery
                .get_or_init(|| Discovery::new(certificates.identity, server.addresses.clone()));
        }

        chores.push(Box::pin(keeper.run()));
        for (index, tasks) in tasks.into_iter().enumerate() {
            server.workers.spawn(format!("worker-{index}"), tasks)?;
        }
        server.workers.spawn("admin".into(), chores)?;
        Ok(server)
    }

    fn listen_plain(
        &mut self,
        listen: &Listen,
        peers: Peers,
        tasks: &mut [Vec<Task>],
    ) -> Result<(), StartError> {
        let (workers, counters) = (tasks.len(), self.shared.metrics.large_answers().clone());
        let splitter = (!peers.is_empty())
            .then(|| Splitter::new(peers, Responder::for_fragments(&self.shared), counters));
        for address in &listen.dns {
            let (udp, tcp) =
                self.bind("dns", address.0, |address| bind_udp_and_tcp(address, workers, workers))?;
            for ((tasks, udp), tcp) in tasks.iter_mut().zip(udp).zip(tcp) {
                tasks.push(Box::pin(serve_udp_splitting(
                    udp,
                    Responder::new(&self.shared, Transport::Udp),
                    splitter.clone(),
                )));
                tasks.push(Box::pin(serve_tcp(tcp, Responder::new(&self.shared, Transport::Tcp))));
            }
        }
        Ok(())
    }

    /// Each QUIC address has one socket, on one worker, so that a client may change its own address.
    fn listen_encrypted(
        &mut self,
        listen: &Listen,
        certificates: &Certificates,
        tasks: &mut [Vec<Task>],
    ) -> Result<(), StartError> {
        let (shared, workers) = (self.shared.clone(), tasks.len());
        let closing = self.closing.subscribe();
        let encryption =
            |transport| certificates.encryption(transport, &shared.metrics, closing.clone());
        let mut quic: Vec<Task> = Vec::new();
        for address in &listen.dot {
            let (listeners, dot) = (
                self.bind("dot", address.0, |address| bind_only_tcp(address, workers))?,
                encryption(Transport::Dot)?,
            );
            for (tasks, tcp) in tasks.iter_mut().zip(listeners) {
                tasks.push(Box::pin(serve_dot(
                    tcp,
                    dot.clone(),
                    Responder::new(&shared, Transport::Dot),
                )));
            }
        }
        for address in &listen.doh {
            let (udp, tcp) =
                self.bind("doh", address.0, |address| bind_udp_and_tcp(address, 1, workers))?;
            let doh = encryption(Transport::Doh)?;
            for (tasks, tcp) in tasks.iter_mut().zip(tcp) {
                tasks.push(Box::pin(serve_doh(
                    tcp,
                    doh.clone(),
                    Responder::new(&shared, Transport::Doh),
                )));
            }
            for udp in udp {
                quic.push(Box::pin(serve_doh3(
                    udp,
                    encryption(Transport::Doh3)?,
                    Responder::new(&shared, Transport::Doh3),
                )));
            }
        }
        for address in &listen.doq {
            for udp in self.bind("doq", address.0, |address| bind_only_udp(address, 1))? {
                quic.push(Box::pin(serve_doq(
                    udp,
                    encryption(Transport::Doq)?,
                    Responder::new(&shared, Transport::Doq),
                )));
            }
        }
        for (task, worker) in quic.into_iter().zip((0..workers).cycle()) {
            tasks[worker].push(task);
        }
        Ok(())
    }

    fn bind<T>(
        &mut self,
        key: &'static str,
        address: SocketAddr,
        bind: impl FnOnce(SocketAddr) -> Bound<T>,
    ) -> Result<T, StartError> {
        let (bound, sockets) = bind(address).map_err(|source| StartError::Bind {
            setting: format!("[listen] {key}"),
            address,
            source,
        })?;
        self.addresses.push((key, bound));
        Ok(sockets)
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

    /// Forgets all that it has learned.
    pub fn flush(&self) {
        self.shared.resolver().flush(&Name::root());
    }

    /// Its counters, as they are now.
    pub fn counters(&self) -> Snapshot {
        self.shared.metrics.snapshot()
    }

    /// Gives waiting queries a moment to finish, saves the cache, and stops.
    pub fn stop(self) {
        self.workers.phase.send_replace(Phase::Draining);
        let deadline = Instant::now() + GRACE;
        while self.shared.waiting.occupied() > 0 && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(10));
        }
        thread::sleep(LAST_PACKETS);
        self.closing.send_replace(());
        self.keeper.save_cache();
        thread::sleep(LAST_PACKETS);
    }
}

/// Sockets, and the address that they got.
type Bound<T> = io::Result<(SocketAddr, T)>;

fn bind_only_tcp(address: SocketAddr, count: usize) -> Bound<Vec<TcpListener>> {
    let listeners = bind_tcp(address, count)?;
    Ok((listeners[0].local_addr()?, listeners))
}

fn bind_only_udp(address: SocketAddr, count: usize) -> Bound<Vec<UdpSocket>> {
    let sockets = bind_udp(address, count)?;
    Ok((sockets[0].local_addr()?, sockets))
}
