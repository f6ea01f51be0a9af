//! TCP connections that stay open between queries (RFC 7766 section 6.2).

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use crate::{Remote, client, unless_stalled};

/// Beyond this many servers, the one that was used longest ago is closed.
const MAX_SERVERS: usize = 256;

/// Servers close theirs after 10 to 120 s, and an idle connection holds their memory too.
const MAX_IDLE: Duration = Duration::from_secs(20);
const SWEEP_INTERVAL: Duration = Duration::from_secs(5);

type Servers = Mutex<HashMap<SocketAddr, Server>>;

struct Server {
    remote: Arc<Remote>,
    last_used: Instant,
    has_answered: bool,
}

/// One pipelined connection to each server, shared by all threads.
#[derive(Default)]
pub(super) struct KeptConnections(Arc<Servers>);

impl KeptConnections {
    pub(super) async fn exchange(
        &self,
        server: SocketAddr,
        query: &[u8],
        patience: Duration,
    ) -> io::Result<Vec<u8>> {
        let result =
            self.remote(server)?.over_connection(&[server.ip()], query.to_vec(), patience).await;
        self.0.lock().entry(server).and_modify(|server| server.has_answered = result.is_ok());
        match result {
            // Some servers answer one query and close, whatever else is in the pipeline.
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {
                unless_stalled(client::over_tcp(server, query.to_vec()), patience).await
            }
            result => result,
        }
    }

    /// Whether the last query to `server` was recent, and was answered.
    pub(super) fn works(&self, server: SocketAddr) -> bool {
        self.0.lock().get(&server).is_some_and(|server| server.has_answered)
    }

    fn remote(&self, server: SocketAddr) -> io::Result<Arc<Remote>> {
        let mut servers = self.0.lock();
        let now = Instant::now();
        if let Some(known) = servers.get_mut(&server) {
            known.last_used = now;
            return Ok(known.remote.clone());
        }
        let address = format!("tcp://{server}").parse().map_err(io::Error::other)?;
        if servers.is_empty() {
            tokio::spawn(close_idle(Arc::downgrade(&self.0)));
        } else if servers.len() >= MAX_SERVERS {
            let oldest = servers.iter().min_by_key(|(_, server)| server.last_used);
            oldest.map(|(&address, _)| address).and_then(|address| servers.remove(&address));
        }
        let remote = Arc::new(Remote::plain(address));
        servers
            .insert(server, Server { remote: remote.clone(), last_used: now, has_answered: false });
        Ok(remote)
    }
}

/// Runs for as long as there are connections.
async fn close_idle(servers: Weak<Servers>) {
    loop {
        sleep(SWEEP_INTERVAL).await;
        let Some(servers) = servers.upgrade() else { return };
        let mut servers = servers.lock();
        servers.retain(|_, server| server.last_used.elapsed() < MAX_IDLE);
        if servers.is_empty() {
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn connections_are_bounded_in_number_and_closed_when_idle() {
        let kept = KeptConnections::default();
        let use_port = |port| Arc::downgrade(&kept.remote(([127, 0, 0, 1], port).into()).unwrap());
        let busy = use_port(1);
        let idle = use_port(2);
        for port in 3..1000 {
            sleep(Duration::from_millis(1)).await;
            use_port(1);
            use_port(port);
        }
        assert_eq!((busy.strong_count(), idle.strong_count()), (1, 0));
        assert_eq!(kept.0.lock().len(), MAX_SERVERS);
        sleep(MAX_IDLE + SWEEP_INTERVAL).await;
        assert_eq!(busy.strong_count(), 0);
    }
}
