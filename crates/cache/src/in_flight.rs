//! One job for each key, however many wait for it.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::hash::Hash;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;

type Waiters<K, V> = Arc<Mutex<HashMap<K, Vec<oneshot::Sender<V>>>>>;

/// The jobs that are running, on any thread.
pub struct InFlight<K, V>(Waiters<K, V>);

impl<K, V> Default for InFlight<K, V> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<K, V> InFlight<K, V>
where
    K: Clone + Eq + Hash + Send + 'static,
    V: Clone + Send + 'static,
{
    /// Joins the job for `key`, and calls `start` to make it if none is running.
    ///
    /// The job is a task of its own, so it goes on if its starter gives up. The result is an error
    /// only if the job was dropped, as when its runtime stops.
    pub fn join<F>(&self, key: K, start: impl FnOnce() -> F) -> oneshot::Receiver<V>
    where
        F: Future<Output = V> + Send + 'static,
    {
        let (sender, receiver) = oneshot::channel();
        match self.0.lock().entry(key.clone()) {
            Entry::Occupied(mut running) => {
                running.get_mut().push(sender);
                return receiver;
            }
            Entry::Vacant(slot) => slot.insert(Vec::new()),
        };
        let mut claim = Claim { waiters: self.0.clone(), key: Some(key) };
        // Boxed, or its kilobytes are copied several times on the way into the task.
        let job = Box::pin(start());
        tokio::spawn(async move {
            let value = job.await;
            for waiter in claim.release() {
                let _ = waiter.send(value.clone());
            }
            let _ = sender.send(value);
        });
        receiver
    }
}

/// Frees the key even if the job never finishes.
struct Claim<K: Eq + Hash, V> {
    waiters: Waiters<K, V>,
    key: Option<K>,
}

impl<K: Eq + Hash, V> Claim<K, V> {
    fn release(&mut self) -> Vec<oneshot::Sender<V>> {
        self.key.take().and_then(|key| self.waiters.lock().remove(&key)).unwrap_or_default()
    }
}

impl<K: Eq + Hash, V> Drop for Claim<K, V> {
    fn drop(&mut self) {
        self.release();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_job_outlives_its_starter_and_then_frees_its_key() {
        let jobs = InFlight::default();
        drop(jobs.join("key", || async { 1 }));
        assert_eq!(jobs.join("key", || async { 2 }).await, Ok(1));
        assert_eq!(jobs.join("key", || async { 3 }).await, Ok(3));
    }

    #[tokio::test]
    async fn a_job_that_panics_frees_its_waiters_and_its_key() {
        let jobs = InFlight::default();
        drop(jobs.join("key", || async { panic!("on purpose") }));
        assert!(jobs.join("key", || async { 1 }).await.is_err());
        assert_eq!(jobs.join("key", || async { 2 }).await, Ok(2));
    }
}
