//! Runs signature checks and measures them.

use std::num::NonZero;
use std::sync::Arc;

use pqdns_crypto::Algorithm;
use pqdns_dnssec::SignatureCheck;
use pqdns_metrics::Verifications;
use tokio::sync::Semaphore;

#[derive(Clone)]
pub(crate) struct Verifier {
    pub(crate) metrics: Verifications,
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
        let (algorithm, metrics) = (check.algorithm(), self.metrics.clone());
        self.run(algorithm.is_slow(), move || metrics.measure(algorithm.name(), || check.run()))
            .await
            .unwrap_or(false)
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
