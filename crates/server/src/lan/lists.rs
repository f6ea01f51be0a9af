//! Block and allow lists, from wherever they come.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use pqdns_policy::block::{Blocker, Effect, Group, List, Member};
use pqdns_transport::Validators;
use serde::Serialize;
use url::Url;

use super::due_list::{DueList, Fetched};
use super::saved_copy::SavedCopy;
use super::watch::Watch;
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
    error: Option<String>,
    /// Of a list that is a file.
    watch: Watch,
    /// Of a list that has a URL.
    schedule: Schedule,
}

#[derive(Default)]
struct Schedule {
    /// When it was last fetched or tried. `None` makes it due.
    last_try: Option<Instant>,
    failures: u32,
    validators: Validators,
}

impl Schedule {
    fn is_due(&self, refresh: Duration) -> bool {
        let wait = match self.failures.checked_sub(1) {
            Some(earlier) => (FIRST_RETRY * (1 << earlier.min(10))).min(MAX_RETRY).min(refresh),
            None => refresh,
        };
        self.last_try.is_none_or(|last| last.elapsed() >= wait)
    }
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

    /// Reads the lists that are new or whose file is due, and returns whether anything has changed.
    pub(crate) fn refresh(&mut self, block: &Block) -> bool {
        self.loaded.retain(|spec, _| block.lists().any(|wanted| wanted == spec));
        let mut has_changed = false;
        for spec in block.lists() {
            if !self.loaded.contains_key(spec) {
                self.loaded.insert(spec.clone(), self.first_load(spec));
                has_changed = true;
            }
            if let Origin::File(path) = &spec.origin
                && let Some(loaded) = self.loaded.get_mut(spec)
                && let Some(news) =
                    loaded.watch.poll(&[path], || List::read(File::open(path)?, spec.effect))
            {
                loaded.take(spec, news);
                has_changed = true;
            }
        }
        has_changed
    }

    fn first_load(&self, spec: &ListSpec) -> Loaded {
        let mut loaded = Loaded::default();
        match &spec.origin {
            Origin::File(_) => {}
            Origin::Rules(rules) => loaded.take(spec, List::read(rules.as_bytes(), spec.effect)),
            Origin::Signal(names) => loaded.take(spec, List::read(names.as_bytes(), spec.effect)),
            Origin::Url(url) => match self.copy_of(url).filter(SavedCopy::exists) {
                Some(copy) => loaded.restore(spec, &copy),
                None => loaded.error = Some("it is not downloaded yet".into()),
            },
        }
        loaded
    }

    fn copy_of(&self, url: &Url) -> Option<SavedCopy> {
        Some(SavedCopy::of(url, self.state_dir.as_ref()?))
    }

    /// Of the lists that are due, the one that has waited longest.
    pub(crate) fn next_due(&self, refresh: Duration) -> Option<DueList> {
        let urls = self.loaded.iter().filter_map(|(spec, loaded)| match &spec.origin {
            Origin::Url(url) if loaded.schedule.is_due(refresh) => {
                Some((spec, url, &loaded.schedule))
            }
            _ => None,
        });
        let (spec, url, schedule) = urls.min_by_key(|(.., schedule)| schedule.last_try)?;
        let copy = self.copy_of(url);
        // A copy that is gone can be saved again only from a whole download.
        let is_gone = copy.as_ref().is_some_and(|copy| !copy.exists());
        let validators = if is_gone { Validators::default() } else { schedule.validators.clone() };
        Some(DueList { url: url.clone(), validators, spec: spec.clone(), copy })
    }

    pub(crate) fn has_bad_file(&self) -> bool {
        self.loaded
            .iter()
            .any(|(spec, loaded)| matches!(spec.origin, Origin::File(_)) && loaded.error.is_some())
    }

    pub(crate) fn make_all_due(&mut self) {
        self.loaded.values_mut().for_each(|loaded| loaded.schedule.last_try = None);
    }

    pub(crate) fn make_failed_due(&mut self) {
        let failed = self.loaded.values_mut().filter(|loaded| loaded.schedule.failures > 0);
        for Loaded { schedule, .. } in failed {
            schedule.last_try = None;
            schedule.failures = 0;
        }
    }

    /// Has the lists whose saved copy is gone downloaded again.
    #[cfg(unix)]
    pub(crate) fn make_unsaved_due(&mut self) {
        let Some(state_dir) = &self.state_dir else { return };
        for (spec, loaded) in &mut self.loaded {
            if matches!(&spec.origin, Origin::Url(url) if !SavedCopy::of(url, state_dir).exists()) {
                loaded.schedule = Schedule::default();
            }
        }
    }

    /// Uses a download if it is a list, and otherwise keeps what was there. Returns whether
    /// anything has changed.
    pub(crate) fn downloaded(&mut self, due: &DueList, result: io::Result<Fetched>) -> bool {
        let Some(loaded) = self.loaded.get_mut(&due.spec) else { return false };
        let schedule = &mut loaded.schedule;
        schedule.last_try = Some(Instant::now());
        schedule.failures = if result.is_ok() { 0 } else { schedule.failures.saturating_add(1) };
        match result {
            Ok(Fetched::Unchanged) => return loaded.error.take().is_some(),
            Ok(Fetched::New(list, validators)) => {
                schedule.validators = validators;
                loaded.take(&due.spec, Ok(*list));
            }
            Err(error) => loaded.take(&due.spec, Err(error)),
        }
        true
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
    /// A copy that cannot be used leaves the list due, and to be downloaded in full.
    fn restore(&mut self, spec: &ListSpec, copy: &SavedCopy) {
        self.take(spec, copy.open().and_then(|file| List::read(file, spec.effect)));
        if self.list.rules() > 0 {
            self.schedule.last_try = copy.age().and_then(|age| Instant::now().checked_sub(age));
            self.schedule.validators = copy.validators().unwrap_or_default();
        }
    }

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
