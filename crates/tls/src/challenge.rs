//! Proves to an ACME server that a name leads here (TLS-ALPN-01, RFC 8737).

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use rcgen::{CertificateParams, CustomExtension, KeyPair};
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs::{default_provider, sign::any_ecdsa_type};
use rustls::pki_types::PrivateKeyDer;
use rustls::server::ClientHello;
use rustls::sign::{CertifiedKey, SingleCertAndKey};

use crate::TlsError;

const PROTOCOL: &[u8] = b"acme-tls/1";

/// Those that wait for their validation, by name.
#[derive(Clone, Debug, Default)]
pub(crate) struct Challenges(Arc<Mutex<HashMap<String, Arc<ServerConfig>>>>);

/// It is answered until this is dropped.
pub struct Challenge {
    all: Challenges,
    name: String,
}

impl Challenges {
    pub(crate) fn add(&self, name: &str, digest: &[u8; 32]) -> Result<Challenge, TlsError> {
        let key = KeyPair::generate()?;
        let mut params = CertificateParams::new([name.to_owned()])?;
        params.custom_extensions.push(CustomExtension::new_acme_identifier(digest));
        let chain = vec![params.self_signed(&key)?.into()];
        let key = any_ecdsa_type(&PrivateKeyDer::Pkcs8(key.serialize_der().into()))?;
        // No query follows, so the listeners' policy need not keep the ACME server out.
        let mut config = ServerConfig::builder_with_provider(default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(CertifiedKey::new(chain, key))));
        config.alpn_protocols = vec![PROTOCOL.into()];
        self.0.lock().insert(name.into(), Arc::new(config));
        Ok(Challenge { all: self.clone(), name: name.into() })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }

    pub(crate) fn config_for(&self, hello: &ClientHello) -> Option<Arc<ServerConfig>> {
        if !hello.alpn()?.eq([PROTOCOL]) {
            return None;
        }
        self.0.lock().get(hello.server_name()?).cloned()
    }
}

impl Drop for Challenge {
    fn drop(&mut self) {
        self.all.0.lock().remove(&self.name);
    }
}
