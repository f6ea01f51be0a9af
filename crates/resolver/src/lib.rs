//! Answers questions: joins the recursor, the validator and the cache.
//!
//! Work is shared at three levels, and each waits only on those below it: the client's question,
//! a zone's keys, and an exchange with a server.

mod boxes;
mod chain;
mod failure;
mod job;
mod resolve;
pub mod trace;
mod verifier;

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use pqdns_cache::{Answer, Capacities, InFlight, Store};
use pqdns_dnssec::Validator;
use pqdns_metrics::{Metrics, State};
use pqdns_policy::SpecialUse;
use pqdns_recursor::{Network, Recursor};
use pqdns_wire::{Name, Question};
use tokio::time::Instant;

use boxes::Boxes;
use chain::Chain;
use failure::Failure;
use job::{SharedTrust, StoredTrust};
use verifier::Verifier;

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
#[derive(Debug)]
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
}

/// The outside world.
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
    questions: InFlight<Question, Arc<Answer>>,
    trusts: Store<StoredTrust>,
    trust_jobs: InFlight<Name, SharedTrust>,
    recursor: Arc<Recursor>,
    validator: Validator,
    verifier: Verifier,
    special_use: SpecialUse,
    clock: Arc<dyn WallClock>,
}

impl Resolver {
    /// A resolver with an empty cache.
    pub fn new(settings: Settings, environment: Environment, metrics: &Metrics) -> Arc<Self> {
        let capacities = Capacities::of(settings.cache_size);
        Arc::new(Self {
            answers: Store::new(capacities.answers),
            boxes: Boxes::new(settings.ebox_size, metrics.eboxes().clone()),
            questions: InFlight::default(),
            trusts: Store::new(capacities.zone_keys),
            trust_jobs: InFlight::default(),
            recursor: Recursor::new(
                settings.recursion,
                environment.network,
                Arc::new(metrics.upstreams().clone()),
                capacities,
                environment.seed,
            ),
            validator: settings.validator,
            verifier: Verifier::new(metrics.verifications().clone()),
            special_use: settings.special_use,
            clock: environment.clock,
        })
    }

    /// Calls `read` on the cached answer for the question with this key. Allocates nothing.
    pub fn cached<R>(
        self: &Arc<Self>,
        key: &[u8],
        now: Instant,
        mut read: impl FnMut(&Answer) -> R,
    ) -> Option<R> {
        self.boxed(key, now, &mut read)
            .or_else(|| self.answers.read(key, now, |answer| read(answer)))
    }

    /// The answer for a name that is never sent to other servers.
    pub fn local(&self, question: &Question) -> Option<Answer> {
        Some(Chain::local(self.special_use.answer(question)?).finish(question))
    }

    /// Finds the answer, or joins whoever is finding it, and caches it.
    pub async fn resolve(self: &Arc<Self>, question: Question) -> Arc<Answer> {
        let job = self.questions.join(question.clone(), || {
            let (resolver, question) = (self.clone(), question.clone());
            async move { resolver.resolve_and_store(&question).await }
        });
        job.await.unwrap_or_else(|_| Self::abandoned(&question))
    }

    fn abandoned(question: &Question) -> Arc<Answer> {
        Arc::new(Chain::failed(&Failure::Abandoned(question.name.clone())).finish(question))
    }

    /// Brings the metrics of its caches and upstreams up to date.
    pub fn report(&self, state: &State) {
        state.set_cache("answers", self.answers.usage());
        state.set_cache("zone_keys", self.trusts.usage());
        self.recursor.report(state);
        self.boxes.report(state);
    }

    /// The bytes that finished answers take.
    pub fn answer_bytes(&self) -> usize {
        self.answers.weight()
    }
}
