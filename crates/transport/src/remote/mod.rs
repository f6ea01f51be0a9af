//! A client of one resolver, over any transport, that keeps its connection.

mod address;
mod channel;
mod pipeline;

use std::convert::Infallible;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::select_ok;
use parking_lot::Mutex;
use pqdns_metrics::{Handshake, HandshakeCounters};
use pqdns_tls::{ClientTls, KnownChain, Policy, Roots, TlsError};
use pqdns_wire::{Flags, HEADER_LEN, Message, Name, Question, RrType, pad_query};
use tokio::time::{Instant, sleep, timeout};

pub use address::{Address, Host, Transport};
use channel::Channel;

use crate::{Fetcher, unless_stalled};

/// The head start of each address of a name over the next (RFC 8305).
const STAGGER: Duration = Duration::from_millis(250);

/// The least time between tries to connect. Queries that come sooner share the last failure.
const RECONNECT_PAUSE: Duration = Duration::from_millis(500);

/// A NAT may have forgotten a connection that was quiet for longer, and only a timeout would tell.
const MAX_QUIET: Duration = Duration::from_secs(90);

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
}

enum State {
    Closed,
    Open(Arc<Connection>),
    Failed { until: Instant, kind: io::ErrorKind, text: String },
}

struct Connection {
    channel: Channel,
    /// When the last reply came. `None` once the connection is given up.
    last_heard: Mutex<Option<Instant>>,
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

    /// Asks `query`. `hosts` are the addresses to connect to. Connecting may take `patience`, and so
    /// may the reply. If other replies come while this one does not, the error is `ResourceBusy`.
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
        match self.ask(hosts, &query, patience).await? {
            // A server may close a connection just as we use it (RFC 7766 section 6.2.4).
            Err(_) => self.ask(hosts, &query, patience).await?,
            reply => reply,
        }
    }

    /// The inner error is that of a connection which broke, and is worth a second try.
    async fn ask(
        &self,
        hosts: &[IpAddr],
        query: &[u8],
        patience: Duration,
    ) -> io::Result<io::Result<Vec<u8>>> {
        let (connection, sent) = (self.connection(hosts, patience).await?, Instant::now());
        let result = tokio::select! {
            biased;
            result = timeout(patience, connection.channel.exchange(&self.address, query)) => result,
            never = self.probe_when_late(&connection, sent, patience / 2) => match never {},
        };
        let mut last_heard = connection.last_heard.lock();
        match result {
            Ok(Ok(reply)) => {
                last_heard.iter_mut().for_each(|time| *time = Instant::now());
                Ok(Ok(reply))
            }
            Ok(Err(bad_reply)) if bad_reply.kind() == io::ErrorKind::InvalidData => Err(bad_reply),
            Ok(Err(broken)) => {
                *last_heard = None;
                Ok(Err(broken))
            }
            Err(elapsed) => {
                last_heard.take_if(|time| *time <= sent);
                Err(match *last_heard {
                    Some(_) => {
                        io::Error::new(io::ErrorKind::ResourceBusy, "it is too slow with this name")
                    }
                    None => elapsed.into(),
                })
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
        if self.tls.is_some() && *connection.last_heard.lock() <= Some(sent) {
            let probe = Message::query(Question::new(Name::root(), RrType::SOA), Flags::RD, None)
                .to_bytes();
            if Box::pin(connection.channel.exchange(&self.address, &probe)).await.is_ok() {
                connection.last_heard.lock().iter_mut().for_each(|time| *time = Instant::now());
            }
        }
        std::future::pending().await
    }

    async fn connection(
        &self,
        hosts: &[IpAddr],
        patience: Duration,
    ) -> io::Result<Arc<Connection>> {
        let (arrived, mut state) = (Instant::now(), self.state.lock().await);
        match &*state {
            State::Open(open)
                if open.last_heard.lock().is_some_and(|time| time.elapsed() < MAX_QUIET) =>
            {
                return Ok(open.clone());
            }
            State::Failed { until, kind, text } if arrived < *until => {
                return Err(io::Error::new(*kind, text.clone()));
            }
            _ => {}
        }
        let (started, result) = (Instant::now(), unless_stalled(self.open(hosts), patience).await);
        let handshake = result.as_ref().ok().and_then(|(_, handshake)| *handshake);
        *self.last_handshake.lock() = handshake;
        self.counters.iter().for_each(|counters| counters.record(handshake.as_ref()));
        let result = result.map(|(channel, _)| {
            Arc::new(Connection { channel, last_heard: Mutex::new(Some(Instant::now())) })
        });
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
        // A box must never be the reason that a handshake fails, even with a server that the token confuses.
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
            let attempt = attempt((host, self.address.port).into());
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
