//! Puts one question to the servers of one zone until one of them gives a usable reply.

use std::net::IpAddr;

use pqdns_wire::{Question, RrType, ServerId};
use rand::RngExt;
use rand::seq::SliceRandom;
use tokio::time::Instant;

use crate::delegation::{Delegation, NameServer};
use crate::health::Topic;
use crate::iterate::Lookup;
use crate::scrub::{Reply, Scrubber};
use crate::{Cause, Limit, ServerFault};

/// RFC 9520 section 3.1.
const MAX_TRIES_PER_SERVER: u8 = 3;

/// One query in this many goes to a random server, so that a recovered one is noticed.
const EXPLORE_ONE_IN: u32 = 20;

/// How hard to try.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Persistence {
    /// A minimised query, which a broken server may never answer. The full name is the fallback.
    Probe,
    Full,
}

impl Persistence {
    fn max_faults(self) -> usize {
        match self {
            Self::Probe => 3,
            Self::Full => 16,
        }
    }
}

struct Candidate {
    address: IpAddr,
    tries: u8,
}

struct ZoneQuery<'a> {
    lookup: Lookup<'a>,
    delegation: &'a Delegation,
    question: &'a Question,
    persistence: Persistence,
    candidates: Vec<Candidate>,
    faults: usize,
    /// The best explanation so far, should no server answer.
    cause: Cause,
    /// Why some server's address was not looked up, if that was no fault of the zone.
    cut_short: Option<Cause>,
    /// An answer to use only if no server gives a better one.
    doubtful: Option<Reply>,
}

impl Lookup<'_> {
    pub(crate) async fn ask_zone(
        self,
        delegation: &Delegation,
        question: &Question,
        persistence: Persistence,
    ) -> Result<Reply, Cause> {
        let (candidates, cause) = (Vec::new(), Cause::NoAddress);
        let mut query = ZoneQuery {
            lookup: self,
            delegation,
            question,
            persistence,
            candidates,
            faults: 0,
            cause,
            cut_short: None,
            doubtful: None,
        };
        match (query.run().await, query.doubtful) {
            (Ok(Some(reply)), _) | (_, Some(reply)) => Ok(reply),
            // The silence says more than the deadline that it led to.
            (Err(Limit::Time), _)
                if matches!(query.cause, Cause::Servers { .. }) && self.waiting_on.is_empty() =>
            {
                Err(query.cause)
            }
            (Err(limit), _) => Err(limit.into()),
            // An address lookup caches its failure for everyone, so it must know that this one is not final.
            (Ok(None), _) if query.cause == Cause::NoAddress || !self.waiting_on.is_empty() => {
                Err(query.cut_short.unwrap_or(query.cause))
            }
            (Ok(None), _) => Err(query.cause),
        }
    }
}

impl ZoneQuery<'_> {
    /// From the cheapest source of addresses to the dearest.
    async fn run(&mut self) -> Result<Option<Reply>, Limit> {
        let delegation = self.delegation;
        let (servers, spares) =
            (&delegation.servers, delegation.spares.get().map_or(&[][..], Vec::as_slice));
        if let Some(reply) = self.try_known(servers).await? {
            return Ok(Some(reply));
        }
        if let Some(reply) = self.try_looking_up(servers, |server| server.glue.is_empty()).await? {
            return Ok(Some(reply));
        }
        if self.persistence == Persistence::Full
            && let Some(reply) = self.try_candidates(MAX_TRIES_PER_SERVER).await?
        {
            return Ok(Some(reply));
        }
        if self.doubtful.is_some() {
            return Ok(None);
        }
        if let Some(reply) = self.try_known(spares).await? {
            return Ok(Some(reply));
        }
        if let Some(reply) = self.try_looking_up(spares, |server| server.glue.is_empty()).await? {
            return Ok(Some(reply));
        }
        // Glue can be stale. A name inside the zone could only be looked up at the failed servers.
        self.try_looking_up(servers, |server| {
            !server.glue.is_empty() && !server.name.is_within(&delegation.zone)
        })
        .await
    }

    async fn try_known(&mut self, servers: &[NameServer]) -> Result<Option<Reply>, Limit> {
        for server in servers {
            self.add(&server.glue);
            if server.glue.is_empty() {
                for rtype in [RrType::A, RrType::AAAA] {
                    let known = self
                        .lookup
                        .recursor
                        .known_addresses(&Question::new(server.name.clone(), rtype));
                    self.add(known.as_deref().unwrap_or_default());
                }
            }
        }
        self.try_candidates(1).await
    }

    /// Looks up one address at a time, and stops at the first server that answers.
    async fn try_looking_up(
        &mut self,
        servers: &[NameServer],
        wanted: impl Fn(&NameServer) -> bool,
    ) -> Result<Option<Reply>, Limit> {
        let recursor = self.lookup.recursor;
        let mut names: Vec<_> =
            servers.iter().filter(|server| wanted(server)).map(|server| &server.name).collect();
        names.shuffle(&mut *recursor.rng.lock());
        for rtype in recursor.address_types() {
            for &name in &names {
                if self.faults >= self.persistence.max_faults() {
                    return Ok(None);
                }
                match self.lookup.addresses(&Question::new(name.clone(), rtype)).await {
                    Ok(addresses) => self.add(&addresses),
                    Err(Cause::Spent(limit @ (Limit::Queries | Limit::Bytes | Limit::Time))) => {
                        return Err(limit);
                    }
                    Err(cause @ Cause::Spent(_)) => self.cut_short = Some(cause),
                    Err(Cause::Cycle) if self.cut_short.is_none() => {
                        self.cut_short = Some(Cause::Cycle)
                    }
                    Err(_) => {}
                }
                if let Some(reply) = self.try_candidates(1).await? {
                    return Ok(Some(reply));
                }
            }
        }
        // A server's own zone may fail to give its address, or give a wrong one, while the glue works.
        for name in names {
            self.add(&recursor.delegations.glue(name, Instant::now()));
        }
        self.try_candidates(1).await
    }

    fn add(&mut self, addresses: &[IpAddr]) {
        let settings = &self.lookup.recursor.settings;
        for &address in addresses {
            let is_new = self.candidates.iter().all(|candidate| candidate.address != address);
            if settings.allows(address)
                && is_new
                && !self.lookup.avoid.contains(&ServerId::Authority(address))
            {
                self.candidates.push(Candidate { address, tries: 0 });
            }
        }
    }

    async fn try_candidates(&mut self, max_tries: u8) -> Result<Option<Reply>, Limit> {
        while self.faults < self.persistence.max_faults()
            && let Some(index) = self.choose(max_tries)
        {
            let server = self.candidates[index].address;
            let fault = match self.ask(server).await? {
                Ok(reply) => return Ok(Some(reply)),
                Err(fault) => fault,
            };
            // Only silence may be chance.
            let tries = &mut self.candidates[index].tries;
            *tries = if fault == ServerFault::Silent { *tries + 1 } else { MAX_TRIES_PER_SERVER };
            self.faults += usize::from(!fault.sent_nothing());
            self.blame(server, fault);
        }
        Ok(None)
    }

    fn topic(&self) -> Topic {
        (self.delegation.zone.clone(), self.question.rtype)
    }

    fn blame(&mut self, server: IpAddr, fault: ServerFault) {
        let says_little = fault.sent_nothing() || fault == ServerFault::HeldDown;
        if !(says_little && matches!(self.cause, Cause::Servers { .. })) {
            self.cause = Cause::Servers { server, fault };
        }
    }

    /// The least tried server with the best rank, and among equals a random one.
    fn choose(&mut self, max_tries: u8) -> Option<usize> {
        let (recursor, now) = (self.lookup.recursor, Instant::now());
        let (explore, salt) = {
            let mut rng = recursor.rng.lock();
            (rng.random_ratio(1, EXPLORE_ONE_IN), rng.random_range(0..self.candidates.len().max(1)))
        };
        let mut best = None;
        for index in (salt..self.candidates.len()).chain(0..salt) {
            let Candidate { address, tries } = self.candidates[index];
            match recursor.health.rank(address, &self.topic(), now) {
                _ if tries >= max_tries => {}
                None => self.blame(address, ServerFault::HeldDown),
                Some(rank) => {
                    let order = (tries, (!explore).then_some(rank));
                    best = best.filter(|&(_, best)| best <= order).or(Some((index, order)));
                }
            }
        }
        best.map(|(index, _)| index)
    }

    async fn ask(&mut self, server: IpAddr) -> Result<Result<Reply, ServerFault>, Limit> {
        let Lookup { recursor, budget, .. } = self.lookup;
        let result = recursor
            .exchange(server, self.delegation, self.question, budget)
            .await?
            .and_then(|message| {
                let scrubber =
                    Scrubber::new(&message, &self.delegation.zone, ServerId::Authority(server));
                let reply = scrubber.interpret(self.question)?;
                if let Reply::Answer(first, _) = &reply {
                    self.delegation.note_child_servers(scrubber.child_servers());
                    if scrubber.is_doubtful(first) {
                        self.doubtful.get_or_insert(reply);
                        return Err(ServerFault::Lame);
                    }
                }
                Ok(reply)
            });
        if let Err(fault) = &result {
            tracing::debug!(%server, zone = %self.delegation.zone, question = %self.question, "the server {fault}");
            if !matches!(
                fault,
                ServerFault::Silent | ServerFault::Unreachable(_) | ServerFault::NoSocket
            ) {
                recursor.health.misbehaved(server);
            }
        }
        Ok(result)
    }
}
