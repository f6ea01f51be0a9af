//! The answers that a client is shown in place of the resolver's. None has AD.

use pqdns_cache::{Answer, Status};
use pqdns_wire::{ExtendedError, Grade, InfoCode, Name, Question, Rcode, RrSet, RrType, Sections};
use tokio::time::Instant;

use crate::{Rule, made_up_soa};

/// Short, so that a pause or an allow rule soon reaches the client.
const BLOCKED_TTL: u32 = 10;

/// What a blocked name seems to be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum BlockAnswer {
    /// It does not exist.
    #[default]
    NxDomain,
    /// It is at the unspecified address, and has no other records.
    Null,
}

pub(crate) fn blocked(question: &Question, rule: &Rule, kind: BlockAnswer) -> Answer {
    let mut text = format!("blocked by {}", rule.list);
    if rule.name != question.name {
        text += &format!(", as an alias of {}", rule.name);
    }
    let reason = ExtendedError::new(InfoCode::BLOCKED, text);
    if kind == BlockAnswer::NxDomain || rule.needs_nxdomain {
        return made_up(question, Rcode::NXDOMAIN, Vec::new(), reason);
    }
    let null = |zeros| RrSet::single(question.name.clone(), question.rtype, BLOCKED_TTL, zeros);
    let records = match question.rtype {
        RrType::A => vec![null(&[0; 4][..])],
        RrType::AAAA => vec![null(&[0; 16][..])],
        _ => Vec::new(),
    };
    made_up(question, Rcode::NOERROR, records, reason)
}

/// `records` are those that are left.
pub(crate) fn without_private_addresses(question: &Question, records: Vec<RrSet>) -> Answer {
    let text = "a private address was removed (rebinding protection)";
    made_up(question, Rcode::NOERROR, records, ExtendedError::new(InfoCode::BLOCKED, text))
}

/// The failure of `bogus`, which shows no records even to a client that sets CD.
pub(crate) fn bare_failure(question: &Question, bogus: &Answer) -> Answer {
    Answer::new(question, Rcode::SERVFAIL, &Sections::default(), Status::Failed, Instant::now())
        .graded(bogus.grade())
        .exposed(bogus.exposure())
        .because(bogus.reason().cloned())
}

pub(crate) fn synthesised(question: &Question, records: Vec<RrSet>) -> Answer {
    made_up(question, Rcode::NOERROR, records, ExtendedError::new(InfoCode::SYNTHESIZED, "DNS64"))
}

/// For the reverse name of a DNS64 address: an alias of that of its IPv4 address.
pub(crate) fn reverse(question: &Question, for_ipv4: &Question, found: &Answer) -> Answer {
    let now = Instant::now();
    let mut sections = found.sections(for_ipv4, now).unwrap_or_default();
    if sections.answer.is_empty() {
        sections.authority.retain(|set| set.rtype == RrType::SOA);
    } else {
        let ttl = found.expires().saturating_duration_since(now).as_secs() as u32;
        let target = for_ipv4.name.as_wire();
        sections.answer.insert(0, RrSet::single(question.name.clone(), RrType::CNAME, ttl, target));
    }
    Answer::new(question, found.rcode(), &sections, found.status().max(Status::Insecure), now)
        .graded(found.grade().min(Some(Grade::Insecure)))
        .exposed(found.exposure())
        .because(found.reason().cloned())
}

fn made_up(question: &Question, rcode: Rcode, answer: Vec<RrSet>, reason: ExtendedError) -> Answer {
    let is_denial = answer.iter().all(|set| set.rtype != question.rtype);
    let authority =
        is_denial.then(|| made_up_soa(&Name::root(), BLOCKED_TTL)).into_iter().collect();
    Answer::new(question, rcode, &Sections { answer, authority }, Status::Insecure, Instant::now())
        .because(Some(reason))
}
