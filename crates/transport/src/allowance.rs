//! Bounds the bytes of requests that have begun to arrive and are not yet whole.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// More than any real query with its HTTP headers, so a flood of large ones cannot keep those out.
const FREE_BYTES: usize = 2048;

/// For each listener of each worker.
const SHARED_BYTES: usize = 8 << 20;

/// What is left for the large requests of one listener.
#[derive(Clone)]
pub(crate) struct Allowance(Arc<AtomicUsize>);

impl Allowance {
    pub(crate) fn for_listener() -> Self {
        Self(Arc::new(SHARED_BYTES.into()))
    }

    /// For a client, whose streams are bounded by its own questions.
    pub(crate) fn unlimited() -> Self {
        Self(Arc::new(usize::MAX.into()))
    }

    pub(crate) fn start(&self) -> Charge {
        Charge { allowance: self.clone(), total: 0 }
    }
}

/// The bytes of one request. Dropping it gives them back.
pub(crate) struct Charge {
    allowance: Allowance,
    total: usize,
}

impl Charge {
    /// Whether there is room for `bytes` more.
    pub(crate) fn add(&mut self, bytes: usize) -> bool {
        let due = (self.total + bytes).saturating_sub(self.total.max(FREE_BYTES));
        let pay = || self.allowance.0.try_update(Relaxed, Relaxed, |left| left.checked_sub(due));
        let has_room = due == 0 || pay().is_ok();
        self.total += if has_room { bytes } else { 0 };
        has_room
    }

    pub(crate) fn total(&self) -> usize {
        self.total
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.allowance.0.fetch_add(self.total.saturating_sub(FREE_BYTES), Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_requests_share_one_bound_and_small_ones_always_pass() {
        let allowance = Allowance::for_listener();
        let (mut large, mut small) = (allowance.start(), allowance.start());
        assert!(large.add(SHARED_BYTES) && large.add(FREE_BYTES) && !large.add(1));
        assert!(small.add(FREE_BYTES) && !small.add(1));
        drop(large);
        assert!(small.add(SHARED_BYTES));
    }
}
