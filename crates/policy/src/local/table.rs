//! Records by their name, with a reverse name for each address.

use std::collections::{HashMap, HashSet};

use pqdns_wire::{Name, Record, RrSet, RrType};

/// Records of one name and type. A thousand devices may all call themselves `iphone`.
const MAX_SET_LEN: usize = 256;

#[derive(Debug, Default)]
pub(super) struct Table {
    sets: HashMap<Name, Vec<RrSet>>,
    /// The names above those, which exist though they have no records.
    ancestors: HashSet<Name>,
}

impl Table {
    /// It leaves out the names that `stronger` has.
    pub(super) fn new(records: impl Iterator<Item = Record>, stronger: &Self) -> Self {
        let mut table = Self::default();
        let mut pointers = Vec::new();
        for record in records.filter(|record| stronger.sets(&record.owner).is_none()) {
            pointers.extend(pointer_to(&record));
            table.add(record);
        }
        // The first name of an address is its own, unless a record says otherwise.
        for pointer in pointers {
            if table.sets(&pointer.owner).or(stronger.sets(&pointer.owner)).is_none() {
                table.add(pointer);
            }
        }
        table
    }

    fn add(&mut self, Record { owner, rtype, ttl, rdata }: Record) {
        self.ancestors.extend(owner.ancestry().skip(1));
        let sets = self.sets.entry(owner.clone()).or_insert_with(|| Vec::with_capacity(1));
        match sets.iter_mut().find(|set| set.rtype == rtype) {
            Some(set) if set.rdata.len() >= MAX_SET_LEN || set.rdata.contains(&rdata) => {}
            Some(set) => set.rdata.push(rdata),
            None => sets.push(RrSet::single(owner, rtype, ttl, &rdata)),
        }
    }

    pub(super) fn count(&self) -> usize {
        self.sets.len()
    }

    pub(super) fn sets(&self, name: &Name) -> Option<&[RrSet]> {
        self.sets.get(name).map(Vec::as_slice)
    }

    pub(super) fn has_names_below(&self, name: &Name) -> bool {
        self.ancestors.contains(name)
    }
}

fn pointer_to(record: &Record) -> Option<Record> {
    let address = record.address().filter(|_| !record.owner.is_wildcard())?;
    (!address.is_unspecified() && !address.is_loopback()).then(|| Record {
        owner: Name::reverse_of(address),
        rtype: RrType::PTR,
        ttl: record.ttl,
        rdata: record.owner.as_wire().into(),
    })
}
