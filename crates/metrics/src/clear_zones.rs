//! The zones whose servers are most often asked in the clear.

use std::cmp::Reverse;
use std::collections::HashMap;

use parking_lot::Mutex;
use pqdns_wire::Name;

/// The zones that are counted at one time.
const COUNTED: usize = 256;

/// The zones that are shown.
const SHOWN: usize = 10;

/// Counts in fixed room (Misra and Gries). A count is too low by at most one in 256 of all queries.
#[derive(Default)]
pub(crate) struct ClearZones(Mutex<HashMap<Name, u64>>);

impl ClearZones {
    pub(crate) fn count(&self, zone: &Name) {
        let mut counts = self.0.lock();
        if let Some(count) = counts.get_mut(zone) {
            *count += 1;
        } else if counts.len() < COUNTED {
            counts.insert(zone.clone(), 1);
        } else {
            counts.retain(|_, count| {
                *count -= 1;
                *count > 0
            });
        }
    }

    /// The most frequent first.
    pub(crate) fn top(&self) -> Vec<(Name, u64)> {
        let mut all: Vec<_> = self.0.lock().clone().into_iter().collect();
        all.sort_by_key(|(zone, count)| (Reverse(*count), zone.clone()));
        all.truncate(SHOWN);
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frequent_zone_stays_on_top_among_any_number_of_rare_ones() {
        let zones = ClearZones::default();
        let frequent: Name = "frequent".parse().unwrap();
        for number in 0..10_000 {
            zones.count(&format!("rare{number}").parse().unwrap());
            if number % 50 == 0 {
                zones.count(&frequent);
            }
        }
        let top = zones.top();
        assert_eq!((top.len(), &top[0].0), (SHOWN, &frequent));
        assert!((160..=200).contains(&top[0].1) && zones.0.lock().len() <= COUNTED);
    }
}
