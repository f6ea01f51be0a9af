//! Which groups, suites and versions a handshake may use.

use std::sync::Arc;

use pqdns_crypto::Standing;
use rustls::SupportedProtocolVersion;
use rustls::crypto::{CryptoProvider, aws_lc_rs};

use crate::names::{self, Group, Suite};
use crate::{KeyAlgorithm, TlsError};

/// How much a post-quantum key exchange matters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PostQuantum {
    /// It is used whenever the peer has one.
    #[default]
    Prefer,
    /// A peer without one is refused, and so is TLS 1.2.
    Require,
}

impl std::str::FromStr for PostQuantum {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        names::find(
            text,
            "policy",
            &[("prefer", Self::Prefer), ("require", Self::Require)],
            |row| row.0,
        )
        .map(|row| row.1)
    }
}

/// What may be negotiated.
#[derive(Clone, Debug)]
pub struct Policy {
    /// Post-quantum groups come first.
    pub(crate) groups: Vec<Group>,
    suites: Vec<Suite>,
    /// Whether a server keeps to the order of `suites` and not to the client's.
    pub(crate) own_suite_order: bool,
    post_quantum: PostQuantum,
    /// What a client lets a server sign with. Empty for every standard algorithm.
    pub(crate) signatures: Vec<KeyAlgorithm>,
}

impl Policy {
    /// With no list, every standard group or suite is allowed, in the order that suits this
    /// machine.
    pub fn new(
        post_quantum: PostQuantum,
        groups: Option<Vec<Group>>,
        suites: Option<Vec<Suite>>,
    ) -> Result<Self, TlsError> {
        Self::for_cpu(post_quantum, groups, suites, has_aes_instructions())
    }

    fn for_cpu(
        post_quantum: PostQuantum,
        groups: Option<Vec<Group>>,
        suites: Option<Vec<Suite>>,
        has_aes: bool,
    ) -> Result<Self, TlsError> {
        let mut groups = groups.filter(|list| !list.is_empty()).unwrap_or_else(names::groups);
        groups.retain(|group| group.is_post_quantum() || post_quantum == PostQuantum::Prefer);
        groups.sort_by_key(|group| !group.is_post_quantum());
        if groups.is_empty() {
            return Err(TlsError::NoPostQuantumGroup);
        }
        // With AES instructions either cipher is cheap here, so the client's CPU decides.
        let own_suite_order = suites.is_some() || !has_aes;
        let suites = suites.unwrap_or_else(|| {
            let mut all = names::suites();
            all.sort_by_key(|suite| suite.name.contains("AES") != has_aes);
            all.into()
        });
        if suites.iter().all(|suite| suite.suite.tls13().is_none()) {
            return Err(TlsError::NoTls13Suite);
        }
        Ok(Self { groups, suites, own_suite_order, post_quantum, signatures: Vec::new() })
    }

    /// The same, for a client that takes only certificates with a key of one of these algorithms.
    pub fn accepting(self, signatures: Vec<KeyAlgorithm>) -> Self {
        Self { signatures, ..self }
    }

    /// The algorithms in it that are not standard.
    pub fn experiments(&self) -> impl Iterator<Item = &'static str> {
        let groups = self.groups.iter().map(|group| (group.name, group.standing));
        let signatures =
            self.signatures.iter().map(|algorithm| (algorithm.name(), algorithm.0.standing));
        groups
            .chain(signatures)
            .filter_map(|(name, standing)| (standing != Standing::Standard).then_some(name))
    }

    /// QUIC's first packets always use one suite (RFC 9001 section 5.2), and rustls wants it
    /// listed.
    pub fn check_for_quic(&self) -> Result<(), TlsError> {
        let listed = self
            .suites
            .iter()
            .any(|suite| suite.suite.suite() == rustls::CipherSuite::TLS13_AES_128_GCM_SHA256);
        if listed { Ok(()) } else { Err(TlsError::NoQuicSuite) }
    }

    pub(crate) fn provider<'a>(
        &self,
        groups: impl IntoIterator<Item = &'a Group>,
    ) -> Arc<CryptoProvider> {
        Arc::new(CryptoProvider {
            kx_groups: groups.into_iter().map(|group| group.exchange).collect(),
            cipher_suites: self.suites.iter().map(|suite| suite.suite).collect(),
            ..aws_lc_rs::default_provider()
        })
    }

    /// TLS 1.2 has no post-quantum group, so it is on only beside a classical one.
    pub(crate) fn versions(&self) -> &'static [&'static SupportedProtocolVersion] {
        static TLS13: [&SupportedProtocolVersion; 1] = [&rustls::version::TLS13];
        let classical = self.post_quantum == PostQuantum::Prefer
            && self.groups.iter().any(|group| !group.is_post_quantum());
        if classical { rustls::ALL_VERSIONS } else { &TLS13 }
    }
}

fn has_aes_instructions() -> bool {
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    return std::arch::is_x86_feature_detected!("aes");
    #[cfg(target_arch = "aarch64")]
    return std::arch::is_aarch64_feature_detected!("aes");
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64", target_arch = "aarch64")))]
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cipher_order_follows_the_cpu() {
        for (has_aes, first) in
            [(true, "TLS_AES_128_GCM_SHA256"), (false, "TLS_CHACHA20_POLY1305_SHA256")]
        {
            let policy = Policy::for_cpu(PostQuantum::Prefer, None, None, has_aes).unwrap();
            assert_eq!((policy.suites[0].name, policy.own_suite_order), (first, !has_aes));
        }
    }
}
