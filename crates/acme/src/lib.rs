//! Gets a publicly trusted certificate for the listeners, and renews it (RFC 8555).
//!
//! A failure changes nothing for clients: the old certificate stays in use.

mod client;
mod dns;
mod error;
mod order;
mod schedule;
mod state;
mod upkeep;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use pqdns_files::StateFolder;
use pqdns_resolver::Resolver;
use pqdns_tls::{CertificateName, Identity, Roots};
use pqdns_transport::primary::TsigKey;

/// What the operator decides.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    /// Those of the certificate.
    pub names: Vec<CertificateName>,
    /// The URL of the CA's directory.
    pub directory: String,
    /// How control of the names is shown.
    pub proof: Proof,
    /// An email address for the account.
    pub contact: Option<String>,
    /// Those to trust for the CA's own server, in place of the system's.
    pub roots: Option<Roots>,
    /// The longest wait for a new TXT record to show in public.
    pub propagation: Duration,
}

/// How control of a name is shown.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Proof {
    /// TLS-ALPN-01, on port 443 of this host.
    Listener,
    /// DNS-01, by a signed update to the zone's primary server.
    Update(SocketAddr, TsigKey),
    /// DNS-01, by this program.
    Command(PathBuf),
}

impl Settings {
    /// Whoever makes these has agreed to the CA's terms.
    pub fn new(names: Vec<CertificateName>, directory: String, proof: Proof) -> Self {
        Self { names, directory, proof, contact: None, roots: None, propagation: Duration::ZERO }
    }
}

/// Gives the resolver that is in use.
pub type CurrentResolver = Arc<dyn Fn() -> Arc<Resolver> + Send + Sync>;

/// Keeps the public certificate of one [`Identity`].
pub struct Acme {
    settings: Settings,
    identity: Arc<Identity>,
    folder: StateFolder,
    trouble: Mutex<Option<String>>,
}

impl Acme {
    /// Puts the saved certificate in use, if there is one. It asks nobody yet.
    pub fn new(settings: Settings, identity: Arc<Identity>, folder: StateFolder) -> Arc<Self> {
        let acme = Self { settings, identity, folder, trouble: Mutex::default() };
        acme.identity.set_public(acme.saved_certificate().map(|held| held.certificate));
        Arc::new(acme)
    }

    /// Whether one that was made from these would be the same.
    pub fn is_for(&self, settings: &Settings, identity: &Arc<Identity>) -> bool {
        self.settings == *settings && Arc::ptr_eq(&self.identity, identity)
    }

    /// Why the last order failed, unless one has succeeded since.
    pub fn trouble(&self) -> Option<String> {
        self.trouble.lock().clone()
    }
}

/// Seconds since 1970, by the clock that TLS goes by.
fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs().cast_signed()
}
