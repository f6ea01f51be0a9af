//! The secret of a fleet, and the sealing of what its members put in the store.

use std::fmt;

use aws_lc_rs::aead::{AES_256_GCM_SIV, Aad, LessSafeKey, NONCE_LEN, Nonce};
use aws_lc_rs::{hkdf, hmac};
use data_encoding::{BASE64URL_NOPAD, HEXLOWER};

/// Starts every key of the store, and salts every derived key. Versions that write different
/// formats can therefore share a store, and never see each other's entries.
const FORMAT: &str = "pqdns:1:";

/// What all members of a fleet know. The store never sees it.
pub struct Secret {
    naming: hmac::Key,
    sealing: LessSafeKey,
}

impl Secret {
    /// The least length of a secret.
    pub const MIN_LEN: usize = 32;

    /// `None` if there are too few bytes.
    pub fn new(bytes: &[u8]) -> Option<Self> {
        let root = hkdf::Salt::new(hkdf::HKDF_SHA256, FORMAT.as_bytes()).extract(bytes);
        let naming = root.expand(&[b"naming"], hmac::HMAC_SHA256).ok()?.into();
        let sealing = LessSafeKey::new(root.expand(&[b"sealing"], &AES_256_GCM_SIV).ok()?.into());
        (bytes.len() >= Self::MIN_LEN).then_some(Self { naming, sealing })
    }

    /// Bytes that all members agree on, and that tell nothing of the secret or of other purposes.
    pub fn derive(&self, purpose: &str) -> [u8; 16] {
        let tag = hmac::sign(&self.naming, &[b"derived\0", purpose.as_bytes()].concat());
        std::array::from_fn(|index| tag.as_ref()[index])
    }

    /// The key under which the store holds `subject`, which it cannot work out from it.
    pub(crate) fn place_of(&self, subject: &[u8]) -> String {
        let tag = hmac::sign(&self.naming, &[b"place\0", subject].concat());
        FORMAT.to_owned() + &BASE64URL_NOPAD.encode(tag.as_ref())
    }

    /// Encrypts `contents` so that they open only at `place`.
    pub(crate) fn seal(&self, place: &str, mut contents: Vec<u8>) -> Option<Vec<u8>> {
        // A fleet writes more than plain GCM allows under random nonces; GCM-SIV survives a repeat.
        let mut nonce = [0; NONCE_LEN];
        aws_lc_rs::rand::fill(&mut nonce).ok()?;
        let unique = Nonce::assume_unique_for_key(nonce);
        self.sealing.seal_in_place_append_tag(unique, Aad::from(place), &mut contents).ok()?;
        contents.extend(nonce);
        Some(contents)
    }

    pub(crate) fn open(&self, place: &str, mut sealed: Vec<u8>) -> Option<Vec<u8>> {
        let (contents, &mut nonce) = sealed.split_last_chunk_mut()?;
        let nonce = Nonce::assume_unique_for_key(nonce);
        let len = self.sealing.open_in_place(nonce, Aad::from(place), contents).ok()?.len();
        sealed.truncate(len);
        Some(sealed)
    }
}

/// Shows a fingerprint, by which two secrets can be told apart.
impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&HEXLOWER.encode(&self.derive("fingerprint")[..4]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_opens_only_whole_at_its_place_and_with_its_secret() {
        let [secret, other] = [1, 2].map(|byte| Secret::new(&[byte; 32]).unwrap());
        let place = secret.place_of(b"a");
        let sealed = secret.seal(&place, b"contents".into()).unwrap();
        assert_eq!(secret.open(&place, sealed.clone()).unwrap(), b"contents");
        assert_eq!(secret.open(&secret.place_of(b"b"), sealed.clone()), None);
        assert_eq!(other.open(&place, sealed.clone()), None);
        assert_ne!(other.place_of(b"a"), place);
        for index in 0..sealed.len() {
            let mut altered = sealed.clone();
            altered[index] ^= 1;
            assert_eq!(secret.open(&place, altered), None);
            assert_eq!(secret.open(&place, sealed[..index].into()), None);
        }
    }
}
