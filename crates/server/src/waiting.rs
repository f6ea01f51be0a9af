//! Bounds the queries that wait for an answer from upstream.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

const MAX_PER_CLIENT: usize = 1_000;
const MAX_IN_ALL: usize = 10_000;

/// Against DNSBomb, where queries with a forged source pile up behind a slow server and their
/// replies reach the victim as one pulse. A stub has asked again by then and will get a cache hit.
const LATE: Duration = Duration::from_secs(2);

/// A client's first few waiting queries are answered however late, so that it learns the reason.
const ALWAYS_ANSWERED: usize = 64;

pub(crate) struct WaitingRoom {
    counts: Mutex<Counts>,
    max_per_client: usize,
}

impl Default for WaitingRoom {
    fn default() -> Self {
        Self::with_places(MAX_PER_CLIENT)
    }
}

#[derive(Default)]
struct Counts {
    by_client: HashMap<IpAddr, usize>,
    total: usize,
}

/// One waiting query. Dropping it frees the place.
pub(crate) struct Seat {
    room: Arc<WaitingRoom>,
    client: IpAddr,
    ahead: usize,
}

impl WaitingRoom {
    pub(crate) fn with_places(max_per_client: usize) -> Self {
        Self { counts: Mutex::default(), max_per_client }
    }

    pub(crate) fn enter(self: &Arc<Self>, client: IpAddr) -> Option<Seat> {
        let mut counts = self.counts.lock();
        let ahead = counts.by_client.get(&client).copied().unwrap_or(0);
        if ahead >= self.max_per_client || counts.total >= MAX_IN_ALL {
            return None;
        }
        counts.by_client.insert(client, ahead + 1);
        counts.total += 1;
        Some(Seat { room: self.clone(), client, ahead })
    }

    pub(crate) fn occupied(&self) -> usize {
        self.counts.lock().total
    }
}

impl Seat {
    /// Whether a datagram sent after `waited` would be part of a pulse.
    pub(crate) fn is_too_late(&self, waited: Duration) -> bool {
        waited > LATE && self.ahead >= ALWAYS_ANSWERED
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut counts = self.room.counts.lock();
        counts.total -= 1;
        match counts.by_client.get_mut(&self.client) {
            Some(count @ 2..) => *count -= 1,
            _ => drop(counts.by_client.remove(&self.client)),
        }
    }
}
