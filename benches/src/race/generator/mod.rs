//! A load generator that writes many queries at once, from many source ports.

mod link;

use std::cell::RefCell;
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use pqdns_tls::Policy;
use pqdns_transport::{Remote, Transport};
use pqdns_wire::{Edns, Flags, HEADER_LEN, Message, Question, RrType};
use tokio::time::timeout;

use crate::Fallible;
use crate::resolvers::address_of;
use link::Link;

/// A query with no reply after this long is lost.
const PATIENCE: Duration = Duration::from_secs(2);

const DIGITS: usize = 7;

/// A prime that divides no count of names, so that steps of it visit each, far from the last.
const STRIDE: usize = 104_729;

/// The first `count` names of a zone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Names {
    pub(crate) zone: &'static str,
    pub(crate) count: usize,
}

impl Names {
    pub(crate) const COLD: Self = Self { zone: "ecdsa.tld", count: 30_000 };
    pub(crate) const HOT: Self = Self { count: 5000, ..Self::COLD };
    pub(crate) const POST_QUANTUM: Self = Self { zone: "ml-dsa.tld", count: 5000 };
    pub(crate) const MILLION: Self = Self { zone: "plain.tld", count: 1_000_000 };

    pub(crate) fn label(number: usize) -> String {
        format!("{number:0DIGITS$}")
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shape {
    /// Each client keeps `window` queries open, and sends them `per_write` at a time.
    Steady { clients: usize, window: usize, per_write: usize },
    /// Each query has a new connection, and no session is resumed.
    Handshakes,
}

#[derive(Clone, Copy)]
pub(crate) enum Extent {
    Time(Duration),
    Queries(usize),
}

pub(crate) struct Tally {
    pub(crate) sent: usize,
    /// Of the replies that had an address, and AD if their zone is signed.
    pub(crate) latencies: Vec<Duration>,
    /// Until the last of them, so that the wait for a lost one does not lower the rate.
    pub(crate) elapsed: Duration,
}

/// What the clients of one run share.
struct Run {
    query: Vec<u8>,
    names: Names,
    extent: Extent,
    start: Instant,
    tally: Tally,
}

impl Run {
    /// The next query, unless the run is over.
    fn next(&mut self, now: Instant) -> Option<&mut [u8]> {
        let is_on = match self.extent {
            Extent::Time(time) => now - self.start < time,
            Extent::Queries(count) => self.tally.sent < count,
        };
        let mut number = is_on.then_some(self.tally.sent * STRIDE % self.names.count)?;
        for digit in self.query[HEADER_LEN + 1..][..DIGITS].iter_mut().rev() {
            (*digit, number) = (b'0' + (number % 10) as u8, number / 10);
        }
        self.tally.sent += 1;
        Some(&mut self.query)
    }

    fn count(&mut self, reply: &[u8], sent: Instant, now: Instant) {
        let has_answer = reply.len() > HEADER_LEN && reply[3] & 15 == 0 && reply[7] > 0;
        if has_answer && (self.names == Names::MILLION || Flags::of(reply).has(Flags::AD)) {
            self.tally.latencies.push(now - sent);
            self.tally.elapsed = now - self.start;
        }
    }
}

pub(crate) fn run(
    transport: Transport,
    shape: Shape,
    names: Names,
    extent: Extent,
) -> Fallible<Tally> {
    let question = Question::new(format!("{}.{}", Names::label(0), names.zone).parse()?, RrType::A);
    let run = RefCell::new(Run {
        query: Message::query(question, Flags::RD | Flags::AD, Some(Edns::new(false))).to_bytes(),
        names,
        extent,
        start: Instant::now(),
        tally: Tally { sent: 0, latencies: Vec::new(), elapsed: Duration::ZERO },
    });
    let work = async {
        match (shape, transport) {
            (Shape::Handshakes, _) => {
                try_join_all((0..4).map(|_| ask_one_by_one(&run, transport, None))).await
            }
            (
                Shape::Steady { clients, window, .. },
                Transport::Doh | Transport::Doh3 | Transport::Doq,
            ) => {
                let remotes =
                    (0..clients).map(|_| remote(transport)).collect::<Fallible<Vec<_>>>()?;
                let askers = remotes.iter().cycle().take(clients * window);
                try_join_all(askers.map(|remote| ask_one_by_one(&run, transport, Some(remote))))
                    .await
            }
            (Shape::Steady { clients, window, per_write }, _) => {
                let links = try_join_all((0..clients).map(|_| Link::open(transport))).await?;
                run.borrow_mut().start = Instant::now();
                try_join_all(
                    links.into_iter().map(|link| ask_in_batches(&run, link, window, per_write)),
                )
                .await
            }
        }
    };
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work)?;
    Ok(run.into_inner().tally)
}

/// Asks for each name once.
pub(crate) fn warm(names: Names) -> Fallible<Tally> {
    let shape = Shape::Steady { clients: 1, window: 16, per_write: 1 };
    run(Transport::Udp, shape, names, Extent::Queries(names.count))
}

async fn ask_in_batches(
    run: &RefCell<Run>,
    mut link: Link,
    window: usize,
    per_write: usize,
) -> Fallible<()> {
    // An open query's ID is its place in `sent_at`.
    let mut sent_at = vec![None; window];
    let mut free_ids = Vec::from_iter(0..window);
    let mut batch = Vec::new();
    loop {
        while free_ids.len() >= per_write {
            let now = Instant::now();
            let is_idle = free_ids.len() == window;
            batch.clear();
            let mut count = 0;
            while count < per_write
                && let Some(query) = run.borrow_mut().next(now)
                && let Some(id) = free_ids.pop()
            {
                query[..2].copy_from_slice(&(id as u16).to_be_bytes());
                link.append(query, &mut batch);
                (sent_at[id], count) = (Some(now), count + 1);
            }
            match count {
                0 if is_idle => return Ok(()),
                0 => break,
                _ => link.send(&batch, count, is_idle).await?,
            }
        }
        let take = |reply: &[u8], now: Instant| {
            let id = reply.first_chunk().map_or(window, |&id| u16::from_be_bytes(id).into());
            if let Some(sent) = sent_at.get_mut(id).and_then(Option::take) {
                run.borrow_mut().count(reply, sent, now);
                free_ids.push(id);
            }
        };
        match timeout(PATIENCE, link.receive(take)).await {
            Ok(Ok(())) if free_ids.len() < per_write => link.acknowledge()?,
            Ok(result) => result?,
            Err(_) if run.borrow().tally.latencies.is_empty() => return Err("no answer".into()),
            Err(_) => (sent_at, free_ids) = (vec![None; window], Vec::from_iter(0..window)),
        }
    }
}

/// Without `shared`, each query has a connection of its own.
async fn ask_one_by_one(
    run: &RefCell<Run>,
    transport: Transport,
    shared: Option<&Remote>,
) -> Fallible<()> {
    let next = || run.borrow_mut().next(Instant::now()).map(|query| query.to_vec());
    while let Some(query) = next() {
        let own = shared.is_none().then(|| remote(transport)).transpose()?;
        let remote = shared.or(own.as_ref()).ok_or("no connection")?;
        let sent = Instant::now();
        match remote.exchange(&[address_of(transport).ip()], query, PATIENCE).await {
            Ok(reply) => run.borrow_mut().count(&reply, sent, Instant::now()),
            Err(error) if run.borrow().tally.latencies.is_empty() => return Err(error.into()),
            Err(_lost) => {}
        }
    }
    Ok(())
}

fn remote(transport: Transport) -> Fallible<Remote> {
    let scheme = match transport {
        Transport::Doh => "https",
        Transport::Doh3 => "h3",
        Transport::Doq => "quic",
        _ => "tls",
    };
    Ok(Remote::new(
        format!("{scheme}://{}", address_of(transport)).parse()?,
        &policy()?,
        None,
        None,
    )?)
}

/// It sends key shares for both, so no server costs a second hello.
fn policy() -> Fallible<Policy> {
    let groups =
        ["X25519MLKEM768", "X25519"].map(str::parse).into_iter().collect::<Result<Vec<_>, _>>()?;
    Ok(Policy::new(Default::default(), Some(groups), None)?)
}
