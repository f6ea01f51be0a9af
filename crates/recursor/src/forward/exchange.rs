//! One question to one upstream: the ladder's queries, and what they show of its health.

use std::io::{self, ErrorKind};
use std::net::IpAddr;
use std::sync::Arc;

use pqdns_wire::{Flags, Message, Question, Rcode, ServerId};
use tokio::time::Instant;

use super::filtering::{block_reason, declared_block, quote};
use super::{Peer, Route, Turn, Upstream};
use crate::iterate::Lookup;
use crate::ladder::{Form, Ladder, Purpose, Start, TcpReason, Way};
use crate::scrub::Scrubber;
use crate::{Exchanged, Findings, Party, ServerFault, sizes};

/// Why an upstream gave no answer.
pub(super) struct Miss {
    pub(super) text: String,
    pub(super) kind: MissKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum MissKind {
    Silent,
    /// It is up, and slow with this name.
    Slow,
    /// Its connection failed, or what came was no reply.
    Broken,
    Refused,
    /// It replied with another error, or with what cannot be read.
    Failed,
}

/// What is asked of whom.
struct Conversation<'a> {
    lookup: Lookup<'a>,
    route: &'a Route,
    peer: &'a Peer,
    question: &'a Question,
    addresses: Arc<[IpAddr]>,
    /// A guess at the length of the answer.
    expected: usize,
}

/// Notes a query's hop when its exchange ends or is given up. Before, there may be no connection.
struct Sending<'a> {
    conversation: &'a Conversation<'a>,
    upstream: &'a dyn Upstream,
}

impl Drop for Sending<'_> {
    fn drop(&mut self) {
        let Conversation { lookup, route, .. } = self.conversation;
        if let Some(exposure) = self.upstream.exposure() {
            lookup.budget.note_exposure(Some(exposure));
            lookup.recursor.observer.sent(&route.zone, exposure);
        }
    }
}

impl Lookup<'_> {
    pub(super) async fn ask_upstream(
        self,
        route: &Arc<Route>,
        turn: Turn<'_>,
        question: &Question,
    ) -> Result<Findings, Miss> {
        let attempt = turn.silences + u8::from(turn.has_failed);
        // A second try must not make one bad name count as two failures.
        let reply = self.converse(route, turn.peer, question, attempt, !turn.has_failed).await?;
        let scrubber = Scrubber::new(&reply, &route.zone, ServerId::Upstream(turn.index));
        let (first, rest) = scrubber
            .interpret_forwarded(question)
            .map_err(|fault| Miss::of_reply(turn.peer, &reply, fault))?;
        let is_public = route.zone.is_root();
        let block = block_reason(&reply, rest.last().unwrap_or(&first), is_public);
        self.budget.note_progress();
        if is_public {
            self.recursor.health.note_answer();
        }
        Ok(Findings { first, rest, block })
    }

    pub(super) async fn converse(
        self,
        route: &Arc<Route>,
        peer: &Arc<Peer>,
        question: &Question,
        attempt: u8,
        counts_failure: bool,
    ) -> Result<Message, Miss> {
        let sizes = &self.recursor.sizes;
        let expected =
            question.name.ancestry().find_map(|zone| sizes.expected(&zone, question.rtype));
        let conversation = Conversation {
            lookup: self,
            route,
            peer,
            question,
            addresses: self.addresses_of(route, peer).await,
            expected: expected.unwrap_or(0),
        };
        let began = Instant::now();
        let result = conversation.run(attempt).await;
        match &result {
            Ok(reply) if !is_refusal(reply) => peer.answered(began.elapsed()),
            _ if !counts_failure => {}
            Ok(_) => peer.failed("it refuses our queries"),
            Err(error) if is_about_reply(error) => {}
            Err(error)
                if matches!(error.kind(), ErrorKind::ResourceBusy | ErrorKind::QuotaExceeded) => {}
            Err(error) => peer.failed(&error.to_string()),
        }
        result.map_err(|error| Miss::of_error(peer, &error))
    }
}

impl Conversation<'_> {
    async fn run(&self, attempt: u8) -> io::Result<Message> {
        let settings = &self.lookup.recursor.settings;
        let Peer { upstream, quirks, .. } = self.peer;
        let start = Start {
            allowed: Form {
                edns: true,
                cookie: settings.cookies && upstream.takes_cookies(),
                mixed_case: settings.random_case && upstream.takes_cookies(),
            },
            attempt: if upstream.is_lossy() { attempt } else { 0 },
            purpose: Purpose::Answer,
            needs_signatures: self.route.checking_disabled,
            // The upstream chooses by itself.
            expects_large_answer: false,
        };
        let flags = Flags::RD | Flags::CD.when(self.route.checking_disabled);
        let mut ladder = Ladder::new(self.question, flags, &start, &mut quirks.lock());
        self.lookup.budget.begin_exchange();
        loop {
            let query = ladder.query(&mut quirks.lock());
            let result = match (ladder.way(), upstream.over_tcp()) {
                (Way::Tcp(_), Some(over_tcp)) => self.send(over_tcp, &ladder, query).await,
                (Way::Usual | Way::Tcp(TcpReason::Silence), _) => {
                    self.send(&**upstream, &ladder, query).await
                }
                (Way::Tcp(_), None) => Ok(Err(ServerFault::TcpFailed)),
            };
            let (outcome, error) = match result {
                Ok(outcome) => (outcome, None),
                Err(error) => (Err(ServerFault::Unreachable(error.kind())), Some(error)),
            };
            if let Some(outcome) = ladder.hear(outcome, &mut quirks.lock()) {
                return outcome.map_err(|fault| error.unwrap_or_else(|| io::Error::other(fault)));
            }
        }
    }

    /// The outer error is the transport's, and the inner one is about the reply.
    async fn send(
        &self,
        upstream: &dyn Upstream,
        ladder: &Ladder<'_>,
        query: Vec<u8>,
    ) -> io::Result<Result<Message, ServerFault>> {
        let Lookup { recursor, budget, .. } = self.lookup;
        budget.charge_query();
        let sent = Instant::now();
        let sending = Sending { conversation: self, upstream };
        let bytes = upstream.exchange(&self.addresses, query, self.expected).await;
        drop(sending);
        let len = bytes.as_ref().map_or(0, Vec::len);
        budget.charge_bytes(len);
        let result = bytes.map(|mut bytes| ladder.read(&mut bytes));
        if let Ok(Ok(reply)) = &result {
            let zone = sizes::zone_in(reply, &self.question.name);
            recursor.sizes.learn(&zone, self.question.rtype, reply, len, self.expected);
        }
        recursor.observer.exchanged(&Exchanged {
            zone: &self.route.zone,
            question: self.question,
            server: Party::Upstream(&self.peer.label),
            transport: upstream.transport(),
            time: sent.elapsed(),
            reply: match &result {
                Ok(Ok(reply)) => Ok((reply, len)),
                Ok(Err(fault)) => Err(fault),
                Err(error) => Err(error),
            },
        });
        result
    }
}

/// Whether a reply came that cannot be read, which may be the fault of one name's records.
fn is_about_reply(error: &io::Error) -> bool {
    let fault = error.get_ref().and_then(|cause| cause.downcast_ref());
    matches!(fault, Some(ServerFault::Malformed(_)))
}

/// Whether it turns us away, and not just this name.
fn is_refusal(reply: &Message) -> bool {
    reply.rcode == Rcode::REFUSED && declared_block(reply).is_none()
}

impl Miss {
    fn of_reply(peer: &Peer, reply: &Message, fault: ServerFault) -> Self {
        let reason = reply.edns.iter().flat_map(|edns| &edns.errors).next().map(quote);
        let fault = match fault {
            ServerFault::Lame => "does not recurse".into(),
            fault => fault.to_string(),
        };
        Self {
            text: format!("{} {fault}{}", peer.label, reason.unwrap_or_default()),
            kind: if is_refusal(reply) { MissKind::Refused } else { MissKind::Failed },
        }
    }

    fn of_error(peer: &Peer, error: &io::Error) -> Self {
        Self {
            text: format!("{} failed: {:.200}", peer.label, error.to_string()),
            kind: match error.kind() {
                ErrorKind::TimedOut => MissKind::Silent,
                ErrorKind::ResourceBusy => MissKind::Slow,
                _ if is_about_reply(error) => MissKind::Failed,
                _ => MissKind::Broken,
            },
        }
    }
}
