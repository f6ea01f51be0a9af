//! The hashes of DS, NSEC3 and ZONEMD records, and the HMACs of TSIG.

use aws_lc_rs::{digest as lc, hmac};

/// A hash function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "standard names")]
pub enum Digest {
    Sha1,
    Sha256,
    Sha384,
    Sha512,
}

impl Digest {
    /// The hash of `parts`, one after the other.
    pub fn of(self, parts: &[&[u8]]) -> impl AsRef<[u8]> + use<> {
        self.finish(parts.iter())
    }

    /// The same, for parts that are not all at hand together.
    pub fn of_each(self, parts: impl Iterator<Item = impl AsRef<[u8]>>) -> Vec<u8> {
        self.finish(parts).as_ref().to_vec()
    }

    fn finish(self, parts: impl Iterator<Item = impl AsRef<[u8]>>) -> lc::Digest {
        let mut context = lc::Context::new(self.algorithm());
        parts.for_each(|part| context.update(part.as_ref()));
        context.finish()
    }

    /// The HMAC of `message`.
    pub fn mac(self, key: &[u8], message: &[u8]) -> impl AsRef<[u8]> + use<> {
        hmac::sign(&self.mac_key(key), message)
    }

    /// Whether `mac` is that, in a time that tells nothing of it.
    pub fn is_mac(self, mac: &[u8], key: &[u8], message: &[u8]) -> bool {
        hmac::verify(&self.mac_key(key), message, mac).is_ok()
    }

    fn mac_key(self, key: &[u8]) -> hmac::Key {
        let algorithm = match self {
            Self::Sha1 => hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY,
            Self::Sha256 => hmac::HMAC_SHA256,
            Self::Sha384 => hmac::HMAC_SHA384,
            Self::Sha512 => hmac::HMAC_SHA512,
        };
        hmac::Key::new(algorithm, key)
    }

    /// The length of a hash in bytes.
    pub fn output_len(self) -> usize {
        self.algorithm().output_len()
    }

    fn algorithm(self) -> &'static lc::Algorithm {
        match self {
            Self::Sha1 => &lc::SHA1_FOR_LEGACY_USE_ONLY,
            Self::Sha256 => &lc::SHA256,
            Self::Sha384 => &lc::SHA384,
            Self::Sha512 => &lc::SHA512,
        }
    }
}
