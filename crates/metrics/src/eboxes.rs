//! The E-Box cache.

use std::sync::Arc;

use prometheus::{IntCounterVec, IntGauge, opts};

use crate::Registry;
use crate::spread::SpreadCounter;

/// Counts lookups of E-Boxes, and what is held.
#[derive(Clone)]
pub struct EBoxCounters {
    lookups: IntCounterVec,
    hits: Arc<SpreadCounter>,
    boxes: IntGauge,
    bytes: IntGauge,
}

impl EBoxCounters {
    pub(crate) fn new(registry: &mut Registry) -> Self {
        let lookups = opts!("pqdns_ebox_lookups_total", "Lookups of an E-Box's first record.");
        Self {
            lookups: registry.add(IntCounterVec::new(lookups, &["result"])),
            hits: Arc::default(),
            boxes: registry.add(IntGauge::new("pqdns_ebox_boxes", "E-Boxes that are held.")),
            bytes: registry
                .add(IntGauge::new("pqdns_ebox_bytes", "The part of ebox_size that they take.")),
        }
    }

    /// Counts a lookup that found its box held. It allocates nothing.
    pub fn hit(&self) {
        self.hits.add_one();
    }

    /// Counts any other lookup.
    pub fn count(&self, result: &'static str) {
        self.lookups.with_label_values(&[result]).inc();
    }

    /// Records what is held now.
    pub fn set_held(&self, boxes: usize, bytes: usize) {
        self.boxes.set(boxes as i64);
        self.bytes.set(bytes as i64);
    }

    pub(crate) fn gather_hits(&self) {
        self.lookups.with_label_values(&["hit"]).inc_by(self.hits.take());
    }
}
