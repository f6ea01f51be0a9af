//! Ed448 (RFC 8080), which aws-lc lacks.

use ed448_goldilocks::{Signature, SigningKey, VerifyingKey};
use rand::Rng;

use crate::{Backend, Material, Sign, Verify};

pub(crate) const BACKEND: Backend = Backend { parse, generate, load };

fn parse(key: &[u8]) -> Option<Verify> {
    let key = VerifyingKey::from_bytes(key.try_into().ok()?).ok()?;
    Some(Box::new(move |message, signature| {
        Signature::try_from(signature)
            .is_ok_and(|signature| key.verify_raw(&signature, message).is_ok())
    }))
}

fn generate() -> Option<Material> {
    let mut seed = [0; 57];
    rand::rng().fill_bytes(&mut seed);
    let key = SigningKey::try_from(&seed[..]).ok()?;
    Some(Material::new(&key.verifying_key().to_bytes(), &seed))
}

fn load(key: &Material) -> Option<Sign> {
    let key = SigningKey::try_from(key.secret()).ok()?;
    Some(Box::new(move |message| Some(key.sign_raw(message).to_bytes().to_vec())))
}
