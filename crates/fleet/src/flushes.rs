//! The recent flushes of a fleet.
//!
//! The store has one list of them. Each member merges that with its own, and writes it back if it
//! lacks anything. So a flush arrives despite a race of writers, an outage or an emptied store.

use std::collections::BTreeMap;

use pqdns_wire::Name;

/// The seconds for which a flush is remembered: longer than any entry that was made before it.
pub(crate) const MEMORY: u32 = pqdns_cache::MAX_TTL + 3600;

/// Beyond this many, one flush of everything stands for them all.
pub(crate) const MAX_ZONES: usize = 256;

/// The number of each zone's last flush. That is its time, raised if need be above all earlier
/// ones, so that their order does not depend on clocks.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Flushes(BTreeMap<Name, u32>);

impl Flushes {
    pub(crate) fn add(&mut self, zone: Name, now: u32) {
        self.0.insert(zone, self.next_number().max(now));
        self.tidy(now);
    }

    pub(crate) fn merge(&mut self, other: &Self, now: u32) {
        for (zone, &number) in &other.0 {
            let own = self.0.entry(zone.clone()).or_default();
            *own = number.max(*own);
        }
        self.tidy(now);
    }

    fn tidy(&mut self, now: u32) {
        self.0.retain(|_, number| now.saturating_sub(*number) < MEMORY);
        let all = self.clone();
        self.0.retain(|zone, number| all.last_of(&zone.parent()) < *number);
        if self.0.len() > MAX_ZONES {
            self.0 = [(Name::root(), self.next_number())].into();
        }
    }

    fn next_number(&self) -> u32 {
        self.0.values().max().map_or(0, |last| last.saturating_add(1))
    }

    /// The number of the last flush that took any of `names`, or 0.
    pub(crate) fn last_of<'a>(&self, names: impl IntoIterator<Item = &'a Name>) -> u32 {
        if self.0.is_empty() {
            return 0;
        }
        names
            .into_iter()
            .flat_map(Name::ancestry)
            .filter_map(|zone| self.0.get(&zone).copied())
            .max()
            .unwrap_or(0)
    }

    /// The zones whose flush `other` does not have.
    pub(crate) fn missing_from(&self, other: &Self) -> Vec<Name> {
        let missing = self.0.iter().filter(|&(zone, number)| other.last_of([zone]) < *number);
        missing.map(|(zone, _)| zone.clone()).collect()
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let entry =
            |(zone, number): (&Name, &u32)| [zone.as_wire(), &number.to_be_bytes()].concat();
        self.0.iter().flat_map(entry).collect()
    }

    pub(crate) fn from_bytes(mut bytes: &[u8]) -> Option<Self> {
        let mut flushes = Self::default();
        while !bytes.is_empty() {
            let (zone, rest) = Name::split_from(bytes)?;
            let (&number, rest) = rest.split_first_chunk()?;
            flushes.0.insert(zone, u32::from_be_bytes(number));
            bytes = rest;
        }
        Some(flushes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: u32 = 1_800_000_000;

    fn name(text: &str) -> Name {
        text.parse().unwrap()
    }

    #[test]
    fn a_later_flush_has_a_higher_number_even_on_a_slow_clock() {
        let mut flushes = Flushes::default();
        flushes.add(name("tld"), NOW);
        let before = flushes.clone();
        flushes.add(name("a.tld"), NOW - 60);
        let last = |text| flushes.last_of(&[name(text)]);
        assert_eq!([last("www.a.tld"), last("b.tld"), last("other")], [NOW + 1, NOW, 0]);
        assert_eq!(flushes.missing_from(&before), [name("a.tld")]);
        assert_eq!(Flushes::from_bytes(&flushes.to_bytes()), Some(flushes));
    }

    #[test]
    fn too_many_become_one_of_everything_and_old_ones_are_forgotten() {
        let mut flushes = Flushes::default();
        (0..MAX_ZONES).for_each(|number| flushes.add(name(&format!("n{number}")), NOW));
        let mut behind = flushes.clone();
        flushes.add(name("last"), NOW);
        let replayed = behind.clone();
        behind.merge(&flushes, NOW);
        behind.merge(&replayed, NOW);
        assert_eq!(behind, flushes);
        assert_eq!(behind.missing_from(&Flushes::default()), [Name::root()]);
        behind.merge(&flushes, NOW + 2 * MEMORY);
        assert_eq!(behind, Flushes::default());
    }
}
