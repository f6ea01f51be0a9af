//! Checks what a resolver needs of its network and its host, and says what to do about each fault.

mod paths;
mod validation;

use std::sync::Arc;

use pqdns_api::{Finding, Level};

use crate::Resolver;

impl Resolver {
    /// Checks the ways to the roots or upstreams, the clock and the anchors, in a few seconds. It
    /// neither reads nor fills the caches.
    pub async fn examine(self: &Arc<Self>) -> Vec<Finding> {
        let (paths, outcomes) = tokio::join!(self.recursor.survey(), self.try_validation());
        let validates = self.validation.validator.load().covers(&pqdns_wire::Name::root());
        let mut findings = paths::judge(&paths, validates);
        let explains_root = findings.iter().any(|finding| finding.level == Level::Problem);
        findings.extend(self.judge_validation(&outcomes, &paths, explains_root));
        findings
    }
}
