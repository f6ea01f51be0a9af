//! Stands before an authoritative server, and gives it QBF or ARRF.

use std::io::ErrorKind;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use pqdns_host::{Task, Workers};
use pqdns_transport::{
    Client, Fetcher, Handler, Outcome, Peers, Splitter, bind_udp_and_tcp, client, serve_tcp,
    serve_udp_splitting,
};
use pqdns_wire::{ExtendedError, Flags, InfoCode, Query, Rcode, ReplyHead, RrType, UDP_PAYLOAD};
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};

use crate::StartError;

/// The server is expected to be on the same host or network.
const PATIENCE: Duration = Duration::from_secs(2);

/// The server is on this host or next to it.
const UDP_PATIENCE: Duration = Duration::from_millis(500);

/// Queries that wait for the server. Each may hold a socket.
const MAX_WAITING: usize = 4096;

/// IXFR and AXFR.
const TRANSFERS: [RrType; 2] = [RrType(251), RrType(252)];

/// What a shim is told.
pub struct ShimSettings {
    /// Where it takes UDP and TCP.
    pub listen: Vec<SocketAddr>,
    /// The authoritative server.
    pub server: SocketAddr,
    /// Who gets fragments. Everyone else gets the server's own replies.
    pub peers: Peers,
    /// The number of workers.
    pub threads: usize,
}

/// A running shim. Dropping it stops it.
pub struct Shim {
    addresses: Vec<SocketAddr>,
    _workers: Workers,
}

impl Shim {
    /// Binds its addresses and starts its workers.
    pub fn start(settings: &ShimSettings) -> Result<Self, StartError> {
        let backend = Arc::new(Backend {
            server: settings.server,
            fetcher: Fetcher::default(),
            places: Arc::new(Semaphore::new(MAX_WAITING)),
        });
        let relay = |way| Arc::new(Relay { backend: backend.clone(), way });
        let splitter =
            Splitter::new(settings.peers.clone(), relay(Way::UdpThenTcp), Default::default());
        let threads = settings.threads.max(1);
        let mut tasks: Vec<Vec<Task>> = (0..threads).map(|_| Vec::new()).collect();
        let mut addresses = Vec::new();
        for &address in &settings.listen {
            let (bound, (udp, tcp)) =
                bind_udp_and_tcp(address, threads, threads).map_err(|source| StartError::Bind {
                    setting: "--listen".into(),
                    address,
                    source,
                })?;
            addresses.push(bound);
            for ((tasks, udp), tcp) in tasks.iter_mut().zip(udp).zip(tcp) {
                tasks.push(Box::pin(serve_udp_splitting(
                    udp,
                    relay(Way::Udp),
                    Some(splitter.clone()),
                )));
                tasks.push(Box::pin(serve_tcp(tcp, relay(Way::Tcp))));
            }
        }
        let mut workers = Workers::default();
        for (index, tasks) in tasks.into_iter().enumerate() {
            workers.spawn(format!("worker-{index}"), tasks)?;
        }
        Ok(Self { addresses, _workers: workers })
    }

    /// Its addresses, with the ports that they really have.
    pub fn addresses(&self) -> &[SocketAddr] {
        &self.addresses
    }
}

struct Backend {
    server: SocketAddr,
    fetcher: Fetcher,
    places: Arc<Semaphore>,
}

#[derive(Clone, Copy)]
enum Way {
    Udp,
    Tcp,
    /// For peers. A server leaves out optional records to fit a datagram, which beats fragments.
    UdpThenTcp,
}

struct Relay {
    backend: Arc<Backend>,
    way: Way,
}

impl Handler for Relay {
    /// The server sees our address for every client, so what it would allow by address is not
    /// passed on: transfers here, and updates and NOTIFY by the parser.
    fn handle(&self, request: &[u8], _: Client, _: Instant, out: &mut Vec<u8>) -> Outcome {
        let query = match Query::parse(request) {
            Ok(query) => query,
            Err(None) => return Outcome::Ignored,
            Err(Some(rejected)) => {
                rejected.write_reply(out);
                return Outcome::Answered;
            }
        };
        let (rcode, code, text) = match self.backend.places.clone().try_acquire_owned() {
            _ if TRANSFERS.contains(&query.rtype()) => {
                (Rcode::REFUSED, InfoCode::NOT_SUPPORTED, "transfer from the server itself")
            }
            Err(_) => (Rcode::SERVFAIL, InfoCode::OTHER, "the shim is overloaded"),
            Ok(place) => {
                let backend = self.backend.clone();
                let way = self.way;
                let request = request.to_vec();
                let reply = async move {
                    let _place = place;
                    backend.relay(way, &request).await
                };
                return Outcome::Pending(Box::pin(reply), None);
            }
        };
        decline(&query, rcode, ExtendedError::new(code, text), out);
        Outcome::Answered
    }
}

impl Backend {
    async fn relay(&self, way: Way, request: &[u8]) -> Option<Vec<u8>> {
        // The server may recurse for its own host, which we would make the whole Internet.
        let asked = Flags::of(request);
        let mut query = request.to_vec();
        asked.without(Flags::RD).write_to(&mut query);
        let result = match way {
            Way::Udp => timeout(UDP_PATIENCE, client::over_udp(self.server, query.clone()))
                .await
                .unwrap_or_else(|elapsed| Err(elapsed.into())),
            Way::Tcp => self.fetcher.over_tcp(self.server, &query, PATIENCE).await,
            Way::UdpThenTcp => self.fetcher.fetch(self.server, &query, 0, UDP_PATIENCE).await,
        };
        let mut reply = Vec::new();
        match result {
            Ok(answer) => {
                reply.extend(request[..2].iter().chain(&answer[2..]));
                if asked.has(Flags::RD) {
                    (Flags::of(&reply).without(Flags::RA) | Flags::RD).write_to(&mut reply);
                }
            }
            // Its rate limit sees all our clients as one, and applies only to UDP.
            Err(error) if error.kind() == ErrorKind::TimedOut && !matches!(way, Way::Tcp) => {
                let head = ReplyHead { rcode: Rcode::NOERROR, authentic: false, error: None };
                Query::parse(request).ok()?.write_empty_reply(head, UDP_PAYLOAD.into(), &mut reply);
                (Flags::of(&reply).without(Flags::RA) | Flags::TC).write_to(&mut reply);
            }
            Err(error) => {
                let text = format!("the server behind the shim: {}", error.kind());
                let error = ExtendedError::new(InfoCode::NETWORK_ERROR, text);
                decline(&Query::parse(request).ok()?, Rcode::SERVFAIL, error, &mut reply);
            }
        }
        Some(reply)
    }
}

fn decline(query: &Query, rcode: Rcode, error: ExtendedError, out: &mut Vec<u8>) {
    let start = out.len();
    query.write_empty_reply(
        ReplyHead { rcode, authentic: false, error: Some(&error) },
        query.udp_limit(),
        out,
    );
    Flags::of(&out[start..]).without(Flags::RA).write_to(&mut out[start..]);
}
