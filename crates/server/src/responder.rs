//! From a request's bytes to its reply's. Every transport goes through here.

use std::net::IpAddr;
use std::sync::{Arc, OnceLock};

use pqdns_metrics::{Metrics, QueryCounters, Source};
use pqdns_policy::AccessList;
use pqdns_resolver::Resolver;
use pqdns_transport::{Handler, Outcome, Transport};
use pqdns_wire::{
    CLASS_IN, ExtendedError, Flags, InfoCode, MAX_MESSAGE_LEN, Query, Rcode, ReplyHead, RrType,
};
use tokio::time::Instant;

use crate::discovery::Discovery;
use crate::waiting::WaitingRoom;

/// What all workers share.
pub(crate) struct Shared {
    pub(crate) resolver: Arc<Resolver>,
    pub(crate) access: AccessList,
    pub(crate) waiting: Arc<WaitingRoom>,
    pub(crate) metrics: Metrics,
    /// Set before the workers start, if there is an encrypted listener.
    pub(crate) discovery: OnceLock<Discovery>,
}

/// Answers for one worker on one transport.
#[derive(Clone)]
pub(crate) struct Responder {
    shared: Arc<Shared>,
    transport: Transport,
    /// Whether a reply must fit one datagram.
    truncates: bool,
    counters: Arc<QueryCounters>,
}

impl Handler for Responder {
    /// A hit takes no lock and allocates nothing.
    fn handle(&self, request: &[u8], client: IpAddr, now: Instant, out: &mut Vec<u8>) -> Outcome {
        let allowed = self.shared.access.allows(client);
        let query = match Query::parse(request) {
            Ok(query) => self.dress(query),
            Err(Some(rejected)) if allowed => return self.answered(rejected.write_reply(out), now),
            Err(_) => return Outcome::Ignored,
        };
        if !allowed {
            tracing::debug!(%client, "refused a client that is not in [server] allow");
            // The address may be forged, so the text is too short to amplify.
            self.decline(
                &query,
                (Rcode::REFUSED, InfoCode::PROHIBITED, "not in allow list"),
                now,
                out,
            );
            return Outcome::Refused;
        }
        if let Some(objection) = objection(&query) {
            return self.decline(&query, objection, now, out);
        }
        let limit = self.limit(&query);
        match self
            .shared
            .resolver
            .cached(&query.key(), now, |answer| answer.write_reply(&query, now, limit, out))
        {
            Some(rcode) => {
                self.counters.count(rcode.0);
                Outcome::Hit
            }
            None => self.miss(request, &query, client, now, out),
        }
    }

    fn admits(&self, client: IpAddr) -> bool {
        self.shared.access.allows(client)
    }

    fn hits_sent(&self, since: Instant, count: u64) {
        if count > 0 {
            self.counters.observe(Source::Cache, since.elapsed(), count);
        }
    }
}

impl Responder {
    pub(crate) fn new(shared: &Arc<Shared>, transport: Transport) -> Arc<Self> {
        Arc::new(Self {
            shared: shared.clone(),
            transport,
            truncates: transport == Transport::Udp,
            counters: shared.metrics.query_counters(transport.label()),
        })
    }

    /// Gives whole answers to queries over UDP, for a splitter to cut up.
    pub(crate) fn for_fragments(shared: &Arc<Shared>) -> Arc<Self> {
        Arc::new(Self {
            truncates: false,
            ..Arc::unwrap_or_clone(Self::new(shared, Transport::Udp))
        })
    }

    fn limit(&self, query: &Query) -> usize {
        if self.truncates { query.udp_limit() } else { MAX_MESSAGE_LEN }
    }

    /// Padding is for those who pad (RFC 7830 section 4), and always on DoQ (RFC 9250 section 5.4).
    fn dress<'a>(&self, query: Query<'a>) -> Query<'a> {
        let padded =
            self.transport == Transport::Doq || self.transport.is_encrypted() && query.is_padded();
        query.replying_with(padded, self.transport.keepalive().filter(|_| query.wants_keepalive()))
    }

    #[inline(never)]
    fn miss(
        &self,
        request: &[u8],
        query: &Query,
        client: IpAddr,
        since: Instant,
        out: &mut Vec<u8>,
    ) -> Outcome {
        let (question, limit) = (query.to_question(), self.limit(query));
        let designation =
            self.shared.discovery.get().and_then(|discovery| discovery.answer(&question, client));
        if let Some(answer) = designation.or_else(|| self.shared.resolver.local(&question)) {
            return self.answered(answer.write_reply(query, since, limit, out), since);
        }
        let Some(seat) = self.shared.waiting.enter(client) else {
            let text = format!("{question}: too many queries are waiting for other servers");
            return self.decline(query, (Rcode::SERVFAIL, InfoCode::OTHER, &text), since, out);
        };
        let (responder, request) = (self.clone(), request.to_vec());
        let reply = async move {
            let answer = responder.shared.resolver.resolve(question).await;
            let now = Instant::now();
            if responder.transport == Transport::Udp && seat.is_too_late(now - since) {
                return None;
            }
            let mut reply = Vec::with_capacity(512);
            responder.counters.count(
                answer
                    .write_reply(
                        &responder.dress(Query::parse(&request).ok()?),
                        now,
                        limit,
                        &mut reply,
                    )
                    .0,
            );
            responder.counters.observe(Source::Upstream, now - since, 1);
            Some(reply)
        };
        if self.transport == Transport::Udp {
            return Outcome::Pending(Box::pin(reply));
        }
        // A client that cancels a query keeps its seat until the work ends.
        let task = tokio::spawn(reply);
        Outcome::Pending(Box::pin(async { task.await.ok()? }))
    }

    #[cold]
    fn decline(
        &self,
        query: &Query,
        (rcode, code, text): Objection,
        since: Instant,
        out: &mut Vec<u8>,
    ) -> Outcome {
        let head =
            ReplyHead { rcode, authentic: false, error: Some(&ExtendedError::new(code, text)) };
        query.write_empty_reply(head, self.limit(query), out);
        self.answered(rcode, since)
    }

    fn answered(&self, rcode: Rcode, since: Instant) -> Outcome {
        self.counters.count(rcode.0);
        self.counters.observe(Source::Local, since.elapsed(), 1);
        Outcome::Answered
    }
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
        // Answering from the cache alone would show one client what the others have asked.
        _ if !query.flags().has(Flags::RD) => {
            (Rcode::REFUSED, InfoCode::NOT_AUTHORITATIVE, "recursion must be asked for")
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests;
