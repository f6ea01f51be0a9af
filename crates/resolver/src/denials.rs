//! Keeps each zone's proofs of absence, and denies other names from them.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use pqdns_cache::{MAX_NEGATIVE_TTL, Store};
use pqdns_dnssec::{Ranges, Verified};
use pqdns_wire::Question;
use tokio::time::Instant;

use crate::job::Job;

pub(crate) struct Denials {
    pub(crate) by_zone: Store<Arc<Mutex<Ranges>>>,
    /// The bytes of one zone, so that a flood of its names leaves room for others.
    zone_limit: usize,
    /// Where the clock of the ranges starts.
    origin: Instant,
}

impl Denials {
    pub(crate) fn new(capacity: usize) -> Self {
        Self { by_zone: Store::new(capacity), zone_limit: capacity / 2, origin: Instant::now() }
    }
}

impl Job<'_> {
    pub(crate) fn remember_denial(&self, verified: &Verified) {
        if !self.resolver.caching.aggressive_nsec || !verified.has_ranges() {
            return;
        }
        let Denials { by_zone, zone_limit, origin } = &self.resolver.denials;
        let now = Instant::now();
        let key = verified.step().zone.as_wire();
        let shared = by_zone.get(key, now).unwrap_or_default();
        let mut ranges = shared.lock();
        ranges.learn(verified, (now - *origin).as_secs(), *zone_limit);
        by_zone.insert(
            key,
            shared.clone(),
            ranges.weight(),
            now + Duration::from_secs(MAX_NEGATIVE_TTL.into()),
        );
    }

    pub(crate) fn known_denial(&self, question: &Question) -> Option<Verified> {
        let Denials { by_zone, origin, .. } = &self.resolver.denials;
        let now = Instant::now();
        let (ranges, zone) = question
            .name
            .ancestry()
            .find_map(|zone| Some((by_zone.get(zone.as_wire(), now)?, zone)))?;
        let is_its_own = self.resolver.recursor.is_left_to(&zone, &question.name);
        is_its_own.then(|| {
            ranges.lock().deny(&self.validator, &zone, question, (now - *origin).as_secs())
        })?
    }
}
