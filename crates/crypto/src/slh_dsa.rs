//! SLH-DSA (FIPS 205), with an empty context.

use ::slh_dsa::{ParameterSet, Signature, SigningKey, VerifyingKey};

use crate::{Backend, Material, Sign, Verify};

pub(crate) const fn backend<P: ParameterSet + 'static>() -> Backend
where
    SigningKey<P>: Send + Sync,
    VerifyingKey<P>: Send + Sync,
{
    Backend {
        parse: |key| -> Option<Verify> {
            let key = VerifyingKey::<P>::try_from(key).ok()?;
            Some(Box::new(move |message, signature| {
                Signature::<P>::try_from(signature).is_ok_and(|signature| {
                    key.try_verify_with_context(message, &[], &signature).is_ok()
                })
            }))
        },
        generate: || {
            let key = SigningKey::<P>::new(&mut rand::rng());
            Some(Material::new(&AsRef::<VerifyingKey<P>>::as_ref(&key).to_vec(), &key.to_vec()))
        },
        load: |key| -> Option<Sign> {
            let key = SigningKey::<P>::try_from(key.secret()).ok()?;
            Some(Box::new(move |message| {
                Some(key.try_sign_with_context(message, &[], None).ok()?.to_vec())
            }))
        },
    }
}
