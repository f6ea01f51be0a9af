//! Keeps the trust anchors current, and lets a host whose clock is wrong find its time server.

use std::sync::Arc;
use std::time::Duration;

use pqdns_cache::Capacities;
use pqdns_dnssec::{Bogus, Cause, Rollover, Validator};
use pqdns_wire::{ExtendedError, InfoCode, Question};
use tokio::time::sleep;

use crate::job::Job;
use crate::{Chain, Failure, Resolver, TWIN_CACHE_SIZE};

/// Time for the network and the clock to come up.
const FIRST_CHECK: Duration = Duration::from_secs(300);

/// Also the wait after a failure (RFC 5011 section 2.3).
const MIN_INTERVAL: u32 = 3600;

/// Of an answer that passed only because the clock may be wrong.
const UNTIMED_TTL: u32 = 10;

impl Resolver {
    /// Trusts what earlier checks learned. `saved` is from [`Self::follow_anchors`], or empty.
    pub fn restore_anchors(&self, saved: &str) -> Rollover {
        let mut validator = (**self.validation.validator.load()).clone();
        let rollover = Rollover::new(&validator, saved);
        rollover.apply_to(&mut validator);
        self.replace_validator(validator);
        rollover
    }

    fn replace_validator(&self, validator: Validator) {
        self.validation.validator.store(Arc::new(validator));
        self.renew_membership();
    }

    /// Follows the key changes of each anchored zone, and calls `save` with each new state. It
    /// never ends.
    pub async fn follow_anchors(self: Arc<Self>, mut rollover: Rollover, save: impl Fn(String)) {
        sleep(FIRST_CHECK).await;
        loop {
            let mut interval = u32::MAX;
            for zone in rollover.zones() {
                let job = Job::start(&self);
                let before = rollover.clone();
                let ttl = rollover.refresh(&zone, &job.validator, &job).await;
                interval = interval.min(ttl.map_or(0, |ttl| ttl / 2));
                if rollover == before {
                    continue;
                }
                save(rollover.to_text());
                let mut validator = (*job.validator).clone();
                rollover.apply_to(&mut validator);
                let old = job.validator.anchor_at(&zone).unwrap_or_default();
                let new = validator.anchor_at(&zone).unwrap_or_default();
                let has_changed = old != new;
                let has_lost_one = old.iter().any(|ds| !new.contains(ds));
                self.replace_validator(validator);
                if has_lost_one {
                    tracing::warn!(%zone, "the zone has revoked a trust anchor");
                    self.flush(&zone);
                } else if has_changed {
                    tracing::info!(%zone, "a new key is now a trust anchor");
                }
            }
            sleep(Duration::from_secs(interval.max(MIN_INTERVAL).into())).await;
        }
    }

    /// A second try at a time server's name, if its signatures or the upstream's certificate start
    /// in the future. Each is still verified, so a forger gains nothing, and one that passes
    /// shows that the clock is behind.
    pub(crate) async fn despite_the_clock(
        &self,
        question: &Question,
        chain: &Chain,
    ) -> Option<Chain> {
        let failure = chain.failure()?;
        if !self.validation.time_servers.iter().any(|listed| question.name.is_within(listed)) {
            return None;
        }
        let is_early = matches!(failure, Failure::Bogus(Bogus { cause: Cause::NotYetValid, .. }));
        let forgiving = self.recursor.despite_the_clock(Capacities::of(TWIN_CACHE_SIZE));
        let recursor = forgiving.or_else(|| is_early.then(|| self.recursor.clone()))?;
        let mut lenient = self.twin(recursor);
        lenient.validation.clock_may_be_behind = true;
        let lenient = Arc::new(lenient);
        let mut chain =
            Some(Box::pin(Job::start(&lenient).follow(question)).await).filter(Chain::is_usable)?;
        tracing::warn!(
            %question,
            "the clock is behind, so a time server's name is answered without checking when \
             signatures and certificates start"
        );
        chain.cap_ttls(UNTIMED_TTL);
        Some(chain.demoted(ExtendedError::new(
            InfoCode::SIGNATURE_NOT_YET_VALID,
            "the resolver's clock is behind",
        )))
    }
}
