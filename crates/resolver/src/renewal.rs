//! How long answers last: TTL bounds and prefetch.

use std::sync::Arc;
use std::time::Duration;

use pqdns_cache::{MAX_NEGATIVE_TTL, MAX_TTL};
use pqdns_wire::Question;
use tokio::runtime::Handle;
use tokio::time::Instant;

use crate::Resolver;
use crate::job::{Job, Links};
use crate::sharing::ROUNDING;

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
            self.in_flight.prefetches.clone().try_acquire_owned(),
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
            self.caches.store(question, answer);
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
}
