//! A concurrent map, bounded in bytes, whose readers take no lock.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use pqdns_metrics::CacheUsage;
use pqdns_wire::Name;
use tokio::time::Instant;

/// What an entry costs beside its key and value: map slots, queue slots and allocation headers.
const ENTRY_OVERHEAD: usize = 192;

/// One insertion spares at most this many used entries, which bounds its time under the lock.
const MAX_SECOND_CHANCES: usize = 256;

type Key = Arc<[u8]>;

/// A cache from bytes to `V`.
///
/// Eviction is CLOCK: the oldest entry goes unless it was read since it was last looked at. A flood
/// of names that are asked once therefore cannot push out those in use.
pub struct Store<V> {
    entries: papaya::HashMap<Key, Entry<V>, foldhash::fast::RandomState>,
    /// Held by every writer.
    clock: Mutex<Clock>,
}

struct Entry<V> {
    value: V,
    expires: Instant,
    weight: usize,
    used: AtomicBool,
}

#[derive(Default)]
struct Clock {
    /// Each key of the map, once.
    queue: VecDeque<Key>,
    weight: usize,
    capacity: usize,
    /// Of entries that had not expired.
    evictions: u64,
    /// See [`crate::SharedStore`].
    era: u64,
}

impl<V> Store<V> {
    /// An empty store that holds at most `capacity` bytes.
    pub fn new(capacity: usize) -> Self {
        let clock = Mutex::new(Clock { capacity, ..Clock::default() });
        Self { entries: papaya::HashMap::default(), clock }
    }

    /// Returns the number of the new era.
    pub(crate) fn begin_era(&self) -> u64 {
        let mut clock = self.clock.lock();
        clock.era += 1;
        clock.era
    }

    /// Evicts what no longer fits.
    pub fn set_capacity(&self, capacity: usize) {
        let mut clock = self.clock.lock();
        clock.capacity = capacity;
        self.evict(&mut clock, usize::MAX);
    }

    /// Calls `read` on the value, unless it is absent or has expired. Allocates nothing, and writes
    /// shared memory only on the first read after an eviction pass.
    pub fn read<R>(&self, key: &[u8], now: Instant, read: impl FnOnce(&V) -> R) -> Option<R> {
        let entries = self.entries.pin();
        let entry = entries.get(key).filter(|entry| entry.expires > now)?;
        if !entry.used.load(Relaxed) {
            entry.used.store(true, Relaxed);
        }
        Some(read(&entry.value))
    }

    /// A copy of the value, unless it is absent or has expired.
    pub fn get(&self, key: &[u8], now: Instant) -> Option<V>
    where
        V: Clone,
    {
        self.read(key, now, V::clone)
    }

    /// Calls `read` on the value even if it has expired.
    pub fn read_stale<R>(&self, key: &[u8], read: impl FnOnce(&V) -> R) -> Option<R> {
        self.entries.pin().get(key).map(|entry| read(&entry.value))
    }

    /// Stores or replaces a value that holds `heap_bytes` outside itself.
    pub fn insert(&self, key: &[u8], value: V, heap_bytes: usize, expires: Instant) {
        self.insert_during(None, key, value, heap_bytes, expires);
    }

    /// The same, unless an `era` is given and is over.
    pub(crate) fn insert_during(
        &self,
        era: Option<u64>,
        key: &[u8],
        value: V,
        heap_bytes: usize,
        expires: Instant,
    ) {
        let weight = ENTRY_OVERHEAD + key.len() + size_of::<V>() + heap_bytes;
        let key = Key::from(key);
        let entries = self.entries.pin();
        let mut clock = self.clock.lock();
        if weight > clock.capacity || era.is_some_and(|era| era != clock.era) {
            return;
        }
        // A key that is stored again was wanted again.
        let used = AtomicBool::new(entries.contains_key(&key));
        match entries.insert(key.clone(), Entry { value, expires, weight, used }) {
            Some(replaced) => clock.weight -= replaced.weight,
            None => clock.queue.push_back(key),
        }
        clock.weight += weight;

        self.evict(&mut clock, MAX_SECOND_CHANCES);
    }

    fn evict(&self, clock: &mut Clock, second_chances: usize) {
        let entries = self.entries.pin();
        let mut second_chances = 0..second_chances.min(clock.queue.len());
        while clock.weight > clock.capacity
            && let Some(oldest) = clock.queue.pop_front()
        {
            let was_used =
                entries.get(&oldest).is_some_and(|entry| entry.used.swap(false, Relaxed));
            if was_used && second_chances.next().is_some() {
                clock.queue.push_back(oldest);
            } else if let Some(evicted) = entries.remove(&oldest) {
                clock.weight -= evicted.weight;
                clock.evictions += u64::from(evicted.expires > Instant::now());
            }
        }
    }

    /// Takes copies of the entries of `other`, oldest first.
    pub fn adopt(&self, other: &Self)
    where
        V: Clone,
    {
        let keys = other.clock.lock().queue.clone();
        let entries = other.entries.pin();
        for (key, entry) in keys.iter().filter_map(|key| entries.get_key_value(key)) {
            let heap_bytes = entry.weight - ENTRY_OVERHEAD - key.len() - size_of::<V>();
            self.insert(key, entry.value.clone(), heap_bytes, entry.expires);
        }
    }

    /// Calls `visit` on each entry, expired ones too. It takes no lock.
    pub fn for_each(&self, mut visit: impl FnMut(&[u8], &V)) {
        self.entries.pin().iter().for_each(|(key, entry)| visit(key, &entry.value));
    }

    /// Removes the entries that `is_unwanted` picks, and returns their number. They are picked
    /// before the lock is taken, so that writers wait little.
    pub fn remove_if(&self, is_unwanted: impl Fn(&[u8], &V) -> bool) -> usize {
        let entries = self.entries.pin();
        let unwanted: Vec<_> =
            entries.iter().filter(|(key, entry)| is_unwanted(key, &entry.value)).collect();
        if !unwanted.is_empty() {
            let mut clock = self.clock.lock();
            clock.weight -= unwanted
                .iter()
                .filter_map(|(key, _)| entries.remove(*key))
                .map(|entry| entry.weight)
                .sum::<usize>();
            clock.queue.retain(|key| entries.contains_key(key));
        }
        unwanted.len()
    }

    /// The same, for a store whose keys start with a name.
    pub fn remove_names(&self, is_unwanted: impl Fn(&Name) -> bool) {
        self.remove_if(|key, _| Name::split_from(key).is_some_and(|(name, _)| is_unwanted(&name)));
    }

    /// What it holds, with expired entries that have not been displaced.
    pub fn usage(&self) -> CacheUsage {
        let clock = self.clock.lock();
        CacheUsage {
            entries: clock.queue.len(),
            bytes: clock.weight,
            capacity: clock.capacity,
            evictions: clock.evictions,
        }
    }

    /// The entries that have not expired, and their bytes. It visits each, but takes no lock.
    pub fn census(&self, now: Instant) -> (usize, usize) {
        let entries = self.entries.pin();
        let live = entries.values().filter(|entry| entry.expires > now);
        live.fold((0, 0), |(count, bytes), entry| (count + 1, bytes + entry.weight))
    }

    /// The bytes in use.
    pub fn weight(&self) -> usize {
        self.clock.lock().weight
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    #[test]
    fn the_bytes_held_never_exceed_the_capacity() {
        let store = Store::new(100_000);
        let now = Instant::now();
        let mut rng = StdRng::seed_from_u64(1);
        for _ in 0..5_000 {
            let size: usize = 1 << rng.random_range(0..18);
            store.insert(&[rng.random()], size, size, now + MINUTE);
            store.get(&[rng.random()], now);
            let sizes = (0..=255).filter_map(|key| store.read_stale(&[key], |&size| size));
            assert_eq!(
                sizes.map(|size| size + ENTRY_OVERHEAD + 1 + size_of::<usize>()).sum::<usize>(),
                store.weight()
            );
            assert!(store.weight() <= 100_000);
        }
    }

    #[test]
    fn a_flood_of_new_keys_spares_a_key_in_use() {
        let store = Store::new(20_000);
        let now = Instant::now();
        store.insert(b"popular", (), 0, now + MINUTE);
        for number in 0..10_000_u32 {
            store.insert(&number.to_be_bytes(), (), 0, now + MINUTE);
            assert!(number % 20 != 0 || store.get(b"popular", now).is_some());
        }
        assert_eq!(store.get(&0_u32.to_be_bytes(), now), None);
    }

    #[test]
    fn a_lower_capacity_evicts_at_once_and_spares_a_key_in_use() {
        let store = Store::new(100_000);
        let now = Instant::now();
        (0..=255).for_each(|key| store.insert(&[key], (), 0, now + MINUTE));
        store.get(&[0], now);
        store.set_capacity(1_000);
        assert!(store.weight() <= 1_000 && store.get(&[0], now).is_some());
    }

    #[test]
    fn a_value_is_gone_from_the_moment_it_expires() {
        let store = Store::new(20_000);
        let now = Instant::now();
        store.insert(b"key", 7, 0, now + MINUTE);
        assert_eq!([now, now + MINUTE].map(|at| store.get(b"key", at)), [Some(7), None]);
    }
}
