//! Queries to other servers.

use std::sync::Arc;
use std::time::Duration;

use pqdns_wire::{Exposure, Name};
use prometheus::{HistogramVec, IntCounter, IntCounterVec, IntGaugeVec, histogram_opts, opts};

use crate::Registry;
use crate::clear_zones::ClearZones;

/// The one metric whose labels come from the network, and show where the clients go.
pub(crate) const CLEAR_ZONES: &str = "pqdns_clear_zone_queries";

/// Counts and times queries to name servers and upstreams.
#[derive(Clone)]
pub struct UpstreamCounters {
    totals: IntCounterVec,
    durations: HistogramVec,
    by_exposure: [IntCounter; Exposure::ALL.len()],
    clear_zones: Arc<ClearZones>,
    top_clear_zones: IntGaugeVec,
}

impl UpstreamCounters {
    pub(crate) fn new(registry: &mut Registry) -> Self {
        let totals = opts!("pqdns_upstream_queries_total", "Queries to other servers.");
        let durations = histogram_opts!(
            "pqdns_upstream_duration_seconds",
            "Time until another server's reply.",
            vec![1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5]
        );
        let exposures = opts!("pqdns_upstream_exposure_total", "Queries sent, by their hop.");
        let exposures = registry.add(IntCounterVec::new(exposures, &["hop"]));
        let zones = opts!(CLEAR_ZONES, "Queries in the clear, for the zones that have the most.");
        Self {
            by_exposure: Exposure::ALL.map(|hop| exposures.with_label_values(&[hop.label()])),
            clear_zones: Arc::default(),
            top_clear_zones: registry.add(IntGaugeVec::new(zones, &["zone"])),
            totals: registry.add(IntCounterVec::new(totals, &["upstream", "transport", "result"])),
            durations: registry.add(HistogramVec::new(durations, &["upstream"])),
        }
    }

    /// Counts a query to a server of `zone`.
    pub fn count_sent(&self, zone: &Name, exposure: Exposure) {
        self.by_exposure[exposure as usize].inc();
        if exposure == Exposure::Clear {
            self.clear_zones.count(zone);
        }
    }

    pub(crate) fn gather_zones(&self) {
        self.top_clear_zones.reset();
        for (zone, count) in self.clear_zones.top() {
            self.top_clear_zones.with_label_values(&[zone.to_string()]).set(count as i64);
        }
    }

    /// `upstream` must be a constant or come from the configuration. `time` is that of a reply.
    pub fn record(
        &self,
        upstream: &str,
        transport: &'static str,
        result: &'static str,
        time: Option<Duration>,
    ) {
        self.totals.with_label_values(&[upstream, transport, result]).inc();
        if let Some(time) = time {
            self.durations.with_label_values(&[upstream]).observe(time.as_secs_f64());
        }
    }
}
