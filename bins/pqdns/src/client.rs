//! What the commands that reach a server share.

use std::error::Error;
use std::io;
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use pqdns_server::Config;
use pqdns_tls::names::Group;
use pqdns_tls::{KeyAlgorithm, LocalCa, Policy, PostQuantum, Roots};
use pqdns_transport::{Address, Host, Remote};

pub(crate) const DEFAULT_SERVER: &str = "127.0.0.1:5335";

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Seconds to wait for a connection, and then for the reply
    #[arg(long, value_name = "SECONDS", default_value_t = 10)]
    timeout: u16,

    /// Trust only the CAs in this PEM file [default: the system's, and this user's local CA]
    #[arg(long, value_name = "FILE")]
    ca: Option<PathBuf>,

    /// Accept any certificate
    #[arg(short = 'k', long, conflicts_with = "ca")]
    insecure: bool,

    /// "prefer" or "require" a post-quantum key exchange
    #[arg(long, value_name = "POLICY", default_value = "prefer")]
    post_quantum: PostQuantum,

    /// Offer only these key exchange groups, such as X25519MLKEM768,X25519
    #[arg(long, value_delimiter = ',')]
    groups: Option<Vec<Group>>,

    /// Take only a certificate whose key has one of these algorithms, such as ml-dsa-44,falcon-512
    #[arg(long, value_delimiter = ',', value_name = "ALGORITHMS")]
    signatures: Vec<KeyAlgorithm>,
}

impl Options {
    pub(crate) fn patience(&self) -> Duration {
        Duration::from_secs(self.timeout.into())
    }

    pub(crate) fn remote(&self, server: &Address) -> Result<Remote, Box<dyn Error>> {
        let encrypted = server.transport.is_encrypted();
        if !encrypted && self.post_quantum == PostQuantum::Require {
            return Err(format!("{server} is not encrypted, so it cannot be post-quantum").into());
        }
        if !encrypted && !self.signatures.is_empty() {
            return Err(format!("{server} is not encrypted, so it has no certificate").into());
        }
        let roots = match &self.ca {
            _ if self.insecure || !encrypted => None,
            Some(path) => Some(Roots::load(path)?),
            None => {
                let local =
                    Config::load_tls_folder(None)?.and_then(|folder| LocalCa::open(&folder).ok());
                Some(Roots::system(
                    &local
                        .map(|local| [local.root(true), local.root(false)].concat())
                        .unwrap_or_default(),
                )?)
            }
        };
        let policy = Policy::new(self.post_quantum, self.groups.clone(), None)?
            .accepting(self.signatures.clone());
        policy.experiments().for_each(|name| crate::say(&format!("{name} is experimental.")));
        Ok(Remote::new(server.clone(), &policy, roots.as_ref(), None)?)
    }
}

/// The addresses of `server`, from the system's resolver if it is given by name.
pub(crate) async fn hosts(server: &Address) -> io::Result<Vec<IpAddr>> {
    Ok(match &server.host {
        Host::Address(address) => vec![*address],
        Host::Name(name) => {
            let found =
                tokio::net::lookup_host((name.to_string().trim_end_matches('.').to_owned(), 0))
                    .await?;
            found.map(|address| address.ip()).collect()
        }
    })
}
