//! Port 853 of the simulated name servers. What [`Internet::take_sent`] gives went in the clear.

use std::collections::HashMap;
use std::future::pending;
use std::io::{self, ErrorKind};
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use pqdns_recursor::{Carrier, Connector, Session};
use pqdns_wire::{Exposure, Message, Question};
use tokio::time::sleep;

use crate::internet::LATENCY;
use crate::{Internet, host};

/// What a server does on one carrier. Without one, its port is closed.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Manner {
    /// It answers as on port 53.
    Honest(Exposure),
    /// Every packet is dropped, also on connections that are open.
    Filtered,
    /// It shakes hands, and never replies.
    Mute,
    /// Its certificate is refused.
    Impostor,
    /// It changes each reply.
    Altering(fn(&mut Message)),
}

/// A [`Connector`] to the servers of an [`Internet`].
#[derive(Clone)]
pub struct Port853(Arc<State>);

struct State {
    internet: Arc<Internet>,
    manners: Mutex<HashMap<(IpAddr, &'static str), Manner>>,
    asked: Mutex<Vec<(Carrier, Question)>>,
    attempts: AtomicUsize,
    /// Connections of an earlier one are silent.
    era: AtomicUsize,
    /// Held by each connection, from its first packet.
    sockets: Arc<()>,
}

impl Port853 {
    /// It is closed on every server.
    pub fn new(internet: Arc<Internet>) -> Self {
        Self(Arc::new(State {
            internet,
            manners: Mutex::default(),
            asked: Mutex::default(),
            attempts: AtomicUsize::new(0),
            era: AtomicUsize::new(0),
            sockets: Arc::default(),
        }))
    }

    /// Sets what the server with this number does from now on.
    pub fn set(&self, server: u8, carrier: Carrier, manner: Manner) {
        self.set_at(host(server), carrier, manner);
    }

    /// The same by its address.
    pub fn set_at(&self, server: IpAddr, carrier: Carrier, manner: Manner) {
        self.0.manners.lock().insert((server, carrier.label()), manner);
    }

    /// The open connections go silent, as when a NAT forgets them.
    pub fn forget_connections(&self) {
        self.0.era.fetch_add(1, Relaxed);
    }

    /// The queries since the last call.
    pub fn take_asked(&self) -> Vec<(Carrier, Question)> {
        std::mem::take(&mut self.0.asked.lock())
    }

    /// The connections that were begun since the last call.
    pub fn take_attempts(&self) -> usize {
        self.0.attempts.swap(0, Relaxed)
    }

    /// The connections that are open or being opened.
    pub fn sockets(&self) -> usize {
        Arc::strong_count(&self.0.sockets) - 1
    }
}

struct Connection {
    state: Arc<State>,
    server: IpAddr,
    carrier: Carrier,
    era: usize,
    _socket: Arc<()>,
}

impl Connection {
    fn manner(&self) -> Option<Manner> {
        self.state.manners.lock().get(&(self.server, self.carrier.label())).copied()
    }
}

impl Connector for Port853 {
    fn connect(
        &self,
        server: IpAddr,
        carrier: Carrier,
    ) -> BoxFuture<'_, io::Result<Box<dyn Session>>> {
        Box::pin(async move {
            let state = self.0.clone();
            state.attempts.fetch_add(1, Relaxed);
            let era = state.era.load(Relaxed);
            let connection =
                Connection { _socket: state.sockets.clone(), state, server, carrier, era };
            sleep(2 * LATENCY).await;
            match connection.manner() {
                None => Err(ErrorKind::ConnectionRefused.into()),
                Some(Manner::Filtered) => pending().await,
                Some(Manner::Impostor) => {
                    Err(io::Error::new(ErrorKind::InvalidData, "bad certificate"))
                }
                Some(_) => Ok(Box::new(connection) as _),
            }
        })
    }
}

impl Session for Connection {
    fn exposure(&self) -> Exposure {
        match self.manner() {
            Some(Manner::Honest(exposure)) => exposure,
            _ => Exposure::PostQuantum,
        }
    }

    fn exchange(&self, query: Vec<u8>) -> BoxFuture<'_, io::Result<Vec<u8>>> {
        Box::pin(async move {
            let query = Message::parse(&query).unwrap();
            self.state.asked.lock().push((self.carrier, query.question.clone().unwrap()));
            let mut reply = self.state.internet.honest_answer(self.server, &query).unwrap();
            sleep(LATENCY).await;
            match self.manner() {
                _ if self.era != self.state.era.load(Relaxed) => pending().await,
                Some(Manner::Honest(_)) => {}
                Some(Manner::Altering(change)) => change(&mut reply),
                Some(Manner::Filtered | Manner::Mute) => pending().await,
                _ => return Err(ErrorKind::ConnectionReset.into()),
            }
            Ok(reply.to_bytes())
        })
    }
}
