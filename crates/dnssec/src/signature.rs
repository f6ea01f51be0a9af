//! Checks one RRset against a zone's keys (RFC 4035 section 5.3).

use std::sync::Arc;

use pqdns_crypto::{Algorithm, PublicKey};
use pqdns_wire::{Name, Question, Rdata, RrSet, RrType};

use crate::keys::{Key, ZoneKeys};
use crate::records::{PRIVATE_OID, RrsigHead, signed_labels};
use crate::{Bogus, Cause, Source};

/// A signer's clock may be ahead of ours, by as much as a mistaken time zone. A signature may start
/// this much later than now: a tenth of its life, within these bounds. Its end has no such grace.
const MIN_INCEPTION_GRACE: i32 = 3_600;
const MAX_INCEPTION_GRACE: i32 = 86_400;

/// One signature to verify. It owns its inputs, so it can run on another thread.
#[derive(Debug)]
pub struct SignatureCheck {
    zone: Name,
    key: Arc<PublicKey>,
    message: Vec<u8>,
    rrsig: Rdata,
    signature_len: usize,
}

impl SignatureCheck {
    /// The zone whose key it is.
    pub fn zone(&self) -> &Name {
        &self.zone
    }

    /// The algorithm that it will run.
    pub fn algorithm(&self) -> &'static Algorithm {
        self.key.algorithm()
    }

    /// Whether the signature is good.
    pub fn run(&self) -> bool {
        self.key.verify(&self.message, &self.rrsig[self.rrsig.len() - self.signature_len..])
    }
}

/// What a good signature says about its set.
pub(crate) struct Signed {
    /// The longest that the set may be kept (RFC 4035 section 5.3.3).
    pub(crate) ttl: u32,
    /// Set if the records were expanded from a wildcard, which then needs a proof.
    pub(crate) wildcard_parent: Option<Name>,
}

impl ZoneKeys {
    /// Passes if any one signature is good (RFC 6840 section 5.4).
    pub(crate) async fn verify(&self, set: &RrSet, source: &impl Source) -> Result<Signed, Bogus> {
        let bogus = |cause| self.bogus(&Question::new(set.owner.clone(), set.rtype), cause);
        let mut cause = Cause::Unsigned;
        for rrsig in &set.signatures {
            let Some((head, field)) = RrsigHead::parse(rrsig) else { continue };
            let keys = self.candidates(head.key_tag, head.algorithm);
            if keys.is_empty() {
                cause = cause.max(if head.signer == self.zone {
                    Cause::UnknownKey
                } else {
                    Cause::MisplacedSignature
                });
            }
            for key in keys {
                let (signed, algorithm, signature) =
                    match self.admit(set, &head, field, key, source) {
                        Ok(admitted) => admitted,
                        Err(refusal) => {
                            cause = cause.max(refusal);
                            continue;
                        }
                    };
                source.effort().begin_check(algorithm.cost()).map_err(bogus)?;
                if let Some(key) = key.public() {
                    let message = head.signed_message(set);
                    let signature_len = signature.len();
                    let zone = self.zone.clone();
                    let rrsig = rrsig.clone();
                    let check = SignatureCheck { zone, key, message, rrsig, signature_len };
                    if source.verify(check).await.ok_or_else(|| bogus(Cause::Busy))? {
                        source.effort().check_passed(algorithm.cost());
                        return Ok(signed);
                    }
                }
                cause = cause.max(Cause::BadSignature(algorithm.name()));
            }
        }
        Err(bogus(cause))
    }

    /// Everything that can be checked without cryptography.
    fn admit<'a>(
        &self,
        set: &RrSet,
        head: &RrsigHead,
        field: &'a [u8],
        key: &Key,
        source: &impl Source,
    ) -> Result<(Signed, &'static Algorithm, &'a [u8]), Cause> {
        let wildcard_parent = head.wildcard_parent(&set.owner);
        let never_expanded = [RrType::SOA, RrType::DS, RrType::DNSKEY, RrType::NSEC, RrType::NSEC3];
        if head.signer != self.zone
            || !set.owner.is_within(&self.zone)
            || !(signed_labels(&self.zone)..=signed_labels(&set.owner)).contains(&head.labels)
            || wildcard_parent.is_some() && never_expanded.contains(&set.rtype)
        {
            return Err(Cause::MisplacedSignature);
        }
        let algorithm = key.algorithm().ok_or(Cause::UnknownKey)?;
        if self.post_quantum_only && !algorithm.is_post_quantum() {
            return Err(Cause::Downgrade);
        }
        let signature = match head.algorithm {
            PRIVATE_OID => {
                Algorithm::split_oid(field)
                    .filter(|&(named, _)| named == algorithm)
                    .ok_or(Cause::UnknownKey)?
                    .1
            }
            _ => field,
        };
        // The times wrap every 136 years (RFC 4034 section 3.1.5).
        let now = source.unix_time();
        let life = head.expiration.wrapping_sub(head.inception).cast_signed();
        let grace = (life / 10).clamp(MIN_INCEPTION_GRACE, MAX_INCEPTION_GRACE);
        if head.inception.wrapping_sub(now).cast_signed() > grace && !source.clock_may_be_behind() {
            return Err(Cause::NotYetValid);
        }
        let remaining = u32::try_from(head.expiration.wrapping_sub(now).cast_signed())
            .map_err(|_| Cause::Expired)?;
        Ok((
            Signed { ttl: set.ttl.min(head.original_ttl).min(remaining), wildcard_parent },
            algorithm,
            signature,
        ))
    }

    pub(crate) fn bogus(&self, subject: &Question, cause: Cause) -> Bogus {
        Bogus { zone: self.zone.clone(), subject: subject.clone(), cause }
    }
}
