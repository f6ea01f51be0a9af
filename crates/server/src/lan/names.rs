//! Hosts files and lease files.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use pqdns_policy::local::{Host, LocalNames, Parsed, parse_hosts, parse_leases};
use pqdns_wire::text_file;

use super::{Stamp, stamp};
use crate::config::Local;

/// What each file last gave.
#[derive(Default)]
pub(crate) struct NameFiles {
    files: HashMap<PathBuf, (Vec<Stamp>, Parsed)>,
    /// When the first lease that is in use ends.
    next_expiry: Option<u64>,
}

impl NameFiles {
    /// Reads the files that have changed, and returns whether the names may have.
    pub(crate) fn refresh(&mut self, local: &Local, now: u64) -> bool {
        self.files.retain(|path, _| local.hosts.contains(path) || local.leases.contains(path));
        let mut has_changed = self.next_expiry.is_some_and(|expiry| expiry <= now);
        for (paths, parse) in
            [(&local.hosts, parse_hosts as fn(&str) -> Parsed), (&local.leases, parse_leases)]
        {
            for path in paths {
                let parts = parts_of(path);
                let found: Vec<_> = parts.iter().map(|part| stamp(part)).collect();
                if self.files.get(path).is_some_and(|(known, _)| *known == found) {
                    continue;
                }
                let ((known, parsed), file) =
                    (self.files.entry(path.clone()).or_default(), path.display());
                (*known, has_changed) = (found, true);
                let texts = parts
                    .iter()
                    .filter(|part| *part == path || part.exists())
                    .map(|part| text_file::read(part));
                match texts.collect::<Result<Vec<_>, _>>().map(|texts| parse(&texts.join("\n"))) {
                    Ok(new) => {
                        if new.skipped.len() > parsed.skipped.len() {
                            tracing::warn!(%file, lines = new.skipped.len(), first = new.skipped[0], "skipped lines that are not understood");
                        }
                        *parsed = new;
                    }
                    Err(error) => {
                        tracing::warn!(%file, %error, "cannot read local names; any that it had stay in use")
                    }
                }
            }
        }
        has_changed
    }

    pub(crate) fn names(&mut self, local: &Local, now: u64) -> LocalNames {
        let of = |paths: &'_ [PathBuf]| -> Vec<&Host> {
            let hosts = paths
                .iter()
                .filter_map(|path| self.files.get(path))
                .flat_map(|(_, parsed)| &parsed.hosts);
            hosts.filter(|host| host.expires.is_none_or(|expiry| expiry > now)).collect()
        };
        let (hosts, leases) = (of(&local.hosts), of(&local.leases));
        self.next_expiry = leases.iter().filter_map(|lease| lease.expires).min();
        LocalNames::new(local.domain.clone(), &local.records, hosts.into_iter(), leases.into_iter())
    }
}

/// Oldest first. Kea's hourly cleanup moves the leases of `NAME.csv` to `.1`, and from there to `.2`.
fn parts_of(path: &Path) -> Vec<PathBuf> {
    let is_kea = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("csv"));
    ["2", "1"]
        .into_iter()
        .filter(|_| is_kea)
        .map(|number| path.with_added_extension(number))
        .chain([path.into()])
        .collect()
}
