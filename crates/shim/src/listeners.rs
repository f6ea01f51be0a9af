//! Opens a shim's ports, and serves them.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use pqdns_cache::Limit;
use pqdns_host::{Inherited, Sockets, Task, Workers};
use pqdns_metrics::Metrics;
use pqdns_policy::AccessList;
use pqdns_tls::{CertificateName, Identity, Origin, Policy, PostQuantum, ServerTls, TlsError};
use pqdns_transport::{
    Encryption, Gate, Limits, Splitter, Transport, serve_doq, serve_dot, serve_tcp,
    serve_udp_splitting,
};
use tokio::sync::watch;

use crate::relay::{Backend, Relay};
use crate::{Settings, Shim, ShimError};

/// Queries that wait for the server. Each may hold a socket.
const WAITING: Limit = Limit { in_all: 4096, per_client: 1024 };

const CERTIFICATE_INTERVAL: Duration = Duration::from_secs(5);

/// A shim that has its ports and its keys, and reads nothing yet.
pub struct Bound {
    settings: Settings,
    sockets: Vec<(Service, Sockets)>,
    /// `None` if no listener is encrypted.
    identity: Option<Arc<Identity>>,
}

#[derive(Clone, Copy)]
enum Service {
    Plain,
    Dot,
    Doq,
    Metrics,
}

impl Service {
    fn key(self) -> &'static str {
        ["listen", "dot", "doq", "metrics"][self as usize]
    }

    fn bind(self, address: SocketAddr, workers: usize) -> Result<Sockets, ShimError> {
        let (udp, tcp) = match self {
            Self::Plain => (workers, workers),
            Self::Dot => (0, workers),
            Self::Doq => (1, 0),
            Self::Metrics => (0, 1),
        };
        let sockets = Inherited::default().take_or_bind(address, udp, tcp);
        sockets.map_err(|source| ShimError::Bind { key: self.key(), address, source })
    }
}

impl Bound {
    /// All that needs privileges. It starts no thread.
    pub fn new(mut settings: Settings) -> Result<Self, ShimError> {
        settings.threads = settings.threads.max(1);
        let mut sockets = Vec::new();
        for (service, addresses) in [
            (Service::Plain, &settings.listen[..]),
            (Service::Dot, &settings.dot),
            (Service::Doq, &settings.doq),
            (Service::Metrics, settings.metrics.as_slice()),
        ] {
            for &address in addresses {
                sockets.push((service, service.bind(address, settings.threads)?));
            }
        }
        let is_encrypted = !settings.dot.is_empty() || !settings.doq.is_empty();
        let identity = is_encrypted.then(|| identity(&settings)).transpose()?;
        Ok(Self { settings, sockets, identity })
    }

    /// Starts the workers.
    pub fn start(self) -> Result<Shim, ShimError> {
        let Self { settings, sockets, identity } = self;
        let mut workers = Workers::default();
        let background = |index| workers.spawn_background(format!("background-{index}"));
        let background = (0..settings.threads).map(background).collect::<Result<_, _>>()?;
        let metrics = Arc::new(Metrics::default());
        let gate = Arc::new(Gate::new(limits(&settings), background, metrics.shed().clone()));
        let backend = Backend::new(settings.server, gate.clone());
        let relay = |transport| Relay::new(&backend, transport, &metrics);
        let for_peers = Relay::for_fragments(&backend, &metrics);
        let splitter = Splitter::new(settings.peers, for_peers, metrics.large_answers().clone());
        let open = watch::Sender::new(());
        let encryption = |transport: Transport| {
            let identity =
                identity.clone().ok_or(std::io::Error::other("there is no certificate"))?;
            let policy = Policy::new(PostQuantum::Prefer, None, None)?;
            Ok::<_, ShimError>(Encryption {
                tls: ServerTls::new(&policy, identity, transport.protocols())?,
                handshakes: metrics.handshakes(transport.label()),
                closing: open.subscribe(),
            })
        };

        let mut tasks: Vec<Vec<Task>> = (0..settings.threads).map(|_| Vec::new()).collect();
        let mut upkeep = Vec::<Task>::new();
        let mut addresses = Vec::new();
        for (turn, (service, Sockets { address, udp, tcp, .. })) in sockets.into_iter().enumerate()
        {
            addresses.push((service.key(), address));
            match service {
                Service::Plain => {
                    for ((tasks, udp), tcp) in tasks.iter_mut().zip(udp).zip(tcp) {
                        let splitter = Some(splitter.clone());
                        tasks.push(Box::pin(serve_udp_splitting(
                            udp,
                            relay(Transport::Udp),
                            splitter,
                        )));
                        tasks.push(Box::pin(serve_tcp(tcp, relay(Transport::Tcp))));
                    }
                }
                Service::Dot => {
                    let encryption = encryption(Transport::Dot)?;
                    for (tasks, tcp) in tasks.iter_mut().zip(tcp) {
                        tasks.push(Box::pin(serve_dot(
                            tcp,
                            encryption.clone(),
                            relay(Transport::Dot),
                        )));
                    }
                }
                Service::Doq => {
                    for udp in udp {
                        let serve =
                            serve_doq(udp, encryption(Transport::Doq)?, relay(Transport::Doq));
                        tasks[turn % settings.threads].push(Box::pin(serve));
                    }
                }
                Service::Metrics => {
                    for tcp in tcp {
                        let text = exposition(metrics.clone(), gate.clone());
                        upkeep.push(Box::pin(pqdns_admin::serve_metrics(tcp, text)));
                    }
                }
            }
        }
        upkeep.push(Box::pin(follow_certificates(identity, open)));
        workers.spawn("admin".into(), upkeep)?;
        for (index, tasks) in tasks.into_iter().enumerate() {
            workers.spawn(format!("worker-{index}"), tasks)?;
        }
        Ok(Shim { addresses, _workers: workers })
    }
}

fn identity(settings: &Settings) -> Result<Arc<Identity>, TlsError> {
    let origin = match &settings.certificates[..] {
        [] => Origin::temporary()?,
        files => Origin::Files(files.to_vec()),
    };
    Identity::new(origin, &own_names())
}

/// For a certificate that it makes itself, whose names nobody checks.
fn own_names() -> Vec<CertificateName> {
    Vec::from_iter("localhost".parse())
}

fn limits(settings: &Settings) -> Limits {
    let mut limits = Limits {
        queries: WAITING,
        reply_rate: settings.reply_rate,
        lan: AccessList::default().networks().to_vec(),
        ..Limits::default()
    };
    limits.connections.in_all = pqdns_host::connections_that_fit(limits.connections.in_all);
    limits
}

fn exposition(metrics: Arc<Metrics>, gate: Arc<Gate>) -> impl Fn() -> String + Clone {
    move || {
        metrics.state().set_connections(gate.open_connections());
        metrics.state().set_waiting(gate.waiting_queries());
        metrics.snapshot().to_text()
    }
}

/// QUIC listeners close when `_open` is dropped.
async fn follow_certificates(
    identity: Option<Arc<Identity>>,
    _open: watch::Sender<()>,
) -> std::io::Result<()> {
    loop {
        tokio::time::sleep(CERTIFICATE_INTERVAL).await;
        identity.iter().for_each(|identity| identity.refresh(&own_names()));
    }
}
