//! A public key, known by its hash (RFC 7858 section 4.2).

use std::fmt;
use std::str::FromStr;

use data_encoding::BASE64;
use pqdns_crypto::Digest;

/// The SHA-256 of a SubjectPublicKeyInfo. It is written in base64.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyPin(Vec<u8>);

/// Text that is not a [`KeyPin`].
#[derive(Debug, thiserror::Error)]
#[error("a pin is 44 characters of base64, as `pqdns cert inspect` prints it")]
#[non_exhaustive]
pub struct BadPin;

impl KeyPin {
    pub(crate) fn of(public_key_info: &[u8]) -> Self {
        Self(Digest::Sha256.of(&[public_key_info]).as_ref().to_vec())
    }
}

impl FromStr for KeyPin {
    type Err = BadPin;

    /// Also as curl writes it.
    fn from_str(text: &str) -> Result<Self, BadPin> {
        let hash = BASE64.decode(text.trim_start_matches("sha256//").as_bytes()).ok();
        hash.filter(|hash| hash.len() == Digest::Sha256.output_len()).map(Self).ok_or(BadPin)
    }
}

impl fmt::Display for KeyPin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&BASE64.encode(&self.0))
    }
}
