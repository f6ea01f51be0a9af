//! Tells the operator of clients that are not in `allow`, without letting them fill the log.

use std::collections::VecDeque;
use std::net::IpAddr;
use std::time::Duration;

use parking_lot::Mutex;
use pqdns_metrics::ShedCounters;
use tokio::time::Instant;

/// The least time between lines of the log.
const LOG_INTERVAL: Duration = Duration::from_secs(10);

/// The clients that are remembered, and for how long. Each is logged once in that time.
const MAX_CLIENTS: usize = 8;
const MEMORY: Duration = Duration::from_secs(3600);

pub(crate) struct Refusals {
    counters: ShedCounters,
    recent: Mutex<Recent>,
}

#[derive(Default)]
struct Recent {
    /// The oldest first.
    clients: VecDeque<Client>,
    last_line: Option<Instant>,
}

struct Client {
    address: IpAddr,
    first_refused: Instant,
    is_logged: bool,
}

impl Refusals {
    pub(crate) fn new(counters: ShedCounters) -> Self {
        Self { counters, recent: Mutex::default() }
    }

    /// For a query or a connection.
    #[cold]
    pub(crate) fn note(&self, client: IpAddr, now: Instant) {
        self.counters.count_refusal();
        let client = client.to_canonical();
        // In a flood no worker waits for another.
        if self.recent.try_lock().is_some_and(|mut recent| recent.is_to_be_logged(client, now)) {
            tracing::warn!(%client, "refused a client that is not in `allow` under [server]");
        }
    }

    /// The latest clients that were refused.
    pub(crate) fn clients(&self) -> Vec<IpAddr> {
        let recent = self.recent.lock();
        let lately = recent.clients.iter().filter(|client| client.first_refused.elapsed() < MEMORY);
        lately.map(|client| client.address).collect()
    }
}

impl Recent {
    fn is_to_be_logged(&mut self, address: IpAddr, now: Instant) -> bool {
        self.clients.retain(|client| now < client.first_refused + MEMORY);
        if self.clients.iter().all(|client| client.address != address) {
            if self.clients.len() == MAX_CLIENTS {
                self.clients.pop_front();
            }
            self.clients.push_back(Client { address, first_refused: now, is_logged: false });
        }
        if self.last_line.is_some_and(|last| now < last + LOG_INTERVAL) {
            return false;
        }
        let mut unlogged = self.clients.iter_mut().filter(|client| !client.is_logged);
        let Some(client) = unlogged.find(|client| client.address == address) else { return false };
        client.is_logged = true;
        self.last_line = Some(now);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines_in_a_minute(client_at: impl Fn(u32) -> u32) -> usize {
        let mut recent = Recent::default();
        let start = Instant::now();
        let logs = |&tick: &u32| {
            let now = start + Duration::from_millis(tick.into());
            recent.is_to_be_logged(client_at(tick).to_be_bytes().into(), now)
        };
        (0..60_000).filter(logs).count()
    }

    #[test]
    fn each_client_is_logged_once_and_a_flood_of_addresses_every_ten_seconds() {
        assert_eq!(lines_in_a_minute(|_| 1), 1);
        assert_eq!(lines_in_a_minute(|tick| tick % 3), 3);
        assert_eq!(lines_in_a_minute(|tick| tick), 6);
    }
}
