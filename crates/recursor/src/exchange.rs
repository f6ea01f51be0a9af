//! One question to one server: the choice of transport, and the fallbacks from it and from EDNS.

use std::io::ErrorKind;
use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use pqdns_wire::{Edns, Flags, Message, Question, Rcode, UDP_PAYLOAD};
use tokio::time::{Instant, sleep, timeout};

use crate::cookies::{Jar, Taste};
use crate::delegation::Delegation;
use crate::health::Topic;
use crate::spelling::{Mixed, Spelling, has_letters};
use crate::{Budget, Exchanged, Limit, Party, Protocol, Recursor, ServerFault, Usage};

/// For a handshake, the query, and a few windows or rounds of a large answer.
const LARGE_ANSWER_TIMEOUT: Duration = Duration::from_secs(4);

#[derive(Clone)]
pub(crate) struct Exchange {
    reply: Result<Arc<Message>, ServerFault>,
    usage: Usage,
}

impl Recursor {
    /// Everyone who wants the same of the same server shares one query. Several at once would also
    /// multiply a forger's chances (RFC 5452 section 5).
    pub(crate) async fn exchange(
        self: &Arc<Self>,
        server: IpAddr,
        delegation: &Delegation,
        question: &Question,
        budget: &Budget,
    ) -> Result<Result<Arc<Message>, ServerFault>, Limit> {
        budget.check()?;
        let job = self.exchanges.join((server, question.clone()), || {
            let learned = self.sizes.expected(&delegation.zone, question.rtype);
            let conversation = Conversation {
                recursor: self.clone(),
                server,
                topic: (delegation.zone.clone(), question.rtype),
                question: question.clone(),
                expected: learned.unwrap_or_else(|| delegation.guessed_size()),
                usage: Mutex::default(),
            };
            async move {
                let reply = conversation.run().await.map(Arc::new);
                Exchange { reply, usage: conversation.usage.into_inner() }
            }
        });
        let exchange = budget.wait(job).await?;
        budget.absorb(exchange.usage);
        Ok(exchange.reply)
    }
}

struct Conversation {
    recursor: Arc<Recursor>,
    server: IpAddr,
    topic: Topic,
    question: Question,
    /// A guess at the length of the answer.
    expected: usize,
    /// An answer in fragments counts as one query.
    usage: Mutex<Usage>,
}

/// How the name in a query is written.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Case {
    Lower,
    Mixed,
}

impl Conversation {
    async fn run(&self) -> Result<Message, ServerFault> {
        let Recursor { network, health, .. } = &*self.recursor;
        let prefers_tcp = self.expected > UDP_PAYLOAD.into() || health.is_being_forged(self.server);
        let result =
            if prefers_tcp && !network.is_peer(self.server) && health.takes_tcp(self.server) {
                Box::pin(self.tcp_first()).await
            } else {
                self.udp_first().await
            };
        match result {
            Err(fault @ (ServerFault::Forged | ServerFault::WrongCase)) => {
                Box::pin(self.after_suspect_reply(fault)).await
            }
            result => result,
        }
    }

    /// A peer's fragments come under names of their own, and its daemon may not keep their case.
    fn case(&self) -> Case {
        let Recursor { settings, network, health, .. } = &*self.recursor;
        let is_mixed = settings.random_case
            && has_letters(&self.question.name)
            && !network.is_peer(self.server)
            && health.with_spelling(self.server, |spelling| spelling.is_mixed());
        if is_mixed { Case::Mixed } else { Case::Lower }
    }

    fn note(&self, event: fn(&mut Spelling)) {
        self.recursor.health.with_spelling(self.server, event);
    }

    /// TCP gives a reply that no blind forger can touch, and shows whether the server keeps case.
    async fn after_suspect_reply(&self, fault: ServerFault) -> Result<Message, ServerFault> {
        let health = &self.recursor.health;
        let case = if fault == ServerFault::WrongCase { Case::Mixed } else { Case::Lower };
        match self.over_tcp(Some(Edns::new(true)), case).await {
            Ok(reply) => {
                health.note_forgery(self.server);
                return Ok(reply);
            }
            Err(ServerFault::WrongCase) => self.note(Spelling::give_up),
            Err(_) => {}
        }
        // A second mismatch in a row shows the same of a server that has no TCP.
        match self.udp_first().await {
            Err(ServerFault::WrongCase) if self.case() == Case::Lower => self.udp_first().await,
            result => result,
        }
    }

    async fn udp_first(&self) -> Result<Message, ServerFault> {
        let (case, health) = (self.case(), &self.recursor.health);
        let reply = self.udp_first_in(case).await?;
        if case == Case::Mixed
            && health.with_spelling(self.server, |spelling| spelling.doubts(&reply))
            && let Ok(second) = Box::pin(self.udp_first_in(Case::Lower)).await
            && second.rcode != reply.rcode
        {
            self.note(Spelling::give_up);
            return Ok(second);
        }
        Ok(reply)
    }

    async fn udp_first_in(&self, case: Case) -> Result<Message, ServerFault> {
        let mut edns = Some(Edns::new(true));
        let Some(mut reply) = self.over_udp_with_cookie(case).await? else {
            let reply = self.over_tcp(edns, Case::Lower).await?;
            self.recursor.health.with_cookies(self.server, Jar::forget);
            return Ok(reply);
        };
        // The lack of EDNS is never remembered: one forged FORMERR would turn DNSSEC off for a server.
        if reply.edns.is_none() && matches!(reply.rcode, Rcode::FORMERR | Rcode::NOTIMP) {
            edns = None;
            reply = self.over_udp(None, case).await?;
        }
        if reply.flags.has(Flags::TC) { self.over_tcp(edns, Case::Lower).await } else { Ok(reply) }
    }

    /// `None` if the reply cannot be trusted, and the query must go over TCP.
    async fn over_udp_with_cookie(&self, case: Case) -> Result<Option<Message>, ServerFault> {
        let Recursor { settings, network, health, .. } = &*self.recursor;
        if settings.cookies && !network.is_peer(self.server) {
            for is_last in [false, true] {
                let edns = health.with_cookies(self.server, Jar::edns);
                let reply = self.over_udp(Some(edns.clone()), case).await?;
                match health.with_cookies(self.server, |jar| jar.taste(&edns, &reply)) {
                    Taste::Good => return Ok(Some(reply)),
                    Taste::AskAgain if !is_last => {}
                    _ => break,
                }
            }
            return Ok(None);
        }
        self.over_udp(Some(Edns::new(true)), case).await.map(Some)
    }

    /// If TCP is late or fails, UDP shows whether the server is there, and whether the answer fits
    /// after all. So a dead server or a blocked port costs one timeout of UDP, not one of TCP.
    async fn tcp_first(&self) -> Result<Message, ServerFault> {
        let (health, sent, edns) =
            (&self.recursor.health, Instant::now(), || Some(Edns::new(true)));
        let mut tcp = pin!(self.over_tcp(edns(), Case::Lower));
        let late_udp = async {
            sleep(health.timeout(self.server, sent)).await;
            self.over_udp(edns(), self.case()).await
        };
        let (reply, tcp_fault) = tokio::select! {
            biased;
            result = &mut tcp => match result {
                Ok(reply) => {
                    health.replied(self.server, &self.topic, sent.elapsed());
                    return Ok(reply);
                }
                Err(fault) => (self.over_udp(edns(), self.case()).await?, Some(fault)),
            },
            reply = late_udp => (reply?, None),
        };
        if !reply.flags.has(Flags::TC) {
            health.note_tcp(self.server, false);
            return Ok(reply);
        }
        match tcp_fault {
            Some(fault) => Err(fault),
            None => tcp.await,
        }
    }

    async fn over_tcp(&self, edns: Option<Edns>, case: Case) -> Result<Message, ServerFault> {
        let result = match self.send(Protocol::Tcp, edns, case, LARGE_ANSWER_TIMEOUT).await {
            Ok(reply) if !reply.flags.has(Flags::TC) => Ok(reply),
            Err(fault @ (ServerFault::NoSocket | ServerFault::WrongCase)) => return Err(fault),
            Err(malformed @ ServerFault::Malformed(_)) => Err(malformed),
            _ => Err(ServerFault::TcpFailed),
        };
        self.recursor.health.note_tcp(self.server, result.is_ok());
        result
    }

    async fn over_udp(&self, edns: Option<Edns>, case: Case) -> Result<Message, ServerFault> {
        let (health, sent) = (&self.recursor.health, Instant::now());
        let (patience, is_peer) =
            (health.timeout(self.server, sent), self.recursor.network.is_peer(self.server));
        let (protocol, limit) = if is_peer {
            (
                Protocol::Fragments { expected: self.expected, patience },
                patience + LARGE_ANSWER_TIMEOUT,
            )
        } else {
            (Protocol::Udp, patience)
        };
        let result = self.send(protocol, edns, case, limit).await;
        match &result {
            Err(ServerFault::Silent) => {
                health.timed_out(self.server, &self.topic, sent);
                if case == Case::Mixed {
                    self.note(Spelling::met_silence);
                }
            }
            Err(ServerFault::WrongCase) => self.note(Spelling::mismatched),
            Err(ServerFault::NoSocket | ServerFault::Forged) => {}
            Err(ServerFault::Unreachable(_)) => health.unreachable(self.server),
            // The peer may not have been asked at all.
            Ok(reply) if is_peer && reply.flags.has(Flags::TC) => {}
            _ => health.replied(self.server, &self.topic, sent.elapsed()),
        }
        result
    }

    async fn send(
        &self,
        protocol: Protocol,
        edns: Option<Edns>,
        case: Case,
        limit: Duration,
    ) -> Result<Message, ServerFault> {
        let sent = Instant::now();
        let reply = self.send_unobserved(protocol, edns, case, limit).await;
        self.recursor.observer.exchanged(&Exchanged {
            zone: &self.topic.0,
            question: &self.question,
            server: Party::Authority(self.server),
            transport: match protocol {
                Protocol::Udp => "udp",
                Protocol::Tcp => "tcp",
                Protocol::Fragments { .. } => "fragments",
            },
            time: sent.elapsed(),
            reply: reply.as_ref().map(|(reply, len)| (reply, *len)).map_err(|fault| fault as _),
        });
        reply.map(|(reply, _)| reply)
    }

    async fn send_unobserved(
        &self,
        protocol: Protocol,
        edns: Option<Edns>,
        case: Case,
        limit: Duration,
    ) -> Result<(Message, usize), ServerFault> {
        let mut query = Message::query(self.question.clone(), Flags::NONE, edns).to_bytes();
        let mixed = (case == Case::Mixed).then(|| Mixed::write(&self.question.name, &mut query));
        self.usage.lock().queries += 1;
        let result =
            timeout(limit, self.recursor.network.exchange(self.server, protocol, query)).await;
        let mut bytes = result.unwrap_or_else(|elapsed| Err(elapsed.into())).map_err(|error| {
            let fault = match error.kind() {
                ErrorKind::TimedOut => ServerFault::Silent,
                ErrorKind::QuotaExceeded => ServerFault::NoSocket,
                ErrorKind::InvalidData if protocol == Protocol::Udp => ServerFault::Forged,
                kind => ServerFault::Unreachable(kind),
            };
            self.usage.lock().queries -= u32::from(fault.sent_nothing());
            fault
        })?;
        self.usage.lock().bytes += bytes.len();
        if mixed.is_some_and(|mixed| !mixed.is_echoed_in(&mut bytes)) {
            return Err(ServerFault::WrongCase);
        }
        let reply = Message::parse(&bytes).map_err(ServerFault::Malformed)?;
        if !reply.flags.has(Flags::TC) {
            let (zone, rtype) = &self.topic;
            self.recursor.sizes.learn(zone, *rtype, &reply, bytes.len(), self.expected);
        }
        Ok((reply, bytes.len()))
    }
}

impl ServerFault {
    /// Whether the query never left this host, as to IPv6 servers from an IPv4 network.
    pub(crate) fn sent_nothing(self) -> bool {
        matches!(
            self,
            Self::NoSocket
                | Self::Unreachable(ErrorKind::NetworkUnreachable | ErrorKind::AddrNotAvailable)
        )
    }
}
