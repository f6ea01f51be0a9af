//! How long answers last: TTL bounds, prefetch, and stale answers (RFC 8767).

use std::sync::Arc;
use std::time::Duration;

use pqdns_cache::{Answer, MAX_NEGATIVE_TTL, MAX_TTL, Status};
use pqdns_dnssec::records::signatures_last;
use pqdns_wire::{ExtendedError, Grade, InfoCode, Question, Rcode};
use tokio::runtime::Handle;
use tokio::time::Instant;

use crate::Resolver;
use crate::job::{Job, Links};
use crate::sharing::ROUNDING;

/// How long a client waits for a fresh answer if there is a stale one (section 5).
pub(crate) const STALE_AFTER: Duration = Duration::from_millis(1800);

/// The TTL of a stale answer, and the time until its servers are tried again (section 4).
const STALE_TTL: u32 = 30;

/// Prefetches at one time. More are left out, and their names are fetched when they expire.
pub(crate) const MAX_PREFETCHES: usize = 256;

/// What the operator decides about the cache.
#[derive(Clone, Copy, Debug)]
pub struct Caching {
    /// Shorter TTLs are raised to this, as far as their signatures allow.
    pub min_ttl: u32,
    /// Longer ones are lowered to this.
    pub max_ttl: u32,
    /// The same, for denials.
    pub max_negative_ttl: u32,
    /// For how long an expired answer may stand in when its servers fail. 0 is never.
    pub serve_stale: u32,
    /// Whether an answer that is asked for near its end is fetched again.
    pub prefetch: bool,
    /// Whether names are denied from the proofs of earlier denials (RFC 8198).
    pub aggressive_nsec: bool,
}

impl Caching {
    /// Every answer is fetched when it is asked for, and lasts for its own TTL.
    pub const PLAIN: Self = Self {
        min_ttl: 0,
        max_ttl: MAX_TTL,
        max_negative_ttl: MAX_NEGATIVE_TTL,
        serve_stale: 0,
        prefetch: false,
        aggressive_nsec: false,
    };
}

impl Default for Caching {
    fn default() -> Self {
        Self { serve_stale: 86_400, prefetch: true, aggressive_nsec: true, ..Self::PLAIN }
    }
}

impl Resolver {
    /// Fetches the answer that ends at `expires` again. If that fails, it lasts its time.
    #[cold]
    pub(crate) fn prefetch(self: &Arc<Self>, key: &[u8], expires: Instant) {
        let (Some(question), Ok(place), Ok(runtime)) = (
            Question::from_key(key),
            self.prefetches.clone().try_acquire_owned(),
            Handle::try_current(),
        ) else {
            return;
        };
        let resolver = self.clone();
        runtime.spawn(async move {
            resolver.renew(&question, expires).await;
            drop(place);
        });
    }

    async fn renew(self: &Arc<Self>, question: &Question, expires: Instant) {
        let sharing = self.sharing();
        if let Some(sharing) = &sharing
            && let Some(answer) = sharing.borrow(question, expires + ROUNDING).await
        {
            self.store(question, answer);
            return;
        }
        let links = Links::Outlasting(expires + Duration::from_secs(1));
        let chain = Job::start(self).using(links).follow(question).await;
        if chain.is_usable() {
            let answer = chain.finish(question);
            sharing.inspect(|sharing| sharing.lend(question, &answer));
            self.store_outcome(question, answer);
        }
    }

    /// The expired answer to `question`, made fit to serve. A secure one never outlives its
    /// signatures, and never loses AD, which would let whoever blocks its servers turn DANE off.
    pub(crate) fn stale(&self, question: &Question) -> Option<Answer> {
        let (now, window) = (Instant::now(), self.caching.serve_stale);
        let old = self
            .answers
            .read_stale(&question.key(), Arc::clone)
            .filter(|old| !old.is_fleeting())?;
        let overdue = old.overdue(now).max(1);
        let mut sections =
            (old.status() <= Status::Insecure && old.expires() <= now && overdue < window)
                .then(|| old.sections(question, now))??;
        let signed_for = if old.status() == Status::Secure {
            signatures_last(sections.sets(), self.clock.unix_time())
        } else {
            u32::MAX
        };
        let ttl = STALE_TTL.min(window - overdue).min(signed_for);
        sections.sets_mut().for_each(|set| set.ttl = ttl);
        let code = if old.rcode() == Rcode::NXDOMAIN {
            InfoCode::STALE_NXDOMAIN
        } else {
            InfoCode::STALE_ANSWER
        };
        let answer = Answer::new(question, old.rcode(), &sections, old.status(), now)
            .graded(old.grade())
            .with_compact_nxdomain(old.is_compact_nxdomain())
            .because(Some(ExtendedError::new(
                code,
                "this answer has expired, and its servers give no new one",
            )));
        (ttl > 0).then(|| answer.overdue_by(overdue).lasting_at_most(ttl))
    }

    /// Bogus data is an answer of a kind, and is not hidden behind an old one.
    pub(crate) fn stale_instead_of(&self, question: &Question, outcome: &Answer) -> Option<Answer> {
        (outcome.status() >= Status::Bogus && outcome.grade() != Some(Grade::Bogus))
            .then(|| self.stale(question))?
    }
}
