//! From a request's bytes to its reply's. Every transport goes through here.

mod rate_limited;

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use pqdns_cache::Answer;
use pqdns_journal::{Facts, Served, Tap};
use pqdns_metrics::{QueryCounters, Source};
use pqdns_transport::{Client, Gate, Handler, Outcome, Transport};
use pqdns_wire::{
    CLASS_IN, ExtendedError, Flags, Grade, InfoCode, MAX_MESSAGE_LEN, Query, Question, Rcode,
    ReplyHead, RrType,
};
use tokio::runtime::Handle;
use tokio::time::Instant;

use crate::screen::{Asker, Review, special_source};
use crate::shared::{Generation, Shared};
pub(crate) use rate_limited::RateLimited;

/// Answers for one worker on one transport.
#[derive(Clone)]
pub(crate) struct Responder {
    shared: Arc<Shared>,
    transport: Transport,
    /// Whether a reply must fit one datagram.
    truncates: bool,
    counters: Arc<QueryCounters>,
    tap: Arc<Tap>,
    /// Writes the datagrams of heavy clients on a background thread. With its own counters and tap,
    /// it shares no lock or cache line with hits.
    understudy: Option<Arc<Self>>,
}

/// A request, who sent it and when.
#[derive(Clone, Copy)]
struct Arrival<'a> {
    request: &'a [u8],
    /// The key of its question, once that is parsed.
    key: &'a [u8],
    client: Client,
    time: Instant,
}

/// What a reply says.
struct Verdict<'a> {
    rcode: Rcode,
    grade: Option<Grade>,
    reason: &'a str,
}

/// Against DNSBomb, where queries with a forged source pile up behind a slow server and their
/// replies reach the victim as one pulse. A stub has asked again by then and will get a cache hit.
const LATE: Duration = Duration::from_secs(2);

/// A client's first few waiting queries are answered however late, so that it learns the reason.
const ALWAYS_ANSWERED: usize = 64;

const TOO_LATE: Verdict = Verdict {
    rcode: Rcode::SERVFAIL,
    grade: None,
    reason: "no reply was sent: it came late, and the client has many queries waiting",
};

impl Handler for Responder {
    /// A hit allocates nothing, and writes only to this thread's own counters and tap.
    fn handle(&self, request: &[u8], client: Client, now: Instant, out: &mut Vec<u8>) -> Outcome {
        let generation = self.shared.current.load();
        let allowed = self.shared.allows(&generation, client.address.ip());
        let start = out.len();
        let arrival = Arrival { request, key: &[], client, time: now };
        let query = match Query::parse(request) {
            Ok(query) => query,
            Err(Some(rejected)) if allowed => {
                let verdict = Verdict {
                    rcode: rejected.write_reply(out),
                    grade: None,
                    reason: "the query is malformed, or of a kind that is not served",
                };
                self.record(&arrival, Source::Local, verdict, &out[start..]);
                return Outcome::Answered;
            }
            Err(_) => return Outcome::Ignored,
        };
        let cookie = reply_cookie(&generation, &query, client);
        let arrival = Arrival { key: &query.key(), ..arrival };
        let query = self.dress(query, &cookie);
        if !allowed {
            self.shared.refusals.note(client.address.ip(), now);
            // The address may be forged, so the text is too short to amplify.
            self.decline(
                &arrival,
                &query,
                (Rcode::REFUSED, InfoCode::PROHIBITED, "not in allow list"),
                out,
            );
            return Outcome::Refused;
        }
        if let Some(objection) = objection(&query) {
            return self.decline(&arrival, &query, objection, out);
        }
        if !query.flags().has(Flags::RD) {
            return self.answer_without_recursion(&generation, &arrival, &query, out);
        }
        let from_cache = generation.resolver.cached(arrival.key, now, |answer| {
            if !answer.is_cleared_for(generation.screen.version) {
                return self.screen(&generation, &arrival, &query, Some(answer), out);
            }
            self.reply(&arrival, &query, Source::Cache, answer, out);
            Outcome::Hit
        });
        from_cache.unwrap_or_else(|| self.screen(&generation, &arrival, &query, None, out))
    }

    fn admits(&self, client: IpAddr) -> bool {
        let allowed = self.shared.allows(&self.shared.current.load(), client);
        if !allowed {
            self.shared.refusals.note(client, Instant::now());
        }
        allowed
    }

    fn gate(&self) -> Arc<Gate> {
        self.shared.gate.clone()
    }

    fn hits_sent(&self, since: Instant, count: u64) {
        if count > 0 {
            self.counters.observe(Source::Cache, since.elapsed(), count);
        }
    }
}

impl Responder {
    pub(crate) fn new(shared: &Arc<Shared>, transport: Transport) -> Arc<Self> {
        let truncates = transport == Transport::Udp;
        let alone = || Self { truncates, ..Self::alone(shared, transport) };
        Arc::new(Self { understudy: truncates.then(alone).map(Arc::new), ..alone() })
    }

    /// Gives whole answers to queries over UDP, for a splitter to cut up.
    pub(crate) fn for_fragments(shared: &Arc<Shared>) -> Arc<Self> {
        Arc::new(Self::alone(shared, Transport::Udp))
    }

    fn alone(shared: &Arc<Shared>, transport: Transport) -> Self {
        Self {
            shared: shared.clone(),
            transport,
            truncates: false,
            tap: shared.journal.tap(transport.label()),
            counters: shared.metrics.query_counters(transport.label()),
            understudy: None,
        }
    }

    fn limit(&self, query: &Query) -> usize {
        if self.truncates { query.udp_limit() } else { MAX_MESSAGE_LEN }
    }

    /// Padding is for those who pad (RFC 7830 section 4), and always on DoQ (RFC 9250 section 5.4).
    fn dress<'a>(&self, query: Query<'a>, cookie: &'a Option<[u8; 24]>) -> Query<'a> {
        let query = cookie.as_ref().map_or(query, |cookie| query.replying_with_cookie(cookie));
        let padded =
            self.transport == Transport::Doq || self.transport.is_encrypted() && query.is_padded();
        query.replying_with(padded, self.transport.keepalive().filter(|_| query.wants_keepalive()))
    }

    /// For a miss, and for a cached answer that local policy has not yet passed for everyone.
    #[inline(never)]
    fn screen(
        &self,
        generation: &Arc<Generation>,
        arrival: &Arrival,
        query: &Query,
        cached: Option<&Answer>,
        out: &mut Vec<u8>,
    ) -> Outcome {
        let Generation { resolver, screen, .. } = &**generation;
        let question = query.to_question();
        let asker = Asker {
            address: arrival.client.address.ip(),
            is_paused: !self.shared.pause.left().is_zero(),
            validates: query.dnssec_ok() && query.flags().has(Flags::CD),
        };
        if screen.reverse_target(&question, asker).is_some() {
            return self.resolve(generation, arrival, query, (question, asker), out);
        }
        let mut reply = |source, answer: &Answer| {
            self.reply(arrival, query, source, answer, out);
            if source == Source::Cache { Outcome::Hit } else { Outcome::Answered }
        };
        let designation = self.designation(&question, asker.address);
        if let Some(answer) = designation.or_else(|| resolver.local(&question)) {
            return reply(Source::Local, &answer);
        }
        if let Some(answer) =
            screen.block(&question, asker).filter(|_| !resolver.is_local(&question.name))
        {
            return reply(Source::Blocked, &answer);
        }
        match cached.map(|answer| (answer, screen.review(resolver, &question, answer, asker))) {
            Some((answer, Review::Pass)) => {
                reply(special_source(answer).unwrap_or(Source::Cache), answer)
            }
            Some((_, Review::Withheld(instead))) => reply(Source::Blocked, &instead),
            Some((_, Review::LacksIpv6)) | None => {
                self.resolve(generation, arrival, query, (question, asker), out)
            }
        }
    }

    fn designation(&self, question: &Question, client: IpAddr) -> Option<Answer> {
        self.shared.discovery.get()?.answer(question, client)
    }

    /// Only local names are given. The cache would show one client what the others have asked.
    #[cold]
    fn answer_without_recursion(
        &self,
        generation: &Generation,
        arrival: &Arrival,
        query: &Query,
        out: &mut Vec<u8>,
    ) -> Outcome {
        let question = query.to_question();
        let designation = self.designation(&question, arrival.client.address.ip());
        let local = designation.or_else(|| generation.resolver.local_without_recursion(&question));
        let Some(answer) = local else {
            let reason = "recursion must be asked for";
            return self.decline(
                arrival,
                query,
                (Rcode::REFUSED, InfoCode::NOT_AUTHORITATIVE, reason),
                out,
            );
        };
        self.reply(arrival, query, Source::Local, &answer, out);
        Outcome::Answered
    }

    fn resolve(
        &self,
        generation: &Arc<Generation>,
        arrival: &Arrival,
        query: &Query,
        (question, asker): (Question, Asker),
        out: &mut Vec<u8>,
    ) -> Outcome {
        let Arrival { client, time, .. } = *arrival;
        let gate = &self.shared.gate;
        let over_udp = self.transport == Transport::Udp;
        let Some(ticket) = gate.query(asker.address) else {
            if over_udp && !gate.may_refuse(time) {
                return Outcome::Ignored;
            }
            let text = format!("{question}: too many queries are waiting for other servers");
            return self.decline(arrival, query, (Rcode::SERVFAIL, InfoCode::OTHER, &text), out);
        };
        let (responder, task_on, reply_on) = match (&self.understudy, ticket.background().cloned())
        {
            (Some(understudy), Some(background)) => (&**understudy, None, Some(background)),
            // On a connection the work has a task of its own, so a cancelled query keeps its place
            // until that ends.
            (_, background) => {
                (self, background.or_else(|| (!over_udp).then(Handle::current)), None)
            }
        };
        let generation = generation.clone();
        let work = async move {
            let found = generation.screen.resolve(&generation.resolver, &question, asker).await;
            (found, generation, ticket)
        };
        let work = match task_on {
            Some(runtime) => runtime.spawn(work).map(Result::ok).left_future(),
            None => work.map(Some).right_future(),
        };
        let responder = responder.clone();
        let request = arrival.request.to_vec();
        // The reply is written only when the client's connection can take it.
        let reply = async move {
            let ((answer, source), generation, ticket) = work.await?;
            let query = Query::parse(&request).ok()?;
            let mut reply = Vec::with_capacity(512);
            let arrival = Arrival { request: &request, key: &query.key(), client, time };
            if over_udp
                && time.elapsed() > LATE
                && ticket.ahead() >= ALWAYS_ANSWERED
                && !has_proven_address(&generation, &query, client)
            {
                responder.record(&arrival, Source::Upstream, TOO_LATE, &[]);
                return None;
            }
            let cookie = reply_cookie(&generation, &query, client);
            responder.reply(
                &arrival,
                &responder.dress(query, &cookie),
                source,
                &answer,
                &mut reply,
            );
            Some(reply)
        };
        Outcome::Pending(Box::pin(reply), reply_on)
    }

    fn reply(
        &self,
        arrival: &Arrival,
        query: &Query,
        source: Source,
        answer: &Answer,
        out: &mut Vec<u8>,
    ) {
        let start = out.len();
        let now = if source == Source::Cache { arrival.time } else { Instant::now() };
        let rcode = answer.write_reply(query, now, self.limit(query), out);
        let reason = answer.reason().map_or("", |reason| &reason.text);
        self.record(
            arrival,
            source,
            Verdict { rcode, grade: answer.grade(), reason },
            &out[start..],
        );
    }

    #[cold]
    fn decline(
        &self,
        arrival: &Arrival,
        query: &Query,
        (rcode, code, reason): Objection,
        out: &mut Vec<u8>,
    ) -> Outcome {
        let start = out.len();
        let error = ExtendedError::new(code, reason);
        query.write_empty_reply(
            ReplyHead { rcode, authentic: false, error: Some(&error) },
            self.limit(query),
            out,
        );
        self.record(arrival, Source::Local, Verdict { rcode, grade: None, reason }, &out[start..]);
        Outcome::Answered
    }

    /// Hits are timed by the batch, once they are sent.
    fn record(
        &self,
        &Arrival { request, key, client, time }: &Arrival,
        source: Source,
        Verdict { rcode, grade, reason }: Verdict,
        reply: &[u8],
    ) {
        let Client { address, post_quantum } = client;
        let mut waited = Duration::ZERO;
        self.counters.count(rcode.0, grade, post_quantum);
        if source != Source::Cache {
            waited = time.elapsed();
            self.counters.observe(source, waited, 1);
        }
        let facts = Facts {
            read_at: time.into(),
            waited,
            client: Some(address),
            post_quantum,
            rcode,
            grade,
            source,
        };
        self.tap.note(&Served { facts, key, reason: reason.as_bytes(), request, reply });
    }
}

fn reply_cookie(generation: &Generation, query: &Query, client: Client) -> Option<[u8; 24]> {
    generation.cookies.reply(query.cookie()?, client.address.ip(), generation.resolver.unix_time())
}

fn has_proven_address(generation: &Generation, query: &Query, client: Client) -> bool {
    query.cookie().is_some_and(|cookie| {
        generation.cookies.proves_address(
            cookie,
            client.address.ip(),
            generation.resolver.unix_time(),
        )
    })
}

type Objection<'a> = (Rcode, InfoCode, &'a str);

/// Why a well-formed query is not one for a resolver.
fn objection(query: &Query) -> Option<Objection<'static>> {
    Some(match query.rtype() {
        _ if query.class() != CLASS_IN => {
            (Rcode::REFUSED, InfoCode::NOT_SUPPORTED, "only class IN is served")
        }
        RrType(251..=254) => (
            Rcode::NOTIMP,
            InfoCode::NOT_SUPPORTED,
            "zone transfers and mail queries are not served",
        ),
        rtype if rtype.is_meta() && rtype != RrType::ANY => {
            (Rcode::FORMERR, InfoCode::INVALID_QUERY_TYPE, "")
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests;
