//! What each DNSSEC algorithm costs.

use std::time::Instant;

use prometheus::{CounterVec, HistogramVec, IntCounter, IntCounterVec, histogram_opts, opts};

use crate::registry::costs;
use crate::{Cost, Registry, cpu_time_of};

/// Counts and times signature checks by algorithm.
#[derive(Clone)]
pub struct Verifications {
    results: IntCounterVec,
    durations: HistogramVec,
    cpu: CounterVec,
    downgrades: IntCounter,
}

impl Verifications {
    pub(crate) fn new(registry: &mut Registry) -> Self {
        let results = opts!("pqdns_dnssec_verifications_total", "Signature checks.");
        let durations = histogram_opts!(
            "pqdns_dnssec_verify_duration_seconds",
            "Time that one signature check takes.",
            vec![1e-5, 2.5e-5, 5e-5, 1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 1e-2]
        );
        let cpu = opts!(
            "pqdns_dnssec_verify_cpu_seconds_total",
            "Thread CPU time spent checking signatures."
        );
        Self {
            downgrades: registry.add(IntCounter::new(
                "pqdns_dnssec_downgrades_refused_total",
                "Answers refused for lack of a post-quantum signature.",
            )),
            results: registry.add(IntCounterVec::new(results, &["algorithm", "result"])),
            durations: registry.add(HistogramVec::new(durations, &["algorithm"])),
            cpu: registry.add(CounterVec::new(cpu, &["algorithm"])),
        }
    }

    /// Shows `algorithm` at zero before its first check, so that `rate()` sees that check.
    pub fn declare(&self, algorithm: &'static str) {
        for result in ["valid", "invalid"] {
            self.results.with_label_values(&[algorithm, result]);
        }
        self.durations.with_label_values(&[algorithm]);
        self.cpu.with_label_values(&[algorithm]);
    }

    /// What each algorithm has cost so far.
    pub fn costs(&self) -> Vec<Cost> {
        costs(&self.results, &self.cpu, "algorithm")
    }

    /// Counts an answer that the downgrade rule refused.
    pub fn count_downgrade(&self) {
        self.downgrades.inc();
    }

    /// Runs `check`, records its cost and its result, and returns the result.
    pub fn measure(&self, algorithm: &'static str, check: impl FnOnce() -> bool) -> bool {
        let start = Instant::now();
        let (valid, cpu) = cpu_time_of(check);
        let elapsed = start.elapsed();
        self.results.with_label_values(&[algorithm, if valid { "valid" } else { "invalid" }]).inc();
        self.durations.with_label_values(&[algorithm]).observe(elapsed.as_secs_f64());
        self.cpu.with_label_values(&[algorithm]).inc_by(cpu.as_secs_f64());
        valid
    }
}
