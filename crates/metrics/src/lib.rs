//! What pqdnsd counts, and its exposition for Prometheus.
//!
//! Label values come from fixed tables, never from the network.

mod cpu;
mod eboxes;
mod handshakes;
mod large_answers;
mod queries;
mod spread;
mod verifications;

use prometheus::core::Collector;
use prometheus::{Registry, TextEncoder};

pub use cpu::cpu_time_of;
pub use eboxes::EBoxCounters;
pub use handshakes::{Handshake, HandshakeCounters};
pub use large_answers::LargeAnswers;
use queries::QueryShards;
pub use queries::{QueryCounters, Source};
pub use verifications::Verifications;

/// The media type of [`Metrics::render`].
pub const CONTENT_TYPE: &str = prometheus::TEXT_FORMAT;

/// All metrics of one resolver.
pub struct Metrics {
    registry: Registry,
    queries: QueryShards,
    verifications: Verifications,
    handshakes: handshakes::Families,
    large_answers: LargeAnswers,
    eboxes: EBoxCounters,
}

impl Default for Metrics {
    fn default() -> Self {
        let registry = Registry::new();
        let queries = register(&registry, Ok(QueryShards::default()));
        Self {
            verifications: Verifications::new(&registry),
            handshakes: handshakes::Families::new(&registry),
            large_answers: LargeAnswers::new(&registry),
            eboxes: EBoxCounters::new(&registry),
            queries,
            registry,
        }
    }
}

impl Metrics {
    /// New counters for the use of one thread, for queries that arrive over `transport`.
    pub fn query_counters(&self, transport: &'static str) -> std::sync::Arc<QueryCounters> {
        self.queries.add(transport)
    }

    /// The counters of signature checks.
    pub fn verifications(&self) -> &Verifications {
        &self.verifications
    }

    /// The counters of TLS handshakes over `transport`.
    pub fn handshakes(&self, transport: &'static str) -> HandshakeCounters {
        self.handshakes.of(transport)
    }

    /// The counters of answers that do not fit a datagram.
    pub fn large_answers(&self) -> &LargeAnswers {
        &self.large_answers
    }

    /// The counters of the E-Box cache.
    pub fn eboxes(&self) -> &EBoxCounters {
        &self.eboxes
    }

    /// Every metric, in Prometheus's text format.
    pub fn render(&self) -> String {
        self.eboxes.gather_hits();
        TextEncoder::new().encode_to_string(&self.registry.gather()).unwrap_or_default()
    }
}

fn register<C: Collector + Clone + 'static>(
    registry: &Registry,
    collector: prometheus::Result<C>,
) -> C {
    let collector = collector.expect("metric names and buckets are valid constants");
    registry.register(Box::new(collector.clone())).expect("metric names are distinct");
    collector
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn counters_of_several_threads_add_up() {
        let metrics = Metrics::default();
        for micros in [3, 700] {
            let counters = metrics.query_counters("udp");
            counters.count(3);
            counters.count(4000);
            counters.observe(Source::Cache, Duration::from_micros(micros), 2);
        }
        assert!(!metrics.verifications().measure("ed448", || false));
        let text = metrics.render();
        for line in [
            r#"pqdns_queries_total{rcode="NXDOMAIN",transport="udp"} 2"#,
            r#"pqdns_queries_total{rcode="OTHER",transport="udp"} 2"#,
            r#"pqdns_query_duration_seconds_bucket{source="cache",transport="udp",le="0.0005"} 2"#,
            r#"pqdns_query_duration_seconds_bucket{source="cache",transport="udp",le="0.001"} 4"#,
            r#"pqdns_query_duration_seconds_sum{source="cache",transport="udp"} 0.001406"#,
            r#"pqdns_dnssec_verifications_total{algorithm="ed448",result="invalid"} 1"#,
            r#"pqdns_dnssec_verify_duration_seconds_count{algorithm="ed448"} 1"#,
        ] {
            assert!(text.lines().any(|found| found == line), "{line} is not in\n{text}");
        }
    }
}
