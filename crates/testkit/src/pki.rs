//! A server's ML-DSA certificate, the root that it leads to, and its E-Box.

use std::sync::Arc;

use pqdns_ebox::{KnownChain, OmitKnownChain, Packing};
use pqdns_wire::Record;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair, SignatureAlgorithm,
};
use rustls::client::WebPkiServerVerifier;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::crypto::aws_lc_rs::sign::any_supported_type;
use rustls::pki_types::PrivateKeyDer;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, RootCertStore, ServerConfig};

use crate::name;

const PROTOCOL: &[u8] = b"test";

/// A chain and its root.
pub struct Pki {
    /// The chain, without the root, and its key.
    pub certified: CertifiedKey,
    roots: Arc<RootCertStore>,
}

impl Pki {
    /// One ML-DSA-44 certificate for `host`.
    pub fn new(host: &str) -> Self {
        Self::with(host, &rcgen::PKCS_ML_DSA_44, 1)
    }

    /// A chain of `length` certificates.
    pub fn with(host: &str, algorithm: &'static SignatureAlgorithm, length: usize) -> Self {
        let mut chain = Vec::new();
        let mut issuer = None::<Issuer<KeyPair>>;
        for depth in (0..=length).rev() {
            let key = KeyPair::generate_for(algorithm).unwrap();
            let mut params = CertificateParams::new([host.to_owned()]).unwrap();
            params.distinguished_name.push(DnType::CommonName, format!("depth {depth}"));
            if depth > 0 {
                params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
            }
            let certificate = issuer
                .map_or_else(|| params.self_signed(&key), |issuer| params.signed_by(&key, &issuer));
            chain.insert(0, certificate.unwrap().der().clone());
            issuer = Some(Issuer::new(params, key));
        }
        let mut roots = RootCertStore::empty();
        roots.add(chain.pop().unwrap()).unwrap();
        let key = PrivateKeyDer::Pkcs8(issuer.unwrap().key().serialize_der().into());
        Self {
            certified: CertifiedKey::new(chain, any_supported_type(&key).unwrap()),
            roots: Arc::new(roots),
        }
    }

    /// The records of its box.
    pub fn pack(&self, domain: &str, packing: &Packing) -> Vec<Record> {
        pqdns_ebox::pack(&self.certified, &name(domain), packing).unwrap()
    }

    /// A server with this chain, which leaves it out where it can.
    pub fn server(&self) -> ServerConfig {
        let resolver = OmitKnownChain(Arc::new(SingleCertAndKey::from(self.certified.clone())));
        let mut config = ServerConfig::builder_with_provider(default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(resolver));
        config.alpn_protocols = vec![PROTOCOL.into()];
        config
    }

    /// The usual checks, with trust in this root.
    pub fn verifier(&self) -> Arc<WebPkiServerVerifier> {
        WebPkiServerVerifier::builder_with_provider(self.roots.clone(), default_provider().into())
            .build()
            .unwrap()
    }

    /// A client that trusts this root, and offers `known`.
    pub fn client(&self, known: Option<&KnownChain>) -> ClientConfig {
        let verifier = self.verifier();
        let mut config = ClientConfig::builder_with_provider(default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_webpki_verifier(verifier.clone())
            .with_no_client_auth();
        config.alpn_protocols = vec![PROTOCOL.into()];
        known.inspect(|chain| chain.offer(&mut config, verifier));
        config
    }
}
