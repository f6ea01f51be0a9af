//! Gets a box from a resolver.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use futures_util::future::{select_all, try_join_all};
use pqdns_transport::Fetcher;
use pqdns_wire::{Edns, Flags, Message, Question, Rcode, Rdata};
use time::UtcDateTime;
use tokio::time::{Instant, sleep, timeout};

use crate::{EBox, Header, Location, Name, Unusable, sole_record};

/// A question is asked again at most twice.
const TRIES: u32 = 3;

/// For the header, when nothing is known yet of the resolver's speed.
const FIRST_INTERVAL: Duration = Duration::from_millis(250);

/// A first reply from a cache next door is no measure of the rest.
const MIN_INTERVAL: Duration = Duration::from_millis(10);

/// For each of the two rounds. A caller in a hurry sets a shorter timeout of its own.
const PATIENCE: Duration = Duration::from_secs(3);

/// Fetches the box of `domain`, under the paper's names, from the resolver at `resolver`.
pub async fn fetch_from(resolver: SocketAddr, domain: &Name) -> Result<EBox, Unusable> {
    let fetcher = &Fetcher::default();
    let ask = |query: Vec<u8>| async move { fetcher.fetch(resolver, &query, 0, PATIENCE).await };
    fetch_with(ask, &Location::new(domain.clone())).await
}

/// Fetches the box at `location` through `ask`, which turns a DNS query into its reply.
///
/// It asks for the header and then for all the rest at once. What is missing after twice the time
/// of the first reply is asked for again.
pub async fn fetch_with<F>(
    ask: impl Fn(Vec<u8>) -> F,
    location: &Location,
) -> Result<EBox, Unusable>
where
    F: Future<Output = io::Result<Vec<u8>>>,
{
    let question = location.header().map_err(|_| Unusable::Absent)?;
    let (first, time) = deliver(&ask, &question, FIRST_INTERVAL).await?;
    let first = first.ok_or(Unusable::Absent)?;
    let header = Header::parse(&first, UtcDateTime::now().unix_timestamp())?;
    let ask = &ask;
    let questions = header.questions(location)?;
    let rest = questions[1..].iter().map(|question| async move {
        let (record, _) = deliver(ask, question, (2 * time).max(MIN_INTERVAL)).await?;
        record
            .ok_or_else(|| Unusable::Incomplete(question.clone(), "there is no such record".into()))
    });
    EBox::open(header, &[vec![first], try_join_all(rest).await?].concat())
}

/// The record, and the time of the try that brought it. A late reply to an earlier try still
/// counts.
async fn deliver<F>(
    ask: &impl Fn(Vec<u8>) -> F,
    question: &Question,
    interval: Duration,
) -> Result<(Option<Rdata>, Duration), Unusable>
where
    F: Future<Output = io::Result<Vec<u8>>>,
{
    let query = &Message::query(question.clone(), Flags::RD, Some(Edns::new(false))).to_bytes();
    let attempt = |turn| async move {
        if turn > 0 {
            sleep(interval * turn).await;
        }
        let start = Instant::now();
        (ask(query.clone()).await, start.elapsed())
    };
    let incomplete =
        |cause: &dyn ToString| Unusable::Incomplete(question.clone(), cause.to_string());
    let first = timeout(PATIENCE, select_all((0..TRIES).map(attempt).map(Box::pin))).await;
    let ((reply, time), ..) = first.map_err(|_| incomplete(&"no reply"))?;
    let reply = Message::parse(&reply.map_err(|error| incomplete(&error))?)
        .map_err(|error| incomplete(&error))?;
    match reply.rcode {
        Rcode::NOERROR | Rcode::NXDOMAIN => Ok((sole_record(reply.answer, question)?, time)),
        failure => Err(incomplete(&failure)),
    }
}
