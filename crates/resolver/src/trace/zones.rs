//! Sorts what a trace saw into the zones of its chain.

use pqdns_dnssec::{KeyDescription, Trust};
use pqdns_wire::{Grade, Name, Question, Rdata, RrSet, RrType};

use super::recorder::Recorded;
use super::{Key, Query, Standing, Zone};
use crate::{Failure, Resolver};

/// Of each kind for one zone. A hostile one could have thousands.
const MAX_RECORDS: usize = 32;

impl Resolver {
    /// The zones of the chain, and the queries that went elsewhere.
    pub(super) fn zones_of(
        &self,
        question: &Question,
        answer: &[RrSet],
        failure: Option<&Failure>,
        recorded: Vec<Recorded>,
    ) -> (Vec<Zone>, Vec<Query>) {
        if recorded.is_empty() && failure.is_none() {
            return Default::default();
        }
        let targets =
            answer.iter().filter(|set| set.rtype == RrType::CNAME).flat_map(RrSet::targets);
        let at_fault = failure.map(Failure::zone);
        let mut zones: Vec<(Name, Zone)> = Vec::new();
        for end in [question.authority_name()].into_iter().chain(targets).chain(at_fault.cloned()) {
            let mut above = None;
            for name in (0..=end.label_count()).map(|labels| end.suffix(labels)) {
                let was_asked = recorded.iter().any(|exchange| exchange.zone == name);
                let standing = if at_fault == Some(&name) {
                    Some(Standing::Failed)
                } else {
                    self.standing(&name, above, was_asked)
                };
                let Some(standing) = standing else { continue };
                above = Some(standing);
                if zones.iter().all(|(known, _)| *known != name) {
                    zones.push((name.clone(), self.describe(&name, standing, &recorded)));
                }
            }
        }
        let mut side_queries = Vec::new();
        for Recorded { zone, subject, query, .. } in recorded {
            let holders = zones.iter_mut().filter(|(name, _)| {
                subject.as_ref().map_or(*name == zone, |subject| subject.is_within(name))
            });
            let own = holders.max_by_key(|(name, _)| name.label_count());
            own.map_or(&mut side_queries, |(_, zone)| &mut zone.queries).push(query);
        }
        (zones.into_iter().map(|(_, zone)| zone).collect(), side_queries)
    }

    /// `None` if nothing shows that `name` starts a zone.
    fn standing(&self, name: &Name, above: Option<Standing>, was_asked: bool) -> Option<Standing> {
        let validator = self.validation.validator.load();
        let trust = self
            .caches
            .trusts
            .read_stale(name.as_wire(), |stored| stored.result.clone().ok())
            .flatten();
        let is_cut = was_asked || validator.anchor_at(name).is_some();
        match trust.as_ref().map(Trust::signer) {
            _ if !validator.covers(name) => is_cut.then_some(Standing::Exempt),
            Some(Some((signer, _))) if signer != name => None,
            Some(Some((_, Grade::Classical))) => Some(Standing::Classical),
            Some(Some(_)) => Some(Standing::PostQuantum),
            Some(None) => {
                (is_cut || above != Some(Standing::Insecure)).then_some(Standing::Insecure)
            }
            None if above == Some(Standing::Insecure) => is_cut.then_some(Standing::Insecure),
            None => is_cut.then_some(Standing::Unchecked),
        }
    }

    fn describe(&self, name: &Name, standing: Standing, recorded: &[Recorded]) -> Zone {
        let validator = self.validation.validator.load();
        let seen = |rtype| {
            // A server speaks only for its own zone and the cuts below it.
            let records = recorded
                .iter()
                .filter(|exchange| name.is_within(&exchange.zone))
                .flat_map(|exchange| &exchange.records);
            let mut all: Vec<Rdata> = records
                .filter(|record| record.rtype == rtype && record.owner == *name)
                .map(|record| record.rdata.clone())
                .collect();
            all.sort();
            all.dedup();
            all.truncate(MAX_RECORDS);
            all
        };
        let anchor = validator.anchor_at(name).filter(|ds| !ds.is_empty());
        let ds = anchor.map_or_else(|| seen(RrType::DS), <[_]>::to_vec);
        let keys: Vec<_> = seen(RrType::DNSKEY)
            .iter()
            .filter_map(|dnskey| validator.describe_key(name, dnskey, &ds))
            .map(key)
            .collect();
        let mut unmatched_ds: Vec<_> =
            ds.iter().filter_map(|ds| ds.first_chunk().copied().map(u16::from_be_bytes)).collect();
        unmatched_ds.dedup();
        unmatched_ds.retain(|&tag| {
            !keys.is_empty() && keys.iter().all(|key| key.tag != tag || !key.is_vouched_for)
        });
        Zone {
            name: name.to_string(),
            standing,
            is_anchor: anchor.is_some(),
            name_servers: seen(RrType::NS)
                .iter()
                .filter_map(|rdata| Some(Name::split_from(rdata)?.0.to_string()))
                .collect(),
            has_ds: !ds.is_empty(),
            unmatched_ds,
            keys,
            queries: Vec::new(),
        }
    }
}

fn key(KeyDescription { tag, number, algorithm, len, is_vouched_for }: KeyDescription) -> Key {
    Key {
        tag,
        algorithm: algorithm
            .map_or_else(|| format!("unsupported ({number})"), |known| known.name().into()),
        post_quantum: algorithm.is_some_and(|known| known.is_post_quantum()),
        bytes: len,
        is_vouched_for,
    }
}
