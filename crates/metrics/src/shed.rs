//! Work that was turned away under load.

use prometheus::{IntCounter, IntCounterVec, opts};

use crate::Registry;

/// What was turned away.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "docs/monitoring.md describes each")]
pub enum Shed {
    Connection,
    Handshake,
    Buffer,
    Query,
    QuicRetry,
    RateTruncated,
    RateDropped,
}

const LABELS: [&str; 8] = [
    "connection",
    "handshake",
    "buffer",
    "query",
    "quic_retry",
    "rate_truncated",
    "rate_dropped",
    "proxy_header",
];

/// Counts each kind of [`Shed`]. The default counts for nobody.
#[derive(Clone, Default)]
pub struct ShedCounters {
    by_kind: Option<[IntCounter; LABELS.len()]>,
    refusals: Option<IntCounter>,
}

impl ShedCounters {
    pub(crate) fn new(registry: &mut Registry) -> Self {
        let options = opts!("pqdns_shed_total", "Work that was turned away at a limit.");
        let counters = registry.add(IntCounterVec::new(options, &["what"]));
        let refusals = registry.add(IntCounter::new(
            "pqdns_refused_total",
            "Queries and connections from clients that may not ask.",
        ));
        Self {
            by_kind: Some(LABELS.map(|label| counters.with_label_values(&[label]))),
            refusals: Some(refusals),
        }
    }

    /// Counts one.
    pub fn count(&self, what: Shed) {
        self.by_kind.iter().for_each(|counters| counters[what as usize].inc());
    }

    /// Counts a query or a connection from a client that may not ask.
    pub fn count_refusal(&self) {
        self.refusals.iter().for_each(IntCounter::inc);
    }

    /// Counts a connection or a datagram from a listed proxy that had no usable header.
    pub fn count_bad_proxy_header(&self) {
        self.by_kind.iter().for_each(|[.., counter]| counter.inc());
    }
}
