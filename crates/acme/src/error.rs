//! Why an order fails.

use std::io;
use std::net::SocketAddr;
use std::process::ExitStatus;

use pqdns_transport::primary::PrimaryError;
use pqdns_wire::Name;

#[derive(Debug, thiserror::Error)]
pub(crate) enum AcmeError {
    #[error("the CA: {0}")]
    Protocol(#[from] instant_acme::Error),
    #[error("the CA could not validate {name}: {detail}")]
    Invalid { name: String, detail: String },
    #[error("the CA has given up the order, and does not say why")]
    Abandoned,
    #[error("the CA offers no challenge of the configured kind for {0}")]
    NoChallenge(String),
    #[error("the CA asks about {0:?}, which was not ordered")]
    OtherName(String),
    #[error("the CA's certificate lacks a name, or has expired")]
    WrongCertificate,
    #[error("{server} does not serve the zone of {name}")]
    NoZone { server: SocketAddr, name: Name },
    #[error("the update at {server} failed: {source}")]
    Update { server: SocketAddr, source: PrimaryError },
    #[error("cannot run the command: {0}")]
    Spawn(io::Error),
    #[error("the command failed ({status}): {output:?}")]
    Command { status: ExitStatus, output: String },
    #[error("cannot make a key: {0}")]
    Key(#[from] rcgen::Error),
    #[error(transparent)]
    Tls(#[from] pqdns_tls::TlsError),
}

impl AcmeError {
    /// Whether the CA named this problem (RFC 8555 section 6.7).
    pub(crate) fn is(&self, problem: &str) -> bool {
        let Self::Protocol(instant_acme::Error::Api(found)) = self else { return false };
        found.r#type.as_deref().and_then(|urn| urn.rsplit(':').next()) == Some(problem)
    }
}
