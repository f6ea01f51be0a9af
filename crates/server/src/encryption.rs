//! The certificates of the encrypted listeners.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use pqdns_metrics::Metrics;
use pqdns_policy::AccessList;
use pqdns_tls::{CertificateName, Identity, Origin, Policy, ServerTls, TlsError};
use pqdns_transport::{Encryption, Transport};
use tokio::sync::watch;

use crate::Config;

const REFRESH_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub(crate) struct Certificates {
    pub(crate) identity: Arc<Identity>,
    policy: Policy,
    wanted: WantedNames,
}

#[derive(Clone, Debug)]
struct WantedNames {
    configured: Vec<CertificateName>,
    listeners: Vec<IpAddr>,
}

impl Certificates {
    /// `None` if no listener is encrypted.
    pub(crate) fn load(config: &Config) -> Result<Option<Self>, TlsError> {
        config
            .tls
            .loaded
            .clone()
            .map_or_else(|| Self::load_from(config, |origin| origin), |loaded| Ok(Some(loaded)))
    }

    /// The same, after `adjust` has changed where they come from.
    pub(crate) fn load_from(
        config: &Config,
        adjust: fn(Origin) -> Origin,
    ) -> Result<Option<Self>, TlsError> {
        let mut listeners: Vec<_> = config.listen.encrypted().map(|address| address.ip()).collect();
        let origin = match &config.tls.certificates[..] {
            _ if listeners.is_empty() => return Ok(None),
            [] => Origin::local(config.tls_folder().as_deref())?,
            files => Origin::Files(files.to_vec()),
        };
        // A client that discovers us checks the certificate against the plain address that it knows.
        listeners.extend(config.listen.dns.iter().map(|address| address.0.ip()));
        let wanted = WantedNames { configured: config.tls.names.clone(), listeners };
        Ok(Some(Self {
            identity: Identity::new(adjust(origin), &wanted.now())?,
            policy: config.tls.policy.clone(),
            wanted,
        }))
    }

    pub(crate) fn encryption(
        &self,
        transport: Transport,
        metrics: &Metrics,
        closing: watch::Receiver<()>,
    ) -> Result<Encryption, TlsError> {
        let tls = ServerTls::new(&self.policy, self.identity.clone(), transport.protocols())?;
        Ok(Encryption { tls, handshakes: metrics.handshakes(transport.label()), closing })
    }

    /// Reads and signs without yielding, so it must not run on a worker.
    pub(crate) async fn keep_fresh(self) -> io::Result<()> {
        loop {
            tokio::time::sleep(REFRESH_INTERVAL).await;
            self.identity.refresh(&self.wanted.now());
        }
    }
}

impl WantedNames {
    /// A wildcard listener stands for the host's private addresses. Its public ones come and go.
    fn now(&self) -> Vec<CertificateName> {
        let mut addresses: Vec<_> =
            self.listeners.iter().copied().filter(|address| !address.is_unspecified()).collect();
        if addresses.len() < self.listeners.len() {
            let interfaces = if_addrs::get_if_addrs()
                .unwrap_or_default()
                .into_iter()
                .filter(|interface| !interface.is_link_local());
            let private = AccessList::default();
            addresses.extend(
                interfaces
                    .map(|interface| interface.ip())
                    .filter(|&address| private.allows(address)),
            );
        }
        let host = gethostname::gethostname().to_string_lossy().into_owned();
        let found = [host, "localhost".into(), "127.0.0.1".into(), "::1".into()]
            .into_iter()
            .chain(addresses.iter().map(IpAddr::to_string));
        let mut names = Vec::new();
        for name in
            self.configured.iter().cloned().chain(found.filter_map(|name| name.parse().ok()))
        {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        names
    }
}
