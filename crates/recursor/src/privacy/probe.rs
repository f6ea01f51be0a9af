//! Finds out in the background whether a server offers encryption.
//!
//! A probe repeats a question that the server has just answered in the clear. So it shows nothing
//! new, and the two replies can be compared.

use std::io::ErrorKind;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use pqdns_wire::{Message, Name, Question};
use tokio::time::timeout;

use super::{Carrier, Standing};
use crate::Recursor;
use crate::exchange::{Quality, encrypted_query};

/// For the handshake and the reply (RFC 9539 section 4.3).
const PATIENCE: Duration = Duration::from_secs(4);

/// A server that finds no place is probed after a later query.
const MAX_PROBES: usize = 64;

/// Dropping it frees its place.
struct Probe {
    recursor: Arc<Recursor>,
    server: IpAddr,
    zone: Name,
    question: Question,
    /// That of the reply in the clear.
    expected: Quality,
}

impl Recursor {
    /// Starts a probe if one is due. `reply` is what `server` said to `question` in the clear.
    pub(crate) fn probe(
        self: &Arc<Self>,
        server: IpAddr,
        zone: &Name,
        question: &Question,
        reply: &Message,
    ) {
        let is_due = self.opportunistic().is_some() && self.standing(server) == Standing::Unknown;
        let is_full = || self.encrypted.probing.lock().len() >= MAX_PROBES;
        if !is_due || self.is_crowded() || is_full() {
            return;
        }
        let expected = Quality::of(reply, zone, question, server);
        if expected.is_usable() && self.encrypted.probing.lock().insert(server) {
            let probe = Probe {
                recursor: self.clone(),
                server,
                zone: zone.clone(),
                question: question.clone(),
                expected,
            };
            tokio::spawn(async move { probe.run().await });
        }
    }
}

impl Probe {
    /// The first carrier that works is used at once, and gives way to a better one.
    async fn run(&self) {
        let encrypted = &self.recursor.encrypted;
        let query = encrypted_query(&self.question);
        let try_over = async |carrier| {
            let target = self.recursor.opportunistic_target(self.server, carrier);
            let target = target.ok_or(ErrorKind::Unsupported)?;
            let connection = encrypted.opportunistic.open(&target).await?;
            let heard = connection.exchange(&query).await?;
            Ok::<_, std::io::Error>((target, connection, heard))
        };
        let tries = Carrier::ALL.map(|carrier| timeout(PATIENCE, try_over(carrier)));
        let mut tries = FuturesUnordered::from_iter(tries);
        let mut best = None;
        let mut lacked_socket = false;
        while let Some(result) = tries.next().await {
            match result.unwrap_or_else(|late| Err(late.into())) {
                Ok((target, connection, heard)) => {
                    let rank = Some((heard.exposure, heard.carrier));
                    if rank > best && self.is_as_good(&heard.bytes) {
                        best = rank;
                        encrypted.opportunistic.keep(&target, connection);
                        encrypted.offers.found(self.server, heard.carrier);
                    }
                }
                Err(error) => lacked_socket |= error.kind() == ErrorKind::QuotaExceeded,
            }
        }
        tracing::debug!(server = %self.server, found = ?best, "probed port 853");
        if best.is_none() && !lacked_socket {
            encrypted.offers.blame(self.server);
        }
    }

    fn is_as_good(&self, bytes: &[u8]) -> bool {
        Message::parse_reply(bytes).is_ok_and(|reply| {
            !Quality::of(&reply, &self.zone, &self.question, self.server).is_below(self.expected)
        })
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        self.recursor.encrypted.probing.lock().remove(&self.server);
    }
}
