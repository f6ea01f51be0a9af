//! Sends the questions of a zone to other resolvers.

use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::io::ErrorKind;
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use pqdns_wire::{Edns, Flags, Message, Name, Question, Rcode, RrType, ServerId, Step};
use tokio::time::{Instant, sleep_until};

use crate::cookies::Taste;
use crate::iterate::Lookup;
use crate::scrub::Scrubber;
use crate::spelling::{Mixed, has_letters};
use crate::upstream::{Peer, Upstream};
use crate::{Budget, Cause, Exchanged, Limit, Party, Recursor, ServerFault, Usage, sizes};

/// RFC 9520 section 3.1.
const MAX_TRIES: u8 = 3;

/// A zone whose questions go to other resolvers.
#[derive(Clone)]
pub struct ForwardRule {
    /// The names at and below this one, unless a rule for a longer name has them.
    pub zone: Name,
    /// Where they go.
    pub upstreams: Vec<Arc<dyn Upstream>>,
    /// Who looks up the upstreams' own names while none of them can be reached. With none, the
    /// root servers do.
    pub bootstrap: Vec<Arc<dyn Upstream>>,
    /// Whether to set CD, as a resolver that validates for itself should (RFC 6840 section 5.9).
    pub checking_disabled: bool,
}

impl fmt::Debug for ForwardRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ForwardRule({})", self.zone)
    }
}

pub(crate) struct Route {
    pub(crate) zone: Name,
    pub(crate) peers: Vec<Arc<Peer>>,
    /// A route for any name, to the bootstrap servers.
    pub(crate) bootstrap: Option<Arc<Route>>,
    checking_disabled: bool,
}

pub(crate) struct Routes(HashMap<Name, Arc<Route>>);

impl Routes {
    pub(crate) fn new(rules: &[ForwardRule]) -> Self {
        let route = |rule: &ForwardRule| Route {
            zone: rule.zone.clone(),
            peers: rule.upstreams.iter().map(Peer::new).collect(),
            bootstrap: (!rule.bootstrap.is_empty()).then(|| {
                let peers = rule.bootstrap.iter().map(Peer::new).collect();
                Arc::new(Route {
                    zone: Name::root(),
                    peers,
                    bootstrap: None,
                    checking_disabled: false,
                })
            }),
            checking_disabled: rule.checking_disabled,
        };
        Self(rules.iter().map(|rule| (rule.zone.clone(), Arc::new(route(rule)))).collect())
    }

    pub(crate) fn peers(&self) -> impl Iterator<Item = &Arc<Peer>> {
        self.0.values().flat_map(|route| &route.peers)
    }

    /// The rule with the longest zone that holds `name`.
    pub(crate) fn find(&self, name: &Name) -> Option<&Arc<Route>> {
        if self.0.is_empty() { None } else { name.ancestry().find_map(|zone| self.0.get(&zone)) }
    }
}

/// An upstream's place in the order of one question.
#[derive(Clone, Copy)]
struct Turn<'a> {
    index: usize,
    peer: &'a Arc<Peer>,
    tries: u8,
}

/// Why an upstream gave no answer.
struct Miss {
    text: String,
    /// Whether asking it again could help.
    transient: bool,
    replied: bool,
}

impl<'a> Lookup<'a> {
    /// Asks the fastest upstream, and the next as well whenever one is late or fails.
    /// `peers` are the upstreams of `route` that may be used, with their numbers.
    pub(crate) async fn forward(
        self,
        route: &Arc<Route>,
        peers: Vec<(usize, &Arc<Peer>)>,
        question: &Question,
    ) -> Result<(Step, Vec<Step>), Cause> {
        let mut waiting = self.line_up(route, peers);
        let (mut running, mut started) = (FuturesUnordered::new(), Vec::<(Turn, Instant)>::new());
        let (mut cause, mut next_start) = (None, Instant::now());
        loop {
            // Slowness is no reason to give up privacy: plain text waits until encryption has failed.
            let is_private = |turn: &Turn| turn.peer.upstream.is_encrypted();
            let hiding = started.iter().any(|(turn, _)| is_private(turn));
            let may_start = waiting.front().is_some_and(|turn| is_private(turn) || !hiding)
                && self.budget.check().is_ok();
            if running.is_empty() && !may_start {
                return Err(cause
                    .or(self.budget.check().err().map(Cause::Spent))
                    .unwrap_or(Cause::NoAddress));
            }
            tokio::select! {
                biased;
                Some((turn, result)) = running.next() => {
                    let turn: Turn = turn;
                    started.retain(|(other, _)| other.index != turn.index);
                    let miss: Miss = match result {
                        Ok(steps) => {
                            started.iter().for_each(|(loser, since)| loser.peer.overtaken(since.elapsed()));
                            return Ok(steps);
                        }
                        Err(miss) => miss,
                    };
                    // An encrypted upstream that replied, even with SERVFAIL, has not failed as a channel.
                    let stay_private = miss.replied && is_private(&turn);
                    // A lossy upstream's next try is in the queue from the start of this one.
                    let is_queued = miss.transient && turn.peer.upstream.is_lossy();
                    waiting.retain(|other| (other.index != turn.index || is_queued) && (is_private(other) || !stay_private));
                    if miss.transient && !is_queued && turn.tries + 1 < MAX_TRIES {
                        waiting.push_back(Turn { tries: turn.tries + 1, ..turn });
                    }
                    (cause, next_start) = (Some(Cause::Upstream(miss.text.into())), Instant::now());
                }
                () = sleep_until(self.budget.deadline()) => return Err(cause.unwrap_or(Limit::Time.into())),
                () = until(next_start), if may_start => {
                    let Some(turn) = waiting.pop_front() else { continue };
                    if turn.peer.upstream.is_lossy() && turn.tries + 1 < MAX_TRIES {
                        waiting.push_back(Turn { tries: turn.tries + 1, ..turn });
                    }
                    next_start = Instant::now() + turn.peer.head_start() * (1 << turn.tries);
                    started.push((turn, Instant::now()));
                    running.push(async move { (turn, self.ask_upstream(route, turn, question).await) });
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
        let mut turns: Vec<_> = peers
            .into_iter()
            .filter(wanted)
            .map(|(index, peer)| Turn { index, peer, tries: 0 })
            .collect();
        turns.sort_by_cached_key(|turn| turn.peer.rank());
        for turn in turns
            .iter()
            .skip(1)
            .filter(|turn| !exposes(turn.peer) && turn.peer.claim_check(Instant::now()))
        {
            tokio::spawn(check_health(self.recursor.clone(), route.clone(), turn.peer.clone()));
        }
        turns.into()
    }

    async fn ask_upstream(
        self,
        route: &Arc<Route>,
        Turn { index, peer, tries }: Turn<'_>,
        question: &Question,
    ) -> Result<(Step, Vec<Step>), Miss> {
        if tries > 0 {
            // The first try is dropped, and never times out, once this one is answered.
            peer.spelling.lock().met_silence();
        }
        let is_mixed = self.recursor.settings.random_case
            && peer.upstream.takes_cookies()
            && has_letters(&question.name)
            && peer.spelling.lock().is_mixed();
        let mut reply = self.converse(route, peer, question, is_mixed).await?;
        if is_mixed
            && peer.spelling.lock().doubts(&reply)
            && let Ok(second) = Box::pin(self.converse(route, peer, question, false)).await
            && second.rcode != reply.rcode
        {
            peer.spelling.lock().give_up();
            reply = second;
        }
        let scrubber = Scrubber::new(&reply, &route.zone, ServerId::Upstream(index));
        scrubber.interpret_forwarded(question).map_err(|fault| {
            let reasons = reply.edns.iter().flat_map(|edns| &edns.errors).take(1);
            let reason: String = reasons
                .map(|error| format!(", saying: {:.200}", error.text.escape_debug().to_string()))
                .collect();
            let fault = if fault == ServerFault::Lame {
                "does not recurse".into()
            } else {
                fault.to_string()
            };
            Miss {
                text: format!("{} {fault}{reason}", peer.upstream),
                transient: false,
                replied: reply.rcode != Rcode::REFUSED,
            }
        })
    }

    /// One exchange, with what it shows of the upstream's health.
    async fn converse(
        self,
        route: &Arc<Route>,
        peer: &Arc<Peer>,
        question: &Question,
        is_mixed: bool,
    ) -> Result<Message, Miss> {
        let addresses = self.addresses_of(route, peer).await;
        let flags = Flags::RD | Flags::CD.when(route.checking_disabled);
        let wants_cookie = self.recursor.settings.cookies && peer.upstream.takes_cookies();
        let edns = if wants_cookie { peer.cookies.lock().edns() } else { Edns::new(true) };
        let mut query = Message::query(question.clone(), flags, Some(edns.clone())).to_bytes();
        let mixed = is_mixed.then(|| Mixed::write(&question.name, &mut query));
        self.budget.absorb(Usage { queries: 1, ..Usage::default() });
        let (Question { name, rtype }, known) = (question, &self.recursor.sizes);
        let expected = name.ancestry().find_map(|zone| known.expected(&zone, *rtype)).unwrap_or(0);
        let sent = Instant::now();
        let reply =
            peer.upstream.exchange(&addresses, query, expected).await.and_then(|mut bytes| {
                self.budget.absorb(Usage { bytes: bytes.len(), ..Usage::default() });
                if mixed.is_some_and(|mixed| !mixed.is_echoed_in(&mut bytes)) {
                    peer.spelling.lock().mismatched();
                    return Err(std::io::Error::new(
                        ErrorKind::ResourceBusy,
                        ServerFault::WrongCase,
                    ));
                }
                let reply = Message::parse(&bytes).map_err(std::io::Error::other)?;
                let taste = peer.cookies.lock().taste(&edns, &reply);
                if taste != Taste::Good {
                    if taste == Taste::Suspect {
                        peer.cookies.lock().forget();
                    }
                    Err(std::io::Error::new(ErrorKind::ResourceBusy, "its cookie does not match"))
                } else if reply.flags.has(Flags::TC) {
                    Err(std::io::Error::other("the reply is truncated"))
                } else {
                    known.learn(
                        &sizes::zone_in(&reply, name),
                        *rtype,
                        &reply,
                        bytes.len(),
                        expected,
                    );
                    Ok((reply, bytes.len()))
                }
            });
        self.recursor.observer.exchanged(&Exchanged {
            zone: &route.zone,
            question,
            server: Party::Upstream(&peer.label),
            transport: peer.upstream.transport(),
            time: sent.elapsed(),
            reply: reply.as_ref().map(|(reply, len)| (reply, *len)).map_err(|error| error as _),
        });
        let reply = reply.map(|(reply, _)| reply);
        match &reply {
            Ok(reply) if reply.rcode == Rcode::REFUSED => peer.failed("it refuses our queries"),
            Ok(_) => peer.answered(sent.elapsed()),
            Err(error)
                if matches!(error.kind(), ErrorKind::ResourceBusy | ErrorKind::QuotaExceeded) => {}
            Err(error) => peer.failed(&error.to_string()),
        }
        reply.map_err(|error| Miss {
            text: format!("{} failed: {:.200}", peer.upstream, error.to_string()),
            transient: matches!(error.kind(), ErrorKind::TimedOut | ErrorKind::ResourceBusy),
            replied: error.kind() == ErrorKind::ResourceBusy,
        })
    }
}

/// The timer wheel would round a time that has already come up to its next millisecond.
async fn until(time: Instant) {
    if Instant::now() < time {
        sleep_until(time).await;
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
        let lookup = Lookup::new(&recursor, &budget);
        let question = Question::new(route.zone.clone(), RrType::SOA);
        let _ = lookup.converse(&route, &peer, &question, false).await;
    })
}
