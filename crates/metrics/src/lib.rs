//! What pqdnsd counts, and its exposition for Prometheus.
//!
//! Label values come from fixed tables, never from the network, but for the names of the ten
//! zones that are most often asked in the clear.

mod clear_zones;
mod cpu;
mod eboxes;
mod handshakes;
mod large_answers;
mod process;
mod queries;
mod registry;
mod shared_cache;
mod shed;
mod spread;
mod state;
mod upstreams;
mod verifications;

pub use cpu::cpu_time_of;
pub use eboxes::EBoxCounters;
pub use handshakes::{Handshake, HandshakeCounters};
pub use large_answers::LargeAnswers;
use process::Process;
pub use process::resident_bytes;
use queries::QueryShards;
pub use queries::{QueryCounters, QueryTotals, Source};
use registry::Registry;
pub use registry::{Cost, Snapshot};
pub use shared_cache::SharedCacheCounters;
pub use shed::{Shed, ShedCounters};
pub use state::{CacheUsage, State};
pub use upstreams::UpstreamCounters;
pub use verifications::Verifications;

/// The media type of [`Snapshot::to_text`].
pub const CONTENT_TYPE: &str = prometheus::TEXT_FORMAT;

/// All metrics of one resolver.
pub struct Metrics {
    registry: Registry,
    queries: QueryShards,
    verifications: Verifications,
    handshakes: handshakes::Families,
    large_answers: LargeAnswers,
    eboxes: EBoxCounters,
    upstreams: UpstreamCounters,
    shared_cache: SharedCacheCounters,
    shed: ShedCounters,
    state: State,
    process: Process,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut registry = Registry::default();
        let queries = registry.add(Ok(QueryShards::default()));
        Self {
            verifications: Verifications::new(&mut registry),
            handshakes: handshakes::Families::new(&mut registry),
            large_answers: LargeAnswers::new(&mut registry),
            eboxes: EBoxCounters::new(&mut registry),
            upstreams: UpstreamCounters::new(&mut registry),
            shared_cache: SharedCacheCounters::new(&mut registry),
            shed: ShedCounters::new(&mut registry),
            state: State::new(&mut registry),
            process: Process::new(&mut registry),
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

    /// The sum of all those counters.
    pub fn query_totals(&self) -> QueryTotals {
        self.queries.totals()
    }

    /// What the handshakes with each key exchange group have cost so far.
    pub fn group_costs(&self) -> Vec<Cost> {
        self.handshakes.costs_by("group")
    }

    /// The same, by the scheme of the server's signature.
    pub fn signature_costs(&self) -> Vec<Cost> {
        self.handshakes.costs_by("signature")
    }

    /// When counting began, in seconds since 1970.
    pub fn started(&self) -> f64 {
        self.process.start.get()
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

    /// The counters of queries to other servers.
    pub fn upstreams(&self) -> &UpstreamCounters {
        &self.upstreams
    }

    /// The counters of the shared cache.
    pub fn shared_cache(&self) -> &SharedCacheCounters {
        &self.shared_cache
    }

    /// The counters of work that was turned away.
    pub fn shed(&self) -> &ShedCounters {
        &self.shed
    }

    /// The gauges, which whoever scrapes must first bring up to date.
    pub fn state(&self) -> &State {
        &self.state
    }

    /// The name of every metric, whether or not it has a series yet.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.registry.descriptions.iter().map(|metric| &*metric.fq_name)
    }

    /// The value of every metric now.
    pub fn snapshot(&self) -> Snapshot {
        self.eboxes.gather_hits();
        self.upstreams.gather_zones();
        self.process.update();
        self.registry.snapshot()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn the_manual_lists_every_metric_with_its_labels_and_no_other() {
        let rows =
            include_str!("../../../docs/monitoring.md").lines().map(|line| line.replace('`', ""));
        let rows = rows.filter(|row| row.starts_with("| pqdns_") || row.starts_with("| process_"));
        let mut listed: Vec<_> = rows
            .map(|row| row.split('|').skip(1).take(2).map(str::trim).collect::<Vec<_>>().join(" "))
            .collect();
        let descriptions = Metrics::default().registry.descriptions;
        let mut real: Vec<_> = descriptions
            .iter()
            .map(|metric| format!("{} {}", metric.fq_name, metric.variable_labels.join(", ")))
            .collect();
        listed.sort();
        real.sort();
        assert_eq!(listed, real);
    }

    #[test]
    fn counters_of_several_threads_add_up() {
        let metrics = Metrics::default();
        for micros in [3, 700] {
            let counters = metrics.query_counters("udp");
            counters.count(3, Some(pqdns_wire::Grade::Classical), true);
            counters.count(4000, None, false);
            counters.observe(Source::Cache, Duration::from_micros(micros), 2);
        }
        assert!(!metrics.verifications().measure("ed448", || false));
        let text = metrics.snapshot().to_text();
        for line in [
            r#"pqdns_queries_total{rcode="NXDOMAIN",transport="udp"} 2"#,
            r#"pqdns_answers_total{security="classical"} 2"#,
            r#"pqdns_post_quantum_queries_total{transport="udp"} 2"#,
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
