//! The order of the rules.
//!
//! The cache holds only the resolver's own answers, so no group can get another's. An answer that
//! nothing here would touch, for any client, is marked, and its later hits skip all of this.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use pqdns_cache::{Answer, Status};
use pqdns_lists::Subject;
use pqdns_metrics::Source;
use pqdns_wire::{Grade, Name, Question, Rcode, RrType, Sections};
use tokio::time::Instant;

use crate::block::{Blocker, Effect, List};
use crate::decision::{GroupChoice, unusual_source};
use crate::{Asker, BlockAnswer, Decision, Discovery, Dns64, Rebinding, Rule, Verdict, made_up};

static POLICIES_MADE: AtomicU32 = AtomicU32::new(0);

/// What a policy needs of the resolver.
pub trait Names: Send + Sync {
    /// The answer for a local or special name, unless that is an alias, which must be followed.
    fn local(&self, question: &Question) -> Option<Answer>;

    /// The same, but aliases are followed while they stay local.
    fn local_without_recursion(&self, question: &Question) -> Option<Answer>;

    /// Whether `name` is the network's own, so that no list applies to it.
    fn is_local(&self, name: &Name) -> bool;

    /// The answer to any question.
    fn resolve(self: &Arc<Self>, question: Question) -> impl Future<Output = Arc<Answer>> + Send;
}

/// Every rule about what clients are shown. A change to the local names needs a new one too.
#[derive(Clone, Debug)]
pub struct Policy {
    /// Its mark on answers. It is never 0, which is no mark.
    version: u32,
    blocker: Blocker,
    /// Each list once, however many groups have it.
    lists: Vec<Arc<List>>,
    block_answer: BlockAnswer,
    rebinding: Option<Rebinding>,
    dns64: Option<Dns64>,
    discovery: Option<Discovery>,
}

impl Policy {
    /// One that only blocks.
    pub fn new(blocker: Blocker, block_answer: BlockAnswer) -> Self {
        let groups = blocker.groups.iter().chain([&blocker.everyone]);
        let members = groups.flat_map(|group| &group.lists);
        let mut lists: Vec<_> = members.map(|member| member.list.clone()).collect();
        lists.sort_by_key(Arc::as_ptr);
        lists.dedup_by_key(|list| Arc::as_ptr(list));
        Self {
            version: POLICIES_MADE.fetch_add(1, Relaxed) % u32::MAX + 1,
            blocker,
            lists,
            block_answer,
            rebinding: None,
            dns64: None,
            discovery: None,
        }
    }

    /// Adds rebinding protection.
    pub fn with_rebinding(self, rebinding: Option<Rebinding>) -> Self {
        Self { rebinding, ..self }
    }

    /// Adds DNS64.
    pub fn with_dns64(self, dns64: Option<Dns64>) -> Self {
        Self { dns64, ..self }
    }

    /// Adds the records that point to the encrypted listeners.
    pub fn with_discovery(self, discovery: Option<Discovery>) -> Self {
        Self { discovery, ..self }
    }

    /// Whether it has already passed `answer` for every client, so that no decision is needed.
    #[inline]
    pub fn has_cleared(&self, answer: &Answer) -> bool {
        answer.is_cleared_for(self.version)
    }

    /// `asker` as if it were in no group, and then as if it were in each.
    pub fn in_each_group(&self, asker: Asker) -> impl Iterator<Item = Asker> {
        let groups = (0..self.blocker.groups.len()).map(GroupChoice::Group);
        let choices = [GroupChoice::NoGroup].into_iter().chain(groups);
        choices.map(move |group_choice| Asker { group_choice, ..asker })
    }

    /// The first rule that applies wins. `known` is the resolver's answer, if that is at hand.
    /// Without it, a question that passes goes on to [`Self::resolve`], which applies the rest.
    pub fn decide(
        &self,
        names: &impl Names,
        asker: Asker,
        question: &Question,
        known: Option<&Answer>,
    ) -> Decision {
        let designation = || self.discovery.as_ref()?.answer(question, asker.address);
        if !asker.wants_recursion {
            return match designation().or_else(|| names.local_without_recursion(question)) {
                Some(answer) => Decision::answering(Verdict::Local, answer),
                None => Decision::new(Verdict::NoRecursion),
            };
        }
        if self.reverse_target(asker, question).is_some() {
            return Decision::new(Verdict::Dns64);
        }
        if let Some(answer) = designation().or_else(|| names.local(question)) {
            return Decision::answering(Verdict::Local, answer);
        }
        let rule = self.rule(asker, std::slice::from_ref(&question.name));
        let rule = rule.filter(|_| !names.is_local(&question.name));
        if let Some(answer) = self.block(asker, question, rule.as_ref()) {
            return Decision { rule, ..Decision::answering(Verdict::Blocked, answer) };
        }
        let decision = match known {
            Some(answer) => self.review(names, asker, question, answer),
            None => Decision::new(Verdict::Pass),
        };
        Decision { rule: decision.rule.or(rule), ..decision }
    }

    /// The rules for an answer on its way out: lists, then rebinding protection, then DNS64.
    fn review(
        &self,
        names: &impl Names,
        asker: Asker,
        question: &Question,
        answer: &Answer,
    ) -> Decision {
        if self.lists.is_empty() && self.rebinding.is_none() && self.dns64.is_none() {
            return self.pass_for_everyone(answer);
        }
        let mut sections = answer.sections(question, Instant::now()).unwrap_or_default();
        let chain = [question.name.clone()].into_iter().chain(sections.targets());
        let public: Vec<_> = chain.filter(|name| !names.is_local(name)).collect();
        let lacks_ipv6 = self.lacks_ipv6(names, question, answer, &sections);
        let rebinding = self.rebinding.as_ref().filter(|_| public.first() == Some(&question.name));
        let rebinds = rebinding.is_some_and(|rules| rules.filter(&question.name, &mut sections));
        if !lacks_ipv6 && !rebinds && !self.blocks_for_anyone(&public) {
            return self.pass_for_everyone(answer);
        }
        let rule = self.rule(asker, &public);
        let mut decision = if let Some(instead) = self.block(asker, question, rule.as_ref()) {
            Decision::answering(Verdict::Blocked, instead)
        } else if rebinds {
            let instead = made_up::without_private_addresses(question, sections.answer);
            Decision::answering(Verdict::Rebinding, instead)
        } else if lacks_ipv6 && !asker.validates {
            Decision::new(Verdict::Dns64)
        } else {
            Decision::new(Verdict::Pass)
        };
        // What is bogus must not become usable.
        if decision.answer.is_some() && answer.status() >= Status::Bogus {
            decision.answer = Some(made_up::bare_failure(question, answer));
        }
        Decision { rule, ..decision }
    }

    /// Resolves a question that [`Self::decide`] has not answered. Returns what `asker` is shown,
    /// and how that is counted.
    pub async fn resolve(
        &self,
        names: &Arc<impl Names>,
        asker: Asker,
        question: &Question,
    ) -> (Arc<Answer>, Source) {
        if let Some(target) = self.reverse_target(asker, question) {
            let for_ipv4 = Question::new(target, RrType::PTR);
            let found = Box::pin(names.resolve(for_ipv4.clone())).await;
            return (made_up::reverse(question, &for_ipv4, &found).into(), Source::Upstream);
        }
        let answer = names.resolve(question.clone()).await;
        let decision = self.review(&**names, asker, question, &answer);
        let source = decision.source(&answer).unwrap_or(Source::Upstream);
        let instead = match decision.verdict {
            Verdict::Dns64 => Box::pin(self.synthesise(names, asker, question, &answer)).await,
            _ => decision.answer,
        };
        (instead.map_or(answer, Arc::new), source)
    }

    async fn synthesise(
        &self,
        names: &Arc<impl Names>,
        asker: Asker,
        question: &Question,
        denial: &Answer,
    ) -> Option<Answer> {
        let for_ipv4 = Question::new(question.name.clone(), RrType::A);
        let ipv4 = names.resolve(for_ipv4.clone()).await;
        if ipv4.status() > Status::Insecure {
            return None;
        }
        let now = Instant::now();
        let decision = self.review(&**names, asker, &for_ipv4, &ipv4);
        let shown = decision.answer.as_ref().unwrap_or(&ipv4).sections(&for_ipv4, now)?;
        let sections = self.dns64.as_ref()?.synthesise(shown, &denial.sections(question, now)?)?;
        Some(made_up::synthesised(question, sections.answer))
    }

    fn pass_for_everyone(&self, answer: &Answer) -> Decision {
        // A marked answer is counted as a plain hit.
        if unusual_source(answer).is_none() {
            answer.clear_for(self.version);
        }
        Decision::new(Verdict::Pass)
    }

    /// `names` are the one asked for, and then those that its aliases lead to.
    fn rule(&self, asker: Asker, names: &[Name]) -> Option<Rule> {
        let group = match asker.group_choice {
            GroupChoice::ByAddress => self.blocker.group_of(asker.address),
            GroupChoice::NoGroup => &self.blocker.everyone,
            GroupChoice::Group(index) => self.blocker.groups.get(index)?,
        };
        let ruling = group.ruling(names)?;
        Some(Rule {
            effect: ruling.effect,
            name: ruling.name.clone(),
            list: ruling.member.label.clone(),
            group: group.name.clone(),
            needs_nxdomain: ruling.member.needs_nxdomain,
        })
    }

    fn block(&self, asker: Asker, question: &Question, rule: Option<&Rule>) -> Option<Answer> {
        let rule = rule.filter(|rule| rule.effect == Effect::Block && !asker.is_paused)?;
        Some(made_up::blocked(question, rule, self.block_answer))
    }

    /// Most names are on no list, which is found without going through the groups.
    fn blocks_for_anyone(&self, names: &[Name]) -> bool {
        let is_listed = |name| {
            let subject = Subject::new(name);
            self.lists.iter().any(|list| list.effect_on(&subject) == Some(Effect::Block))
        };
        names.iter().any(is_listed) && self.blocker.concerns(names)
    }

    /// A failure that is not bogus counts as no records (RFC 6147 section 5.1.2).
    fn lacks_ipv6(
        &self,
        names: &impl Names,
        question: &Question,
        answer: &Answer,
        sections: &Sections,
    ) -> bool {
        self.dns64.is_some()
            && question.rtype == RrType::AAAA
            && answer.grade() != Some(Grade::Bogus)
            && answer.rcode() == Rcode::NOERROR
            && !sections.targets().any(|name| names.is_local(&name))
            && Dns64::is_needed(sections)
    }

    /// The IPv4 reverse name that a question about a DNS64 address stands for.
    fn reverse_target(&self, asker: Asker, question: &Question) -> Option<Name> {
        let applies = question.rtype == RrType::PTR && !asker.validates;
        self.dns64.as_ref().filter(|_| applies)?.reverse_target(&question.name)
    }
}
