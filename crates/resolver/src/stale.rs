//! Expired answers, for when their servers fail (RFC 8767).

use std::sync::Arc;
use std::time::Duration;

use pqdns_cache::{Answer, Status};
use pqdns_dnssec::records::signatures_last;
use pqdns_wire::{
    Exposure, ExtendedError, Grade, InfoCode, Name, Question, Rcode, RrSet, RrType, Sections,
};
use tokio::sync::oneshot::Receiver;
use tokio::time::{Instant, sleep};

use crate::Resolver;
use crate::job::Job;

/// How long a client waits for a fresh answer if there is a stale one (section 5).
const STALE_AFTER: Duration = Duration::from_millis(1800);

/// The last part of that time is also used to fetch the stale answer's target.
const TARGET_TIME: Duration = Duration::from_millis(800);

/// The TTL of a stale answer, and the time until its servers are tried again (section 4).
const STALE_TTL: u32 = 30;

impl Resolver {
    /// The stale answer to `question`, once its client has waited long enough for a fresh one.
    pub(crate) async fn stale_when_due(self: &Arc<Self>, question: &Question) -> Option<Answer> {
        sleep(STALE_AFTER - TARGET_TIME).await;
        // It goes on by itself.
        drop(self.fetch_stale_target(question));
        sleep(TARGET_TIME).await;
        self.stale(question)
    }

    /// Starts to fetch what the first expired alias of a stale answer leads to, whose servers may
    /// well be up. Returns the end of that, if there is anything to fetch.
    pub(crate) fn fetch_stale_target(
        self: &Arc<Self>,
        question: &Question,
    ) -> Option<Receiver<()>> {
        let now = Instant::now();
        let (_, sections) =
            self.expired(question, now).filter(|_| question.rtype.follows_aliases())?;
        let mut aliases = sections.answer.iter().filter(|set| set.rtype == RrType::CNAME);
        let expired = aliases.find(|set| self.fresh(&set.owner, RrType::CNAME, now).is_none())?;
        let wanted = Question::new(expired.targets().next()?, question.rtype);
        if self.caches.answers.read(&wanted.key(), now, |_| ()).is_some() {
            return None;
        }
        let resolver = self.clone();
        // Not as a client's question, since questions that waited for each other could form a
        // circle.
        Some(self.in_flight.stale_targets.join(wanted.clone(), || async move {
            let job = Job::start(&resolver);
            job.store_chain(&wanted, &job.follow(&wanted).await);
        }))
    }

    /// The expired answer to `question`, made fit to serve. A secure one never outlives its
    /// signatures, and never loses AD, which would let whoever blocks its servers turn DANE off.
    pub(crate) fn stale(&self, question: &Question) -> Option<Answer> {
        let now = Instant::now();
        let (old, mut sections) = self.expired(question, now)?;
        let overdue = old.overdue(now).max(1);
        let mut ttl = STALE_TTL.min(self.caching.serve_stale - overdue);
        let fresh_end = self.join_fresh_end(question, &mut sections, now);
        let end = fresh_end.as_ref().unwrap_or(&old);
        let status = old.status().max(end.status());
        if status > Status::Insecure {
            return None;
        }
        if status == Status::Secure {
            ttl = ttl.min(signatures_last(sections.sets(), self.clock.unix_time()));
        }
        if let Some(fresh) = &fresh_end {
            ttl = ttl.min((fresh.expires() - now).as_secs().max(1) as u32);
        }
        sections.sets_mut().for_each(|set| set.ttl = ttl);
        let code = match end.rcode() {
            Rcode::NXDOMAIN => InfoCode::STALE_NXDOMAIN,
            _ => InfoCode::STALE_ANSWER,
        };
        let reason = "this answer has expired, and its servers give no new one";
        let answer = Answer::new(question, end.rcode(), &sections, status, now)
            .graded(old.grade().min(end.grade()))
            .exposed(Exposure::weakest(old.exposure(), end.exposure()))
            .with_compact_nxdomain(end.is_compact_nxdomain())
            .because(Some(ExtendedError::new(code, reason)));
        (ttl > 0).then(|| answer.overdue_by(overdue).lasting_at_most(ttl))
    }

    /// Bogus data is an answer of a kind, and is not hidden behind an old one.
    pub(crate) fn stale_instead_of(&self, question: &Question, outcome: &Answer) -> Option<Answer> {
        (outcome.status() >= Status::Bogus && outcome.grade() != Some(Grade::Bogus))
            .then(|| self.stale(question))?
    }

    fn expired(&self, question: &Question, now: Instant) -> Option<(Arc<Answer>, Sections)> {
        let old = self.caches.answers.read_stale(&question.key(), Arc::clone)?;
        let may_stand_in = old.status() <= Status::Insecure
            && !old.is_fleeting()
            && old.expires() <= now
            && old.overdue(now).max(1) < self.caching.serve_stale;
        let sections = may_stand_in.then(|| old.sections(question, now))??;
        Some((old, sections))
    }

    /// What the servers said of `name` lately, be it bogus.
    fn fresh(&self, name: &Name, rtype: RrType, now: Instant) -> Option<Arc<Answer>> {
        let answer = self.caches.answers.get(&Question::new(name.clone(), rtype).key(), now)?;
        let is_their_word =
            answer.status() <= Status::Insecure || answer.grade() == Some(Grade::Bogus);
        (is_their_word && !answer.is_stale()).then_some(answer)
    }

    /// Replaces all after the first alias whose target has a fresh answer, and returns that.
    fn join_fresh_end(
        &self,
        question: &Question,
        sections: &mut Sections,
        now: Instant,
    ) -> Option<Arc<Answer>> {
        let is_followed = |rtype| rtype == RrType::CNAME && question.rtype.follows_aliases();
        let (place, fresh, end) = sections.answer.iter().enumerate().find_map(|(place, set)| {
            let target = is_followed(set.rtype).then(|| set.targets().next())??;
            let fresh = self.fresh(&target, question.rtype, now)?;
            let end = fresh.sections(&Question::new(target, question.rtype), now)?;
            Some((place, fresh, end))
        })?;
        sections.answer.truncate(place + 1);
        sections.answer.extend(end.answer);
        // The rest may prove a wildcard among the aliases.
        let is_replaced = |set: &RrSet| {
            let mut newer = end.authority.iter();
            set.rtype == RrType::SOA
                || newer.any(|new| new.rtype == set.rtype && new.owner == set.owner)
        };
        sections.authority.retain(|set| !is_replaced(set));
        sections.authority.extend(end.authority);
        Some(fresh)
    }
}
