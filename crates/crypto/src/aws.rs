//! ECDSA, Ed25519 and ML-DSA, from aws-lc.

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{
    self as lc, EcdsaKeyPair, EcdsaSigningAlgorithm, Ed25519KeyPair, KeyPair as _, ParsedPublicKey,
    PqdsaKeyPair, PqdsaSigningAlgorithm, VerificationAlgorithm,
};

use crate::{Backend, KeyPair, Verify};

pub(crate) const P256: Backend = Backend {
    parse: |key| parse_ecdsa(&lc::ECDSA_P256_SHA256_FIXED, 64, key),
    generate: || generate_ecdsa(&lc::ECDSA_P256_SHA256_FIXED_SIGNING),
};

pub(crate) const P384: Backend = Backend {
    parse: |key| parse_ecdsa(&lc::ECDSA_P384_SHA384_FIXED, 96, key),
    generate: || generate_ecdsa(&lc::ECDSA_P384_SHA384_FIXED_SIGNING),
};

pub(crate) const ED25519: Backend =
    Backend { parse: |key| parse(&lc::ED25519, 32, key), generate: generate_ed25519 };

pub(crate) const ML_DSA_44: Backend = Backend {
    parse: |key| parse(&lc::ML_DSA_44, 1312, key),
    generate: || generate_ml_dsa(&lc::ML_DSA_44_SIGNING),
};

pub(crate) const ML_DSA_65: Backend = Backend {
    parse: |key| parse(&lc::ML_DSA_65, 1952, key),
    generate: || generate_ml_dsa(&lc::ML_DSA_65_SIGNING),
};

pub(crate) const ML_DSA_87: Backend = Backend {
    parse: |key| parse(&lc::ML_DSA_87, 2592, key),
    generate: || generate_ml_dsa(&lc::ML_DSA_87_SIGNING),
};

/// The length is checked here because the library also takes DER, which DNSSEC does not.
fn parse(algorithm: &'static dyn VerificationAlgorithm, len: usize, key: &[u8]) -> Option<Verify> {
    if key.len() != len {
        return None;
    }
    ParsedPublicKey::new(algorithm, key).ok().map(verifier)
}

pub(crate) fn verifier(key: ParsedPublicKey) -> Verify {
    Box::new(move |message, signature| key.verify_sig(message, signature).is_ok())
}

/// DNSSEC leaves out the byte that marks a point as uncompressed (RFC 6605 section 4).
fn parse_ecdsa(
    algorithm: &'static dyn VerificationAlgorithm,
    len: usize,
    key: &[u8],
) -> Option<Verify> {
    parse(algorithm, 1 + len, &[&[4], key].concat())
}

fn generate_ecdsa(algorithm: &'static EcdsaSigningAlgorithm) -> Option<KeyPair> {
    let pair = EcdsaKeyPair::generate(algorithm).ok()?;
    let public = pair.public_key().as_ref()[1..].to_vec();
    let sign = move |message: &[u8]| {
        Some(pair.sign(&SystemRandom::new(), message).ok()?.as_ref().to_vec())
    };
    Some(KeyPair { public, sign: Box::new(sign) })
}

fn generate_ed25519() -> Option<KeyPair> {
    let pair = Ed25519KeyPair::generate().ok()?;
    let public = pair.public_key().as_ref().to_vec();
    Some(KeyPair {
        public,
        sign: Box::new(move |message| Some(pair.sign(message).as_ref().to_vec())),
    })
}

fn generate_ml_dsa(algorithm: &'static PqdsaSigningAlgorithm) -> Option<KeyPair> {
    let pair = PqdsaKeyPair::generate(algorithm).ok()?;
    let public = pair.public_key().as_ref().to_vec();
    let sign = move |message: &[u8]| {
        let mut signature = vec![0; algorithm.signature_len()];
        pair.sign(message, &mut signature).ok().map(|_| signature)
    };
    Some(KeyPair { public, sign: Box::new(sign) })
}
