//! Learns the root's current servers (RFC 9609). No question waits for it.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use pqdns_cache::failure_hold;
use pqdns_wire::{Edns, Flags, Message, Name, Question, RrType, ServerId};
use rand::seq::IteratorRandom;
use tokio::time::{Instant, timeout};

use crate::delegation::Delegation;
use crate::exchange::encrypted_query;
use crate::ladder::Echo;
use crate::scrub::{Reply, Scrubber};
use crate::{Protocol, Recursor};

const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(crate) struct Schedule {
    not_before: Option<Instant>,
    attempts: u8,
}

impl Recursor {
    pub(crate) fn prime_in_background(self: &Arc<Self>) {
        if self.demanded_zone(&Name::root()).is_some() {
            return;
        }
        let mut schedule = self.priming.lock();
        let now = Instant::now();
        if schedule.not_before.is_some_and(|time| now < time) {
            return;
        }
        schedule.not_before = Some(now + failure_hold(schedule.attempts));
        schedule.attempts = schedule.attempts.saturating_add(1);
        let recursor = self.clone();
        tokio::spawn(async move {
            let Some(root) = recursor.ask_for_root().await else {
                return tracing::debug!("priming failed, so the hints stay in use");
            };
            let hints = recursor.delegations.hints();
            let _ = root.spares.set(hints.servers.clone());
            recursor.delegations.insert(root, hints);
            recursor.priming.lock().attempts = 0;
        });
    }

    async fn ask_for_root(&self) -> Option<Delegation> {
        let usable = |address: &IpAddr| {
            self.settings.allows(*address) && !self.health.family_is_down(address.is_ipv6())
        };

        let server =
            self.settings.hints.addresses().filter(usable).choose(&mut *self.rng.lock())?;
        let question = Question::new(Name::root(), RrType::NS);
        let message = match self.read_local_root(&question) {
            Some(message) => message,
            None => self.ask_aside(server, &question).await?,
        };
        let scrubber = Scrubber::new(&message, &question.name, ServerId::Authority(server));
        let Ok(Reply::Answer(step, _)) = scrubber.interpret(&question) else { return None };
        let mut root = scrubber.delegation(step.sets().iter().find(|set| set.rtype == RrType::NS)?);
        // A root server's address cannot be looked up without the root.
        root.servers.retain(|server| !server.glue.is_empty());
        (!root.servers.is_empty()).then_some(root)
    }

    /// Goes around the usual exchange, so that a failure here is not held against the server.
    async fn ask_aside(&self, server: IpAddr, question: &Question) -> Option<Message> {
        if let Some(target) = self.offered(server) {
            let query = encrypted_query(question);
            let heard =
                self.encrypted.opportunistic.ask(&target, &query, PATIENCE, PATIENCE, &|_| ());
            return Message::parse_reply(&heard.await.ok()?.bytes).ok();
        }
        let quirks = self.health.quirks(server);
        let mut edns = Edns::new(false);
        if self.settings.cookies {
            edns.cookie = quirks.lock().jar.cookie();
        }
        let query = Message::query(question.clone(), Flags::NONE, Some(edns.clone())).to_bytes();
        let bytes = timeout(PATIENCE, self.network.exchange(server, Protocol::Udp, query))
            .await
            .ok()?
            .ok()?;
        Message::parse_reply(&bytes)
            .ok()
            .filter(|reply| quirks.lock().jar.check(&edns.cookie, reply) == Echo::Right)
    }
}
