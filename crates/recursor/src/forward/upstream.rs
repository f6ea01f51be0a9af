//! An upstream resolver, and what is known of its health.

use std::fmt::Display;
use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use pqdns_wire::{Exposure, Name};
use tokio::time::Instant;

use crate::ladder::Quirks;

/// Failures in a row after which an upstream is down.
const STRIKES: u8 = 2;

/// An upstream that has had no query for this long gets a health check.
const CHECK_WHEN_UP: Duration = Duration::from_secs(30);
const CHECK_WHEN_DOWN: Duration = Duration::from_secs(5);

/// How long an upstream has before the next is asked as well. Its time includes its own recursion.
const FIRST_HEAD_START: Duration = Duration::from_millis(400);
const MIN_HEAD_START: Duration = Duration::from_millis(150);
const MAX_HEAD_START: Duration = Duration::from_millis(1000);

/// A resolver that questions can be sent on to. It is shown by its address.
pub trait Upstream: Display + Send + Sync {
    /// The name whose addresses [`Self::exchange`] needs, unless it has an address of its own.
    fn host_name(&self) -> Option<&Name>;

    /// How it is reached, for metrics.
    fn transport(&self) -> &'static str;

    /// Whether queries to it are encrypted.
    fn is_encrypted(&self) -> bool;

    /// That of its latest connection. `None` if it is encrypted and has none, so nothing was sent.
    fn exposure(&self) -> Option<Exposure> {
        Some(if self.is_encrypted() { Exposure::Classical } else { Exposure::Clear })
    }

    /// Whether a query to it can be lost, so that sending it again helps.
    fn is_lossy(&self) -> bool;

    /// Whether its queries go in plain datagrams, which a cookie and random case protect.
    fn takes_cookies(&self) -> bool {
        self.is_lossy()
    }

    /// The same resolver over TCP, if this one is reached by datagrams.
    fn over_tcp(&self) -> Option<&dyn Upstream> {
        None
    }

    /// If its certificate was last refused for starting in the future: the same resolver, with that
    /// forgiven. Only a time server's name is asked there.
    fn despite_the_clock(&self) -> Option<Arc<dyn Upstream>> {
        None
    }

    /// Asks `query`, and gives up by itself within a few seconds. `expected` is a guess at the
    /// length of the reply. The error `ResourceBusy` says that it is up, and slow with this name.
    fn exchange<'a>(
        &'a self,
        addresses: &'a [IpAddr],
        query: Vec<u8>,
        expected: usize,
    ) -> BoxFuture<'a, io::Result<Vec<u8>>>;
}

pub(crate) struct Peer {
    pub(crate) upstream: Arc<dyn Upstream>,
    pub(crate) label: String,
    pub(super) quirks: Mutex<Quirks>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    rtt: Option<Duration>,
    failures: u8,
    last_used: Option<Instant>,
    last_lookup: Option<Instant>,
    /// Those of its host name.
    addresses: Arc<[IpAddr]>,
}

impl Peer {
    pub(crate) fn new(upstream: &Arc<dyn Upstream>) -> Arc<Self> {
        Arc::new(Self {
            upstream: upstream.clone(),
            label: upstream.to_string(),
            quirks: Mutex::default(),
            state: Mutex::default(),
        })
    }

    pub(crate) fn is_down(&self) -> bool {
        self.state.lock().failures >= STRIKES
    }

    /// Lower is better. A plain upstream comes after every encrypted one that is up.
    pub(crate) fn rank(&self) -> impl Ord + use<> {
        let state = self.state.lock();
        (
            state.failures >= STRIKES,
            !self.upstream.is_encrypted(),
            state.failures,
            state.rtt.unwrap_or(Duration::MAX),
        )
    }

    pub(crate) fn head_start(&self) -> Duration {
        self.state
            .lock()
            .rtt
            .map_or(FIRST_HEAD_START, |rtt| (3 * rtt).clamp(MIN_HEAD_START, MAX_HEAD_START))
    }

    /// The addresses to reach it at, or `None` if its name must be looked up first.
    pub(crate) fn addresses(&self) -> Option<Arc<[IpAddr]>> {
        let state = self.state.lock();
        let is_known = !state.addresses.is_empty() || self.upstream.host_name().is_none();
        is_known.then(|| state.addresses.clone())
    }

    /// Whether it is down and its name is due to be looked up again, which the caller must then do.
    pub(crate) fn claim_lookup(&self, now: Instant) -> bool {
        let mut state = self.state.lock();
        let due = state.failures >= STRIKES
            && self.upstream.host_name().is_some()
            && state.last_lookup.is_none_or(|last| now >= last + CHECK_WHEN_DOWN);
        state.last_lookup = due.then_some(now).or(state.last_lookup);
        due
    }

    /// An empty result keeps the old addresses, which are better than none.
    pub(crate) fn update_addresses(&self, found: Vec<IpAddr>) -> Arc<[IpAddr]> {
        let mut state = self.state.lock();
        if !found.is_empty() {
            state.addresses = found.into();
        }
        state.addresses.clone()
    }

    /// Whether it is due for a health check, which the caller must then make.
    pub(crate) fn claim_check(&self, now: Instant) -> bool {
        let mut state = self.state.lock();
        let interval = if state.failures == 0 { CHECK_WHEN_UP } else { CHECK_WHEN_DOWN };
        let due = state.last_used.is_none_or(|last| now >= last + interval);
        if due {
            state.last_used = Some(now);
        }
        due
    }

    pub(crate) fn answered(&self, sample: Duration) {
        let mut state = self.state.lock();
        state.rtt = Some(state.rtt.map_or(sample, |rtt| (3 * rtt + sample) / 4));
        state.last_used = Some(Instant::now());
        if std::mem::take(&mut state.failures) >= STRIKES {
            tracing::info!(upstream = %self.upstream, "an upstream is back");
        }
    }

    /// Another upstream answered first. This one would have taken at least `waited`.
    pub(crate) fn overtaken(&self, waited: Duration) {
        let mut state = self.state.lock();
        state.rtt = state.rtt.max(Some(waited));
    }

    pub(crate) fn failed(&self, cause: &str) {
        let mut state = self.state.lock();
        state.failures = state.failures.saturating_add(1);
        if state.failures == STRIKES {
            tracing::warn!(upstream = %self.upstream, cause, "an upstream is down");
        }
    }
}
