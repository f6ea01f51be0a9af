//! Private keys of the algorithms that rustls lacks.

use std::sync::Arc;

use pqdns_crypto::{Scheme, SchemeKey};
use rustls::crypto::aws_lc_rs::sign::any_supported_type;
use rustls::pki_types::{PrivateKeyDer, SubjectPublicKeyInfoDer};
use rustls::sign::{Signer, SigningKey};
use rustls::{Error, SignatureAlgorithm, SignatureScheme};

use crate::{FileFault, KeyAlgorithm, der};

/// That of ML-DSA-87.
const LONGEST_BUILT_IN_SIGNATURE: usize = 4627;

const PKCS8_VERSION: [u8; 3] = [2, 1, 0];

#[derive(Clone, Debug)]
pub(crate) struct AddedKey {
    pub(crate) scheme: &'static Scheme,
    pub(crate) pair: Arc<SchemeKey>,
}

/// Reads a key of any algorithm, and tells about how long its signatures can be. `public_lens` are
/// the lengths that its public half may have.
pub(crate) fn load(
    key: &PrivateKeyDer,
    public_lens: &[usize],
) -> Result<(Arc<dyn SigningKey>, usize), FileFault> {
    let fields = der::read_sequence(key.secret_der()).unwrap_or_default();
    let scheme =
        fields.get(1).and_then(|field| Scheme::by_oid(&der::read_algorithm(field)?)).transpose()?;
    let Some(scheme) = scheme.filter(|&scheme| KeyAlgorithm(scheme).built_in().is_none()) else {
        return Ok((
            any_supported_type(key).map_err(|_| FileFault::BadKey)?,
            LONGEST_BUILT_IN_SIGNATURE,
        ));
    };
    let restore = || {
        let bytes = der::read_octets(fields.get(2)?)?;
        if is_slh_dsa(scheme) {
            return scheme.restore(&bytes[bytes.len() / 2..], &bytes);
        }
        let both = der::read_octets(&bytes)?;
        let mut halves = public_lens
            .iter()
            .filter_map(|&len| both.split_at_checked(both.len().checked_sub(len)?));
        halves.find_map(|(private, public)| scheme.restore(public, private))
    };
    let (pair, signature_len) = restore().ok_or(FileFault::BadKey)?;
    Ok((Arc::new(AddedKey { scheme, pair: Arc::new(pair) }), signature_len))
}

/// Its private key ends in its public one, and stands bare in PKCS #8 (RFC 9909). The others have
/// both halves in an inner OCTET STRING, as Open Quantum Safe keeps Falcon's.
fn is_slh_dsa(scheme: &Scheme) -> bool {
    scheme.name().starts_with("slh-dsa")
}

impl AddedKey {
    pub(crate) fn identifier(&self) -> Vec<u8> {
        der::sequence(&[der::oid(self.scheme.oid)])
    }

    pub(crate) fn public_key_info(&self) -> Vec<u8> {
        der::sequence(&[self.identifier(), der::bits(self.pair.public())])
    }

    pub(crate) fn to_pkcs8(&self) -> Vec<u8> {
        let key = match is_slh_dsa(self.scheme) {
            true => self.pair.private().to_vec(),
            false => der::octets(&[self.pair.private(), self.pair.public()].concat()),
        };
        der::sequence(&[PKCS8_VERSION.into(), self.identifier(), der::octets(&key)])
    }
}

impl SigningKey for AddedKey {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        offered.contains(&Signer::scheme(self)).then(|| Box::new(self.clone()) as _)
    }

    fn public_key(&self) -> Option<SubjectPublicKeyInfoDer<'_>> {
        Some(self.public_key_info().into())
    }

    /// No suite of TLS 1.2 has it.
    fn algorithm(&self) -> SignatureAlgorithm {
        SignatureAlgorithm::Unknown(0)
    }
}

impl Signer for AddedKey {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, Error> {
        self.pair.sign(message).map_err(|error| Error::General(error.to_string()))
    }

    fn scheme(&self) -> SignatureScheme {
        self.scheme.code.into()
    }
}
