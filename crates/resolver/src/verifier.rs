//! Runs signature checks and measures them.

use std::num::NonZero;
use std::sync::Arc;

use pqdns_crypto::Algorithm;
use pqdns_dnssec::SignatureCheck;
use pqdns_metrics::Verifications;
use tokio::sync::Semaphore;

pub(crate) struct Verifier {
    metrics: Verifications,
    /// Slow checks run on other threads, and on at most half the cores, so that hits keep flowing.
    slow_lanes: Arc<Semaphore>,
}

impl Verifier {
    pub(crate) fn new(metrics: Verifications) -> Self {
        Algorithm::all().for_each(|algorithm| metrics.declare(algorithm.name()));
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        Self { metrics, slow_lanes: Arc::new(Semaphore::new(cores.div_ceil(2))) }
    }

    pub(crate) async fn verify(&self, check: SignatureCheck) -> bool {
        let algorithm = check.algorithm();
        if !algorithm.is_slow() {
            return self.metrics.measure(algorithm.name(), || check.run());
        }
        let (lane, metrics) = (self.slow_lanes.clone().acquire_owned().await, self.metrics.clone());
        let task = tokio::task::spawn_blocking(move || {
            let _lane = lane;
            metrics.measure(algorithm.name(), || check.run())
        });
        task.await.unwrap_or(false)
    }
}
