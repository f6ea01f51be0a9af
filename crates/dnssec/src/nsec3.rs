//! Denial by NSEC3 (RFC 5155 section 8).

use data_encoding::BASE32HEX_NOPAD;
use pqdns_wire::{Name, RrSet};

use crate::denial::{Claim, Finding, Proof};
use crate::records::{Types, nsec3_hash};
use crate::{Cause, Effort};

/// RFC 9276 asks zones for 0 and lets validators choose a limit.
pub(crate) const MAX_ITERATIONS: u16 = 50;
const SHA1: u8 = 1;
const HASH_LEN: usize = 20;

struct Nsec3<'a> {
    set: &'a RrSet,
    opt_out: bool,
    iterations: u16,
    salt: &'a [u8],
    hash: Vec<u8>,
    next: &'a [u8],
    types: Types<'a>,
}

impl<'a> Nsec3<'a> {
    /// Records with an unknown hash or flag are ignored (sections 8.1 and 8.2).
    fn parse(set: &'a RrSet, zone: &Name) -> Option<Self> {
        let (&[SHA1, flags @ 0..=1, high, low, salt_len], rest) =
            set.rdata.first()?.split_first_chunk()?
        else {
            return None;
        };
        let (salt, rest) = rest.split_at_checked(salt_len.into())?;
        let (next, types) = rest.strip_prefix(&[HASH_LEN as u8])?.split_at_checked(HASH_LEN)?;
        let hash = BASE32HEX_NOPAD.decode(&set.owner.labels().next()?.to_ascii_uppercase()).ok()?;
        let iterations = u16::from_be_bytes([high, low]);
        let types = Types::parse(types)?;
        let in_place = hash.len() == HASH_LEN && set.owner.parent()? == *zone;
        in_place.then_some(Self { set, opt_out: flags == 1, iterations, salt, hash, next, types })
    }

    fn covers(&self, hash: &[u8]) -> bool {
        let after_owner = *self.hash < *hash;
        let before_next = hash < self.next;
        if *self.hash < *self.next {
            after_owner && before_next
        } else {
            after_owner || before_next
        }
    }

    fn finding(&self) -> Finding {
        if self.opt_out { Finding::OptOut } else { Finding::Proven }
    }
}

/// What the records say of one name.
#[derive(Clone, Copy)]
enum Place<'r, 'a> {
    Matched(&'r Nsec3<'a>),
    Covered(&'r Nsec3<'a>),
    Unknown,
}

/// Records with the same parameters, so that each name is hashed once.
struct Chain<'a, 'e> {
    records: Vec<Nsec3<'a>>,
    salt: &'a [u8],
    iterations: u16,
    effort: &'e Effort,
}

pub(crate) fn prove<'a>(
    zone: &Name,
    name: &Name,
    claim: Claim,
    sets: impl Iterator<Item = &'a RrSet>,
    effort: &Effort,
) -> Result<Option<Proof<'a>>, Cause> {
    let mut records: Vec<_> = sets.filter_map(|set| Nsec3::parse(set, zone)).collect();
    let Some(&Nsec3 { set, salt, iterations, .. }) =
        records.iter().min_by_key(|record| record.iterations)
    else {
        return Ok(None);
    };
    if iterations > MAX_ITERATIONS {
        return Ok(Some(Proof::new(Finding::TooManyIterations, [set])));
    }
    records.retain(|record| (record.salt, record.iterations) == (salt, iterations));
    Chain { records, salt, iterations, effort }.prove(zone, name, claim)
}

impl<'a> Chain<'a, '_> {
    fn prove(&self, zone: &Name, name: &Name, claim: Claim) -> Result<Option<Proof<'a>>, Cause> {
        if let Claim::Wildcard(parent) = claim {
            return Ok(match self.place(&name.suffix(parent.label_count() + 1))? {
                Place::Covered(gap) => Some(Proof::new(gap.finding(), [gap.set])),
                _ => None,
            });
        }
        // Walk up to the closest encloser. The name one step below it must be covered (8.3).
        let mut below = Place::Unknown;
        for ancestor in name.ancestry().take_while(|ancestor| ancestor.is_within(zone)) {
            match (self.place(&ancestor)?, below) {
                (Place::Matched(record), _) if ancestor == *name => {
                    return Ok(Proof::at_name(name, claim, record.types, record.set));
                }
                (Place::Matched(encloser), Place::Covered(gap))
                    if !encloser.types.hides_descendants() =>
                {
                    return self.prove_wildcard_absent(name, claim, &ancestor, [encloser, gap]);
                }
                (Place::Matched(_), _) => break,
                (place, _) => below = place,
            }
        }
        Ok(None)
    }

    fn prove_wildcard_absent(
        &self,
        name: &Name,
        claim: Claim,
        encloser_name: &Name,
        [encloser, gap]: [&Nsec3<'a>; 2],
    ) -> Result<Option<Proof<'a>>, Cause> {
        let Ok(wildcard) = encloser_name.child(b"*") else { return Ok(None) };
        let third = match (claim, self.place(&wildcard)?) {
            (Claim::NxDomain, Place::Covered(record)) => record,
            (Claim::NoData(rtype), Place::Matched(record)) if record.types.deny(name, rtype) => {
                record
            }
            // An unsigned delegation, or an empty name above one, has no record (8.6, erratum
            // 3441).
            (Claim::NoData(_), _) if gap.opt_out => gap,
            _ => return Ok(None),
        };
        Ok(Some(Proof::new(gap.finding(), [encloser.set, gap.set, third.set])))
    }

    fn place(&self, name: &Name) -> Result<Place<'_, 'a>, Cause> {
        self.effort.begin_hash()?;
        let hash = nsec3_hash(name, self.salt, self.iterations);
        let matched = self.records.iter().find(|record| record.hash == hash).map(Place::Matched);
        let covered =
            || self.records.iter().find(|record| record.covers(&hash)).map(Place::Covered);
        Ok(matched.or_else(covered).unwrap_or(Place::Unknown))
    }
}
