//! Queries to other servers.

use std::time::Duration;

use prometheus::{HistogramVec, IntCounterVec, histogram_opts, opts};

use crate::Registry;

/// Counts and times queries to name servers and upstreams.
#[derive(Clone)]
pub struct UpstreamCounters {
    totals: IntCounterVec,
    durations: HistogramVec,
}

impl UpstreamCounters {
    pub(crate) fn new(registry: &mut Registry) -> Self {
        let totals = opts!("pqdns_upstream_queries_total", "Queries to other servers.");
        let durations = histogram_opts!(
            "pqdns_upstream_duration_seconds",
            "Time until another server's reply.",
            vec![1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5]
        );
        Self {
            totals: registry.add(IntCounterVec::new(totals, &["upstream", "transport", "result"])),
            durations: registry.add(HistogramVec::new(durations, &["upstream"])),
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
