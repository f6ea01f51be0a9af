//! Block and allow lists, from wherever they come.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use data_encoding::HEXLOWER;
use pqdns_crypto::Digest;
use pqdns_policy::block::{Blocker, Effect, Group, List, Member};
use pqdns_wire::text_file::{self, Readers};
use serde::Serialize;
use url::Url;

use super::{Stamp, stamp};
use crate::config::Block;

/// After a failed download. It doubles, up to an hour.
const FIRST_RETRY: Duration = Duration::from_secs(15);
const MAX_RETRY: Duration = Duration::from_secs(3600);

/// One configured list.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ListSpec {
    pub(crate) origin: Origin,
    pub(crate) effect: Effect,
    pub(crate) label: Arc<str>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Origin {
    File(PathBuf),
    Url(Url),
    /// From the configuration.
    Rules(String),
    /// Names whose absence tells a program something.
    Signal(&'static str),
}

/// What an operator is shown of a list.
#[derive(Serialize)]
pub(crate) struct ListStatus {
    pub(crate) name: String,
    pub(crate) rules: usize,
    pub(crate) skipped: usize,
    pub(crate) error: Option<String>,
}

#[derive(Default)]
struct Loaded {
    list: Arc<List>,
    stamp: Stamp,
    error: Option<String>,
    /// When it was last fetched or tried. `None` makes it due.
    last_try: Option<Instant>,
    failures: u32,
}

/// The last good copy of each list.
pub(crate) struct Lists {
    state_dir: Option<PathBuf>,
    loaded: HashMap<ListSpec, Loaded>,
}

impl Lists {
    pub(crate) fn new(state_dir: Option<PathBuf>) -> Self {
        Self { state_dir, loaded: HashMap::new() }
    }

    /// Reads the lists that are new or whose file has changed, and returns whether there were any.
    pub(crate) fn refresh(&mut self, block: &Block) -> bool {
        self.loaded.retain(|spec, _| block.lists().any(|wanted| wanted == spec));
        let mut has_changed = false;
        for spec in block.lists() {
            let (known, from_file) =
                (self.loaded.get(spec), |path: &Path| List::read(File::open(path)?, spec.effect));
            let (found, result) = match &spec.origin {
                Origin::File(path) if known.is_none_or(|known| known.stamp != stamp(path)) => {
                    (stamp(path), from_file(path))
                }
                _ if known.is_some() => continue,
                Origin::File(_) => continue,
                Origin::Rules(rules) => (None, List::read(rules.as_bytes(), spec.effect)),
                Origin::Signal(names) => (None, List::read(names.as_bytes(), spec.effect)),
                Origin::Url(url) => match self.copy_path(url).filter(|path| path.exists()) {
                    Some(path) => (stamp(&path), from_file(&path)),
                    None => {
                        self.loaded.insert(
                            spec.clone(),
                            Loaded {
                                error: Some("it is not downloaded yet".into()),
                                ..Loaded::default()
                            },
                        );
                        continue;
                    }
                },
            };
            let loaded = self.loaded.entry(spec.clone()).or_default();
            let is_good = result.as_ref().is_ok_and(|list| list.rules() > 0);
            loaded.last_try = found
                .filter(|_| is_good)
                .and_then(|(saved, ..)| Instant::now().checked_sub(saved.elapsed().ok()?));
            (loaded.stamp, has_changed) = (found, true);
            loaded.take(spec, result);
        }
        has_changed
    }

    /// The name has the version of the format, which is the download's own bytes.
    fn copy_path(&self, url: &Url) -> Option<PathBuf> {
        let hash = HEXLOWER.encode(&Digest::Sha256.of(&[url.as_str().as_bytes()]).as_ref()[..12]);
        Some(self.state_dir.as_ref()?.join("lists").join(hash + ".format-1"))
    }

    /// A list that should be downloaded now.
    pub(crate) fn next_due(&self, refresh: Duration) -> Option<(ListSpec, Url)> {
        let waiting = self.loaded.iter().filter(|(_, loaded)| {
            let retry = loaded
                .failures
                .checked_sub(1)
                .map_or(refresh, |earlier| (FIRST_RETRY * (1 << earlier.min(10))).min(MAX_RETRY));
            loaded.last_try.is_none_or(|last| last.elapsed() >= retry.min(refresh))
        });
        let urls = waiting.filter_map(|(spec, loaded)| match &spec.origin {
            Origin::Url(url) => Some((loaded.last_try, spec, url)),
            _ => None,
        });
        urls.min_by_key(|&(last_try, ..)| last_try)
            .map(|(_, spec, url)| (spec.clone(), url.clone()))
    }

    pub(crate) fn has_bad_file(&self) -> bool {
        self.loaded
            .iter()
            .any(|(spec, loaded)| matches!(spec.origin, Origin::File(_)) && loaded.error.is_some())
    }

    pub(crate) fn make_all_due(&mut self) {
        self.loaded.values_mut().for_each(|loaded| loaded.last_try = None);
    }

    /// Uses and saves a download if it is a list, and otherwise keeps what was there.
    pub(crate) fn downloaded(&mut self, spec: &ListSpec, url: &Url, body: io::Result<Vec<u8>>) {
        let path = self.copy_path(url);
        let Some(loaded) = self.loaded.get_mut(spec) else { return };
        let result = body.and_then(|body| {
            let list = Some(List::read(&body[..], spec.effect)?).filter(|list| list.rules() > 0).ok_or(io::Error::other("it has no rules"))?;
            if let Some(Err(error)) = path.map(|path| text_file::write(&path, body, Readers::All)) {
                tracing::warn!(list = %spec.label, %error, "a downloaded list is in use, but is not saved");
            }
            Ok(list)
        });
        (loaded.last_try, loaded.failures) =
            (Some(Instant::now()), if result.is_ok() { 0 } else { loaded.failures + 1 });
        loaded.take(spec, result);
    }

    pub(crate) fn blocker(&self, block: &Block) -> Blocker {
        let member = |spec: &ListSpec| {
            let list = self.loaded.get(spec)?.list.clone();
            Some(Member {
                label: spec.label.clone(),
                list,
                needs_nxdomain: matches!(spec.origin, Origin::Signal(_)),
            })
        };
        let members = |specs: &[ListSpec]| specs.iter().filter_map(member).collect();
        let groups = block.groups.iter().map(|group| Group {
            name: group.name.clone(),
            clients: group.clients.clone(),
            lists: members(&group.lists),
        });
        Blocker {
            everyone: Group { lists: members(&block.everyone), ..Group::default() },
            groups: groups.collect(),
        }
    }

    pub(crate) fn statuses(&self) -> Vec<ListStatus> {
        let status = |(spec, Loaded { list, error, .. }): (&ListSpec, &Loaded)| ListStatus {
            name: spec.label.to_string(),
            rules: list.rules(),
            skipped: list.skipped().count,
            error: error.clone(),
        };
        let mut statuses: Vec<_> = self.loaded.iter().map(status).collect();
        statuses.sort_by(|a, b| (&a.name, a.rules).cmp(&(&b.name, b.rules)));
        statuses
    }
}

impl Loaded {
    fn take(&mut self, spec: &ListSpec, result: io::Result<List>) {
        self.error = result.as_ref().err().map(ToString::to_string);
        match result {
            Ok(new) => {
                let first =
                    new.skipped().first.as_ref().map(|(line, text)| format!("line {line}: {text}"));
                tracing::info!(list = %spec.label, rules = new.rules(), skipped = new.skipped().count, first_skipped = first, "read a list");
                self.list = Arc::new(new);
            }
            Err(error) => {
                tracing::warn!(list = %spec.label, %error, rules_kept = self.list.rules(), "cannot update a list")
            }
        }
    }
}
