//! Leaves a chain that the client already has out of the handshake. This is our own convention.
//!
//! The client adds an ALPN token with the start of the chain's hash. If that is the chain which the
//! server would send, it sends the whole hash in its place. The client puts its copy back, and
//! verifies as always.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use data_encoding::HEXLOWER;
use parking_lot::Mutex;
use pqdns_crypto::Digest;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use rustls::{ClientConfig, DigitallySignedStruct, DistinguishedName, Error, SignatureScheme};

const TOKEN_PREFIX: &str = "ebox/";
const TOKEN_HASH_LEN: usize = 8;

/// The certificates that a client expects of a server, from the server's own up.
#[derive(Clone, Debug)]
pub struct KnownChain {
    certificates: Arc<[CertificateDer<'static>]>,
    hash: Vec<u8>,
}

impl KnownChain {
    /// The chain need not be trusted, nor even be the server's.
    pub fn new(certificates: Vec<CertificateDer<'static>>) -> Self {
        Self { hash: hash(&certificates), certificates: certificates.into() }
    }

    /// Its certificates.
    pub fn certificates(&self) -> &[CertificateDer<'static>] {
        &self.certificates
    }

    /// The ALPN token that offers it.
    pub fn token(&self) -> String {
        token(&self.hash)
    }

    /// Lets the servers that `config` reaches leave this chain out. `verifier` replaces the
    /// configuration's own, and judges the chain whichever way it came.
    ///
    /// `config` must name a real ALPN protocol, or nothing is offered. Where the chain was left
    /// out, `peer_certificates` shows its 32-byte hash.
    pub fn offer(&self, config: &mut ClientConfig, verifier: Arc<dyn ServerCertVerifier>) {
        let restorer = Restorer::around(verifier);
        restorer.offer(self, config);
        config.dangerous().set_certificate_verifier(restorer);
    }
}

/// Wraps a server's certificate resolver. Clients that offer no chain, or another, see no change.
#[derive(Debug)]
pub struct OmitKnownChain(pub Arc<dyn ResolvesServerCert>);

impl ResolvesServerCert for OmitKnownChain {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let offered = offered_token(&hello).map(<[u8]>::to_vec);
        let certified = self.0.resolve(hello)?;
        Some(match stand_in(&certified, offered.as_deref()) {
            Some(hash) => {
                Arc::new(CertifiedKey { cert: vec![hash.into()], ..(*certified).clone() })
            }
            None => certified,
        })
    }

    fn only_raw_public_keys(&self) -> bool {
        self.0.only_raw_public_keys()
    }
}

pub(crate) fn offered_token<'a>(hello: &ClientHello<'a>) -> Option<&'a [u8]> {
    hello.alpn()?.find(|protocol| protocol.starts_with(TOKEN_PREFIX.as_bytes()))
}

/// What to send in place of the chain, if it is the one that was offered.
pub(crate) fn stand_in(certified: &CertifiedKey, offered: Option<&[u8]>) -> Option<Vec<u8>> {
    let offered = offered?;
    let hash = hash(&certified.cert);
    (token(&hash).as_bytes() == offered).then_some(hash)
}

fn hash(certificates: &[CertificateDer]) -> Vec<u8> {
    Digest::Sha256
        .of(&certificates.iter().map(|der| &der[..]).collect::<Vec<_>>())
        .as_ref()
        .to_vec()
}

fn token(hash: &[u8]) -> String {
    format!("{TOKEN_PREFIX}{}", HEXLOWER.encode(&hash[..TOKEN_HASH_LEN]))
}

/// Puts the chain back before another verifier sees it. The chain can be changed, since rustls
/// resumes a session only under the verifier that began it.
#[derive(Debug)]
pub(crate) struct Restorer {
    inner: Arc<dyn ServerCertVerifier>,
    known: Mutex<Option<KnownChain>>,
    was_used: AtomicBool,
}

impl Restorer {
    pub(crate) fn around(inner: Arc<dyn ServerCertVerifier>) -> Arc<Self> {
        Arc::new(Self { inner, known: Mutex::default(), was_used: AtomicBool::default() })
    }

    pub(crate) fn offer(&self, chain: &KnownChain, config: &mut ClientConfig) {
        config.alpn_protocols.retain(|protocol| !protocol.starts_with(TOKEN_PREFIX.as_bytes()));
        // Alone, the token would make a server refuse us for having no protocol in common.
        if !config.alpn_protocols.is_empty() && !chain.certificates.is_empty() {
            config.alpn_protocols.push(chain.token().into());
            *self.known.lock() = Some(chain.clone());
        }
    }

    /// Whether the latest full handshake left the chain out.
    pub(crate) fn was_used(&self) -> bool {
        self.was_used.load(Relaxed)
    }

    fn chain_for(&self, sent: &CertificateDer) -> Option<KnownChain> {
        self.known.lock().clone().filter(|chain| chain.hash == sent[..])
    }

    fn leaf<'a>(&self, sent: &'a CertificateDer<'a>) -> Cow<'a, CertificateDer<'a>> {
        self.chain_for(sent)
            .map_or(Cow::Borrowed(sent), |chain| Cow::Owned(chain.certificates[0].clone()))
    }
}

impl ServerCertVerifier for Restorer {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let chain = self.chain_for(leaf);
        self.was_used.store(chain.is_some(), Relaxed);
        let restored = chain.as_ref().and_then(|chain| chain.certificates.split_first());
        let (leaf, intermediates) = restored.unwrap_or((leaf, intermediates));
        self.inner.verify_server_cert(leaf, intermediates, name, ocsp, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.inner.verify_tls12_signature(message, &self.leaf(leaf), signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.inner.verify_tls13_signature(message, &self.leaf(leaf), signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.inner.supported_verify_schemes()
    }

    fn requires_raw_public_keys(&self) -> bool {
        self.inner.requires_raw_public_keys()
    }

    fn root_hint_subjects(&self) -> Option<&[DistinguishedName]> {
        self.inner.root_hint_subjects()
    }
}
