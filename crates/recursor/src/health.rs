//! How fast each server is, and which have gone silent.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use pqdns_cache::{Store, failure_hold};
use pqdns_wire::{Name, RrType};
use tokio::time::Instant;

use crate::cookies::Jar;
use crate::spelling::Spelling;

const FIRST_TIMEOUT: Duration = Duration::from_millis(400);
const MIN_TIMEOUT: Duration = Duration::from_millis(250);
const MAX_TIMEOUT: Duration = Duration::from_millis(3000);

/// After this long a server is forgotten, and so measured afresh.
const MEMORY: Duration = Duration::from_secs(900);

/// Silences in a row after which a server, or a whole address family, is taken to be down.
const STRIKES: u8 = 3;
const MAX_SILENCES: usize = 4;

/// Added to the rank for a fault, and halved by each good reply.
const PENALTY: Duration = Duration::from_millis(500);

/// After a forged reply, its server is asked over TCP for this long.
const FORGERY_TIME: Duration = Duration::from_secs(300);

/// A zone and a query type. Silence is held against a server for one topic alone, since some drop
/// HTTPS queries, or those for zones that they lack, and answer the rest.
pub(crate) type Topic = (Name, RrType);

#[derive(Default)]
struct Server {
    /// Smoothed round-trip time and its variation (RFC 6298).
    rtt: Option<(Duration, Duration)>,
    /// Timeouts since the last reply. Each doubles the next timeout.
    timeouts: u8,
    last_timeout: Option<Instant>,
    penalty: Duration,
    silences: Vec<Silence>,
    tcp_failed: bool,
    cookies: Jar,
    spelling: Spelling,
    last_forgery: Option<Instant>,
}

struct Silence {
    topic: Topic,
    count: u8,
    last: Instant,
}

pub(crate) struct Health {
    servers: Store<Arc<Mutex<Server>>>,
    /// Failures in a row over IPv4 and over IPv6. Many homes have an IPv6 route that leads nowhere.
    family_failures: [AtomicU8; 2],
    /// The smoothed round trip to all servers, in microseconds.
    typical_rtt: AtomicU64,
}

impl Health {
    pub(crate) fn new(capacity: usize) -> Self {
        Self {
            servers: Store::new(capacity),
            family_failures: Default::default(),
            typical_rtt: AtomicU64::new(0),
        }
    }

    /// Lower is better. A server never tried comes first, so that it gets measured.
    /// `None` while the server is held down for this topic (RFC 9520 section 3.2).
    pub(crate) fn rank(&self, address: IpAddr, topic: &Topic, now: Instant) -> Option<Duration> {
        let family =
            if self.family_is_down(address.is_ipv6()) { MAX_TIMEOUT } else { Duration::ZERO };
        let rank = self.read(address, now, |server| {
            let holds = |silence: &Silence| {
                let extra = silence.count.checked_sub(STRIKES);
                silence.topic == *topic
                    && extra.is_some_and(|extra| now < silence.last + failure_hold(extra))
            };
            (!server.silences.iter().any(holds))
                .then(|| server.rtt.unwrap_or_default().0 + server.penalty)
        });
        Some(family + rank?)
    }

    pub(crate) fn family_is_down(&self, ipv6: bool) -> bool {
        self.family_failures[usize::from(ipv6)].load(Relaxed) >= STRIKES
    }

    pub(crate) fn timeout(&self, address: IpAddr, now: Instant) -> Duration {
        // On a satellite link every server is slow, and the first sign of that is silence.
        let typical = Duration::from_micros(self.typical_rtt.load(Relaxed));
        let first = (FIRST_TIMEOUT * if self.family(address).load(Relaxed) > 0 { 2 } else { 1 })
            .max(2 * typical);
        self.read(address, now, |server| {
            let base =
                server.rtt.map_or(first, |(rtt, variation)| (rtt + 4 * variation).max(rtt * 3 / 2));
            (base.max(MIN_TIMEOUT) * (1 << server.timeouts.min(4))).min(MAX_TIMEOUT)
        })
    }

    pub(crate) fn replied(&self, address: IpAddr, topic: &Topic, sample: Duration) {
        self.family(address).store(0, Relaxed);
        let (typical, micros) = (self.typical_rtt.load(Relaxed), sample.as_micros() as u64);
        self.typical_rtt
            .store(if typical == 0 { micros } else { (7 * typical + micros) / 8 }, Relaxed);
        self.update(address, |server| {
            server.rtt = Some(server.rtt.map_or((sample, sample / 2), |(rtt, variation)| {
                ((7 * rtt + sample) / 8, (3 * variation + rtt.abs_diff(sample)) / 4)
            }));
            server.timeouts = 0;
            server.penalty /= 2;
            server.silences.retain(|silence| silence.topic != *topic);
        });
    }

    /// Queries that were in flight together count as one silence, so a burst of loss is not death.
    pub(crate) fn timed_out(&self, address: IpAddr, topic: &Topic, sent: Instant) {
        let now = Instant::now();
        self.unreachable(address);
        self.update(address, |server| {
            if server.last_timeout.is_some_and(|last| sent < last) {
                return;
            }
            (server.timeouts, server.last_timeout) = (server.timeouts.saturating_add(1), Some(now));
            let earlier = server.silences.extract_if(.., |silence| silence.topic == *topic).next();
            let count = earlier.map_or(1, |silence| silence.count.saturating_add(1));
            server.silences.truncate(MAX_SILENCES - 1);
            server.silences.insert(0, Silence { topic: topic.clone(), count, last: now });
        });
    }

    /// Whether TCP is worth trying before UDP has shown it to be needed.
    pub(crate) fn takes_tcp(&self, address: IpAddr) -> bool {
        self.read(address, Instant::now(), |server| !server.tcp_failed)
    }

    pub(crate) fn with_cookies<R>(&self, address: IpAddr, act: impl FnOnce(&mut Jar) -> R) -> R {
        self.update(address, |server| act(&mut server.cookies))
    }

    pub(crate) fn with_spelling<R>(
        &self,
        address: IpAddr,
        act: impl FnOnce(&mut Spelling) -> R,
    ) -> R {
        self.update(address, |server| act(&mut server.spelling))
    }

    pub(crate) fn note_forgery(&self, address: IpAddr) {
        let now = Instant::now();
        let earlier = self.update(address, |server| server.last_forgery.replace(now));
        if earlier.is_none_or(|last| now >= last + FORGERY_TIME) {
            tracing::debug!(server = %address, "a reply seems forged, so the server is asked over TCP");
        }
    }

    pub(crate) fn is_being_forged(&self, address: IpAddr) -> bool {
        let now = Instant::now();
        self.read(address, now, |server| {
            server.last_forgery.is_some_and(|last| now < last + FORGERY_TIME)
        })
    }

    pub(crate) fn adopt(&self, other: &Self) {
        self.servers.adopt(&other.servers);
    }

    pub(crate) fn note_tcp(&self, address: IpAddr, worked: bool) {
        self.update(address, |server| server.tcp_failed = !worked);
    }

    pub(crate) fn unreachable(&self, address: IpAddr) {
        let _ =
            self.family(address).try_update(Relaxed, Relaxed, |failures| failures.checked_add(1));
        self.misbehaved(address);
    }

    /// Moves a server down the order. It is still asked when others fail.
    pub(crate) fn misbehaved(&self, address: IpAddr) {
        self.update(address, |server| server.penalty = (server.penalty + PENALTY).min(4 * PENALTY));
    }

    fn family(&self, address: IpAddr) -> &AtomicU8 {
        &self.family_failures[usize::from(address.is_ipv6())]
    }

    fn read<R>(&self, address: IpAddr, now: Instant, read: impl Fn(&Server) -> R) -> R {
        let known = self.servers.read(&key(address), now, |server| read(&server.lock()));
        known.unwrap_or_else(|| read(&Server::default()))
    }

    fn update<R>(&self, address: IpAddr, update: impl FnOnce(&mut Server) -> R) -> R {
        let now = Instant::now();
        let server = self.servers.get(&key(address), now).unwrap_or_else(|| {
            let (server, bytes) =
                (Arc::default(), size_of::<Server>() + MAX_SILENCES * size_of::<Silence>());
            self.servers.insert(&key(address), Arc::clone(&server), bytes, now + MEMORY);
            server
        });
        update(&mut server.lock())
    }
}

fn key(address: IpAddr) -> [u8; 16] {
    match address {
        IpAddr::V4(v4) => v4.to_ipv6_mapped().octets(),
        IpAddr::V6(v6) => v6.octets(),
    }
}
