//! Checks what a resolver needs of its network and its host, and says what to do about each fault.

mod paths;
mod validation;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Resolver;

/// One result of a check. Its texts are for people, and may come from the network.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// How much it matters.
    pub level: Level,
    /// What was checked, in a word or two.
    pub check: String,
    /// What was found.
    pub text: String,
    /// What to do, unless all is well.
    pub advice: Option<String>,
}

/// How much a [`Finding`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Level {
    /// All is well.
    Ok,
    /// It may be meant.
    Note,
    /// Some names or clients fail, or are less protected than they should be.
    Problem,
}

impl Finding {
    /// Something that works.
    pub fn ok(check: &str, text: impl Into<String>) -> Self {
        Self { level: Level::Ok, check: check.into(), text: text.into(), advice: None }
    }

    /// Something that the operator should know of.
    pub fn note(check: &str, text: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { level: Level::Note, ..Self::problem(check, text, advice) }
    }

    /// A fault.
    pub fn problem(check: &str, text: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { level: Level::Problem, advice: Some(advice.into()), ..Self::ok(check, text) }
    }
}

impl Resolver {
    /// Checks the ways to the roots or upstreams, the clock and the anchors, in a few seconds. It
    /// neither reads nor fills the caches.
    pub async fn examine(self: &Arc<Self>) -> Vec<Finding> {
        let (paths, outcomes) = tokio::join!(self.recursor.survey(), self.try_validation());
        let validates = self.validator.load().covers(&pqdns_wire::Name::root());
        let mut findings = paths::judge(&paths, validates);
        let explains_root = findings.iter().any(|finding| finding.level == Level::Problem);
        findings.extend(self.judge_validation(&outcomes, &paths, explains_root));
        findings
    }
}
