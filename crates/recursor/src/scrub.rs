//! Takes from a reply only what was asked for and what the server has authority over.

use pqdns_cache::{MAX_NEGATIVE_TTL, MAX_TTL};
use pqdns_wire::{
    Content, Flags, Message, Name, Question, Rcode, Record, RrSet, RrType, ServerId, Step,
};
use tokio::time::Instant;

use crate::delegation::Delegation;
use crate::{MAX_ALIASES, ServerFault};

/// The longest honest proof has three records, and each alias in a reply may add one.
const MAX_PROOFS: usize = 4 + MAX_ALIASES;

/// What a reply amounts to.
pub(crate) enum Reply {
    Answer(Step, Vec<Step>),
    Referral(Delegation),
}

/// A reply from `server`, which was asked as an authority for `zone`.
pub(crate) struct Scrubber<'a> {
    message: &'a Message,
    zone: &'a Name,
    server: ServerId,
    answer: Vec<RrSet>,
    authority: Vec<RrSet>,
}

impl<'a> Scrubber<'a> {
    pub(crate) fn new(message: &'a Message, zone: &'a Name, server: ServerId) -> Self {
        // A forwarded name need not be a zone's apex, so its SOA and proofs may lie above it. They
        // serve this answer alone.
        let scope = if matches!(server, ServerId::Upstream(_)) { &Name::root() } else { zone };
        let answer = in_bailiwick(&message.answer, zone);
        let authority = in_bailiwick(&message.authority, scope);
        Self { message, zone, server, answer, authority }
    }

    pub(crate) fn interpret(&self, question: &Question) -> Result<Reply, ServerFault> {
        let rcode = self.message.rcode;
        if !matches!(rcode, Rcode::NOERROR | Rcode::NXDOMAIN | Rcode::YXDOMAIN) {
            return Err(ServerFault::Rcode(rcode));
        }
        let mut steps =
            std::iter::successors(self.positive_step(question), |step| match &step.content {
                Content::Alias { target: Some(target), .. } if question.rtype.follows_aliases() => {
                    self.positive_step(&Question::new(target.clone(), question.rtype))
                }
                _ => None,
            });
        // A denial at the end of a chain is not taken. Load balancers get it wrong, and the target
        // may be delegated, so it is asked for by itself.
        if let Some(first) = steps.next() {
            return Ok(Reply::Answer(first, steps.take(MAX_ALIASES).collect()));
        }
        let soa = self.soa_for(&question.name);
        let content = match rcode {
            Rcode::NXDOMAIN => Content::NxDomain,
            Rcode::YXDOMAIN => return Err(ServerFault::Rcode(rcode)),
            _ if soa.is_some() => Content::NoData,
            _ => match self.cut_towards(question) {
                Some(ns) => return Ok(Reply::Referral(self.delegation(ns))),
                None if self.points_elsewhere(question) && !self.is_misplaced_denial() => {
                    return Err(ServerFault::Lame);
                }
                None => Content::NoData,
            },
        };
        Ok(Reply::Answer(self.denial(question, content), Vec::new()))
    }

    /// A resolver has followed the aliases to their end, so its denial there is taken too.
    pub(crate) fn interpret_forwarded(
        &self,
        question: &Question,
    ) -> Result<(Step, Vec<Step>), ServerFault> {
        let Reply::Answer(first, mut rest) = self.interpret(question)? else {
            return Err(ServerFault::Lame);
        };
        if let Content::Alias { target: Some(target), .. } = &rest.last().unwrap_or(&first).content
            && question.rtype.follows_aliases()
            && rest.len() < MAX_ALIASES
            && self.message.flags.has(Flags::RA)
            && self.soa_for(target).is_some()
        {
            let content = if self.message.rcode == Rcode::NXDOMAIN {
                Content::NxDomain
            } else {
                Content::NoData
            };
            rest.push(self.denial(&Question::new(target.clone(), question.rtype), content));
        }
        Ok((first, rest))
    }

    fn soa_for(&self, name: &Name) -> Option<&RrSet> {
        self.authority_of(RrType::SOA).find(|soa| name.is_within(&soa.owner))
    }

    fn denial(&self, question: &Question, content: Content) -> Step {
        let mut step = self.step(question, content);
        let soa = self.soa_for(&question.name);
        step.authority.splice(0..0, soa.cloned());
        let ttl = soa.map_or(u32::MAX, |soa| soa.ttl.min(soa.soa_minimum().unwrap_or(0)));
        step.map_ttls(|own| own.min(ttl).min(MAX_NEGATIVE_TTL));
        step
    }

    /// Whether an answer may come from a cache, or from a server that lacks the zone.
    pub(crate) fn is_doubtful(&self, first: &Step) -> bool {
        let flags = self.message.flags;
        if !flags.has(Flags::AA) {
            return flags.has(Flags::RA) || first.ttl().is_none();
        }
        matches!(first.content, Content::NoData)
            && !self.has_any_soa()
            && self.points_elsewhere(&first.question)
    }

    /// The servers that the zone lists for itself.
    pub(crate) fn child_servers(&self) -> impl Iterator<Item = Name> {
        self.authority_of(RrType::NS).filter(|ns| ns.owner == *self.zone).flat_map(RrSet::targets)
    }

    /// A delegation to the servers in `ns`, with this reply's glue and its word on the DS.
    pub(crate) fn delegation(&self, ns: &RrSet) -> Delegation {
        let ds = self.authority_of(RrType::DS).find(|ds| ds.owner == ns.owner);
        let content = ds.map_or(Content::NoData, |ds| Content::Records(vec![ds.clone()]));
        // With no server named, a retry may put the plain DS question to this same server.
        let step = Step {
            server: None,
            ..self.step(&Question::new(ns.owner.clone(), RrType::DS), content)
        };
        let glue = in_bailiwick(
            self.message.additional.iter().filter(|record| record.address().is_some()),
            self.zone,
        );
        Delegation::new(ns, &glue, step.ttl().map(|_| step), Instant::now())
    }

    fn positive_step(&self, question: &Question) -> Option<Step> {
        let Question { name, rtype } = question;
        let at_name = || self.answer.iter().filter(|set| set.owner == *name);
        let dnames = self
            .answer
            .iter()
            .filter(|set| set.rtype == RrType::DNAME && name.is_below(&set.owner));
        // The CNAME that comes with a DNAME is unsigned, so we make our own.
        if let Some(dname) = dnames.min_by_key(|set| set.owner.as_wire().len()) {
            let target = name.rebased(&dname.owner, &dname.targets().next()?).ok();
            return Some(self.step(question, Content::Alias { set: dname.clone(), target }));
        }
        let sets: Vec<_> = match *rtype {
            RrType::ANY => at_name().cloned().collect(),
            RrType::RRSIG => self.bare_signatures(name).into_iter().collect(),
            _ => at_name().filter(|set| set.rtype == *rtype).cloned().collect(),
        };
        if !sets.is_empty() {
            return Some(self.step(question, Content::Records(sets)));
        }
        let cname = at_name().find(|set| set.rtype == RrType::CNAME)?;
        Some(self.step(
            question,
            Content::Alias { set: cname.clone(), target: Some(cname.targets().next()?) },
        ))
    }

    fn bare_signatures(&self, name: &Name) -> Option<RrSet> {
        let records = || {
            self.message
                .answer
                .iter()
                .filter(|record| record.rtype == RrType::RRSIG && record.owner == *name)
        };
        let ttl = records()
            .map(|record| record.ttl)
            .min()
            .filter(|_| name.is_within(self.zone))?
            .min(MAX_TTL);
        let rdata = records().map(|record| record.rdata.clone()).collect();
        Some(RrSet {
            owner: name.clone(),
            rtype: RrType::RRSIG,
            ttl,
            rdata,
            signatures: Vec::new(),
        })
    }

    fn step(&self, question: &Question, content: Content) -> Step {
        let proofs =
            self.authority.iter().filter(|set| matches!(set.rtype, RrType::NSEC | RrType::NSEC3));
        let authority = proofs.take(MAX_PROOFS).cloned().collect();
        Step {
            question: question.clone(),
            content,
            authority,
            zone: self.zone.clone(),
            server: Some(self.server),
        }
    }

    fn cut_towards(&self, question: &Question) -> Option<&RrSet> {
        let name = question.authority_name();
        self.authority_of(RrType::NS)
            .find(|ns| ns.owner.is_below(self.zone) && name.is_within(&ns.owner))
    }

    /// Whether an empty reply is a referral upwards, sideways or back to the same zone. A parent
    /// that has never heard of DS refers to the child instead, which says that there is none.
    fn points_elsewhere(&self, question: &Question) -> bool {
        self.message.authority.iter().filter(|record| record.rtype == RrType::NS).any(
            |Record { owner, .. }| {
                let own_servers = owner == self.zone && self.message.flags.has(Flags::AA);
                let childs_servers = *owner == question.name && owner.is_below(self.zone);
                !own_servers && !childs_servers
            },
        )
    }

    /// A load balancer that serves one name often believes that it has the whole parent zone. The
    /// root's servers are what a server gives that has no zone at all.
    fn is_misplaced_denial(&self) -> bool {
        let is_of_parent = |record: &Record| {
            record.rtype == RrType::NS
                && !record.owner.is_root()
                && self.zone.is_below(&record.owner)
        };
        self.message.flags.has(Flags::AA)
            && (self.has_any_soa() || self.message.authority.iter().any(is_of_parent))
    }

    fn has_any_soa(&self) -> bool {
        self.message.authority.iter().any(|record| record.rtype == RrType::SOA)
    }

    fn authority_of(&self, rtype: RrType) -> impl Iterator<Item = &RrSet> {
        self.authority.iter().filter(move |set| set.rtype == rtype)
    }
}

fn in_bailiwick<'a>(records: impl IntoIterator<Item = &'a Record>, zone: &Name) -> Vec<RrSet> {
    let mut sets = RrSet::group(records.into_iter().filter(|record| record.owner.is_within(zone)));
    for set in &mut sets {
        set.ttl = set.ttl.min(MAX_TTL);
        // Load balancers give several aliases for one name. A signature covers them all or none.
        if matches!(set.rtype, RrType::CNAME | RrType::DNAME) && set.signatures.is_empty() {
            set.rdata.truncate(1);
        }
    }
    sets
}
