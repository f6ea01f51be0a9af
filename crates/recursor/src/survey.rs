//! Tries each way to the outside by itself, without the fallbacks that would hide a fault.

use std::collections::HashSet;
use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{BoxFuture, join_all, select_ok};
use pqdns_wire::{Edns, Flags, Message, Name, Question, RrType};
use tokio::time::{sleep, timeout};

use crate::forward::{Family, Peer, Route};
use crate::interception::{is_from_resolver, roots};
use crate::iterate::Lookup;
use crate::{Budget, Protocol, Recursor, Upstream};

const PATIENCE: Duration = Duration::from_secs(3);

/// A datagram is sent this often, so that one loss is not taken for a fault.
const TRIES: u32 = 3;
const TRY_INTERVAL: Duration = Duration::from_millis(600);

/// Where a [`Path`] leads.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Destination {
    /// The root servers, over IPv6 or else IPv4.
    Roots {
        /// Which family.
        ipv6: bool,
    },
    /// An upstream, as the configuration names it.
    Upstream(String),
}

/// What came back over one transport from one destination.
#[derive(Debug)]
#[non_exhaustive]
pub struct Path {
    /// Where it leads.
    pub destination: Destination,
    /// The label of its transport.
    pub transport: &'static str,
    /// Whether this is TCP to a destination that is first asked over UDP.
    pub is_fallback: bool,
    /// The zone that was asked about.
    pub zone: Name,
    /// The reply to a question for its SOA, without EDNS and so small.
    pub small: io::Result<Message>,
    /// For the root, the reply to a question for its keys and their signatures.
    pub keys: Option<io::Result<Message>>,
}

impl Path {
    /// Whether a resolver has answered in the root servers' place.
    pub fn is_intercepted(&self) -> bool {
        matches!(self.destination, Destination::Roots { .. })
            && self.small.as_ref().is_ok_and(is_from_resolver)
    }
}

impl Recursor {
    /// Tries every upstream, and the root servers unless all names are forwarded.
    pub async fn survey(self: &Arc<Self>) -> Vec<Path> {
        let recurses = self.routes.rule(&Name::root()).is_none();
        let families = [Family::Ipv4, Family::Ipv6].into_iter().filter(|_| recurses);
        let ways =
            families.flat_map(|family| [Protocol::Udp, Protocol::Tcp].map(|way| (family, way)));
        let to_roots = join_all(ways.map(|(family, protocol)| self.survey_roots(family, protocol)));
        let mut routes: Vec<_> = self.routes.rules().collect();
        routes.sort_by_key(|route| &route.zone);
        let mut seen = HashSet::new();
        let mut to_upstreams = Vec::new();
        for route in routes {
            for peer in route.peers.iter().filter(|peer| seen.insert(&peer.label)) {
                to_upstreams.push(self.survey_upstream(route, peer));
            }
        }
        let (to_roots, to_upstreams) = tokio::join!(to_roots, join_all(to_upstreams));
        to_roots.into_iter().flatten().chain(to_upstreams.into_iter().flatten()).collect()
    }

    async fn survey_roots(&self, family: Family, protocol: Protocol) -> Option<Path> {
        let servers = Some(roots(&self.settings, family)).filter(|servers| !servers.is_empty())?;
        let send = |turn: u32, query| {
            self.network.exchange(servers[turn as usize % servers.len()], protocol, query)
        };
        let destination = Destination::Roots { ipv6: family == Family::Ipv6 };
        let is_fallback = protocol == Protocol::Tcp;
        let transport = if is_fallback { "tcp" } else { "udp" };
        let (small, keys) = ask_both(&Name::root(), send).await;
        Some(Path { destination, transport, is_fallback, zone: Name::root(), small, keys })
    }

    async fn survey_upstream(self: &Arc<Self>, route: &Arc<Route>, peer: &Arc<Peer>) -> Vec<Path> {
        let budget = Budget::start();
        let addresses =
            timeout(PATIENCE, Lookup::new(self, &budget).addresses_of(route, peer)).await;
        let addresses: &[IpAddr] = &addresses.unwrap_or_default();
        let path = async |(upstream, is_fallback): (&dyn Upstream, bool)| {
            let send = |_, query| upstream.exchange(addresses, query, 0);
            let (small, keys) = ask_both(&route.zone, send).await;
            Path {
                destination: Destination::Upstream(peer.label.clone()),
                transport: upstream.transport(),
                is_fallback,
                zone: route.zone.clone(),
                small,
                keys,
            }
        };
        let usual = path((&*peer.upstream, false));
        match peer.upstream.over_tcp() {
            Some(over_tcp) => <[_; 2]>::from(tokio::join!(usual, path((over_tcp, true)))).into(),
            None => vec![usual.await],
        }
    }
}

/// The two replies of a [`Path`]. `send` gets the number of the try, and the query.
async fn ask_both<'a>(
    zone: &Name,
    send: impl Fn(u32, Vec<u8>) -> BoxFuture<'a, io::Result<Vec<u8>>> + Sync,
) -> (io::Result<Message>, Option<io::Result<Message>>) {
    let ask = async |rtype, edns| {
        let question = Question::new(zone.clone(), rtype);
        let query = Message::query(question, Flags::RD | Flags::CD, edns).to_bytes();
        let mut tries: Vec<BoxFuture<_>> = Vec::new();
        for turn in 0..TRIES {
            let reply = send(turn, query.clone());
            tries.push(Box::pin(async move {
                sleep(TRY_INTERVAL * turn).await;
                reply.await
            }));
        }
        let (bytes, _) = timeout(PATIENCE, select_ok(tries)).await??;
        Message::parse_reply(&bytes).map_err(io::Error::other)
    };
    let keys = async {
        if zone.is_root() { Some(ask(RrType::DNSKEY, Some(Edns::new(true))).await) } else { None }
    };
    tokio::join!(ask(RrType::SOA, None), keys)
}
