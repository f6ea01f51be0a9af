//! What only liboqs has: the round-3 forms that testbeds still sign with, and long Falcon signatures.

use oqs::sig::{Algorithm, Sig};

use crate::{Backend, Material, Sign, Verify};

macro_rules! backend {
    ($algorithm:ident) => {
        Some(Backend {
            parse: |key| parse(Algorithm::$algorithm, key),
            generate: || generate(Algorithm::$algorithm),
            load: |key| load(Algorithm::$algorithm, key),
        })
    };
}

pub(crate) const SPHINCS_SHA2_128S: Option<Backend> = backend!(SphincsSha2128sSimple);
pub(crate) const DILITHIUM: [Option<Backend>; 3] =
    [backend!(Dilithium2), backend!(Dilithium3), backend!(Dilithium5)];

pub(crate) fn parse_falcon(logn: u32, key: &[u8]) -> Option<Verify> {
    parse(if logn == 9 { Algorithm::Falcon512 } else { Algorithm::Falcon1024 }, key)
}

fn scheme(algorithm: Algorithm) -> Option<Sig> {
    oqs::init();
    Sig::new(algorithm).ok()
}

fn parse(algorithm: Algorithm, key: &[u8]) -> Option<Verify> {
    let scheme = scheme(algorithm)?;
    let key = scheme.public_key_from_bytes(key)?.to_owned();
    Some(Box::new(move |message, signature| {
        let signature = scheme.signature_from_bytes(signature);
        signature.is_some_and(|signature| scheme.verify(message, signature, &key).is_ok())
    }))
}

fn generate(algorithm: Algorithm) -> Option<Material> {
    let (public, private) = scheme(algorithm)?.keypair().ok()?;
    Some(Material::new(public.as_ref(), private.as_ref()))
}

fn load(algorithm: Algorithm, key: &Material) -> Option<Sign> {
    let scheme = scheme(algorithm)?;
    let private = scheme.secret_key_from_bytes(key.secret())?.to_owned();
    Some(Box::new(move |message| Some(scheme.sign(message, &private).ok()?.into_vec())))
}
