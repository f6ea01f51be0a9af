//! Sends the questions of a zone to other resolvers, in turn until one answers.

mod bootstrap;
mod exchange;
mod filtering;
mod routes;
mod upstream;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use pqdns_wire::{Question, RrType, ServerId};
use tokio::time::{Instant, sleep_until};

use exchange::MissKind;
pub use routes::ForwardRule;
pub(crate) use routes::{Family, Route, Routes};
pub(crate) use upstream::Peer;
pub use upstream::Upstream;

use crate::iterate::Lookup;
use crate::ladder::MAX_ATTEMPTS;
use crate::{Budget, Cause, Findings, Limit, Recursor};

/// Before the second try at an upstream that replied with an error.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(50);

/// Before the second try at one whose connection failed, which is not made again sooner.
const PAUSE_AFTER_BREAK: Duration = Duration::from_millis(550);

/// An upstream's place in the order of one question.
#[derive(Clone, Copy)]
struct Turn<'a> {
    index: usize,
    peer: &'a Arc<Peer>,
    /// The earlier tries that met silence.
    silences: u8,
    has_failed: bool,
    not_before: Instant,
}

impl Turn<'_> {
    fn is_private(&self) -> bool {
        self.peer.upstream.is_encrypted()
    }

    /// The try that follows silence. Three go its own way (RFC 9520 section 3.1), and one over TCP.
    fn after_silence(self) -> Option<Self> {
        let most = MAX_ATTEMPTS - u8::from(self.peer.upstream.over_tcp().is_none());
        (self.silences + 1 < most).then_some(Self { silences: self.silences + 1, ..self })
    }
}

/// The turns of one question.
struct Queue<'a> {
    waiting: VecDeque<Turn<'a>>,
    started: Vec<(Turn<'a>, Instant)>,
    next_start: Instant,
}

impl<'a> Queue<'a> {
    /// When the next may start. Slowness is no reason to give up privacy, so plain text waits until
    /// encryption has failed.
    fn next_start(&self) -> Option<Instant> {
        let is_hiding = self.started.iter().any(|(turn, _)| turn.is_private());
        let next = self.waiting.front().filter(|turn| turn.is_private() || !is_hiding)?;
        Some(self.next_start.max(next.not_before))
    }

    fn start(&mut self) -> Option<Turn<'a>> {
        let turn = self.waiting.pop_front()?;
        // A lost datagram is sent again long before it times out.
        if turn.peer.upstream.is_lossy() {
            self.waiting.extend(turn.after_silence());
        }
        let now = Instant::now();
        self.next_start = now + turn.peer.head_start() * (1 << turn.silences);
        self.started.push((turn, now));
        Some(turn)
    }

    fn note_miss(&mut self, turn: Turn<'a>, kind: MissKind) {
        let now = Instant::now();
        self.next_start = now;
        self.started.retain(|(other, _)| other.index != turn.index);
        // An encrypted upstream that replied, even with SERVFAIL, has not failed as a channel.
        if turn.is_private() && matches!(kind, MissKind::Slow | MissKind::Failed) {
            self.waiting.retain(Turn::is_private);
        }
        let pause = match kind {
            MissKind::Silent | MissKind::Slow if turn.peer.upstream.is_lossy() => return,
            MissKind::Silent | MissKind::Slow => return self.waiting.extend(turn.after_silence()),
            MissKind::Broken => PAUSE_AFTER_BREAK,
            MissKind::Refused | MissKind::Failed => PAUSE_AFTER_ERROR,
        };
        self.waiting.retain(|other| other.index != turn.index);
        if !turn.has_failed && !turn.peer.is_down() {
            // One failure may pass, so an encrypted upstream has its second try before plain text.
            let first_plain = self.waiting.iter().position(|other| !other.is_private());
            let place = first_plain.filter(|_| turn.is_private()).unwrap_or(self.waiting.len());
            self.waiting.insert(place, Turn { has_failed: true, not_before: now + pause, ..turn });
        }
    }

    /// Tells the upstreams that are still waited for that another was faster.
    fn note_winner(&self, winner: Turn) {
        let losers = self.started.iter().filter(|(turn, _)| turn.index != winner.index);
        losers.for_each(|(turn, since)| turn.peer.overtaken(since.elapsed()));
    }
}

impl Lookup<'_> {
    /// Asks the fastest upstream, and the next as well whenever one is late or fails.
    /// `peers` are the upstreams of `route` that may be used, with their numbers.
    pub(crate) async fn forward(
        self,
        route: &Arc<Route>,
        peers: Vec<(usize, &Arc<Peer>)>,
        question: &Question,
    ) -> Result<Findings, Cause> {
        let waiting = self.line_up(route, peers);
        let mut queue = Queue { waiting, started: Vec::new(), next_start: Instant::now() };
        let mut running = FuturesUnordered::new();
        let mut cause = None;
        loop {
            let allowance = self.budget.check();
            let next_start = queue.next_start().filter(|_| allowance.is_ok());
            if running.is_empty() && next_start.is_none() {
                return Err(cause
                    .or(allowance.err().map(Cause::Spent))
                    .unwrap_or(Cause::NoAddress));
            }
            tokio::select! {
                biased;
                Some((turn, result)) = running.next() => match result {
                    Ok(findings) => {
                        queue.note_winner(turn);
                        return Ok(findings);
                    }
                    Err(exchange::Miss { text, kind }) => {
                        queue.note_miss(turn, kind);
                        cause = Some(Cause::of_upstream(&text));
                    }
                },
                () = sleep_until(self.budget.deadline()) => {
                    // Other work of this question may have put the deadline off.
                    if Instant::now() >= self.budget.deadline() {
                        return Err(cause.unwrap_or(Limit::Time.into()));
                    }
                }
                () = until(next_start) => {
                    if let Some(turn) = queue.start() {
                        running.push(async move { (turn, self.ask_upstream(route, turn, question).await) });
                    }
                }
            }
        }
    }

    /// Puts the upstreams in order, and starts the health checks that are due.
    fn line_up<'p>(
        self,
        route: &Arc<Route>,
        peers: Vec<(usize, &'p Arc<Peer>)>,
    ) -> VecDeque<Turn<'p>> {
        // An encrypted upstream that gave bogus data is no reason to try a plain one.
        let encrypted_is_up =
            peers.iter().any(|(_, peer)| peer.upstream.is_encrypted() && !peer.is_down());
        let exposes = |peer: &Peer| encrypted_is_up && !peer.upstream.is_encrypted();
        let wanted = |(index, peer): &(usize, &Arc<Peer>)| {
            self.avoid.is_empty()
                || !(self.avoid.contains(&ServerId::Upstream(*index)) || exposes(peer))
        };
        let now = Instant::now();
        let turn =
            |(index, peer)| Turn { index, peer, silences: 0, has_failed: false, not_before: now };
        let mut turns: Vec<_> = peers.into_iter().filter(wanted).map(turn).collect();
        turns.sort_by_cached_key(|turn| turn.peer.rank());
        for Turn { peer, .. } in turns.iter().skip(1) {
            if !exposes(peer) && peer.claim_check(now) {
                tokio::spawn(check_health(self.recursor.clone(), route.clone(), Arc::clone(peer)));
            }
        }
        turns.into()
    }
}

/// Never, for `None`. The timer wheel would round a time that has come up to its next millisecond.
async fn until(time: Option<Instant>) {
    match time {
        Some(time) if Instant::now() < time => sleep_until(time).await,
        Some(_) => {}
        None => std::future::pending().await,
    }
}

/// The question gives nothing away, and any resolver has the answer at hand.
fn check_health(
    recursor: Arc<Recursor>,
    route: Arc<Route>,
    peer: Arc<Peer>,
) -> BoxFuture<'static, ()> {
    Box::pin(async move {
        let budget = Budget::start();
        let question = Question::new(route.zone.clone(), RrType::SOA);
        let _ = Lookup::new(&recursor, &budget).converse(&route, &peer, &question, 0, true).await;
    })
}
