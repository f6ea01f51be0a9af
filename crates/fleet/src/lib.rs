//! The cache that several instances share, in a store that none of them trusts.
//!
//! Entries are sealed with the fleet's secret. The store is passed in, and needs only to get and
//! set.

mod clock;
mod flushes;
mod secret;
mod upkeep;
mod writes;

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use arc_swap::{ArcSwap, ArcSwapOption};
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use pqdns_metrics::SharedCacheCounters;
use pqdns_wire::Name;
use tokio::sync::{Notify, Semaphore};
use tokio::time::{Instant, timeout};

use clock::Clock;
use flushes::Flushes;
pub use secret::Secret;
pub use upkeep::Member;
use writes::Writes;

/// Above the largest E-Box: 47 answers of 64 KiB.
const MAX_ENTRY_LEN: usize = 4 << 20;

/// The bytes of entries on their way to the store. Further ones are not shared.
const MAX_UNWRITTEN: usize = 16 << 20;

/// What a write holds beside its entry.
const WRITE_OVERHEAD: usize = 1024;

/// After this many lookups in a row have failed, the store is left alone until it answers again.
const MAX_FAILURES: u32 = 8;

/// For work that no client waits on.
const PATIENCE: Duration = Duration::from_secs(2);

/// A key-value server.
pub trait Store: Send + Sync {
    /// A new connection.
    fn connect(&self) -> BoxFuture<'_, io::Result<Box<dyn Connection>>>;
}

/// One connection to a [`Store`], for any number of requests at once.
pub trait Connection: Send + Sync {
    /// At most `limit` bytes of the value, and none if there is no value.
    fn get<'a>(&'a self, key: &'a str, limit: usize) -> BoxFuture<'a, io::Result<Vec<u8>>>;

    /// Stores a value for `seconds`.
    fn set<'a>(
        &'a self,
        key: &'a str,
        value: &'a [u8],
        seconds: u32,
    ) -> BoxFuture<'a, io::Result<()>>;
}

/// One instance's view of the shared cache. It is of no use until [`Self::run`] runs.
pub struct Fleet {
    secret: Arc<Secret>,
    timeout: Duration,
    /// Absent while the store is down, and until its flushes have been read.
    connection: ArcSwapOption<Box<dyn Connection>>,
    failures: AtomicU32,
    unwritten: Arc<Semaphore>,
    writes: Arc<Mutex<Writes>>,
    refuses_writes: AtomicBool,
    clock: Mutex<Clock>,
    /// The flushes that entries are judged by.
    known: ArcSwap<Flushes>,
    /// Those that our own caches have been through, and that the entries we write vouch for.
    applied: ArcSwap<Flushes>,
    /// Held while those two change.
    flushing: Mutex<()>,
    /// Our own that have not yet been numbered against the store's list.
    unconfirmed: Mutex<BTreeSet<Name>>,
    /// Those that the store had at the last look.
    stored: tokio::sync::watch::Sender<Flushes>,
    has_news: Notify,
    counters: SharedCacheCounters,
}

/// The flushes that an instance had been through when a piece of work began.
pub struct Epoch(Arc<Flushes>);

/// What is shared about one subject.
pub struct Entry<T> {
    /// Its value.
    pub value: T,
    /// The names whose flush takes it.
    pub names: Vec<Name>,
}

impl Fleet {
    /// Whether the store can be reached.
    pub fn is_connected(&self) -> bool {
        self.connection.load().is_some()
    }

    /// Whether the store has turned away its latest writes, as a replica or a full one does.
    pub fn refuses_writes(&self) -> bool {
        self.refuses_writes.load(Relaxed)
    }

    /// A lookup waits for at most `timeout`.
    pub fn new(secret: Arc<Secret>, timeout: Duration, counters: SharedCacheCounters) -> Arc<Self> {
        Arc::new(Self {
            secret,
            timeout,
            connection: ArcSwapOption::empty(),
            failures: 0.into(),
            unwritten: Arc::new(Semaphore::new(MAX_UNWRITTEN)),
            writes: Arc::default(),
            refuses_writes: false.into(),
            clock: Mutex::default(),
            known: ArcSwap::default(),
            applied: ArcSwap::default(),
            flushing: Mutex::default(),
            unconfirmed: Mutex::default(),
            stored: Default::default(),
            has_news: Notify::new(),
            counters,
        })
    }

    /// Looks for the entry about `subject`. `read` gets only what a member wrote about it, and
    /// returns `None` if that is of no more use.
    pub async fn get<T>(
        &self,
        subject: &[u8],
        read: impl FnOnce(&[u8]) -> Option<Entry<T>>,
    ) -> Option<T> {
        let result = self.fetch(subject).await.and_then(|contents| {
            let (&last_flush, contents) = contents.split_first_chunk().ok_or("invalid")?;
            let Entry { value, names } = read(contents).ok_or("outdated")?;
            let is_flushed = self.known.load().last_of(&names) > u32::from_be_bytes(last_flush);
            if is_flushed { Err("outdated") } else { Ok(value) }
        });
        self.counters.count_lookup(result.as_ref().err().unwrap_or(&"hit"));
        result.ok()
    }

    /// An error is a label for the metrics.
    async fn fetch(&self, subject: &[u8]) -> Result<Vec<u8>, &'static str> {
        let connection = self.connection.load_full().ok_or("down")?;
        let place = self.secret.place_of(subject);
        let start = Instant::now();
        let reply = timeout(self.timeout, connection.get(&place, MAX_ENTRY_LEN)).await;
        self.counters.observe_lookup(start.elapsed());
        let sealed = reply.map_err(|_| "timeout").and_then(|reply| reply.map_err(|_| "error"));
        if sealed.is_ok() {
            self.failures.store(0, Relaxed);
        } else if self.failures.fetch_add(1, Relaxed) + 1 == MAX_FAILURES {
            self.connection.store(None);
            self.has_news.notify_one();
        }
        let sealed = Some(sealed?).filter(|sealed| !sealed.is_empty()).ok_or("miss")?;
        self.secret.open(&place, sealed).ok_or("invalid")
    }

    /// To be taken before the work whose result goes to [`Self::put`].
    pub fn epoch(&self) -> Epoch {
        Epoch(self.applied.load_full())
    }

    /// Shares an entry for `seconds`, in the background.
    pub fn put(&self, subject: &[u8], entry: Entry<Vec<u8>>, seconds: u32, epoch: &Epoch) {
        let prepare = || {
            let connection = self.connection.load_full()?;
            let weight = u32::try_from(entry.value.len() + WRITE_OVERHEAD).ok()?;
            let room = self.unwritten.clone().try_acquire_many_owned(weight).ok()?;
            let place = self.secret.place_of(subject);
            let last_flush = epoch.0.last_of(&entry.names).to_be_bytes();
            let sealed = self.secret.seal(&place, [&last_flush[..], &entry.value].concat())?;
            Some((connection, place, sealed, room))
        };
        let Some((connection, place, sealed, room)) = prepare() else {
            return self.counters.count_write("dropped");
        };
        let counters = self.counters.clone();
        let writes = self.writes.clone();
        tokio::spawn(async move {
            let result = within_patience(connection.set(&place, &sealed, seconds)).await;
            if let Err(error) = &result {
                tracing::debug!(%error, "cannot write to the shared cache");
            }
            counters.count_write(if result.is_ok() { "ok" } else { "error" });
            writes.lock().note(result);
            drop(room);
        });
    }
}

async fn within_patience<T>(work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    timeout(PATIENCE, work).await?
}
