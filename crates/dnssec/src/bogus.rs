//! Why data is not secure.

use pqdns_wire::{Name, Question};

/// Data that should be secure and is not.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("zone {zone}: {subject}: {cause}")]
pub struct Bogus {
    /// The zone whose keys should vouch for the data.
    pub zone: Name,
    /// The records or the denial at fault.
    pub subject: Question,
    /// What is wrong.
    pub cause: Cause,
}

/// What makes data bogus. Where several signatures fail, the cause latest in this list is reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum Cause {
    #[error("the zone is signed, but this has no signature")]
    Unsigned,
    #[error("the signature names the wrong signer or label count")]
    MisplacedSignature,
    #[error("no trusted key has the signature's tag and algorithm")]
    UnknownKey,
    #[error(
        "downgrade refused: the zone has a post-quantum DS, but this has no post-quantum signature"
    )]
    Downgrade,
    #[error("the signature is not valid yet")]
    NotYetValid,
    #[error("the signature has expired")]
    Expired,
    #[error("the {0} signature does not verify")]
    BadSignature(&'static str),
    #[error("no key matches the DS records or the trust anchor")]
    NoMatchingKey,
    #[error("no NSEC or NSEC3 record proves the denial")]
    UnprovenDenial,
    #[error("no NSEC or NSEC3 record proves that the wildcard applies")]
    UnprovenWildcard,
    #[error("validation needs too many signature checks")]
    TooManyChecks,
    #[error("validation needs too many hashes")]
    TooManyHashes,
    #[error("not validated: too many slow signatures are waiting to be checked")]
    Busy,
}

/// Why signed data is treated as insecure.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum Remark {
    #[error("zone {0}: not validated: no DS has a supported algorithm")]
    UnsupportedAlgorithm(Name),
    #[error("zone {0}: not validated: no DS has a supported digest")]
    UnsupportedDigest(Name),
    #[error("zone {0}: not validated: NSEC3 has more than {max} iterations", max = crate::nsec3::MAX_ITERATIONS)]
    TooManyIterations(Name),
}
