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
pub struct ShedCounters(Option<[IntCounter; LABELS.len()]>);

impl ShedCounters {
    pub(crate) fn new(registry: &mut Registry) -> Self {
        let options = opts!("pqdns_shed_total", "Work that was turned away at a limit.");
        let counters = registry.add(IntCounterVec::new(options, &["what"]));
        Self(Some(LABELS.map(|label| counters.with_label_values(&[label]))))
    }

    /// Counts one.
    pub fn count(&self, what: Shed) {
        self.0.iter().for_each(|counters| counters[what as usize].inc());
    }

    /// Counts a connection or a datagram from a listed proxy that had no usable header.
    pub fn count_bad_proxy_header(&self) {
        self.0.iter().for_each(|[.., counter]| counter.inc());
    }
}
