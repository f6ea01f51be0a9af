//! How answers that do not fit a datagram travel.

use prometheus::{IntCounterVec, opts};

use crate::Registry;

/// Counts large answers by method and result. The default counts for nobody.
#[derive(Clone, Default)]
pub struct LargeAnswers(Option<IntCounterVec>);

impl LargeAnswers {
    pub(crate) fn new(registry: &mut Registry) -> Self {
        let options = opts!("pqdns_large_answers_total", "Answers too large for one datagram.");
        let counters = registry.add(IntCounterVec::new(options, &["method", "result"]));
        for method in ["tcp", "qbf", "arrf"] {
            counters.with_label_values(&[method, "ok"]);
        }
        Self(Some(counters))
    }

    /// Counts one answer.
    pub fn count(&self, method: &'static str, result: &'static str) {
        self.0.iter().for_each(|counters| counters.with_label_values(&[method, result]).inc());
    }
}
