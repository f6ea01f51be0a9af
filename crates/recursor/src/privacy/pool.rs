//! The encrypted connections to name servers: one to each, shared by all threads and kept.

use std::cmp::max_by_key;
use std::collections::HashMap;
use std::io;
use std::net::IpAddr;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Either, Shared, WeakShared, select};
use parking_lot::Mutex;
use pqdns_wire::Exposure;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep, timeout};

use super::refusal::Reach;
use super::{Carrier, Connector, Session};

/// Beyond this many, the one that was used longest ago is closed.
const MAX_KEPT: usize = 256;

/// With those that are being opened, and those that are given up but still have queries on them.
const MAX_OPEN: usize = 512;

/// A NAT may have forgotten a connection that was quiet for longer.
const MAX_IDLE: Duration = Duration::from_secs(90);
const SWEEP_INTERVAL: Duration = Duration::from_secs(5);

/// What one carrier still has for its handshake, after that of the other was refused.
const SECOND_CHANCE: Duration = Duration::from_secs(1);

/// A server, and how it is reached.
#[derive(Clone)]
pub(crate) struct Target {
    pub(super) server: IpAddr,
    /// What it must prove. Connections under other terms are not used.
    pub(super) terms: Arc<str>,
    /// With `None`, both are tried at once.
    pub(super) carrier: Option<Carrier>,
    pub(super) via: Arc<dyn Connector>,
}

/// A reply, and how it came.
pub(crate) struct Heard {
    pub(crate) bytes: Vec<u8>,
    pub(crate) carrier: Carrier,
    pub(crate) exposure: Exposure,
    /// Without any handshake.
    pub(crate) round_trip: Duration,
}

pub(super) struct Connection {
    session: Box<dyn Session>,
    carrier: Carrier,
    has_answered: AtomicBool,
    _place: OwnedSemaphorePermit,
}

type Key = (IpAddr, Arc<str>);
type Opening = BoxFuture<'static, Result<Arc<Connection>, Arc<io::Error>>>;

#[derive(Clone)]
pub(crate) struct Pool(Arc<Inner>);

struct Inner {
    places: Arc<Semaphore>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    kept: HashMap<Key, Kept>,
    /// A handshake ends when nobody waits for it.
    opening: HashMap<Key, WeakShared<Opening>>,
    is_swept: bool,
}

struct Kept {
    connection: Arc<Connection>,
    last_used: Instant,
}

impl Default for Pool {
    fn default() -> Self {
        let places = Arc::new(Semaphore::new(MAX_OPEN));
        Self(Arc::new(Inner { places, state: Mutex::default() }))
    }
}

impl Target {
    pub(crate) fn label(&self) -> &'static str {
        self.carrier.unwrap_or(Carrier::Dot).label()
    }

    fn key(&self) -> Key {
        (self.server, self.terms.clone())
    }
}

impl Connection {
    pub(super) async fn exchange(&self, query: &[u8]) -> io::Result<Heard> {
        let sent = Instant::now();
        let bytes = self.session.exchange(query.to_vec()).await?;
        self.has_answered.store(true, Relaxed);
        let exposure = self.session.exposure();
        Ok(Heard { bytes, carrier: self.carrier, exposure, round_trip: sent.elapsed() })
    }
}

impl Pool {
    pub(super) fn len(&self) -> usize {
        self.0.state.lock().kept.len()
    }

    /// Asks on the kept connection. If there is none, or it breaks or is silent for `patience`, a new
    /// one has `limit` for its handshake and the reply. `sending` is told of each copy of the query.
    pub(crate) async fn ask(
        &self,
        target: &Target,
        query: &[u8],
        patience: Duration,
        limit: Duration,
        sending: &(impl Fn(Exposure) + Sync),
    ) -> io::Result<Heard> {
        let anew =
            || async { timeout(limit, Box::pin(self.ask_anew(target, query, sending))).await? };
        let Some(kept) = self.kept(target) else { return anew().await };
        sending(kept.session.exposure());
        let mut first = pin!(kept.exchange(query));
        let in_time = timeout(patience, &mut first).await;
        if let Ok(Ok(heard)) = in_time {
            return Ok(heard);
        }
        self.discard(target, &kept);
        if in_time.is_ok() {
            return anew().await;
        }
        let late = async {
            let heard = timeout(limit, first).await??;
            self.keep(target, kept.clone());
            Ok(heard)
        };
        match select(pin!(late), pin!(anew())).await {
            Either::Left((Ok(heard), _)) | Either::Right((Ok(heard), _)) => Ok(heard),
            Either::Left((Err::<_, io::Error>(_), anew)) => anew.await,
            Either::Right((Err(error), late)) => late.await.or(Err(error)),
        }
    }

    async fn ask_anew(
        &self,
        target: &Target,
        query: &[u8],
        sending: &(impl Fn(Exposure) + Sync),
    ) -> io::Result<Heard> {
        loop {
            let connection = match self.kept(target) {
                Some(kept) => kept,
                None => self
                    .opening(target)
                    .await
                    .map_err(|error| io::Error::new(error.kind(), error))?,
            };
            sending(connection.session.exposure());
            let result = connection.exchange(query).await;
            if result.is_err() {
                self.discard(target, &connection);
            }
            // Some servers close a connection after so many queries, whatever else is on it.
            if result.is_ok() || !connection.has_answered.load(Relaxed) {
                return result;
            }
        }
    }

    fn kept(&self, target: &Target) -> Option<Arc<Connection>> {
        let mut state = self.0.state.lock();
        let kept = state.kept.get_mut(&target.key())?;
        kept.last_used = Instant::now();
        Some(kept.connection.clone())
    }

    /// Joins the handshake with `target`, or starts one.
    fn opening(&self, target: &Target) -> Shared<Opening> {
        let mut state = self.0.state.lock();
        let running = state.opening.get(&target.key()).and_then(WeakShared::upgrade);
        if let Some(running) = running.filter(|running| running.peek().is_none()) {
            return running;
        }
        if state.opening.len() >= MAX_OPEN {
            state.opening.retain(|_, opening| opening.upgrade().is_some());
        }
        let pool = self.clone();
        let own = target.clone();
        let opening = async move {
            let connection = pool.open(&own).await?;
            pool.keep(&own, connection.clone());
            Ok(connection)
        };
        let opening = opening.boxed().shared();
        state.opening.extend(opening.downgrade().map(|weak| (target.key(), weak)));
        opening
    }

    /// A connection that is not yet kept.
    pub(super) async fn open(&self, target: &Target) -> io::Result<Arc<Connection>> {
        if let Some(carrier) = target.carrier {
            return self.open_over(target, carrier).await;
        }
        let dot = pin!(self.open_over(target, Carrier::Dot));
        let doq = pin!(self.open_over(target, Carrier::Doq));
        let (first, other) = select(dot, doq).map(Either::into_inner).await;
        let error = match first {
            Ok(connection) => return Ok(connection),
            Err(error) => error,
        };
        if Reach::of(&error) < Reach::Handshake {
            return other.await.map_err(|second| max_by_key(second, error, Reach::of));
        }
        // A refused handshake says more than the other port's silence would.
        timeout(SECOND_CHANCE, other).await.ok().and_then(Result::ok).ok_or(error)
    }

    async fn open_over(&self, target: &Target, carrier: Carrier) -> io::Result<Arc<Connection>> {
        let full =
            |_| io::Error::new(io::ErrorKind::QuotaExceeded, "too many connections are open");
        let _place = self.0.places.clone().try_acquire_owned().map_err(full)?;
        let session = target.via.connect(target.server, carrier).await?;
        Ok(Arc::new(Connection { session, carrier, has_answered: false.into(), _place }))
    }

    pub(super) fn keep(&self, target: &Target, connection: Arc<Connection>) {
        let mut state = self.0.state.lock();
        state.kept.insert(target.key(), Kept { connection, last_used: Instant::now() });
        if state.kept.len() > MAX_KEPT {
            let oldest = state.kept.iter().min_by_key(|(_, kept)| kept.last_used);
            oldest.map(|(key, _)| key.clone()).and_then(|key| state.kept.remove(&key));
        }
        if !std::mem::replace(&mut state.is_swept, true) {
            tokio::spawn(close_idle(Arc::downgrade(&self.0)));
        }
    }

    /// The queries that are on it may still be answered.
    fn discard(&self, target: &Target, connection: &Arc<Connection>) {
        let kept = &mut self.0.state.lock().kept;
        let key = target.key();
        if kept.get(&key).is_some_and(|kept| Arc::ptr_eq(&kept.connection, connection)) {
            kept.remove(&key);
        }
    }
}

/// Runs for as long as there are connections.
async fn close_idle(pool: Weak<Inner>) {
    loop {
        sleep(SWEEP_INTERVAL).await;
        let Some(pool) = pool.upgrade() else { return };
        let mut state = pool.state.lock();
        state.kept.retain(|_, kept| kept.last_used.elapsed() < MAX_IDLE);
        if state.kept.is_empty() {
            state.is_swept = false;
            return;
        }
    }
}
