//! rustls configurations for a listener.

use std::sync::Arc;

use parking_lot::RwLock;
use rustls::crypto::aws_lc_rs::Ticketer;
use rustls::server::{ClientHello, NoServerSessionStorage};
use rustls::{NamedGroup, ServerConfig};

use crate::known_chain::{offered_token, stand_in};
use crate::names::Group;
use crate::{Identity, OmitKnownChain, Policy, Proof, TlsError};

/// The TLS side of one protocol, shared by all workers.
///
/// rustls picks a post-quantum group if the client has one, with a HelloRetryRequest if need be.
/// Failing that it would pick P-384, and so cost nearly every classical client a retry and a slow
/// curve. That group is therefore offered only to clients that have nothing else.
#[derive(Clone, Debug)]
pub struct ServerTls(Arc<RwLock<Arc<Configs>>>);

#[derive(Debug)]
struct Configs {
    /// With post-quantum groups alone, since rustls takes those that it does not know for
    /// classical.
    best: Option<Arc<ServerConfig>>,
    usual: Arc<ServerConfig>,
    with_p384: Arc<ServerConfig>,
    identity: Arc<Identity>,
}

impl ServerTls {
    /// A client may name one of `protocols` by ALPN, or over TCP, none.
    ///
    /// The keys of session tickets are new, so no session made under another policy can be resumed.
    pub fn new(
        policy: &Policy,
        identity: Arc<Identity>,
        protocols: &[&str],
    ) -> Result<Self, TlsError> {
        let ticketer = Ticketer::new()?;
        let config = |wanted: &dyn Fn(&&Group) -> bool| {
            let mut config = ServerConfig::builder_with_provider(
                policy.provider(policy.groups.iter().filter(wanted)),
            )
            .with_protocol_versions(policy.versions())?
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(OmitKnownChain(identity.clone())));
            config.alpn_protocols =
                protocols.iter().map(|protocol| protocol.as_bytes().to_vec()).collect();
            config.ignore_client_order = policy.own_suite_order;
            config.ticketer = ticketer.clone();
            config.session_storage = Arc::new(NoServerSessionStorage {});
            Ok::<_, TlsError>(Arc::new(config))
        };
        let has_rival = policy.groups.iter().filter(|group| !group.is_post_quantum()).count() > 1;
        let usual = config(&|group| !has_rival || group.exchange.name() != NamedGroup::secp384r1)?;
        let best = policy
            .groups
            .iter()
            .any(Group::is_post_quantum)
            .then(|| config(&|group| group.is_post_quantum()));
        let with_p384 = config(&|_| true)?;
        let configs = Configs { best: best.transpose()?, usual, with_p384, identity };
        Ok(Self(Arc::new(RwLock::new(Arc::new(configs)))))
    }

    /// Gives this and all its clones the policy and certificates of `other`, for new handshakes.
    pub fn replace_with(&self, other: &Self) {
        let configs = other.configs();
        *self.0.write() = configs;
    }

    fn configs(&self) -> Arc<Configs> {
        self.0.read().clone()
    }

    /// The configuration for a client whose hello cannot be seen first, as in QUIC.
    pub fn config(&self) -> Arc<ServerConfig> {
        self.configs().usual.clone()
    }

    /// Whether a handshake may take long enough to hold up other work.
    pub fn signs_slowly(&self) -> bool {
        self.configs().identity.signs_slowly()
    }

    /// Whether an ACME server is expected to connect, from an address that cannot be known.
    pub fn awaits_validation(&self) -> bool {
        !self.configs().identity.challenges.is_empty()
    }

    /// The configuration for that server, if this is its hello. The connection must carry no data.
    pub fn config_for_validation(&self, hello: &ClientHello) -> Option<Arc<ServerConfig>> {
        self.configs().identity.challenges.config_for(hello)
    }

    /// The configuration for this client, and the proof that a full handshake will have.
    pub fn config_for(&self, hello: &ClientHello) -> (Arc<ServerConfig>, Option<Proof>) {
        let Configs { best, usual, with_p384, identity } = &*self.configs();
        let offered = hello.named_groups().unwrap_or_default();
        let suffices = |config: &&Arc<ServerConfig>| {
            config.crypto_provider().kx_groups.iter().any(|group| offered.contains(&group.name()))
        };
        let config = best.iter().chain([usual]).find(suffices).unwrap_or(with_p384);
        let proof = identity.choose(hello).map(|(certified, scheme)| Proof {
            scheme,
            chain_omitted: stand_in(&certified, offered_token(hello)).is_some(),
        });
        (config.clone(), proof)
    }
}
