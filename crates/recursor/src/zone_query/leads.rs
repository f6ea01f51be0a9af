//! Where further addresses of a zone's servers may be found, when those at hand do not answer.

use std::collections::VecDeque;
use std::net::IpAddr;

use pqdns_wire::{Content, Name, Question, RrSet, RrType};
use tokio::time::Instant;

use super::Persistence;
use crate::Cause;
use crate::delegation::{Delegation, MAX_ADDRESSES, NameServer, is_plausible};
use crate::iterate::Lookup;
use crate::scrub::Reply;

/// The names inside a zone that its parent is asked for. It holds the same glue for them all.
const MAX_PARENT_QUESTIONS: usize = 2;

/// The leads that come before a fresh referral. A provider that is gone takes all its names along.
const LEADS_BEFORE_REFERRAL: usize = 2;

pub(super) enum Lead {
    /// The address of a server, from the server's own zone.
    Address(Question),
    /// The same from the parent, whose referral lacked the glue.
    Glue(Question),
    /// A fresh referral, since the zone may have moved.
    Referral,
    /// Glue from other referrals, since a server's own zone may give a wrong address or none.
    OtherGlue,
}

/// What a lead gave.
#[derive(Default)]
pub(super) struct Find {
    pub(super) addresses: Vec<IpAddr>,
    /// The servers of a fresh referral.
    pub(super) servers: Vec<NameServer>,
    /// Whether it was charged as a lookup.
    pub(super) was_looked_up: bool,
}

/// The more promising first.
pub(super) struct Leads {
    /// For the listed servers that have no address yet.
    listed: VecDeque<Lead>,
    /// For when the delegation itself may be wrong.
    desperate: VecDeque<Lead>,
}

impl Leads {
    pub(super) fn new(lookup: Lookup, delegation: &Delegation) -> Self {
        let mut leads = Self { listed: VecDeque::new(), desperate: VecDeque::new() };
        leads.add_listed(lookup, &delegation.zone, &delegation.servers);
        // Glue can be stale. A name inside the zone could only be looked up at the failed servers.
        let glued = delegation.servers.iter().filter(|server| {
            has_usable_glue(lookup, server) && !server.name.is_within(&delegation.zone)
        });
        let unglued_spares = delegation.spares().iter().filter(|server| server.glue.is_empty());
        if !delegation.zone.is_root() {
            leads.desperate =
                questions(lookup, unglued_spares.chain(glued)).map(Lead::Address).collect();
            let place = leads.desperate.len().min(LEADS_BEFORE_REFERRAL);
            leads.desperate.insert(place, Lead::Referral);
        }
        leads.desperate.push_front(Lead::OtherGlue);
        leads
    }

    pub(super) fn add_listed(&mut self, lookup: Lookup, zone: &Name, servers: &[NameServer]) {
        let outside = servers
            .iter()
            .filter(|server| !server.name.is_within(zone) && !has_usable_glue(lookup, server));
        self.listed.extend(questions(lookup, outside).map(Lead::Address));
        let inside =
            servers.iter().filter(|server| server.name.is_within(zone) && server.glue.is_empty());
        if !zone.is_root() {
            let for_parent = questions(lookup, inside.clone()).take(MAX_PARENT_QUESTIONS);
            self.listed.extend(for_parent.map(Lead::Glue));
        }
        // Another of its servers may know them, unless that is what this lookup is already trying.
        if !lookup.waiting_on.iter().any(|name| name.is_within(zone)) {
            self.listed.extend(questions(lookup, inside).map(Lead::Address));
        }
    }

    pub(super) fn has_any(&self, is_desperate: bool) -> bool {
        !self.listed.is_empty() || is_desperate && !self.desperate.is_empty()
    }

    pub(super) fn next(&mut self) -> Option<Lead> {
        self.listed.pop_front().or_else(|| self.desperate.pop_front())
    }
}

fn has_usable_glue(lookup: Lookup, server: &NameServer) -> bool {
    let recursor = lookup.recursor;
    let best_is_ipv6 = recursor.address_types().next() == Some(RrType::AAAA);
    server.glue.iter().any(|&address| {
        let is_reachable =
            address.is_ipv6() == best_is_ipv6 || !recursor.health.family_is_down(address.is_ipv6());
        recursor.settings.allows(address) && is_reachable
    })
}

/// Every server in the better family, and then in the other.
fn questions<'a>(
    lookup: Lookup,
    servers: impl Iterator<Item = &'a NameServer> + Clone,
) -> impl Iterator<Item = Question> {
    lookup.recursor.address_types().flat_map(move |rtype| {
        servers.clone().map(move |server| Question::new(server.name.clone(), rtype))
    })
}

impl Lookup<'_> {
    pub(super) async fn follow_lead(
        self,
        lead: Lead,
        delegation: &Delegation,
    ) -> Result<Find, Cause> {
        match lead {
            Lead::Address(question) => {
                let was_looked_up = self.recursor.known_addresses(&question).is_none();
                let addresses = self.addresses(&question).await?.to_vec();
                Ok(Find { addresses, was_looked_up, ..Find::default() })
            }
            Lead::Glue(question) => self.ask_parent(delegation, &question).await,
            Lead::Referral if delegation.claim_refresh(self.began) => {
                let question = Question::new(delegation.zone.clone(), RrType::A);
                self.ask_parent(delegation, &question).await
            }
            Lead::Referral => Ok(Find::default()),
            Lead::OtherGlue => {
                let now = Instant::now();
                let glue = |server: &NameServer| self.recursor.delegations.glue(&server.name, now);
                let spare = delegation.spares().iter().flat_map(|server| server.glue.clone());
                let addresses = delegation.servers.iter().flat_map(glue).chain(spare).collect();
                Ok(Find { addresses, ..Find::default() })
            }
        }
    }

    async fn ask_parent(self, delegation: &Delegation, question: &Question) -> Result<Find, Cause> {
        if self.waiting_on.contains(&delegation.zone) {
            return Err(Cause::Cycle);
        }
        self.budget.charge_lookup()?;
        let delegations = &self.recursor.delegations;
        let above = delegation.zone.parent().unwrap_or_else(Name::root);
        let parent = delegations.closest(&above, Instant::now());
        let waiting_on = [self.waiting_on, std::slice::from_ref(&delegation.zone)].concat();
        let lookup = Lookup { avoid: &[], waiting_on: &waiting_on, seeks_referral: true, ..self };
        let mut find = Find { was_looked_up: true, ..Find::default() };
        match lookup.ask_zone(&parent, question, Persistence::Full).await? {
            Reply::Referral(fresh) if fresh.zone == delegation.zone => {
                find.servers = delegations.refresh(fresh, &parent).servers.clone();
            }
            Reply::Referral(_) => {}
            Reply::Answer(step, _) if question.name != delegation.zone => {
                let addresses = step.sets().iter().flat_map(RrSet::addresses);
                find.addresses = addresses.filter(is_plausible).take(MAX_ADDRESSES).collect();
            }
            Reply::Answer(step, _) => {
                if matches!(step.content, Content::NxDomain) {
                    delegations.expire(&delegation.zone, Instant::now());
                }
            }
        }
        Ok(find)
    }
}
