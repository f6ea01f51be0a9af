//! One question to one server, with the fallbacks from EDNS and from UDP.

use std::io::ErrorKind;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use pqdns_wire::{Edns, Flags, Message, Name, Question, Rcode};
use tokio::time::{Instant, timeout};

use crate::health::Topic;
use crate::{Budget, Limit, Protocol, Recursor, ServerFault, Usage};

/// A handshake, the query, and a few windows of a large answer.
const TCP_TIMEOUT: Duration = Duration::from_secs(3);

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
        zone: &Name,
        question: &Question,
        budget: &Budget,
    ) -> Result<Result<Arc<Message>, ServerFault>, Limit> {
        budget.check()?;
        let job = self.exchanges.join((server, question.clone()), || {
            let (recursor, topic, question) =
                (self.clone(), (zone.clone(), question.rtype), question.clone());
            async move {
                let mut conversation = Conversation {
                    recursor: &recursor,
                    server,
                    topic,
                    question,
                    usage: Usage::default(),
                };
                let reply = conversation.run().await.map(Arc::new);
                Exchange { reply, usage: conversation.usage }
            }
        });
        let exchange = budget.wait(job).await?;
        budget.absorb(exchange.usage);
        Ok(exchange.reply)
    }
}

struct Conversation<'a> {
    recursor: &'a Recursor,
    server: IpAddr,
    topic: Topic,
    question: Question,
    usage: Usage,
}

impl Conversation<'_> {
    async fn run(&mut self) -> Result<Message, ServerFault> {
        let mut edns = Some(Edns::new(true));
        let mut reply = self.over_udp(edns.clone()).await?;
        // The lack of EDNS is never remembered: one forged FORMERR would turn DNSSEC off for a server.
        if reply.edns.is_none() && matches!(reply.rcode, Rcode::FORMERR | Rcode::NOTIMP) {
            edns = None;
            reply = self.over_udp(None).await?;
        }
        if !reply.flags.has(Flags::TC) {
            return Ok(reply);
        }
        match self.send(Protocol::Tcp, edns, TCP_TIMEOUT).await {
            Ok(reply) if !reply.flags.has(Flags::TC) => Ok(reply),
            Err(malformed @ ServerFault::Malformed(_)) => Err(malformed),
            _ => Err(ServerFault::TcpFailed),
        }
    }

    async fn over_udp(&mut self, edns: Option<Edns>) -> Result<Message, ServerFault> {
        let (health, sent) = (&self.recursor.health, Instant::now());
        let result = self.send(Protocol::Udp, edns, health.timeout(self.server, sent)).await;
        match result {
            Err(ServerFault::Silent) => health.timed_out(self.server, &self.topic, sent),
            Err(ServerFault::Unreachable(_)) => health.unreachable(self.server),
            _ => health.replied(self.server, &self.topic, sent.elapsed()),
        }
        result
    }

    async fn send(
        &mut self,
        protocol: Protocol,
        edns: Option<Edns>,
        patience: Duration,
    ) -> Result<Message, ServerFault> {
        let query = Message::query(self.question.clone(), Flags::NONE, edns).to_bytes();
        let result =
            match timeout(patience, self.recursor.network.exchange(self.server, protocol, query))
                .await
            {
                Ok(result) => result.map_err(|error| ServerFault::Unreachable(error.kind())),
                Err(_) => Err(ServerFault::Silent),
            };
        self.usage.queries += u32::from(!result.as_ref().is_err_and(|fault| fault.sent_nothing()));
        let bytes = result?;
        self.usage.bytes += bytes.len();
        Message::parse(&bytes).map_err(ServerFault::Malformed)
    }
}

impl ServerFault {
    /// Whether the query never left this host, as to IPv6 servers from an IPv4 network.
    pub(crate) fn sent_nothing(self) -> bool {
        matches!(
            self,
            Self::Unreachable(ErrorKind::NetworkUnreachable | ErrorKind::AddrNotAvailable)
        )
    }
}
