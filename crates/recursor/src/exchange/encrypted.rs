//! The part of a conversation that goes to port 853.

use std::io;
use std::pin::pin;
use std::time::Duration;

use pqdns_wire::{Edns, Flags, Message, Question, UDP_PAYLOAD};
use tokio::time::{Instant, timeout};

use super::quality::{Quality, say_the_same};
use super::{CROWDED_PATIENCE, Conversation, LARGE_ANSWER_TIMEOUT};
use crate::ladder::Way;
use crate::privacy::{Heard, Pool, Refusal, Target};
use crate::{Protocol, ServerFault};

/// A new connection has this many times the patience: for TCP, for TLS and for the query.
const NEW_CONNECTION_STEPS: u32 = 3;

/// So that the question still has time to be asked in the clear.
const MAX_OPPORTUNISTIC_WAIT: Duration = Duration::from_secs(2);

/// Encryption leaves a forger no chance, so it needs no cookie and no random case.
pub(crate) fn encrypted_query(question: &Question) -> Vec<u8> {
    Message::query(question.clone(), Flags::NONE, Some(Edns::new(true))).to_bytes()
}

impl Conversation {
    /// Falls back to port 53 on any fault, and holds the fault against the server if that helps.
    pub(super) async fn ask_where_offered(
        &mut self,
        target: Target,
    ) -> Result<Message, ServerFault> {
        let recursor = self.recursor.clone();
        let offers = &recursor.encrypted.offers;
        let patience = self.encrypted_patience();
        let limit = NEW_CONNECTION_STEPS * patience;
        let sent = Instant::now();
        let heard =
            self.send_encrypted(&recursor.encrypted.opportunistic, &target, patience, limit);
        let heard = timeout(MAX_OPPORTUNISTIC_WAIT, heard).await.unwrap_or_else(|too_long| {
            // The whole server may be down, so the others must not wait for port 53 as well.
            self.late.take().map(|late| late.send(()));
            Err(too_long.into())
        });
        let reply = self.read_encrypted(&target, sent, &heard);
        let mut may_blame = match reply {
            Ok(reply) if !self.key.is_recheck && self.quality(&reply).is_usable() => {
                offers.confirm(self.key.server);
                return Ok(reply);
            }
            Ok(_) | Err(ServerFault::NoSocket) => false,
            // At once, so that no other query waits for it too.
            Err(_) => offers.withdraw(self.key.server),
        };
        self.budget.charge_query();
        let plain = self.ask_in_the_clear().await;
        let Some(better) = plain.as_ref().ok().filter(|plain| self.quality(plain).is_usable())
        else {
            return plain;
        };
        if reply.is_ok_and(|reply| !self.key.is_recheck || !say_the_same(&reply, better)) {
            may_blame = offers.withdraw(self.key.server);
        }
        if may_blame && !recursor.is_crowded() {
            match self.key.is_recheck {
                true => offers.blame_for_bogus_data(self.key.server),
                false => offers.blame(self.key.server),
            }
        }
        plain
    }

    /// There is no fallback, so other servers are asked as well when this one is late.
    pub(super) async fn ask_as_demanded(&mut self, target: Target) -> Result<Message, ServerFault> {
        let patience = self.encrypted_patience();
        let late = self.late.take();
        let sent = Instant::now();
        let heard = {
            let pool = &self.recursor.encrypted.demanded;
            let mut heard =
                pin!(self.send_encrypted(pool, &target, patience, LARGE_ANSWER_TIMEOUT));
            match timeout(NEW_CONNECTION_STEPS * patience, &mut heard).await {
                Ok(heard) => heard,
                Err(_) => {
                    late.map(|late| late.send(()));
                    heard.await
                }
            }
        };
        self.refusal = heard.as_ref().err().map(|error| Refusal::new(self.key.server, error));
        if heard.is_err() {
            self.recursor.health.misbehaved(self.key.server);
        }
        self.read_encrypted(&target, sent, &heard)
    }

    /// A large answer may need more than one window.
    fn encrypted_patience(&self) -> Duration {
        let windows = if self.expected > UDP_PAYLOAD.into() { 2 } else { 1 };
        let least = if self.recursor.is_crowded() { CROWDED_PATIENCE } else { Duration::ZERO };
        (windows * self.patience(Way::Usual)).max(least)
    }

    fn quality(&self, reply: &Message) -> Quality {
        Quality::of(reply, &self.topic.0, &self.key.question, self.key.server)
    }

    async fn send_encrypted(
        &self,
        pool: &Pool,
        target: &Target,
        patience: Duration,
        limit: Duration,
    ) -> io::Result<Heard> {
        let query = encrypted_query(&self.key.question);
        pool.ask(target, &query, patience, limit, &|exposure| self.note_sending(exposure)).await
    }

    fn read_encrypted(
        &self,
        target: &Target,
        sent: Instant,
        heard: &io::Result<Heard>,
    ) -> Result<Message, ServerFault> {
        let heard = heard.as_ref().map_err(|error| ServerFault::of(error, Protocol::Tcp));
        let heard = heard.inspect_err(|fault| self.observe(target.label(), sent, Err(fault)))?;
        let len = heard.bytes.len();
        self.budget.charge_bytes(len);
        self.recursor.health.replied(self.key.server, &self.topic, heard.round_trip);
        let reply = match Message::parse_reply(&heard.bytes) {
            Ok(reply) if reply.flags.has(Flags::TC) => Err(ServerFault::TcpFailed),
            parsed => parsed.map_err(ServerFault::Malformed),
        };
        if let Ok(reply) = &reply {
            self.recursor.sizes.learn(&self.topic.0, self.topic.1, reply, len, self.expected);
        }
        self.observe(heard.carrier.label(), sent, reply.as_ref().map(|reply| (reply, len)));
        reply
    }
}
