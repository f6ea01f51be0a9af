//! A store that outlasts the settings under which it is filled.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tokio::time::Instant;

use crate::Store;

/// A handle on a [`Store`]. Work that runs under old settings keeps an old handle, which can be
/// shut out.
pub struct SharedStore<V> {
    store: Arc<Store<V>>,
    /// It may insert only while this is the store's era.
    era: AtomicU64,
}

impl<V> SharedStore<V> {
    /// The first handle on an empty store that holds at most `capacity` bytes.
    pub fn new(capacity: usize) -> Self {
        Self { store: Arc::new(Store::new(capacity)), era: AtomicU64::new(0) }
    }

    /// Another handle on the same entries.
    pub fn share(&self) -> Self {
        Self { store: self.store.clone(), era: self.era.load(Relaxed).into() }
    }

    /// From now on, what any other handle inserts is dropped. They can still read and remove.
    pub fn shut_out_others(&self) {
        self.era.store(self.store.begin_era(), Relaxed);
    }

    /// As [`Store::insert`], unless this handle is shut out.
    pub fn insert(&self, key: &[u8], value: V, heap_bytes: usize, expires: Instant) {
        self.store.insert_during(Some(self.era.load(Relaxed)), key, value, heap_bytes, expires);
    }
}

impl<V> Deref for SharedStore<V> {
    type Target = Store<V>;

    fn deref(&self) -> &Store<V> {
        &self.store
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    #[test]
    fn handles_share_their_entries_until_one_shuts_the_others_out() {
        let first = SharedStore::new(20_000);
        let second = first.share();
        let third = second.share();
        let now = Instant::now();
        first.insert(b"early", (), 0, now + MINUTE);
        third.shut_out_others();
        for (store, key) in [(&first, b"1"), (&second, b"2"), (&third.share(), b"3")] {
            store.insert(key, (), 0, now + MINUTE);
        }
        let held = [&b"early"[..], b"1", b"2", b"3"].map(|key| first.get(key, now).is_some());
        assert_eq!(held, [true, false, false, true]);
    }
}
