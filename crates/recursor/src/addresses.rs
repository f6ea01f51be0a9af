//! Finds the addresses of name servers that came without glue.
//!
//! These lookups are not shared between questions. Each carries the names that wait on it, so a
//! cycle is seen at once and can never become two jobs that wait for each other.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use pqdns_cache::{BRIEF_HOLD, failure_hold};
use pqdns_wire::{Content, Question, RrSet, RrType, ServerId};
use tokio::time::Instant;

use crate::delegation::{MAX_ADDRESSES, MIN_TTL, is_plausible};
use crate::iterate::Lookup;
use crate::{Cause, Findings, Limit, Recursor};

type Addresses = Arc<[IpAddr]>;

pub(crate) struct Found {
    pub(crate) addresses: Vec<IpAddr>,
    ttl: u32,
    name_exists: bool,
    server: Option<ServerId>,
}

impl Recursor {
    pub(crate) fn known_addresses(&self, question: &Question) -> Option<Addresses> {
        self.addresses.get(&question.key(), Instant::now())
    }

    /// The types worth looking up, the more promising first.
    pub(crate) fn address_types(&self) -> impl Iterator<Item = RrType> + use<> {
        let mut types = [(RrType::A, self.settings.ipv4), (RrType::AAAA, self.settings.ipv6)];
        if self.health.family_is_down(false) && !self.health.family_is_down(true) {
            types.reverse();
        }
        types.into_iter().filter_map(|(rtype, enabled)| enabled.then_some(rtype))
    }

    fn remember_addresses(&self, question: &Question, addresses: Addresses, lifetime: Duration) {
        let bytes = size_of_val(&*addresses);
        self.addresses.insert(&question.key(), addresses, bytes, Instant::now() + lifetime);
    }

    /// What fails for one family would fail for the other.
    fn remember_no_addresses(&self, question: &Question, lifetime: Duration) {
        for question in
            self.address_types().map(|rtype| Question::new(question.name.clone(), rtype))
        {
            if self.known_addresses(&question).is_none() {
                self.remember_addresses(&question, Arc::default(), lifetime);
            }
        }
    }
}

impl<'a> Lookup<'a> {
    /// Boxed, because finding an address may need another address.
    pub(crate) fn addresses(
        self,
        question: &'a Question,
    ) -> BoxFuture<'a, Result<Addresses, Cause>> {
        Box::pin(async move {
            let recursor = self.recursor;
            if let Some(known) = recursor.known_addresses(question) {
                return Ok(known);
            }
            if self.waiting_on.contains(&question.name) {
                return Err(Cause::Cycle);
            }
            let waiting_on = [self.waiting_on, std::slice::from_ref(&question.name)].concat();
            let lookup =
                Lookup { avoid: &[], waiting_on: &waiting_on, seeks_referral: false, ..self };
            let result = lookup.follow(question).await;
            let lifetime = |found: &Found| Duration::from_secs(found.ttl.max(MIN_TTL).into());
            match &result {
                Ok(found) if found.name_exists => {
                    let addresses: Addresses =
                        found.addresses.iter().copied().filter(is_plausible).collect();
                    recursor.remember_addresses(question, addresses.clone(), lifetime(found));
                    return Ok(addresses);
                }
                Ok(absent) => {
                    recursor.remember_no_addresses(question, lifetime(absent));
                    if let Some(ServerId::Authority(denier)) = absent.server {
                        self.budget.charge_denial(denier);
                    }
                }
                // These say nothing about the name: another question, or another order, may find
                // it.
                Err(spent @ Cause::Spent(limit)) => {
                    // Its servers were spared, and another provider's may still have the answer.
                    if *limit == Limit::FailedLookups {
                        self.budget.refund_lookup();
                    }
                    return Err(spent.clone());
                }
                Err(Cause::Cycle) if !self.waiting_on.is_empty() => {}
                Err(cause) if cause.may_be_outage() => {
                    recursor.remember_no_addresses(question, BRIEF_HOLD);
                }
                Err(cause) => {
                    recursor.remember_no_addresses(question, failure_hold(0));
                    if let Cause::Servers { server, .. } = cause {
                        self.budget.charge_failure(*server);
                    }
                }
            }
            result.and(Err(Cause::NoAddress))
        })
    }

    /// RFC 2181 forbids a name server's name to be an alias, but such names are in use.
    pub(crate) async fn follow(self, question: &Question) -> Result<Found, Cause> {
        let mut question = question.clone();
        let mut ttl = u32::MAX;
        loop {
            self.budget.charge_lookup()?;
            let Findings { first, rest, .. } =
                self.run(&question).await.map_err(|error| error.cause)?;
            for step in std::iter::once(first).chain(rest) {
                ttl = ttl.min(step.ttl().unwrap_or(0));
                if let Content::Alias { target: Some(target), .. } = step.content {
                    question.name = target;
                    continue;
                }
                let addresses = step.sets().iter().flat_map(RrSet::addresses);
                let name_exists = !matches!(step.content, Content::NxDomain);
                return Ok(Found {
                    addresses: addresses.take(MAX_ADDRESSES).collect(),
                    ttl,
                    name_exists,
                    server: step.server,
                });
            }
        }
    }
}
