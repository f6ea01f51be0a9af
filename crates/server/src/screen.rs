//! What a client is shown in place of the resolver's answer: blocks, the rebinding filter and DNS64.
//!
//! The cache holds only the resolver's own answers, so no group can get another's. An answer that
//! nothing here would touch, for any client, is marked, and its later hits skip all of this.

use std::net::IpAddr;
use std::sync::Arc;

use pqdns_cache::{Answer, Status};
use pqdns_metrics::Source;
use pqdns_policy::block::{Blocker, Ruling};
use pqdns_policy::{Dns64, Rebinding, made_up_soa};
use pqdns_resolver::Resolver;
use pqdns_wire::{ExtendedError, Grade, InfoCode, Name, Question, Rcode, RrSet, RrType, Sections};
use tokio::time::Instant;

/// Short, so that a pause or an allow rule soon reaches the client.
const BLOCKED_TTL: u32 = 10;

/// What a blocked name seems to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BlockAnswer {
    NxDomain,
    /// At the unspecified address, and without other records.
    Null,
}

pub(crate) struct Screen {
    /// Not 0, and another for each screen.
    pub(crate) version: u32,
    pub(crate) blocker: Blocker,
    pub(crate) answer: BlockAnswer,
    pub(crate) rebinding: Option<Rebinding>,
    pub(crate) dns64: Option<Dns64>,
}

/// What of a client matters here.
#[derive(Clone, Copy)]
pub(crate) struct Asker {
    pub(crate) address: IpAddr,
    pub(crate) is_paused: bool,
    /// It set DO and CD, so it validates for itself (RFC 6147 section 5.5).
    pub(crate) validates: bool,
}

pub(crate) enum Review {
    Pass,
    Withheld(Box<Answer>),
    /// DNS64 must ask for the A records.
    LacksIpv6,
}

impl Screen {
    /// The answer if the name itself is blocked, which then need not be looked up.
    pub(crate) fn block(&self, question: &Question, asker: Asker) -> Option<Answer> {
        self.block_any(question, std::slice::from_ref(&question.name), asker)
    }

    fn block_any(&self, question: &Question, names: &[Name], asker: Asker) -> Option<Answer> {
        let Ruling { member, name, .. } =
            self.blocker.group_of(asker.address).blocks(names).filter(|_| !asker.is_paused)?;
        let through =
            if *name == question.name { String::new() } else { format!(", as an alias of {name}") };
        let reason =
            ExtendedError::new(InfoCode::BLOCKED, format!("blocked by {}{through}", member.label));
        let is_null = self.answer == BlockAnswer::Null && !member.needs_nxdomain;
        let null =
            |zeros: &[u8]| RrSet::single(question.name.clone(), question.rtype, BLOCKED_TTL, zeros);
        let answer = match question.rtype {
            RrType::A if is_null => vec![null(&[0; 4])],
            RrType::AAAA if is_null => vec![null(&[0; 16])],
            _ => Vec::new(),
        };
        Some(made_up(
            question,
            if is_null { Rcode::NOERROR } else { Rcode::NXDOMAIN },
            answer,
            reason,
        ))
    }

    pub(crate) fn review(
        &self,
        resolver: &Resolver,
        question: &Question,
        answer: &Answer,
        asker: Asker,
    ) -> Review {
        let has_work = !self.blocker.everyone.lists.is_empty()
            || !self.blocker.groups.is_empty()
            || self.rebinding.is_some()
            || self.dns64.is_some();
        let mut sections = has_work
            .then(|| answer.sections(question, Instant::now()))
            .flatten()
            .unwrap_or_default();
        let names: Vec<_> = [question.name.clone()]
            .into_iter()
            .chain(sections.targets())
            .filter(|name| has_work && !resolver.is_local(name))
            .collect();
        // A failure that is not bogus counts as no records (RFC 6147 section 5.1.2).
        let lacks_ipv6 = self.dns64.is_some()
            && question.rtype == RrType::AAAA
            && answer.grade() != Some(Grade::Bogus)
            && answer.rcode() == Rcode::NOERROR
            && !sections.targets().any(|name| resolver.is_local(&name))
            && Dns64::is_needed(&sections);
        let is_public = names.first() == Some(&question.name);
        let rebinds = is_public
            && self
                .rebinding
                .as_ref()
                .is_some_and(|rebinding| rebinding.filter(&question.name, &mut sections));
        if !lacks_ipv6 && !rebinds && !self.blocker.concerns(&names) {
            if special_source(answer).is_none() {
                answer.clear_for(self.version);
            }
            return Review::Pass;
        }
        let filtered = || {
            let reason = ExtendedError::new(
                InfoCode::BLOCKED,
                "a private address was removed (rebinding protection)",
            );
            made_up(question, Rcode::NOERROR, sections.answer, reason)
        };
        match self.block_any(question, &names, asker).or_else(|| rebinds.then(filtered)) {
            // What is bogus must not become usable, nor show its records to a client that sets CD.
            Some(_) if answer.status() >= Status::Bogus => {
                let failed = Answer::new(
                    question,
                    Rcode::SERVFAIL,
                    &Sections::default(),
                    Status::Failed,
                    Instant::now(),
                );
                Review::Withheld(
                    failed.graded(answer.grade()).because(answer.reason().cloned()).into(),
                )
            }
            Some(instead) => Review::Withheld(instead.into()),
            None if lacks_ipv6 && !asker.validates => Review::LacksIpv6,
            None => Review::Pass,
        }
    }

    /// The IPv4 reverse name that a question about a DNS64 address stands for.
    pub(crate) fn reverse_target(&self, question: &Question, asker: Asker) -> Option<Name> {
        self.dns64
            .as_ref()
            .filter(|_| question.rtype == RrType::PTR && !asker.validates)?
            .reverse_target(&question.name)
    }

    /// Resolves `question`, and gives what `asker` may see.
    pub(crate) async fn resolve(
        &self,
        resolver: &Arc<Resolver>,
        question: &Question,
        asker: Asker,
    ) -> (Arc<Answer>, Source) {
        if let Some(target) = self.reverse_target(question, asker) {
            return (Box::pin(reverse(resolver, question, target)).await, Source::Upstream);
        }
        let answer = resolver.resolve(question.clone()).await;
        let source = special_source(&answer).unwrap_or(Source::Upstream);
        match self.review(resolver, question, &answer, asker) {
            Review::Pass => (answer, source),
            Review::Withheld(instead) => (instead.into(), Source::Blocked),
            Review::LacksIpv6 => (
                Box::pin(self.synthesise(resolver, question, &answer, asker))
                    .await
                    .map_or(answer, Arc::new),
                source,
            ),
        }
    }

    async fn synthesise(
        &self,
        resolver: &Arc<Resolver>,
        question: &Question,
        denial: &Answer,
        asker: Asker,
    ) -> Option<Answer> {
        let for_ipv4 = Question::new(question.name.clone(), RrType::A);
        let ipv4 = Some(resolver.resolve(for_ipv4.clone()).await)
            .filter(|answer| answer.status() <= Status::Insecure)?;
        let now = Instant::now();
        let shown = self.review(resolver, &for_ipv4, &ipv4, asker);
        let source: &Answer = if let Review::Withheld(instead) = &shown { instead } else { &ipv4 };
        let sections = source.sections(&for_ipv4, now)?;
        let sections =
            self.dns64.as_ref()?.synthesise(sections, &denial.sections(question, now)?)?;
        Some(made_up(
            question,
            Rcode::NOERROR,
            sections.answer,
            ExtendedError::new(InfoCode::SYNTHESIZED, "DNS64"),
        ))
    }
}

/// How an answer of the resolver's is counted, if not as a plain hit or miss.
pub(crate) fn special_source(answer: &Answer) -> Option<Source> {
    if answer.is_stale() {
        return Some(Source::Stale);
    }
    answer.reason().is_some_and(|reason| reason.code.is_block()).then_some(Source::Blocked)
}

async fn reverse(resolver: &Arc<Resolver>, question: &Question, target: Name) -> Arc<Answer> {
    let for_ipv4 = Question::new(target, RrType::PTR);
    let found = resolver.resolve(for_ipv4.clone()).await;
    let now = Instant::now();
    let mut sections = found.sections(&for_ipv4, now).unwrap_or_default();
    let ttl = found.expires().saturating_duration_since(now).as_secs() as u32;
    if sections.answer.is_empty() {
        sections.authority.retain(|set| set.rtype == RrType::SOA);
    } else {
        sections.answer.insert(
            0,
            RrSet::single(question.name.clone(), RrType::CNAME, ttl, for_ipv4.name.as_wire()),
        );
    }
    let answer =
        Answer::new(question, found.rcode(), &sections, found.status().max(Status::Insecure), now);
    Arc::new(
        answer.graded(found.grade().min(Some(Grade::Insecure))).because(found.reason().cloned()),
    )
}

/// It never has AD.
fn made_up(question: &Question, rcode: Rcode, answer: Vec<RrSet>, reason: ExtendedError) -> Answer {
    let is_denial = answer.iter().all(|set| set.rtype != question.rtype);
    let authority =
        is_denial.then(|| made_up_soa(&Name::root(), BLOCKED_TTL)).into_iter().collect();
    Answer::new(question, rcode, &Sections { answer, authority }, Status::Insecure, Instant::now())
        .because(Some(reason))
}
