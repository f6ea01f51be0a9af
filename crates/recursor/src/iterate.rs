//! The walk down the tree.

use std::sync::Arc;
use std::time::Duration;

use pqdns_cache::MAX_NEGATIVE_TTL;
use pqdns_wire::{Content, Name, Question, RrType, ServerId, Step};
use tokio::time::Instant;

use crate::delegation::{Delegation, MIN_TTL};
use crate::forward::Route;
use crate::minimise::Minimiser;
use crate::scrub::Reply;
use crate::zone_query::Persistence;
use crate::{Budget, Cause, Findings, LookupError, Recursor};

/// The context of one lookup.
#[derive(Clone, Copy)]
pub(crate) struct Lookup<'a> {
    pub(crate) recursor: &'a Arc<Recursor>,
    pub(crate) budget: &'a Budget,
    pub(crate) began: Instant,
    /// Servers whose answer to this question was bogus.
    pub(crate) avoid: &'a [ServerId],
    /// The servers whose addresses this lookup is part of finding.
    pub(crate) waiting_on: &'a [Name],
    /// The rule whose upstream's address this lookup is part of finding.
    pub(crate) bootstrapping: Option<&'a Route>,
    pub(crate) entering: &'a (dyn Fn(&Name) + Sync),
}

impl<'a> Lookup<'a> {
    pub(crate) fn new(recursor: &'a Arc<Recursor>, budget: &'a Budget) -> Self {
        Self {
            recursor,
            budget,
            began: Instant::now(),
            avoid: &[],
            waiting_on: &[],
            bootstrapping: None,
            entering: &|_| (),
        }
    }

    /// A lookup that fails as interception begins or ends is made again, the other way.
    pub(crate) async fn run(self, question: &Question) -> Result<Findings, LookupError> {
        let routes = &self.recursor.routes;
        let was_intercepted = routes.is_intercepted();
        let mut result = self.forward_or_iterate(question).await;
        if result.is_err() && routes.rule(&question.authority_name()).is_none() {
            if was_intercepted {
                self.recursor.suspect_interception();
            }
            if self.recursor.is_intercepted_once_checked(self.budget).await != was_intercepted {
                result = Box::pin(self.forward_or_iterate(question)).await;
            }
        }
        let mut findings = result?;
        let trusted = findings.rest.iter().take_while(|step| self.is_senders_to_answer(step));
        findings.rest.truncate(trusted.count());
        Ok(findings)
    }

    async fn forward_or_iterate(self, question: &Question) -> Result<Findings, LookupError> {
        let Some((route, peers)) = self.route(question) else {
            return self.iterate(question).await;
        };
        self.recursor.check_interception_when_due();
        let forwarded = Box::pin(self.forward(route, peers, question)).await;
        forwarded.map_err(|cause| LookupError { zone: route.zone.clone(), cause })
    }

    /// A forward rule or a known child zone speaks for its own names.
    fn is_senders_to_answer(self, step: &Step) -> bool {
        let name = step.question.authority_name();
        match (self.recursor.routes.find(&name), step.server) {
            (Some(route), Some(ServerId::Upstream(_))) => route.zone == step.zone,
            (None, Some(ServerId::Authority(_))) => {
                !self.recursor.closest_cut(&name).is_below(&step.zone)
            }
            _ => false,
        }
    }

    /// Each turn ends the lookup or moves to a zone strictly closer to the name.
    async fn iterate(self, question: &Question) -> Result<Findings, LookupError> {
        let delegations = &self.recursor.delegations;
        let mut delegation = delegations.closest(&question.authority_name(), Instant::now());
        if Arc::ptr_eq(&delegation, delegations.hints()) {
            self.recursor.prime_in_background();
        }
        let mut minimiser = Minimiser::default();
        loop {
            if self.waiting_on.is_empty() {
                (self.entering)(&delegation.zone);
            }
            let reply = self.descend(&delegation, question, &mut minimiser).await;
            match reply.map_err(|cause| LookupError { zone: delegation.zone.clone(), cause })? {
                Reply::Answer(first, rest) => return Ok(Findings { first, rest, block: None }),
                Reply::Referral(mut child) => {
                    child.shuffle(&mut *self.recursor.rng.lock());
                    delegation = delegations.insert(child, &delegation);
                }
            }
        }
    }

    /// Looks for the next cut with minimised queries, and failing that asks the question itself.
    async fn descend(
        self,
        delegation: &Delegation,
        question: &Question,
        minimiser: &mut Minimiser,
    ) -> Result<Reply, Cause> {
        let non_cuts = &self.recursor.non_cuts;
        let mut shown = delegation.zone.label_count();
        while self.recursor.settings.minimise
            && let Some(name) = minimiser.next(&question.name, shown)
        {
            shown = name.label_count();
            if non_cuts.get(name.as_wire(), Instant::now()).is_some() {
                continue;
            }
            let probe = Question::new(name, RrType::A);
            match (Self { avoid: &[], ..self })
                .ask_zone(delegation, &probe, Persistence::Probe)
                .await
            {
                Ok(Reply::Answer(
                    step @ Step { content: Content::Records(_) | Content::NoData, .. },
                    _,
                )) => {
                    let ttl = step.ttl().unwrap_or(0).clamp(MIN_TTL, MAX_NEGATIVE_TTL);
                    non_cuts.insert(
                        probe.name.as_wire(),
                        (),
                        0,
                        Instant::now() + Duration::from_secs(ttl.into()),
                    );
                }
                // Many servers give NXDOMAIN, an alias or an error for a name that only has
                // children.
                Ok(Reply::Answer(..)) | Err(Cause::Servers { .. }) => break,
                referral_or_failure => return referral_or_failure,
            }
        }
        self.ask_zone(delegation, question, Persistence::Full).await
    }
}
