//! The groups, cipher suites and signature schemes, under IANA's names.

use rustls::crypto::SupportedKxGroup;
use rustls::crypto::aws_lc_rs::{cipher_suite as suite, kx_group};
use rustls::{CipherSuite, NamedGroup, SignatureScheme, SupportedCipherSuite};

const OTHER: &str = "other";

/// A key exchange group.
#[derive(Clone, Copy, Debug)]
pub struct Group {
    /// Its name in the configuration and in metrics.
    pub name: &'static str,
    /// Whether recorded traffic is safe from a quantum computer.
    pub post_quantum: bool,
    pub(crate) exchange: &'static dyn SupportedKxGroup,
}

/// Every group, in the default order. rustls's own `post_quantum_secure` misses one of these.
pub fn groups() -> [Group; 8] {
    [
        ("X25519MLKEM768", true, kx_group::X25519MLKEM768),
        ("SecP256r1MLKEM768", true, kx_group::SECP256R1MLKEM768),
        ("SecP384r1MLKEM1024", true, kx_group::SECP384R1MLKEM1024),
        ("MLKEM768", true, kx_group::MLKEM768),
        ("MLKEM1024", true, kx_group::MLKEM1024),
        ("X25519", false, kx_group::X25519),
        ("secp256r1", false, kx_group::SECP256R1),
        ("secp384r1", false, kx_group::SECP384R1),
    ]
    .map(|(name, post_quantum, exchange)| Group { name, post_quantum, exchange })
}

/// Whether `group` is one of the post-quantum ones.
pub fn is_post_quantum(group: Option<NamedGroup>) -> bool {
    groups().iter().any(|known| known.post_quantum && Some(known.exchange.name()) == group)
}

/// A cipher suite.
#[derive(Clone, Copy, Debug)]
pub struct Suite {
    /// Its name in the configuration and in metrics.
    pub name: &'static str,
    pub(crate) suite: SupportedCipherSuite,
}

/// Every suite, in the order for a CPU with AES instructions.
pub(crate) fn suites() -> [Suite; 9] {
    [
        ("TLS_AES_128_GCM_SHA256", suite::TLS13_AES_128_GCM_SHA256),
        ("TLS_AES_256_GCM_SHA384", suite::TLS13_AES_256_GCM_SHA384),
        ("TLS_CHACHA20_POLY1305_SHA256", suite::TLS13_CHACHA20_POLY1305_SHA256),
        ("TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256", suite::TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256),
        ("TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384", suite::TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384),
        (
            "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256",
            suite::TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256,
        ),
        ("TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256", suite::TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256),
        ("TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384", suite::TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384),
        (
            "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256",
            suite::TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256,
        ),
    ]
    .map(|(name, suite)| Suite { name, suite })
}

impl std::str::FromStr for Group {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        find(text, "key exchange group", &groups(), |group| group.name)
    }
}

impl std::str::FromStr for Suite {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        find(text, "cipher suite", &suites(), |suite| suite.name)
    }
}

pub(crate) fn find<T: Copy>(
    text: &str,
    kind: &str,
    all: &[T],
    name: fn(&T) -> &'static str,
) -> Result<T, String> {
    all.iter().find(|item| name(item).eq_ignore_ascii_case(text)).copied().ok_or_else(|| {
        format!(
            "{text:?} is not a {kind}; the names are {}",
            all.iter().map(name).collect::<Vec<_>>().join(", ")
        )
    })
}

/// The name of a negotiated group.
pub fn group_name(group: Option<NamedGroup>) -> &'static str {
    // Only a resumed TLS 1.2 session has no key exchange.
    let name = |group| {
        groups()
            .iter()
            .find(|known| known.exchange.name() == group)
            .map_or(OTHER, |known| known.name)
    };
    group.map_or("none", name)
}

/// The name of a negotiated suite.
pub fn suite_name(suite: Option<CipherSuite>) -> &'static str {
    suites()
        .iter()
        .find(|known| Some(known.suite.suite()) == suite)
        .map_or(OTHER, |known| known.name)
}

/// The name of the scheme that a server signed with, if it signed.
pub fn scheme_name(scheme: Option<SignatureScheme>) -> &'static str {
    match scheme {
        None => "none",
        Some(SignatureScheme::ML_DSA_44) => "mldsa44",
        Some(SignatureScheme::ML_DSA_65) => "mldsa65",
        Some(SignatureScheme::ML_DSA_87) => "mldsa87",
        Some(SignatureScheme::ED25519) => "ed25519",
        Some(SignatureScheme::ECDSA_NISTP256_SHA256) => "ecdsa_secp256r1_sha256",
        Some(SignatureScheme::ECDSA_NISTP384_SHA384) => "ecdsa_secp384r1_sha384",
        Some(SignatureScheme::ECDSA_NISTP521_SHA512) => "ecdsa_secp521r1_sha512",
        Some(SignatureScheme::RSA_PSS_SHA256) => "rsa_pss_rsae_sha256",
        Some(SignatureScheme::RSA_PSS_SHA384) => "rsa_pss_rsae_sha384",
        Some(SignatureScheme::RSA_PSS_SHA512) => "rsa_pss_rsae_sha512",
        Some(SignatureScheme::RSA_PKCS1_SHA256) => "rsa_pkcs1_sha256",
        Some(SignatureScheme::RSA_PKCS1_SHA384) => "rsa_pkcs1_sha384",
        Some(SignatureScheme::RSA_PKCS1_SHA512) => "rsa_pkcs1_sha512",
        Some(_) => OTHER,
    }
}
