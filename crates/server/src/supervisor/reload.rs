//! Applies what differs in a new configuration.

use std::io;
use std::mem::replace;
use std::sync::Arc;

use pqdns_config::{Change, ConfigError};
use pqdns_setup::{Certificates, Setup, Upstreams};

use super::{Membership, Parts, Supervisor};
use crate::listeners::BindError;
use crate::{StartError, logging};

/// Why the old configuration stays in use.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum ReloadError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Tls(#[from] pqdns_tls::TlsError),
}

/// New parts, made while the old ones are still in use.
struct Prepared {
    setup: Setup,
    certificates: Option<Certificates>,
    /// Only if a new resolver is needed.
    upstreams: Option<Upstreams>,
    /// Only if there is a new shared cache.
    membership: Option<Membership>,
}

impl Supervisor {
    /// Applies the configuration file again, logs the outcome, and returns remarks on it.
    pub(crate) fn reload_file(self: &Arc<Self>) -> Result<Vec<String>, ReloadError> {
        let mut parts = self.parts.lock();
        let result = self.try_reload(&mut parts);
        // Also after an error, since a listener may have been closed and bound again.
        self.serve(&mut parts);
        match result {
            Ok((changes, remarks)) => {
                remarks.iter().for_each(|remark| tracing::warn!("{remark}"));
                let keys: Vec<_> = changes.iter().map(|change| &*change.key).collect();
                tracing::info!(changed = keys.join(" "), "reloaded");
                Ok(remarks)
            }
            Err(error) => {
                tracing::error!(%error, "cannot reload, so the old configuration stays in use");
                Err(error)
            }
        }
    }

    fn try_reload(&self, parts: &mut Parts) -> Result<(Vec<Change>, Vec<String>), ReloadError> {
        let mut setup = parts.setup.reloaded()?;
        let mut changes = setup.settings.changes_from(&parts.setup.settings);
        let fixed = changes.extract_if(.., |change| change.needs_restart);
        let mut remarks: Vec<_> = fixed.map(|change| needs_restart(&change.key)).collect();
        setup.keep_process_of(&parts.setup);
        let prepared = self.prepare(parts, setup, &mut remarks)?;
        remarks.extend(prepared.setup.warnings());
        self.apply(parts, prepared, &mut remarks);
        Ok((changes, remarks))
    }

    /// All that can fail. The listeners come last, since only they change anything.
    fn prepare(
        &self,
        old: &Parts,
        mut setup: Setup,
        remarks: &mut Vec<String>,
    ) -> Result<Prepared, ReloadError> {
        let metrics = &self.shared.metrics;
        let upstreams = (!setup.resolves_like(&old.setup))
            .then(|| self.wiring.upstreams(&setup, &old.upstreams, metrics))
            .transpose()?;
        let mut membership = None;
        if setup.shared_cache != old.setup.shared_cache {
            membership = Membership::new(&setup, metrics)
                .map_err(|error| setup.document.invalid("shared_cache", error))?;
        }
        let mut certificates = Certificates::load(&setup, old.certificates.as_ref())?;
        let rebound = self.listeners.lock().change_to(&setup.settings.listen);
        match rebound {
            Ok(()) => {}
            Err(error) if error.source.kind() == io::ErrorKind::PermissionDenied => {
                remarks.push(needs_privileges(&error));
                setup.keep_listeners_of(&old.setup);
                certificates = Certificates::load(&setup, old.certificates.as_ref())?;
            }
            Err(error) => {
                let key = format!("listen.{}", error.endpoint.service.key());
                return Err(setup.document.invalid(&key, StartError::from(error)).into());
            }
        }
        Ok(Prepared { setup, certificates, upstreams, membership })
    }

    fn apply(&self, parts: &mut Parts, prepared: Prepared, remarks: &mut Vec<String>) {
        let old = replace(&mut parts.setup, prepared.setup);
        self.apply_to_process(&old, &parts.setup, remarks);

        let old_certificates = replace(&mut parts.certificates, prepared.certificates);
        if let Some((new, old)) = parts.certificates.as_mut().zip(old_certificates) {
            new.take_over_from(old);
        }

        // The lists come before the resolver, whose predecessor caches nothing once it is shut out.
        let has_new_names = parts.read_feeds();
        if let Some(upstreams) = prepared.upstreams {
            let succession = self.wiring.successor(&parts.resolver, &parts.setup, &upstreams);
            parts.resolver = succession.resolver().clone();
            parts.upstreams = upstreams;
            parts.start_duties(&self.anchors, &self.admin);
            remarks.extend(succession.complete().iter().map(|zone| {
                format!(
                    "the settings for {zone} have changed, so its names were dropped from the cache"
                )
            }));
        } else if has_new_names {
            parts.resolver.forget_local_answers();
        }

        let has_new_store = parts.setup.shared_cache != old.shared_cache;
        if has_new_store {
            let left = replace(&mut parts.membership, prepared.membership);
            if let Some(left) = left {
                left.hand_over_to(parts.fleet().map(|fleet| &**fleet));
            }
            self.shared.metrics.shared_cache().forget_store();
        }
        parts.share_cache();
        self.publish(parts);
        if let Some(membership) = parts.membership.as_ref().filter(|_| has_new_store) {
            membership.connect(&self.shared);
        }
    }

    /// The parts that last as long as the process, and are changed in place.
    fn apply_to_process(&self, old: &Setup, new: &Setup, remarks: &mut Vec<String>) {
        if new.settings.log != old.settings.log {
            logging::change(&new.settings.log);
        }
        if new.settings.limits != old.settings.limits {
            self.shared.gate.set_limits(new.limits_that_fit());
        }
        if new.settings.proxy != old.settings.proxy {
            self.shared.gate.set_proxies(new.proxies());
        }
        if new.settings.fragments != old.settings.fragments {
            self.wiring.set_peers(new.peers());
        }
        if new.settings.query_log != old.settings.query_log
            && let Err(error) = self.shared.journal.apply(new.journal.clone())
        {
            remarks.push(format!("a log of [query_log] cannot be started: {error}"));
        }
    }
}

fn needs_restart(key: &str) -> String {
    let (table, name) = key.split_once('.').unwrap_or((key, ""));
    format!("the change to [{table}] {name} needs a restart")
}

fn needs_privileges(error: &BindError) -> String {
    format!(
        "the change to [listen] needs a restart, since only a start has the privileges to open {}; until then [listen] and [tls] stay as they were",
        error.endpoint.address
    )
}
