//! Runs a shim: as a process, or with the few settings that were released first.

use std::net::SocketAddr;

use pqdns_config::tables::Log;
use pqdns_host::{Account, Signal};
use pqdns_shim::{Bound, Settings, ShimError};
use pqdns_transport::Peers;

use crate::StartError;
use crate::daemon::{become_user, prepare};

/// What a shim is told. `pqdns_shim::Settings` has more.
pub struct ShimSettings {
    /// Where it takes UDP and TCP.
    pub listen: Vec<SocketAddr>,
    /// The authoritative server.
    pub server: SocketAddr,
    /// Who gets fragments. Everyone else gets the server's own replies.
    pub peers: Peers,
    /// The number of workers.
    pub threads: usize,
}

impl ShimSettings {
    fn in_full(&self) -> Settings {
        let mut settings = Settings::new(self.server);
        settings.listen = self.listen.clone();
        settings.peers = self.peers.clone();
        settings.threads = self.threads;
        settings
    }
}

/// A running shim. Dropping it stops it.
pub struct Shim {
    addresses: Vec<SocketAddr>,
    _running: pqdns_shim::Shim,
}

impl Shim {
    /// Binds its addresses and starts its workers.
    pub fn start(settings: &ShimSettings) -> Result<Self, StartError> {
        let running = Bound::new(settings.in_full())?.start()?;
        let addresses = running.addresses().iter().map(|&(_, address)| address).collect();
        Ok(Self { addresses, _running: running })
    }

    /// Its addresses, with the ports that they really have.
    pub fn addresses(&self) -> &[SocketAddr] {
        &self.addresses
    }
}

/// Runs a shim until SIGTERM or Ctrl-C.
pub fn run_shim(settings: &ShimSettings) -> Result<(), StartError> {
    run_shim_as(settings.in_full(), None)
}

/// The same with every setting, as the `user` that it becomes once its ports are open.
pub fn run_shim_as(settings: Settings, user: Option<&Account>) -> Result<(), StartError> {
    let (runtime, mut signals) = prepare(&Log::default())?;
    if settings.peers.is_empty() && settings.dot.is_empty() && settings.doq.is_empty() {
        tracing::warn!("there are no --peers, so every client gets ordinary answers");
    }
    let server = settings.server;
    let bound = Bound::new(settings)?;
    become_user(user, "--user")?;
    let shim = bound.start()?;
    for (listener, address) in shim.addresses() {
        tracing::info!(%address, %server, %listener, "listening");
    }
    while runtime.block_on(signals.next()) == Signal::Reload {}
    Ok(())
}

impl From<ShimError> for StartError {
    fn from(error: ShimError) -> Self {
        match error {
            ShimError::Bind { key, address, source } => {
                Self::Bind { setting: format!("--{key}"), address, source }
            }
            ShimError::Tls(error) => error.into(),
            ShimError::System(error) => error.into(),
        }
    }
}
