//! What the suites of one run share.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use pqdns_crypto::MissingFeature;
use pqdns_tls::names::Group;
use pqdns_tls::{FileFault, KeyAlgorithm, TlsError};

use crate::stats::Pace;
use crate::{Credentials, Plan, Report, Result, Suite};

pub(crate) struct Session<'a> {
    pub(crate) plan: &'a Plan,
    pub(crate) report: Report,
    progress: &'a dyn Fn(Suite, &str),
    credentials: HashMap<&'static str, Rc<Credentials>>,
}

impl<'a> Session<'a> {
    pub(crate) fn new(plan: &'a Plan, progress: &'a dyn Fn(Suite, &str)) -> Self {
        Self { plan, report: Report::new(plan.quick), progress, credentials: HashMap::new() }
    }

    pub(crate) fn pace(&self) -> Pace {
        let (millis, least_samples) = if self.plan.quick { (15, 1) } else { (300, 20) };
        Pace { time: Duration::from_millis(millis), least_samples }
    }

    /// Measures each item in turn. One that fails is reported, and the rest go on.
    pub(crate) fn each<T>(
        &mut self,
        suite: Suite,
        items: &[T],
        name: impl Fn(&T) -> String,
        mut measure: impl FnMut(&mut Self, &T) -> Result<()>,
    ) {
        for (number, item) in (1..).zip(items) {
            let name = name(item);
            (self.progress)(suite, &format!("{number}/{} {name}", items.len()));
            let Err(error) = measure(self, item) else { continue };
            match error.downcast_ref() {
                Some(TlsError::File { fault: FileFault::TooLarge(_), .. }) => {
                    self.report.skip(&name, "Too large for a handshake when self-signed".into());
                }
                _ => self.report.failures.push(format!("{}, {name}: {error}", suite.name())),
            }
        }
    }

    /// The rows that this build has. The others are reported.
    pub(crate) fn built<T>(
        &mut self,
        rows: impl Iterator<Item = std::result::Result<T, MissingFeature>>,
    ) -> Vec<T> {
        let skip = |report: &mut Report, MissingFeature { name, feature }| {
            report.skip(
                name,
                format!(
                    "Not in this build; `cargo build --release --features {feature}` adds them"
                ),
            );
        };
        rows.filter_map(|row| row.map_err(|missing| skip(&mut self.report, missing)).ok()).collect()
    }

    /// The groups and the algorithms of certificates that were named, or if none was, all.
    pub(crate) fn chosen(&mut self) -> (Vec<Group>, Vec<KeyAlgorithm>) {
        match (&self.plan.groups[..], &self.plan.certificates[..]) {
            ([], []) => (self.built(Group::table()), self.built(KeyAlgorithm::table())),
            (groups, certificates) => (groups.into(), certificates.into()),
        }
    }

    pub(crate) fn credentials(&mut self, algorithm: KeyAlgorithm) -> Result<Rc<Credentials>> {
        if !self.credentials.contains_key(algorithm.name()) {
            self.credentials.insert(algorithm.name(), Rc::new(Credentials::new(algorithm)?));
        }
        Ok(self.credentials[algorithm.name()].clone())
    }
}
