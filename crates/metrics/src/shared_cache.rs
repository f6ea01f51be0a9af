//! The cache that several instances share.

use std::collections::BTreeMap;
use std::time::Duration;

use prometheus::{HistogramVec, IntCounterVec, IntGaugeVec, histogram_opts, opts};

use crate::Registry;
use crate::registry::sums_by;

/// Counts what is read from the store and written to it. Without a store, it has no series.
#[derive(Clone)]
pub struct SharedCacheCounters {
    lookups: IntCounterVec,
    durations: HistogramVec,
    writes: IntCounterVec,
    up: IntGaugeVec,
}

const NO_LABELS: &[&str] = &[];

impl SharedCacheCounters {
    pub(crate) fn new(registry: &mut Registry) -> Self {
        let lookups = opts!("pqdns_shared_cache_lookups_total", "Lookups in the shared cache.");
        let durations = histogram_opts!(
            "pqdns_shared_cache_lookup_duration_seconds",
            "Time until the store's reply, or until the timeout.",
            vec![2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1]
        );
        let writes = opts!("pqdns_shared_cache_writes_total", "Entries for the shared cache.");
        let up = opts!("pqdns_shared_cache_up", "Whether the shared cache is in use.");
        Self {
            lookups: registry.add(IntCounterVec::new(lookups, &["result"])),
            durations: registry.add(HistogramVec::new(durations, NO_LABELS)),
            writes: registry.add(IntCounterVec::new(writes, &["result"])),
            up: registry.add(IntGaugeVec::new(up, NO_LABELS)),
        }
    }

    /// Counts a lookup.
    pub fn count_lookup(&self, result: &'static str) {
        self.lookups.with_label_values(&[result]).inc();
    }

    /// The lookups so far, by their result.
    pub fn lookups(&self) -> BTreeMap<String, f64> {
        sums_by(&self.lookups, "result")
    }

    /// Records how long one waited.
    pub fn observe_lookup(&self, time: Duration) {
        self.durations.with_label_values(NO_LABELS).observe(time.as_secs_f64());
    }

    /// Counts a write.
    pub fn count_write(&self, result: &'static str) {
        self.writes.with_label_values(&[result]).inc();
    }

    /// Says that there is no store any more, which is no fault.
    pub fn forget_store(&self) {
        self.up.reset();
    }

    /// Records whether the store is in use.
    pub fn set_up(&self, is_up: bool) {
        self.up.with_label_values(NO_LABELS).set(is_up.into());
    }
}
