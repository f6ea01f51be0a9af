//! This instance's part in a shared cache.

use std::io;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use pqdns_fleet::Fleet;
use pqdns_host::Workers;
use pqdns_metrics::Metrics;
use pqdns_setup::Setup;
use pqdns_valkey::{StoreAddress, Valkey};
use tokio::runtime::Handle;

use crate::shared::Shared;

/// How long a start waits for the store, whose flushes may take from the restored cache.
const FIRST_CONTACT: Duration = Duration::from_millis(500);

/// Dropping it closes the connection to the store.
pub(super) struct StoreClient {
    pub(super) fleet: Arc<Fleet>,
    address: StoreAddress,
    store_thread: Handle,
    /// A flush walks the whole cache, so it has another thread than the store's replies.
    upkeep_thread: Handle,
    _threads: Workers,
    is_started: bool,
}

impl StoreClient {
    /// `None` without a shared cache. It makes no connection yet.
    pub(super) fn new(setup: &Setup, metrics: &Metrics) -> io::Result<Option<Self>> {
        let Some(store) = &setup.shared_cache else { return Ok(None) };
        let mut threads = Workers::default();
        Ok(Some(Self {
            fleet: Fleet::new(store.secret.clone(), store.timeout, metrics.shared_cache().clone()),
            address: store.address.clone(),
            store_thread: threads.spawn("store".into(), Vec::new())?,
            upkeep_thread: threads.spawn("fleet".into(), Vec::new())?,
            _threads: threads,
            is_started: false,
        }))
    }

    pub(super) fn connect_once(&mut self, shared: &Arc<Shared>) {
        if std::mem::replace(&mut self.is_started, true) {
            return;
        }
        tracing::info!(store = ?self.address, "connecting to the shared cache");
        let store = Valkey::new(self.address.clone(), self.store_thread.clone());
        let fleet = self.fleet.clone();
        let shared = shared.clone();
        let (tried, first_try) = mpsc::channel::<()>();
        self.upkeep_thread
            .spawn(async move { fleet.run::<()>(&store, &*shared, move || drop(tried)).await });
        let _ = first_try.recv_timeout(FIRST_CONTACT);
    }

    /// Tells `next` of the flushes that our cache has been through, if it has the same secret.
    pub(super) fn hand_over_to(self, next: Option<&Fleet>) {
        if let Some((next, flushes)) = next.zip(self.fleet.save_flushes()) {
            next.restore_flushes(&flushes);
        }
    }
}
