//! What all workers share.

use std::net::IpAddr;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use pqdns_journal::Journal;
use pqdns_metrics::Metrics;
use pqdns_policy::{AccessList, CookieSecret};
use pqdns_resolver::Resolver;
use pqdns_transport::Gate;

use crate::discovery::Discovery;
use crate::lan::ListStatus;
use crate::refusals::Refusals;
use crate::screen::Screen;

/// What lasts as long as the process.
pub(crate) struct Shared {
    pub(crate) current: ArcSwap<Generation>,
    pub(crate) gate: Arc<Gate>,
    pub(crate) metrics: Metrics,
    pub(crate) journal: Journal,
    pub(crate) pause: Pause,
    pub(crate) refusals: Refusals,
    /// Set before the workers start, if there is an encrypted listener.
    pub(crate) discovery: OnceLock<Discovery>,
}

/// What a reload or a changed list replaces, in one step. A query keeps the one that it began with.
pub(crate) struct Generation {
    pub(crate) resolver: Arc<Resolver>,
    pub(crate) access: AccessList,
    pub(crate) cookies: CookieSecret,
    pub(crate) screen: Screen,
    pub(crate) lists: Vec<ListStatus>,
    /// Of the configuration.
    pub(crate) warnings: Vec<String>,
}

impl Shared {
    pub(crate) fn new(
        first: Generation,
        gate: Gate,
        metrics: Metrics,
        journal: Journal,
    ) -> Arc<Self> {
        let current = ArcSwap::from_pointee(first);
        Arc::new(Self {
            current,
            gate: Arc::new(gate),
            refusals: Refusals::new(metrics.shed().clone()),
            metrics,
            journal,
            pause: Pause::default(),
            discovery: OnceLock::new(),
        })
    }

    /// Whether `client` may ask under `generation`.
    #[inline]
    pub(crate) fn allows(&self, generation: &Generation, client: IpAddr) -> bool {
        let access = &generation.access;
        access.allows(client) || access.includes_link() && self.gate.is_on_link(client)
    }

    pub(crate) fn resolver(&self) -> Arc<Resolver> {
        self.current.load().resolver.clone()
    }
}

/// Until when no list blocks anything.
#[derive(Default)]
pub(crate) struct Pause(Mutex<Option<Instant>>);

impl Pause {
    pub(crate) fn set(&self, time: Duration) {
        *self.0.lock() = (!time.is_zero()).then(|| Instant::now() + time);
    }

    pub(crate) fn left(&self) -> Duration {
        self.0.lock().map_or(Duration::ZERO, |end| end.saturating_duration_since(Instant::now()))
    }
}
