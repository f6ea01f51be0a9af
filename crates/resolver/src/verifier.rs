//! Runs signature checks and measures them.

use std::num::NonZero;
use std::sync::Arc;

use pqdns_cache::{Limit, Quota};
use pqdns_crypto::Algorithm;
use pqdns_dnssec::SignatureCheck;
use pqdns_metrics::Verifications;
use pqdns_recursor::Budget;
use pqdns_wire::Name;
use tokio::sync::Semaphore;

/// Slow checks that wait for a lane, in all and for one zone. Each holds a reply of up to 64 KiB.
const MAX_WAITING: Limit = Limit { in_all: 512, per_client: 128 };

#[derive(Clone)]
pub(crate) struct Verifier {
    pub(crate) metrics: Verifications,
    /// Slow checks run on other threads, and on at most half the cores, so that hits keep flowing.
    slow_lanes: Arc<Semaphore>,
    waiting: Arc<Quota<Name>>,
}

impl Verifier {
    pub(crate) fn new(metrics: Verifications) -> Self {
        Algorithm::all().for_each(|algorithm| metrics.declare(algorithm.name()));
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        Self {
            metrics,
            waiting: Quota::new(MAX_WAITING),
            slow_lanes: Arc::new(Semaphore::new(cores.div_ceil(2))),
        }
    }

    /// `None` if its zone has too many slow checks waiting, or its turn comes too late.
    pub(crate) async fn verify(&self, check: SignatureCheck, budget: &Budget) -> Option<bool> {
        let algorithm = check.algorithm();
        let metrics = self.metrics.clone();
        let zone = check.zone().clone();
        let work = move || metrics.measure(algorithm.name(), || check.run());
        if !algorithm.is_slow() {
            return Some(work());
        }
        let _place = self.waiting.take(zone, 1)?;
        budget.wait(async { self.run(true, work).await.ok_or(()) }).await.ok()
    }

    /// `None` if the runtime is stopping.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        is_slow: bool,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Option<T> {
        if !is_slow {
            return Some(work());
        }
        let lane = self.slow_lanes.clone().acquire_owned().await;
        let task = tokio::task::spawn_blocking(move || {
            let _lane = lane;
            work()
        });
        task.await.ok()
    }
}
