//! Keeps one ACME client running for the listeners' certificates.

use std::sync::Arc;

use pqdns_acme::Acme;
use tokio::task::JoinSet;

use super::{Parts, Supervisor};

/// Dropping it ends its work.
pub(super) struct AcmeClient {
    pub(super) acme: Arc<Acme>,
    _work: JoinSet<()>,
}

impl Supervisor {
    /// An order that is under way goes on, unless its own settings have changed.
    pub(super) fn follow_acme(&self, parts: &mut Parts) {
        let identity = parts.certificates.as_ref().map(|own| own.identity());
        let Some((settings, identity)) = parts.setup.acme.as_ref().zip(identity) else {
            parts.acme = None;
            return identity.iter().for_each(|identity| identity.set_public(None));
        };
        if parts.acme.as_ref().is_some_and(|client| client.acme.is_for(settings, identity)) {
            return;
        }
        let acme = Acme::new(settings.clone(), identity.clone(), self.folder.clone());
        let shared = self.shared.clone();
        let mut work = JoinSet::new();
        work.spawn_on(acme.clone().keep_current(Arc::new(move || shared.resolver())), &self.admin);
        parts.acme = Some(AcmeClient { acme, _work: work });
    }
}
