//! The configuration, as programs that embed the server have it.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use pqdns_config::{ConfigError, Document};
use pqdns_setup::{CONTROL_SOCKET, Setup, TLS_FOLDER, state_folder};
use pqdns_tls::Policy;

/// A checked configuration, with the files that it names already read.
#[derive(Debug)]
pub struct Config(pub(crate) Setup);

impl Config {
    /// Reads the file at `path`, or with none, takes every default.
    pub fn load(path: Option<&Path>) -> Result<Self, ConfigError> {
        Setup::load(path).map(Self)
    }

    /// The control socket of the resolver that runs with the file at `path`. The files that it
    /// names are not read, and other faults are passed over, since the resolver runs on despite
    /// them.
    pub fn load_control_socket(path: Option<&Path>) -> Result<Option<PathBuf>, ConfigError> {
        let document = Document::read(path)?;
        Ok(match document.salvage_state_dir() {
            Some(dir) => Some(dir.join(CONTROL_SOCKET)),
            None => state_folder(&document, &document.parse()?).join(CONTROL_SOCKET),
        })
    }

    /// Where the local CA is kept under the file at `path`. The files that it names are not read,
    /// since they may be the ones about to be made.
    pub fn load_tls_folder(path: Option<&Path>) -> Result<Option<PathBuf>, ConfigError> {
        let document = Document::read(path)?;
        Ok(state_folder(&document, &document.parse()?).join(TLS_FOLDER))
    }

    /// Where this host reaches the admin port, and the token that it needs if that can be read.
    pub fn admin_access(&self) -> Option<(SocketAddr, Option<String>)> {
        self.0.admin_access()
    }

    /// Replaces what the listeners may negotiate. Unlike a file, this can name any group.
    pub fn set_tls_policy(&mut self, policy: Policy) {
        self.0.set_tls_policy(policy);
    }

    /// What is allowed, but is more often a mistake than meant.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.0.warnings().into_iter()
    }
}
