//! Keeps the connection to the store, and passes flushes on.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use pqdns_wire::Name;
use tokio::time::{sleep, timeout};

use crate::clock::Now;
use crate::flushes::{Flushes, MAX_ZONES, MEMORY};
use crate::writes::Refusals;
use crate::{Connection, Fleet, MAX_ENTRY_LEN, PATIENCE, Store, within_patience};

/// Between looks at the list of flushes, which also show that the store is up, and between tries to
/// connect.
const INTERVAL: Duration = Duration::from_secs(1);

/// No entry's subject is this short.
const FLUSHES: &[u8] = b"flushes";

const FILE_FORMAT: &str = "pqdns flushes, format 1\n";

/// The instance that a [`Fleet`] works for.
pub trait Member: Sync {
    /// Seconds since 1970.
    fn unix_time(&self) -> u32;

    /// Drops all at and below `zones` from its own caches, and returns the number of answers.
    fn forget(&self, zones: &[Name]) -> usize;
}

impl Fleet {
    /// Flushes `zone` in `member` at once, and in the others as soon as the store can be reached.
    /// Returns the number of answers that `member` dropped.
    pub fn flush(&self, zone: &Name, member: &impl Member) -> usize {
        let now = self.now(member);
        let answers = self.learn(member, |flushes| flushes.add(zone.clone(), now.latest));
        let mut unconfirmed = self.unconfirmed.lock();
        unconfirmed.insert(zone.clone());
        if unconfirmed.len() > MAX_ZONES {
            *unconfirmed = [Name::root()].into();
        }
        self.has_news.notify_one();
        answers
    }

    /// Waits a moment for the store to have every flush so far, and tells whether it has.
    pub async fn has_passed_flushes_on(&self) -> bool {
        let mut stored = self.stored.subscribe();
        let has_all = stored.wait_for(|stored| {
            self.unconfirmed.lock().is_empty() && self.known.load().missing_from(stored).is_empty()
        });
        timeout(PATIENCE, has_all).await.is_ok()
    }

    /// The flushes that its caches have been through, as the contents of a file.
    pub fn save_flushes(&self) -> Option<Vec<u8>> {
        let sealed = self.secret.seal(FILE_FORMAT, self.applied.load().to_bytes())?;
        Some([FILE_FORMAT.as_bytes(), &sealed].concat())
    }

    /// Takes up [`Self::save_flushes`] at a start, with the cache that was saved after it. Those
    /// flushes are then not applied again, nor undone by a store that was rolled back. Returns
    /// whether it could.
    pub fn restore_flushes(&self, file: &[u8]) -> bool {
        let read = || {
            let sealed = file.strip_prefix(FILE_FORMAT.as_bytes())?;
            Flushes::from_bytes(&self.secret.open(FILE_FORMAT, sealed.into())?)
        };
        let Some(flushes) = read().map(Arc::new) else { return false };
        self.known.store(flushes.clone());
        self.applied.store(flushes);
        true
    }

    fn now(&self, member: &impl Member) -> Now {
        self.clock.lock().read(member.unix_time())
    }

    fn learn(&self, member: &impl Member, change: impl FnOnce(&mut Flushes)) -> usize {
        let _alone = self.flushing.lock();
        let before = self.known.load_full();
        let mut after = (*before).clone();
        change(&mut after);
        let zones = after.missing_from(&before);
        let after = Arc::new(after);
        // In this order, nothing from before a flush comes in from the store or goes out to it.
        self.known.store(after.clone());
        let answers = if zones.is_empty() { 0 } else { member.forget(&zones) };
        self.applied.store(after);
        answers
    }

    /// Connects to `store`, again whenever that is lost, and applies the flushes of other members.
    /// It calls `has_tried` after its first try, and never ends.
    pub async fn run<T>(
        &self,
        store: &impl Store,
        member: &impl Member,
        has_tried: impl FnOnce(),
    ) -> T {
        let mut has_tried = Some(has_tried);
        let mut last_error = None;
        self.counters.set_up(false);
        loop {
            let connection = self.connect(store, member).await;
            has_tried.take().into_iter().for_each(|has_tried| has_tried());
            let error = match connection {
                Ok(connection) => {
                    last_error = None;
                    self.attend(connection, store, member).await.to_string()
                }
                Err(error) => error.to_string(),
            };
            self.connection.store(None);
            self.counters.set_up(false);
            if last_error.as_ref() != Some(&error) {
                tracing::warn!(
                    %error,
                    "the shared cache cannot be used, so this instance resolves by itself"
                );
            }
            last_error = Some(error);
            sleep(INTERVAL).await;
        }
    }

    async fn connect(
        &self,
        store: &impl Store,
        member: &impl Member,
    ) -> io::Result<Arc<Box<dyn Connection>>> {
        let connection = self.open(store, member).await?;
        *self.writes.lock() = Default::default();
        self.failures.store(0, Relaxed);
        self.connection.store(Some(connection.clone()));
        self.counters.set_up(true);
        tracing::info!(secret_fingerprint = ?self.secret, "the shared cache is in use");
        Ok(connection)
    }

    /// A connection whose flushes have been read.
    async fn open(
        &self,
        store: &impl Store,
        member: &impl Member,
    ) -> io::Result<Arc<Box<dyn Connection>>> {
        let connection = within_patience(store.connect()).await?;
        self.exchange_flushes(&*connection, member).await?;
        Ok(Arc::new(connection))
    }

    /// Returns why the store is given up.
    async fn attend(
        &self,
        mut connection: Arc<Box<dyn Connection>>,
        store: &impl Store,
        member: &impl Member,
    ) -> io::Error {
        let mut refusals = Refusals::default();
        loop {
            let _ = timeout(INTERVAL, self.has_news.notified()).await;
            if self.connection.load().is_none() {
                return io::Error::other("lookups fail, or take longer than `timeout_ms`");
            }
            // Taken before the exchange, so that a broken connection is not taken for a refusal.
            let writes = std::mem::take(&mut *self.writes.lock());
            if let Err(error) = self.exchange_flushes(&**connection, member).await {
                return error;
            }
            let wants_new_connection = refusals.review(writes);
            self.refuses_writes.store(refusals.go_on(), Relaxed);
            if wants_new_connection && let Ok(new) = self.open(store, member).await {
                connection = new;
                self.failures.store(0, Relaxed);
                self.connection.store(Some(connection.clone()));
            }
        }
    }

    async fn exchange_flushes(
        &self,
        connection: &dyn Connection,
        member: &impl Member,
    ) -> io::Result<()> {
        let place = self.secret.place_of(FLUSHES);
        let unconfirmed = self.unconfirmed.lock().clone();
        let sealed = within_patience(connection.get(&place, MAX_ENTRY_LEN)).await?;
        let opened = self.secret.open(&place, sealed);
        let mut stored = opened.and_then(|bytes| Flushes::from_bytes(&bytes)).unwrap_or_default();
        let now = self.now(member);
        self.learn(member, |flushes| {
            // An earlier flush that we had not heard of may have the same number as ours, or a
            // higher one.
            let is_hidden = |&zone: &&Name| stored.last_of([zone]) >= flushes.last_of([zone]);
            let hidden: Vec<_> = unconfirmed.iter().filter(is_hidden).collect();
            flushes.merge(&stored, now.earliest);
            hidden.into_iter().for_each(|zone| flushes.add(zone.clone(), now.latest));
        });
        self.unconfirmed.lock().retain(|zone| !unconfirmed.contains(zone));
        let known = self.known.load_full();
        if !known.missing_from(&stored).is_empty() {
            let sealed = self.secret.seal(&place, known.to_bytes()).ok_or(io::ErrorKind::Other)?;
            within_patience(connection.set(&place, &sealed, MEMORY)).await?;
            stored = (*known).clone();
        }
        self.stored.send_replace(stored);
        Ok(())
    }
}
