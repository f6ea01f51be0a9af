//! A client of one resolver, over any transport, that keeps its connection.

mod address;
mod channel;
mod connection;
mod pipeline;
mod session;

use std::convert::Infallible;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use futures_util::future::select_ok;
use parking_lot::Mutex;
use pqdns_metrics::{Handshake, HandshakeCounters};
use pqdns_tls::{ClientTls, KnownChain, Policy, Roots, TlsError};
use pqdns_wire::{Flags, HEADER_LEN, Message, Name, Question, RrType, pad_query};
use tokio::time::{Instant, sleep, timeout};

pub use address::{Address, Host, Transport};
use channel::Channel;
use connection::Connection;
pub use session::Session;

use crate::{Fetcher, unless_stalled};

/// The head start of each address of a name over the next (RFC 8305).
const STAGGER: Duration = Duration::from_millis(250);

/// The least time between tries to connect. Queries that come sooner share the last failure.
const RECONNECT_PAUSE: Duration = Duration::from_millis(500);

/// Connections in a row that break without having answered anyone, after which a query fails.
const MAX_FRUITLESS_CONNECTIONS: u8 = 2;

/// Gives the chain that a server is expected to have, if it is at hand.
type ChainSource = Box<dyn Fn() -> Option<KnownChain> + Send + Sync>;

/// One resolver. Queries from every thread are multiplexed on one connection.
pub struct Remote {
    address: Address,
    tls: Option<ClientTls>,
    known_chain: Option<ChainSource>,
    counters: Option<HandshakeCounters>,
    /// For UDP, which has no connection of its own.
    fetcher: Option<Arc<Fetcher>>,
    /// Held while connecting, so that a burst of queries makes one connection.
    state: tokio::sync::Mutex<State>,
    last_handshake: Mutex<Option<Handshake>>,
    /// Over all its connections.
    replies: AtomicU64,
}

enum State {
    Closed,
    Open(Arc<Connection>),
    Failed { until: Instant, kind: io::ErrorKind, text: String },
}

impl Remote {
    /// Makes no connection yet. Without `roots`, any certificate is accepted.
    pub fn new(
        address: Address,
        policy: &Policy,
        roots: Option<&Roots>,
        counters: Option<HandshakeCounters>,
    ) -> Result<Self, TlsError> {
        let tls = address
            .transport
            .protocols()
            .first()
            .map(|protocol| ClientTls::new(policy, roots, protocol))
            .transpose()?;
        Ok(Self { tls, counters, ..Self::plain(address) })
    }

    pub(crate) fn plain(address: Address) -> Self {
        Self {
            fetcher: (address.transport == Transport::Udp).then(Arc::default),
            address,
            tls: None,
            known_chain: None,
            counters: None,
            state: State::Closed.into(),
            last_handshake: Mutex::default(),
            replies: AtomicU64::new(0),
        }
    }

    /// The same, with `fetcher` to carry its queries if they go over UDP.
    pub fn fetching_with(self, fetcher: &Arc<Fetcher>) -> Self {
        Self { fetcher: self.fetcher.map(|_| fetcher.clone()), ..self }
    }

    /// The same, offering at each connection whatever chain `source` then has.
    pub fn knowing(self, source: impl Fn() -> Option<KnownChain> + Send + Sync + 'static) -> Self {
        Self { known_chain: Some(Box::new(source)), ..self }
    }

    /// If its certificate was last refused for starting in the future: a client that forgives that.
    pub fn despite_the_clock(&self) -> Option<Self> {
        let tls = self.tls.as_ref()?.despite_the_clock()?;
        Some(Self {
            tls: Some(tls),
            counters: self.counters.clone(),
            ..Self::plain(self.address.clone())
        })
    }

    /// Connects to one of `hosts` now, and not at the first query.
    pub async fn connect(&self, hosts: &[IpAddr], patience: Duration) -> io::Result<()> {
        self.connection(hosts, patience).await.map(drop)
    }

    /// Where it is.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// The handshake of the latest connection.
    pub fn last_handshake(&self) -> Option<Handshake> {
        *self.last_handshake.lock()
    }

    /// Asks `query`. `hosts` are the addresses to connect to. Connecting may take `patience`, and
    /// so may the reply. If other replies come while this one does not, the error is
    /// `ResourceBusy`.
    pub async fn exchange(
        &self,
        hosts: &[IpAddr],
        query: Vec<u8>,
        patience: Duration,
    ) -> io::Result<Vec<u8>> {
        self.exchange_expecting(hosts, query, 0, patience).await
    }

    /// The same, for a reply that may be about `expected` bytes long.
    pub async fn exchange_expecting(
        &self,
        hosts: &[IpAddr],
        query: Vec<u8>,
        expected: usize,
        patience: Duration,
    ) -> io::Result<Vec<u8>> {
        match &self.fetcher {
            Some(fetcher) => {
                self.at_any(hosts, |server| fetcher.fetch(server, &query, expected, patience)).await
            }
            None => self.over_connection(hosts, query, patience).await,
        }
    }

    pub(crate) async fn over_connection(
        &self,
        hosts: &[IpAddr],
        mut query: Vec<u8>,
        patience: Duration,
    ) -> io::Result<Vec<u8>> {
        if query.len() < HEADER_LEN {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        if self.address.transport.is_encrypted() {
            pad_query(&mut query);
        }
        // A server may close a connection just as we use it (RFC 7766 section 6.2.4), and some
        // close each after so many queries. One that answers in between is not down.
        let deadline = Instant::now() + patience;
        let mut replies = self.replies.load(Relaxed);
        let mut fruitless = 0;
        loop {
            let broken = match self.ask(hosts, &query, patience).await? {
                Ok(reply) => return Ok(reply),
                Err(broken) => broken,
            };
            let earlier = std::mem::replace(&mut replies, self.replies.load(Relaxed));
            fruitless = if replies == earlier { fruitless + 1 } else { 0 };
            if fruitless == MAX_FRUITLESS_CONNECTIONS || Instant::now() >= deadline {
                return Err(broken);
            }
        }
    }

    /// The inner error is that of a connection which broke, and is worth another try.
    ///
    /// A NAT that has forgotten a connection drops its packets without a word. So silence is held
    /// against the server only once a new connection has met it too.
    async fn ask(
        &self,
        hosts: &[IpAddr],
        query: &[u8],
        patience: Duration,
    ) -> io::Result<io::Result<Vec<u8>>> {
        let arrived = Instant::now();
        let connection = self.connection(hosts, patience).await?;
        let sent = Instant::now();
        let mut first = pin!(self.ask_on(&connection, query, patience));
        if let Ok(result) = timeout(patience / 2, &mut first).await {
            return result;
        }
        // Without a probe, silence on a new connection is most likely a slow name.
        let may_be_forgotten = self.tls.is_some() || connection.opened < arrived;
        if !may_be_forgotten || connection.has_heard_since(sent) {
            return first.await;
        }
        connection.give_up();
        let second = Box::pin(async {
            self.ask_on(&*self.connection(hosts, patience).await?, query, patience).await
        });
        tokio::select! {
            Ok(Ok(reply)) = first => Ok(Ok(reply)),
            result = second => result,
        }
    }

    async fn ask_on(
        &self,
        connection: &Connection,
        query: &[u8],
        patience: Duration,
    ) -> io::Result<io::Result<Vec<u8>>> {
        let sent = Instant::now();
        let result = tokio::select! {
            biased;
            result = timeout(patience, connection.channel.exchange(&self.address, query)) => result,
            never = self.probe_when_late(connection, sent, patience / 4) => match never {},
        };
        match result {
            Ok(Ok(reply)) => {
                connection.note_reply();
                self.replies.fetch_add(1, Relaxed);
                Ok(Ok(reply))
            }
            Ok(Err(bad_reply)) if bad_reply.kind() == io::ErrorKind::InvalidData => Err(bad_reply),
            Ok(Err(broken)) => {
                connection.give_up();
                Ok(Err(broken))
            }
            Err(_) if connection.has_heard_since(sent) => {
                Err(io::Error::new(io::ErrorKind::ResourceBusy, "it is too slow with this name"))
            }
            Err(elapsed) => {
                connection.give_up();
                Err(elapsed.into())
            }
        }
    }

    /// Tells a slow name from a dead encrypted channel, since only the second may lead to plain
    /// text. Any reply will do, a refusal too.
    async fn probe_when_late(
        &self,
        connection: &Connection,
        sent: Instant,
        wait: Duration,
    ) -> Infallible {
        sleep(wait).await;
        if self.tls.is_some() && !connection.has_heard_since(sent) {
            let probe = Message::query(Question::new(Name::root(), RrType::SOA), Flags::RD, None)
                .to_bytes();
            if Box::pin(connection.channel.exchange(&self.address, &probe)).await.is_ok() {
                connection.note_reply();
            }
        }
        std::future::pending().await
    }

    async fn connection(
        &self,
        hosts: &[IpAddr],
        patience: Duration,
    ) -> io::Result<Arc<Connection>> {
        let arrived = Instant::now();
        let mut state = self.state.lock().await;
        match &*state {
            State::Open(open) if open.is_usable() => return Ok(open.clone()),
            State::Failed { until, kind, text } if arrived < *until => {
                return Err(io::Error::new(*kind, text.clone()));
            }
            _ => {}
        }
        let started = Instant::now();
        let result = unless_stalled(self.open(hosts), patience).await;
        let handshake = result.as_ref().ok().and_then(|(_, handshake)| *handshake);
        *self.last_handshake.lock() = handshake;
        self.counters.iter().for_each(|counters| counters.record(handshake.as_ref()));
        let result = result.map(|(channel, _)| Arc::new(Connection::new(channel)));
        *state = match &result {
            Ok(connection) => State::Open(connection.clone()),
            Err(error) => State::Failed {
                until: Instant::now().max(started + RECONNECT_PAUSE),
                kind: error.kind(),
                text: error.to_string(),
            },
        };
        result
    }

    async fn open(&self, hosts: &[IpAddr]) -> io::Result<(Channel, Option<Handshake>)> {
        let open =
            |tls| self.at_any(hosts, move |server| Channel::open(server, &self.address, tls));
        let offering =
            self.tls.as_ref().and_then(|tls| Some(tls.offering(&self.known_chain.as_ref()?()?)));
        // A box must never be the reason that a handshake fails, even with a server that the token
        // confuses.
        if offering.is_some()
            && let Ok(opened) = open(offering.as_ref()).await
        {
            return Ok(opened);
        }
        open(self.tls.as_ref()).await
    }

    /// The first success of `attempt` at any of `hosts`.
    async fn at_any<T, F>(
        &self,
        hosts: &[IpAddr],
        attempt: impl Fn(SocketAddr) -> F,
    ) -> io::Result<T>
    where
        F: Future<Output = io::Result<T>>,
    {
        let mut attempts = Vec::new();
        for (turn, &host) in (0..).zip(hosts) {
            let attempt = attempt(self.address.socket_at(host)?);
            attempts.push(Box::pin(async move {
                if turn > 0 {
                    sleep(STAGGER * turn).await;
                }
                attempt.await
            }));
        }
        if attempts.is_empty() {
            return Err(io::Error::new(io::ErrorKind::NotFound, "its name has no address"));
        }
        Ok(select_ok(attempts).await?.0)
    }
}
