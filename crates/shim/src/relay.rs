//! Passes each query on to the server.

use std::io::ErrorKind;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use pqdns_metrics::{Metrics, QueryCounters, Source};
use pqdns_transport::{Client, Fetcher, Gate, Handler, Outcome, Transport, client};
use pqdns_wire::{
    ExtendedError, Flags, InfoCode, Query, Rcode, ReplyHead, RrType, UDP_PAYLOAD, pad_reply,
};
use tokio::time::{Instant, timeout};

/// The server is expected to be on the same host or network.
const PATIENCE: Duration = Duration::from_secs(2);
const UDP_PATIENCE: Duration = Duration::from_millis(500);

/// IXFR and AXFR.
const TRANSFERS: [RrType; 2] = [RrType(251), RrType(252)];

pub(crate) struct Backend {
    server: SocketAddr,
    fetcher: Fetcher,
    gate: Arc<Gate>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    Udp,
    Tcp,
    /// For peers. A server leaves out optional records to fit a datagram, which beats fragments.
    UdpThenTcp,
}

/// Answers for one listener on one worker.
#[derive(Clone)]
pub(crate) struct Relay {
    backend: Arc<Backend>,
    transport: Transport,
    way: Way,
    counters: Arc<QueryCounters>,
}

impl Relay {
    pub(crate) fn new(
        backend: &Arc<Backend>,
        transport: Transport,
        metrics: &Metrics,
    ) -> Arc<Self> {
        let way = if transport == Transport::Udp { Way::Udp } else { Way::Tcp };
        let counters = metrics.query_counters(transport.label());
        Arc::new(Self { backend: backend.clone(), transport, way, counters })
    }

    /// Gives whole answers to queries over UDP, for a splitter to cut up.
    pub(crate) fn for_fragments(backend: &Arc<Backend>, metrics: &Metrics) -> Arc<Self> {
        let plain = Self::new(backend, Transport::Udp, metrics);
        Arc::new(Self { way: Way::UdpThenTcp, ..Arc::unwrap_or_clone(plain) })
    }

    /// Counts `reply`, and fits it to its transport. `None` if the rate limit leaves nothing of it.
    fn finish(&self, request: &[u8], client: Client, mut reply: Vec<u8>) -> Option<Vec<u8>> {
        self.counters.count((reply.get(3)? & 0xf).into(), None, client.post_quantum);
        let is_padded = || Query::parse(request).is_ok_and(|query| query.is_padded());
        if self.transport == Transport::Doq || self.transport.is_encrypted() && is_padded() {
            pad_reply(&mut reply);
        }
        match self.way {
            Way::Udp => self.backend.gate.limit_reply(request, client.address.ip(), reply),
            Way::Tcp | Way::UdpThenTcp => Some(reply),
        }
    }
}

impl Handler for Relay {
    /// The server sees our address for every client, so what it would allow by address is not
    /// passed on: transfers here, and updates and NOTIFY by the parser.
    fn handle(&self, request: &[u8], client: Client, now: Instant, out: &mut Vec<u8>) -> Outcome {
        let mut reply = Vec::new();
        match Query::parse(request) {
            Err(None) => return Outcome::Ignored,
            Err(Some(rejected)) => drop(rejected.write_reply(&mut reply)),
            Ok(query) if TRANSFERS.contains(&query.rtype()) => {
                let error =
                    ExtendedError::new(InfoCode::NOT_SUPPORTED, "transfer from the server itself");
                decline(&query, Rcode::REFUSED, error, &mut reply);
            }
            Ok(_) if let Some(ticket) = self.backend.gate.query(client.address.ip()) => {
                let relay = self.clone();
                let request = request.to_vec();
                let reply = async move {
                    let reply = relay.backend.relay(relay.way, &request).await?;
                    drop(ticket);
                    relay.counters.observe(Source::Upstream, now.elapsed(), 1);
                    relay.finish(&request, client, reply)
                };
                return Outcome::Pending(Box::pin(reply), None);
            }
            Ok(query) => {
                let error = ExtendedError::new(InfoCode::OTHER, "the shim is overloaded");
                decline(&query, Rcode::SERVFAIL, error, &mut reply);
            }
        }
        let Some(reply) = self.finish(request, client, reply) else { return Outcome::Ignored };
        out.extend(reply);
        Outcome::Answered
    }

    fn gate(&self) -> Arc<Gate> {
        self.backend.gate.clone()
    }
}

impl Backend {
    pub(crate) fn new(server: SocketAddr, gate: Arc<Gate>) -> Arc<Self> {
        Arc::new(Self { server, fetcher: Fetcher::default(), gate })
    }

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
            Err(error) if error.kind() == ErrorKind::TimedOut && way != Way::Tcp => {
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
