//! One piece of work with its own budget: a client's question, or the keys of a zone.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use pqdns_cache::{MAX_TTL, failure_hold};
use pqdns_dnssec::{Bogus, Effort, SignatureCheck, Source, Spent, Trust, Validator};
use pqdns_recursor::{Budget, LookupError, Usage};
use pqdns_wire::{Name, Question, RrType, ServerId, Step};
use tokio::sync::mpsc;
use tokio::time::Instant;

use crate::failure::OVERLOAD_HOLD;
use crate::{Failure, Resolver};

/// Long enough for the steps of one question to share a zone's keys.
const MIN_TRUST_TTL: u32 = 5;

/// A job that has sent queries may start one with a fresh budget, and so on, but only this deep.
/// Each level is one more zone that its parent's server hosts without a referral.
const MAX_GENERATION: u8 = 4;

/// Roughly the names that a failure holds.
const FAILURE_BYTES: usize = 256;

pub(crate) struct Job<'a> {
    pub(crate) resolver: &'a Arc<Resolver>,
    pub(crate) budget: Budget,
    effort: Effort,
    generation: u8,
    pub(crate) links: Links,
    /// As it was at the start. Anchors may roll over meanwhile.
    pub(crate) validator: Arc<Validator>,
}

/// Which cached answers a job may use as links.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Links {
    Any,
    /// Those that are still good at this time.
    Outlasting(Instant),
    /// It stores none either.
    None,
}

#[derive(Clone)]
pub(crate) struct StoredTrust {
    pub(crate) result: Result<Trust, Failure>,
    expires: Instant,
    failures: u8,
}

/// The result of a shared job, and what each waiter is charged for it.
#[derive(Clone)]
pub(crate) struct SharedTrust {
    result: Result<Trust, Failure>,
    usage: Usage,
    spent: Spent,
}

impl<'a> Job<'a> {
    pub(crate) fn start(resolver: &'a Arc<Resolver>) -> Self {
        Self {
            resolver,
            budget: Budget::start(),
            effort: Effort::default(),
            generation: 0,
            links: Links::Any,
            validator: resolver.validator.load_full(),
        }
    }

    pub(crate) fn using(self, links: Links) -> Self {
        Self { links, ..self }
    }

    /// Looks `question` up, and meanwhile the keys of the zones on the way, which its validation
    /// will need. They are taken one zone at a time, so that each is charged before the next starts.
    pub(crate) async fn look_up(
        &self,
        question: &Question,
    ) -> Result<(Step, Vec<Step>), LookupError> {
        let (Resolver { recursor, trusts, .. }, validator) = (&**self.resolver, &self.validator);
        let (sender, mut zones) = mpsc::unbounded_channel();
        let entering = |zone: &Name| {
            let is_known = trusts.read(zone.as_wire(), Instant::now(), |_| ()).is_some();
            if !is_known && validator.covers(zone) && validator.covers(&question.name) {
                let _ = sender.send(zone.clone());
            }
        };
        let keys = async {
            while let Some(zone) = zones.recv().await
                && self.trust(&zone).await.is_ok()
            {}
            std::future::pending().await
        };
        tokio::select! {
            biased;
            result = recursor.lookup(question, &[], &self.budget, &entering) => result,
            never = keys => never,
        }
    }
}

impl Source for Job<'_> {
    type Error = Failure;

    async fn fetch(&self, question: &Question, avoid: &[ServerId]) -> Result<Step, Failure> {
        Ok(Box::pin(self.resolver.recursor.lookup(question, avoid, &self.budget, &|_| ())).await?.0)
    }

    fn ds_from_referral(&self, zone: &Name) -> Option<Step> {
        self.resolver.recursor.ds_from_referral(zone)
    }

    fn cut_above(&self, name: &Name) -> Name {
        self.resolver.recursor.possible_cut_above(name)
    }

    async fn trust(&self, name: &Name) -> Result<Trust, Failure> {
        if let Some(known) = self.resolver.known_trust(name) {
            return known;
        }
        let spent =
            |limit: pqdns_recursor::Limit| LookupError { zone: name.clone(), cause: limit.into() };
        self.budget.check().map_err(spent)?;
        let subject = Question::new(name.clone(), RrType::DS);
        self.effort.check().map_err(|cause| Bogus { zone: name.clone(), subject, cause })?;
        let generation = self.generation + u8::from(self.budget.has_sent());
        if generation > MAX_GENERATION {
            return Err(Failure::TooManyHiddenCuts { zone: name.clone() });
        }
        let start = || establish(self.resolver.clone(), name.clone(), generation);
        let job = self.resolver.trust_jobs.join(name.clone(), start);
        let shared = self.budget.wait(job).await.map_err(spent)?;
        self.budget.absorb(shared.usage);
        self.effort.absorb(shared.spent);
        shared.result
    }

    async fn verify(&self, check: SignatureCheck) -> Option<bool> {
        self.resolver.verifier.verify(check, &self.budget).await
    }

    fn effort(&self) -> &Effort {
        &self.effort
    }

    fn unix_time(&self) -> u32 {
        self.resolver.clock.unix_time()
    }

    fn clock_may_be_behind(&self) -> bool {
        self.resolver.clock_may_be_behind
    }
}

/// Runs on a fresh budget, so what it caches does not depend on who asked first.
fn establish(
    resolver: Arc<Resolver>,
    name: Name,
    generation: u8,
) -> BoxFuture<'static, SharedTrust> {
    Box::pin(async move {
        let job = Job { generation, ..Job::start(&resolver) };
        // Another job may have finished between our starter's miss and now.
        let result = match resolver.known_trust(&name) {
            Some(known) => known,
            None => {
                let result = job.validator.establish(&name, &job).await;
                resolver.store_trust(&name, result.clone());
                result
            }
        };
        SharedTrust { result, usage: job.budget.usage(), spent: job.effort.spent() }
    })
}

impl Resolver {
    fn known_trust(&self, name: &Name) -> Option<Result<Trust, Failure>> {
        let now = Instant::now();
        let StoredTrust { result, expires, .. } = self.trusts.get(name.as_wire(), now)?;
        Some(result.map(|trust| trust.lasting_at_most((expires - now).as_secs() as u32)))
    }

    fn store_trust(&self, name: &Name, result: Result<Trust, Failure>) {
        let (lifetime, bytes, failures) = match &result {
            Ok(trust) => (
                Duration::from_secs(trust.ttl().clamp(MIN_TRUST_TTL, MAX_TTL).into()),
                trust.weight(),
                0,
            ),
            Err(failure) if failure.is_overload() => {
                (Duration::from_secs(OVERLOAD_HOLD.into()), FAILURE_BYTES, 0)
            }
            Err(_) => {
                let earlier =
                    self.trusts.read_stale(name.as_wire(), |stored| stored.failures).unwrap_or(0);
                (failure_hold(earlier), FAILURE_BYTES, earlier.saturating_add(1))
            }
        };
        let expires = Instant::now() + lifetime;
        self.trusts.insert(
            name.as_wire(),
            StoredTrust { result, expires, failures },
            bytes,
            expires,
        );
    }
}
