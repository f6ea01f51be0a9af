//! Binds the listeners and runs one worker on each core.

use std::io;
use std::net::{SocketAddr, TcpListener, UdpSocket};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use pqdns_metrics::Metrics;
use pqdns_resolver::{Environment, Resolver};
use pqdns_transport::{bind_tcp, bind_udp, serve_tcp, serve_udp};
use tokio::sync::watch;

use crate::responder::{Responder, Shared, Transport};
use crate::{Config, admin};

/// How long a stop waits for queries that are being resolved.
const GRACE: Duration = Duration::from_secs(1);

/// Why the daemon could not start.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum StartError {
    #[error("cannot listen on {address} for [listen] {key}: {source}{}", advice(source, *address))]
    Bind { key: &'static str, address: SocketAddr, source: io::Error },
    #[error("cannot start: {0}")]
    System(#[from] io::Error),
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

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    Serving,
    Draining,
    Stopped,
}

/// A listener's loop, not yet on a runtime.
pub(crate) type Task = BoxFuture<'static, io::Result<()>>;

/// Threads that each run some tasks on a runtime of their own, until this is dropped.
pub(crate) struct Workers {
    phase: watch::Sender<Phase>,
    threads: Vec<JoinHandle<()>>,
}

impl Workers {
    pub(crate) fn new() -> Self {
        Self { phase: watch::Sender::new(Phase::Serving), threads: Vec::new() }
    }

    pub(crate) fn spawn(&mut self, name: String, tasks: Vec<Task>) -> io::Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        for task in tasks {
            runtime.spawn(async {
                task.await.inspect_err(|error| tracing::error!(%error, "a listener failed"))
            });
        }
        let mut phase = self.phase.subscribe();
        let run = move || drop(runtime.block_on(phase.wait_for(|&phase| phase == Phase::Stopped)));
        self.threads.push(thread::Builder::new().name(name).spawn(run)?);
        Ok(())
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.phase.send_replace(Phase::Stopped);
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}

/// A running resolver. Dropping it stops it at once.
pub struct Server {
    workers: Workers,
    shared: Arc<Shared>,
    addresses: Vec<(&'static str, SocketAddr)>,
}

impl Server {
    /// Binds every listener and starts the workers.
    pub fn start(config: Config, environment: Environment) -> Result<Self, StartError> {
        let metrics = Metrics::default();
        let resolver = Resolver::new(config.resolver, environment, metrics.verifications().clone());
        let shared =
            Arc::new(Shared { resolver, access: config.access, waiting: Arc::default(), metrics });
        let mut server =
            Self { workers: Workers::new(), shared: shared.clone(), addresses: Vec::new() };
        let mut tasks: Vec<Vec<Task>> = (0..config.threads).map(|_| Vec::new()).collect();

        for address in &config.listen.dns {
            let (udp, tcp) = server
                .bind("dns", address.0, |address| bind_udp_and_tcp(address, config.threads))?;
            for ((tasks, udp), tcp) in tasks.iter_mut().zip(udp).zip(tcp) {
                tasks.push(Box::pin(serve_udp(udp, Responder::new(&shared, Transport::Udp))));
                tasks.push(Box::pin(serve_tcp(tcp, Responder::new(&shared, Transport::Tcp))));
            }
        }
        let admin = config
            .listen
            .admin
            .map(|address| server.bind("admin", address.0, |address| bind_only_tcp(address, 1)));
        let admin = admin.transpose()?;

        for (index, tasks) in tasks.into_iter().enumerate() {
            server.workers.spawn(format!("worker-{index}"), tasks)?;
        }
        for listener in admin.into_iter().flatten() {
            let task = admin::serve(listener, shared.clone(), server.workers.phase.subscribe());
            server.workers.spawn("admin".into(), vec![Box::pin(task)])?;
        }
        Ok(server)
    }

    fn bind<T>(
        &mut self,
        key: &'static str,
        address: SocketAddr,
        bind: impl FnOnce(SocketAddr) -> Bound<T>,
    ) -> Result<T, StartError> {
        let (bound, sockets) =
            bind(address).map_err(|source| StartError::Bind { key, address, source })?;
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

    /// Gives waiting queries a moment to finish, and stops.
    pub fn stop(self) {
        self.workers.phase.send_replace(Phase::Draining);
        let deadline = Instant::now() + GRACE;
        while !self.shared.waiting.is_empty() && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(10));
        }
    }
}

/// Sockets, and the address that they got.
type Bound<T> = io::Result<(SocketAddr, T)>;

fn bind_only_tcp(address: SocketAddr, count: usize) -> Bound<Vec<TcpListener>> {
    let listeners = bind_tcp(address, count)?;
    Ok((listeners[0].local_addr()?, listeners))
}

/// UDP comes first, so that whoever waits for the TCP port to open loses no datagram. For port 0,
/// the port that UDP gets may be taken for TCP, so it tries a few.
pub(crate) fn bind_udp_and_tcp(
    address: SocketAddr,
    count: usize,
) -> Bound<(Vec<UdpSocket>, Vec<TcpListener>)> {
    let attempt = || {
        let udp = bind_udp(address, count)?;
        let address = udp[0].local_addr()?;
        Ok((address, (udp, bind_tcp(address, count)?)))
    };
    let retries = if address.port() == 0 { 8 } else { 0 };
    (0..retries).fold(attempt(), |result, _| result.or_else(|_: io::Error| attempt()))
}
