//! Answers questions: joins the recursor, the validator and the cache.
//!
//! Work is shared at three levels, and each waits only on those below it: the client's question,
//! a zone's keys, and an exchange with a server.

mod anchors;
mod boxes;
mod carry_over;
mod chain;
mod denials;
pub mod doctor;
mod failure;
mod job;
mod local;
mod renewal;
mod resolve;
mod sharing;
mod stale;
mod stored;
pub mod trace;
mod trust;
mod verifier;

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use arc_swap::{ArcSwap, ArcSwapOption};
use parking_lot::Mutex;
use pqdns_cache::{Answer, Capacities, InFlight, Store};
use pqdns_dnssec::Validator;
use pqdns_metrics::{Metrics, State};
use pqdns_policy::SpecialUse;
use pqdns_policy::local::LocalNames;
use pqdns_recursor::{Network, Recursor};
use pqdns_wire::{Name, Question};
use tokio::sync::Semaphore;
use tokio::time::Instant;

use boxes::Boxes;
pub use carry_over::Unrestored;
use chain::Chain;
use denials::Denials;
use failure::Failure;
pub use renewal::Caching;
use sharing::Membership;
use trust::{Origin, SharedTrust, StoredTrust};
use verifier::Verifier;

/// Holds all that one question's budget can bring.
const TWIN_CACHE_SIZE: usize = 32 << 20;

/// The time of day, which signatures are checked against. Intervals use the runtime's clock.
pub trait WallClock: Send + Sync {
    /// Seconds since 1970, modulo 2³².
    fn unix_time(&self) -> u32;
}

/// The system's time of day.
pub struct SystemClock;

impl WallClock for SystemClock {
    fn unix_time(&self) -> u32 {
        SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() as u32
    }
}

/// What the operator decides.
#[derive(Clone, Debug)]
pub struct Settings {
    /// How servers are found and asked.
    pub recursion: pqdns_recursor::Settings,
    /// How answers are validated.
    pub validator: Validator,
    /// The names that are answered here.
    pub special_use: SpecialUse,
    /// The bytes that all stores may hold together, E-Boxes aside.
    pub cache_size: usize,
    /// The bytes that E-Boxes may hold.
    pub ebox_size: usize,
    /// How long answers last.
    pub caching: Caching,
    /// The names, with those below them, that resolve even while the clock is behind.
    pub time_servers: Vec<Name>,
}

/// The outside world.
#[derive(Clone)]
pub struct Environment {
    /// The way to name servers.
    pub network: Arc<dyn Network>,
    /// The time of day.
    pub clock: Arc<dyn WallClock>,
    /// Seeds the choice among equally good servers.
    pub seed: u64,
}

/// The resolver. All workers share one.
pub struct Resolver {
    answers: Store<Arc<Answer>>,
    boxes: Boxes,
    denials: Denials,
    membership: ArcSwapOption<Membership>,
    caching: Caching,
    prefetches: Arc<Semaphore>,
    questions: InFlight<Question, Arc<Answer>>,
    stale_targets: InFlight<Question, ()>,
    trusts: Store<StoredTrust>,
    trust_jobs: InFlight<(Name, Origin), SharedTrust>,
    recursor: Arc<Recursor>,
    validator: ArcSwap<Validator>,
    verifier: Verifier,
    special_use: SpecialUse,
    local_names: ArcSwap<LocalNames>,
    clock: Arc<dyn WallClock>,
    time_servers: Vec<Name>,
    clock_may_be_behind: bool,
    /// When a signature last passed, which shows that the clock was right.
    last_timely_signature: Mutex<Option<Instant>>,
}

impl Resolver {
    /// A resolver with an empty cache.
    pub fn new(settings: Settings, environment: Environment, metrics: &Metrics) -> Arc<Self> {
        let capacities = Capacities::of(settings.cache_size);
        Arc::new(Self {
            answers: Store::new(capacities.answers),
            boxes: Boxes::new(settings.ebox_size, metrics.eboxes().clone()),
            questions: InFlight::default(),
            stale_targets: InFlight::default(),
            trusts: Store::new(capacities.zone_keys),
            trust_jobs: InFlight::default(),
            recursor: Recursor::new(
                settings.recursion,
                environment.network,
                Arc::new(metrics.upstreams().clone()),
                capacities,
                environment.seed,
            ),
            denials: Denials::new(capacities.denials),
            membership: ArcSwapOption::empty(),
            caching: settings.caching,
            prefetches: Arc::new(Semaphore::new(renewal::MAX_PREFETCHES)),
            validator: ArcSwap::from_pointee(settings.validator),
            verifier: Verifier::new(metrics.verifications().clone()),
            special_use: settings.special_use,
            local_names: ArcSwap::default(),
            clock: environment.clock,
            time_servers: settings.time_servers,
            clock_may_be_behind: false,
            last_timely_signature: Mutex::default(),
        })
    }

    /// One with the same settings and empty caches, for a single question.
    fn twin(&self, recursor: Arc<Recursor>) -> Self {
        let capacities = Capacities::of(TWIN_CACHE_SIZE);
        Self {
            answers: Store::new(capacities.answers),
            boxes: Boxes::new(0, self.boxes.counters.clone()),
            denials: Denials::new(0),
            membership: ArcSwapOption::empty(),
            caching: Caching { aggressive_nsec: false, ..self.caching },
            prefetches: self.prefetches.clone(),
            questions: InFlight::default(),
            stale_targets: InFlight::default(),
            trusts: Store::new(capacities.zone_keys),
            trust_jobs: InFlight::default(),
            recursor,
            validator: self.validator.load_full().into(),
            verifier: self.verifier.clone(),
            special_use: self.special_use.clone(),
            local_names: self.local_names.load_full().into(),
            clock: self.clock.clone(),
            time_servers: Vec::new(),
            clock_may_be_behind: false,
            last_timely_signature: Mutex::default(),
        }
    }

    /// Calls `read` on the cached answer for the question with this key. It allocates nothing,
    /// except once near the end of an answer, to fetch that again.
    pub fn cached<R>(
        self: &Arc<Self>,
        key: &[u8],
        now: Instant,
        mut read: impl FnMut(&Answer) -> R,
    ) -> Option<R> {
        self.boxed(key, now, &mut read).or_else(|| {
            self.answers.read(key, now, |answer| {
                if self.caching.prefetch && answer.claim_renewal(now) {
                    self.prefetch(key, answer.expires());
                }
                read(answer)
            })
        })
    }

    /// The time of day, in seconds since 1970.
    pub fn unix_time(&self) -> u32 {
        self.clock.unix_time()
    }

    /// Finds the answer, or joins whoever is finding it, and caches it.
    pub async fn resolve(self: &Arc<Self>, question: Question) -> Arc<Answer> {
        let mut job = self.questions.join(question.clone(), || {
            let resolver = self.clone();
            let question = question.clone();
            async move { resolver.resolve_and_store(&question).await }
        });
        // The timer is set only where it could matter, since most misses have no older answer.
        if self.caching.serve_stale > 0
            && self.answers.read_stale(&question.key(), |_| ()).is_some()
        {
            tokio::select! {
                biased;
                answer = &mut job => return answer.unwrap_or_else(|_| Self::abandoned(&question)),
                Some(stale) = self.stale_when_due(&question) => return Arc::new(stale),
            }
        }
        job.await.unwrap_or_else(|_| Self::abandoned(&question))
    }

    fn abandoned(question: &Question) -> Arc<Answer> {
        Arc::new(Chain::failed(&Failure::Abandoned(question.name.clone())).finish(question))
    }

    /// Brings the metrics of its caches and upstreams up to date.
    pub fn report(&self, state: &State) {
        state.set_cache("answers", self.answers.usage());
        state.set_cache("zone_keys", self.trusts.usage());
        state.set_cache("denials", self.denials.by_zone.usage());
        self.recursor.report(state);
        self.boxes.report(state);
    }

    /// The bytes that finished answers take.
    pub fn answer_bytes(&self) -> usize {
        self.answers.weight()
    }
}
