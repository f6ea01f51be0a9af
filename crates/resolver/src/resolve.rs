//! Follows a question through its aliases.
//!
//! Each link is judged in its own zone and cached by itself: an alias as the answer to a CNAME
//! question, and the end of the chain as the answer for its own name. A long-lived alias is then not
//! fetched again when its short-lived target expires, and names with one target share it.

use std::sync::Arc;

use pqdns_cache::{Answer, Status};
use pqdns_dnssec::{Cause, Security, Verified};
use pqdns_ebox::Location;
use pqdns_recursor::MAX_ALIASES;
use pqdns_wire::{Content, Name, Question, RrType, Step};
use tokio::time::Instant;

use crate::failure::OVERLOAD_HOLD;
use crate::job::{Job, Links};
use crate::{Chain, Failure, Resolver};

/// A link, and the name that it leads on to.
type Link = (Chain, Option<Name>);

impl Resolver {
    pub(crate) async fn resolve_and_store(self: &Arc<Self>, question: &Question) -> Arc<Answer> {
        // Another job may have finished between our starter's miss and now.
        if let Some(answer) = self.answers.get(&question.key(), Instant::now()) {
            return answer;
        }
        if let Some(location) = Location::of_header(question) {
            // Boxed, so that ordinary questions do not carry the room that it needs.
            return Box::pin(self.resolve_box(location, question)).await;
        }
        let sharing = self.sharing();
        // A denial that is at hand needs no round trip, which matters in a flood of random names.
        if let Some(sharing) = &sharing
            && Job::start(self).known_denial(question).is_none()
            && let Some(answer) = Box::pin(sharing.borrow(question, Instant::now())).await
        {
            return self.store(question, answer);
        }
        let job = Job::start(self);
        let chain = job.follow(question).await;
        if matches!(chain.failure(), Some(Failure::Bogus(bogus)) if bogus.cause == Cause::Downgrade)
        {
            self.verifier.metrics.count_downgrade();
        }
        let chain = self.despite_the_clock(question, &chain).await.unwrap_or(chain);
        let answer = chain.finish(question);
        if chain.failure().is_some_and(Failure::is_overload) {
            let held = || answer.held_after(0).lasting_at_most(OVERLOAD_HOLD);
            return self.store(question, self.stale(question).unwrap_or_else(held));
        }
        if let Some(sharing) = sharing.filter(|_| job.budget.has_sent()) {
            sharing.lend(question, &answer);
        }
        self.store_outcome(question, answer)
    }

    pub(crate) fn store_outcome(&self, question: &Question, mut answer: Answer) -> Arc<Answer> {
        if let Some(stale) = self.stale_instead_of(question, &answer) {
            answer = stale;
        } else if answer.status() >= Status::Bogus {
            let earlier =
                self.answers.read_stale(&question.key(), |answer| answer.failures()).unwrap_or(0);
            answer = answer.held_after(earlier);
            tracing::debug!(%question, reason = answer.reason().map(|reason| &reason.text), "no answer");
        }
        self.store(question, answer)
    }

    pub(crate) fn store(&self, question: &Question, answer: Answer) -> Arc<Answer> {
        let answer = Arc::new(answer);
        self.answers.insert(&question.key(), answer.clone(), answer.weight(), answer.expires());
        answer
    }

    fn cached_link(&self, question: &Question, links: Links) -> Option<Link> {
        let now = Instant::now();
        let good_at = match links {
            Links::Any => now,
            Links::Outlasting(time) => time,
            Links::None => return None,
        };
        let cached = |question: &Question| {
            // A stale link would pass for fresh in the answer that it became a part of.
            self.answers.read(&question.key(), good_at, |answer| {
                Chain::cached(question, answer, now).filter(|_| !answer.is_stale())
            })?
        };
        if let Some(rest) = cached(question) {
            return Some((rest, None));
        }
        // These can stand beside a CNAME, or for DS, above it.
        if matches!(question.rtype, RrType::ANY | RrType::RRSIG | RrType::NSEC | RrType::DS) {
            return None;
        }
        let alias = cached(&Question::new(question.name.clone(), RrType::CNAME))?;
        let target = alias.target()?;
        Some((alias, Some(target)))
    }
}

impl Job<'_> {
    pub(crate) async fn follow(&self, asked: &Question) -> Chain {
        let (mut chain, mut question) = (Chain::default(), asked.clone());
        let mut in_hand = Vec::new();
        loop {
            let (link, next) = match self.link(&question, asked, &mut in_hand).await {
                Ok(link) => link,
                Err(failure) => (Chain::failed(&failure), None),
            };
            chain.append(link);
            if chain.aliases() > MAX_ALIASES {
                let zone = self.resolver.recursor.closest_cut(&asked.name);
                return Chain::failed(&Failure::TooManyAliases { zone });
            }
            match next.filter(|_| asked.rtype.follows_aliases()) {
                Some(target) => question.name = target,
                None => return chain,
            }
        }
    }

    /// `in_hand` holds the later steps of the last reply, which save asking again.
    async fn link(
        &self,
        question: &Question,
        asked: &Question,
        in_hand: &mut Vec<Step>,
    ) -> Result<Link, Failure> {
        let resolver = self.resolver;
        if let Some(step) = resolver.local_step(question) {
            let next = target(&step);
            return Ok((Chain::local(step), next));
        }
        if let Some(link) = resolver.cached_link(question, self.links) {
            return Ok(link);
        }
        if self.links == Links::Any
            && let Some(denial) = self.known_denial(question)
        {
            return Ok((self.bounded(denial), None));
        }
        let position = in_hand.iter().position(|step| step.question == *question);
        let step = match position {
            Some(position) => in_hand.remove(position),
            None => {
                let (first, rest) = self.look_up(question).await?;
                *in_hand = rest;
                first
            }
        };
        let verified = match self.validator.validate(&step, self).await {
            Ok(verified) => verified,
            Err(failure) => {
                if matches!(failure, Failure::Bogus(_)) && !failure.is_overload() {
                    resolver.recursor.distrust(&step.zone);
                }
                let next = target(&step);
                return Ok((Chain::bogus(step, &failure), next));
            }
        };
        if verified.step().server != step.server {
            // The first server's data was bogus, so the rest of its reply is not wanted either.
            in_hand.clear();
        }
        let next = target(verified.step());
        // Unsigned data that nobody asked for serves this answer alone, or each random name would give
        // a forger another try at it (RFC 2181 section 5.4.1). An alias in reply to a DS question was
        // judged in the parent, which has no say over the name's other types.
        let reusable = (position.is_none() || *verified.security() == Security::Secure)
            && !(next.is_some() && question.rtype == RrType::DS);
        self.remember_denial(&verified);
        let link = self.bounded(verified);
        let own_question = Question::new(
            question.name.clone(),
            if next.is_some() { RrType::CNAME } else { question.rtype },
        );
        if reusable && self.links != Links::None && own_question != *asked {
            resolver.store(&own_question, link.finish(&own_question));
        }
        Ok((link, next))
    }

    fn bounded(&self, verified: Verified) -> Chain {
        Chain::verified(verified).bounded(&self.resolver.caching, self.resolver.clock.unix_time())
    }
}

fn target(step: &Step) -> Option<Name> {
    match &step.content {
        Content::Alias { target, .. } => target.clone(),
        _ => None,
    }
}
