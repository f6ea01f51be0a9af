//! Denial by NSEC (RFC 4035 section 5.4).

use pqdns_wire::{Name, RrSet};

use crate::denial::{Claim, Finding, Proof};
use crate::records::Types;

struct Nsec<'a> {
    set: &'a RrSet,
    next: Name,
    types: Types<'a>,
}

impl<'a> Nsec<'a> {
    fn parse(set: &'a RrSet, zone: &Name) -> Option<Self> {
        let (next, types) = Name::split_from(set.rdata.first()?)?;
        next.is_within(zone).then_some(Self { set, next, types: Types::parse(types)? })
    }

    /// Whether `name` has no records, because it falls in the gap. The last gap ends at the apex.
    fn covers(&self, name: &Name, zone: &Name) -> bool {
        let owner = &self.set.owner;
        owner < name
            && (*name < self.next || self.next == *zone)
            && !(name.is_below(owner) && self.types.hides_descendants())
    }

    /// The longest existing name at or above a covered `name`.
    fn closest_encloser(&self, name: &Name) -> Name {
        name.common_ancestor(&self.set.owner).max(name.common_ancestor(&self.next))
    }
}

pub(crate) fn prove<'a>(
    zone: &Name,
    name: &Name,
    claim: Claim,
    sets: impl Iterator<Item = &'a RrSet>,
) -> Option<Proof<'a>> {
    let records: Vec<_> = sets.filter_map(|set| Nsec::parse(set, zone)).collect();
    let matching = |name: &Name| records.iter().find(|nsec| nsec.set.owner == *name);
    let covering = |name: &Name| records.iter().find(|nsec| nsec.covers(name, zone));

    if let Some(nsec) = matching(name) {
        return Proof::at_name(name, claim, nsec.types, nsec.set);
    }
    let gap = covering(name)?;
    let encloser = gap.closest_encloser(name);
    let is_empty_non_terminal = encloser == *name;
    let wildcard_record = match claim {
        Claim::Wildcard(parent) => (encloser == *parent).then_some(gap)?,
        Claim::NoData(_) if is_empty_non_terminal => gap,
        Claim::NxDomain if is_empty_non_terminal => return None,
        Claim::NxDomain => {
            let wildcard = encloser.child(b"*").ok()?;
            covering(&wildcard).filter(|nsec| !nsec.next.is_below(&wildcard))?
        }
        Claim::NoData(rtype) => {
            let wildcard = encloser.child(b"*").ok()?;
            match matching(&wildcard) {
                Some(nsec) => nsec.types.deny(name, rtype).then_some(nsec)?,
                None => covering(&wildcard).filter(|nsec| nsec.next.is_below(&wildcard))?,
            }
        }
    };
    Some(Proof::new(Finding::Proven, [gap.set, wildcard_record.set]))
}
