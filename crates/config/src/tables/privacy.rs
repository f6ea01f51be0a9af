//! How names are kept from listeners.

use std::collections::HashSet;
use std::path::PathBuf;

use pqdns_tls::{CertificateName, KeyPin, PostQuantum};
use pqdns_wire::Name;

use super::Forward;
use crate::conflict::{Conflict, Fault};
use crate::table::table;
use crate::values::{RootSource, Text};

table! {
    /// One table for each zone whose names must never go in the clear.
    /// [Privacy](privacy.md#demanding-encryption) explains these. It needs `names`, `pins` or both.
    pub struct EncryptedZone {
        /// The names at and below this one. The longest matching zone wins.
        #[unset = "required"]
        zone: Option<Text<Name>>,

        /// A server's certificate must be for one of these names or addresses.
        names: Vec<Text<CertificateName>>,

        /// A PEM file of the only CAs to trust for `names`.
        #[unset = "the system's"]
        ca: Option<PathBuf>,

        /// A server's key must have one of these pins, which `pqdns cert inspect` prints.
        pins: Vec<Text<KeyPin>>,

        /// With `"require"`, a server without a post-quantum group is not used.
        post_quantum: Text<PostQuantum> = "prefer",
    }
}

table! {
    /// With this table, even an empty one, the root is served from a verified copy.
    /// [Privacy](privacy.md#the-local-root) explains it.
    pub struct RootZone {
        /// Addresses of servers that allow AXFR, URLs and files, in the order in which to try them.
        #[unset = "the root servers that allow AXFR, and without `root_hints`, InterNIC's URL"]
        sources: Option<Vec<Text<RootSource>>>,
    }
}

impl EncryptedZone {
    pub(crate) fn check_all(tables: &[Self], rules: &[Forward]) -> Result<(), Fault> {
        let mut taken = HashSet::new();
        for (index, table) in tables.iter().enumerate() {
            let conflict = match table.zone.as_deref() {
                None => Some(Conflict::NoZone),
                Some(zone) if !taken.insert(zone) => Some(Conflict::DemandTwice(zone.clone())),
                Some(zone) => table.conflict().or_else(|| table.conflict_with_rules(zone, rules)),
            };
            if let Some(conflict) = conflict {
                return conflict.at(format!("encrypted_zone.{index}"));
            }
        }
        Ok(())
    }

    fn conflict(&self) -> Option<Conflict> {
        match self.names.is_empty() {
            true if self.ca.is_some() => Some(Conflict::CaWithoutNames),
            true => self.pins.is_empty().then_some(Conflict::NothingToProve),
            false => {
                self.names.iter().any(|name| name.is_wildcard()).then_some(Conflict::WildcardServer)
            }
        }
    }

    fn conflict_with_rules(&self, zone: &Name, rules: &[Forward]) -> Option<Conflict> {
        let requires = |policy: &PostQuantum| *policy == PostQuantum::Require;
        rules.iter().find_map(|rule| {
            let is_plain = rule.upstreams.iter().any(|address| !address.transport.is_encrypted());
            let is_laxer = requires(&self.post_quantum) && !requires(&rule.post_quantum);
            rule.zone.names().iter().cloned().find_map(|forwarded| match forwarded {
                _ if zone.is_within(&forwarded) => Some(Conflict::DemandForwarded(forwarded)),
                _ if !forwarded.is_below(zone) => None,
                _ if is_plain => Some(Conflict::PlainBelowDemand(forwarded)),
                _ => is_laxer.then_some(Conflict::ClassicalBelowDemand(forwarded)),
            })
        })
    }
}

impl RootZone {
    pub(crate) fn check(&self, rules: &[Forward]) -> Result<(), Fault> {
        if self.sources.as_ref().is_some_and(Vec::is_empty) {
            return Conflict::NoSource.at("root_zone.sources");
        }
        if rules.iter().flat_map(|rule| rule.zone.names()).any(Name::is_root) {
            return Conflict::RootForwarded.at("root_zone");
        }
        Ok(())
    }
}
