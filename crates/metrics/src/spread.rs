//! A counter for the hit path, for code that all workers share.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

/// Threads beyond this many share slots.
const SLOTS: usize = 64;

/// Each thread adds to a cache line of its own.
pub(crate) struct SpreadCounter([Slot; SLOTS]);

#[derive(Default)]
#[repr(align(128))]
struct Slot(AtomicU64);

impl Default for SpreadCounter {
    fn default() -> Self {
        Self(std::array::from_fn(|_| Slot::default()))
    }
}

impl SpreadCounter {
    pub(crate) fn add_one(&self) {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static SLOT: usize = THREADS.fetch_add(1, Relaxed) % SLOTS);
        self.0[SLOT.with(|slot| *slot)].0.fetch_add(1, Relaxed);
    }

    /// What was added since the last call.
    pub(crate) fn take(&self) -> u64 {
        self.0.iter().map(|slot| slot.0.swap(0, Relaxed)).sum()
    }
}
