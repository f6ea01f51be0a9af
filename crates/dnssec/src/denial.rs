//! Proofs that something does not exist.
//!
//! A proof is first put together from unverified records, and only the few that it uses have their
//! signatures checked. Padding a reply with records therefore buys an attacker no work.

use pqdns_wire::{Name, RrSet, RrType};

use crate::records::{Types, heads};
use crate::{Cause, Effort, nsec, nsec3};

/// What must be proved about a name.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Claim<'a> {
    NxDomain,
    NoData(RrType),
    /// Nothing is closer to the name than the wildcard below this ancestor.
    Wildcard(&'a Name),
}

/// What a proof shows, once the signatures on `uses` are verified.
#[derive(Debug)]
pub(crate) struct Proof<'a> {
    pub(crate) finding: Finding,
    pub(crate) uses: Vec<&'a RrSet>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Finding {
    /// The claim holds.
    Proven,
    /// The claim holds, and the name is a delegation without a DS.
    UnsignedDelegation,
    /// The name does not exist, said in the compact form of RFC 9824.
    CompactNxDomain,
    /// An unsigned delegation may be hiding there (RFC 5155 section 9.2).
    OptOut,
    /// Too costly to check (RFC 9276 section 3.2).
    TooManyIterations,
}

impl<'a> Proof<'a> {
    pub(crate) fn new(finding: Finding, sets: impl IntoIterator<Item = &'a RrSet>) -> Self {
        let mut uses: Vec<&RrSet> = Vec::new();
        for set in sets {
            if !uses.iter().any(|used| std::ptr::eq(*used, set)) {
                uses.push(set);
            }
        }
        Self { finding, uses }
    }

    /// The proof that a record at `name` itself, showing `types`, gives for `claim`.
    pub(crate) fn at_name(name: &Name, claim: Claim, types: Types, set: &'a RrSet) -> Option<Self> {
        let finding = match claim {
            Claim::Wildcard(_) => return None,
            Claim::NoData(rtype) if !types.deny(name, rtype) => return None,
            _ if types.has(RrType::NXNAME) && types.deny(name, RrType::ANY) => {
                Finding::CompactNxDomain
            }
            Claim::NxDomain => return None,
            Claim::NoData(_) if types.is_delegation() => Finding::UnsignedDelegation,
            Claim::NoData(_) => Finding::Proven,
        };
        Some(Self::new(finding, [set]))
    }
}

/// Looks among the records that `zone` claims to have signed for a proof of `claim` about `name`.
pub(crate) fn find_proof<'a>(
    zone: &Name,
    name: &Name,
    claim: Claim,
    authority: &'a [RrSet],
    effort: &Effort,
) -> Result<Proof<'a>, Cause> {
    let signed = |rtype| {
        let of_zone =
            |set: &&RrSet| set.owner.is_within(zone) && heads(set).any(|head| head.signer == *zone);
        authority
            .iter()
            .filter(move |set| set.rtype == rtype && set.rdata.len() == 1)
            .filter(of_zone)
    };
    if let Some(proof) = nsec::prove(zone, name, claim, signed(RrType::NSEC)) {
        return Ok(proof);
    }
    nsec3::prove(zone, name, claim, signed(RrType::NSEC3), effort)?.ok_or(match claim {
        Claim::Wildcard(_) => Cause::UnprovenWildcard,
        Claim::NxDomain | Claim::NoData(_) => Cause::UnprovenDenial,
    })
}
