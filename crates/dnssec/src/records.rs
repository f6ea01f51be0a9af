//! The RDATA of DNSSEC, for the validator and for signers.

use pqdns_crypto::Digest;
use pqdns_wire::{CLASS_IN, Name, RrSet, RrType};

/// The algorithm number under which keys and signatures start with an OID (RFC 4034 A.1.1).
pub const PRIVATE_OID: u8 = 254;

/// An RRSIG, without the signature.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "the fields of RFC 4034 section 3.1")]
pub struct RrsigHead {
    pub covered: RrType,
    pub algorithm: u8,
    pub labels: u8,
    pub original_ttl: u32,
    pub expiration: u32,
    pub inception: u32,
    pub key_tag: u16,
    pub signer: Name,
}

impl RrsigHead {
    /// Splits RDATA into the head and the signature field.
    pub fn parse(rdata: &[u8]) -> Option<(Self, &[u8])> {
        let (fixed, rest) = rdata.split_first_chunk::<18>()?;
        let (signer, signature) = Name::split_from(rest)?;
        let short = |at: usize| u16::from_be_bytes([fixed[at], fixed[at + 1]]);
        let long = |at: usize| u32::from(short(at)) << 16 | u32::from(short(at + 2));
        let head = Self {
            covered: RrType(short(0)),
            algorithm: fixed[2],
            labels: fixed[3],
            original_ttl: long(4),
            expiration: long(8),
            inception: long(12),
            key_tag: short(16),
            signer,
        };
        Some((head, signature))
    }

    /// The RDATA up to the signature field.
    pub fn to_bytes(&self) -> Vec<u8> {
        let times = [self.original_ttl, self.expiration, self.inception].map(u32::to_be_bytes);
        [
            &self.covered.0.to_be_bytes()[..],
            &[self.algorithm, self.labels],
            times.as_flattened(),
            &self.key_tag.to_be_bytes(),
            self.signer.as_wire(),
        ]
        .concat()
    }

    /// The parent of the wildcard that `owner` was expanded from, if it was.
    pub(crate) fn wildcard_parent(&self, owner: &Name) -> Option<Name> {
        (self.labels < signed_labels(owner)).then(|| owner.suffix(self.labels.into()))
    }

    /// The message that is signed (RFC 4034 section 3.1.8.1).
    pub fn signed_message(&self, set: &RrSet) -> Vec<u8> {
        let wildcard = self.wildcard_parent(&set.owner).and_then(|parent| parent.child(b"*").ok());
        let owner = wildcard.as_ref().unwrap_or(&set.owner);
        let mut message = self.to_bytes();
        for rdata in set.canonical_rdata() {
            message.extend_from_slice(owner.as_wire());
            message.extend_from_slice(&set.rtype.0.to_be_bytes());
            message.extend_from_slice(&CLASS_IN.to_be_bytes());
            message.extend_from_slice(&self.original_ttl.to_be_bytes());
            message.extend_from_slice(&(rdata.len() as u16).to_be_bytes());
            message.extend_from_slice(&rdata);
        }
        message
    }
}

/// The Labels field for records that really are at `owner`.
pub fn signed_labels(owner: &Name) -> u8 {
    owner.label_count() as u8 - u8::from(owner.is_wildcard())
}

/// The heads of the RRSIGs over `set`.
pub(crate) fn heads(set: &RrSet) -> impl Iterator<Item = RrsigHead> {
    set.signatures.iter().filter_map(|rdata| Some(RrsigHead::parse(rdata)?.0))
}

/// The seconds until a signature over `sets` expires, or `u32::MAX` if there is none.
pub fn signatures_last<'a>(sets: impl Iterator<Item = &'a RrSet>, now: u32) -> u32 {
    let remaining =
        |head: RrsigHead| head.expiration.wrapping_sub(now).cast_signed().max(0).cast_unsigned();
    sets.flat_map(heads).map(remaining).min().unwrap_or(u32::MAX)
}

/// The key tag of a DNSKEY (RFC 4034 appendix B).
pub fn key_tag(dnskey: &[u8]) -> u16 {
    let word = |pair: &[u8]| u32::from(pair[0]) << 8 | pair.get(1).map_or(0, |&low| u32::from(low));
    let sum = dnskey.chunks(2).map(word).fold(0, u32::wrapping_add);
    sum.wrapping_add(sum >> 16) as u16
}

/// The algorithm number and key field of a DNSKEY that may sign a zone: one with the zone flag and
/// protocol 3 (RFC 4034 section 2.1), and not revoked (RFC 5011 section 2.1).
pub(crate) fn zone_key(dnskey: &[u8]) -> Option<(u8, &[u8])> {
    match dnskey {
        [high, low, 3, algorithm, key @ ..] if high & 0x01 != 0 && low & 0x80 == 0 => {
            Some((*algorithm, key))
        }
        _ => None,
    }
}

/// A DS with a digest type that we support.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ds<'a> {
    pub(crate) key_tag: u16,
    pub(crate) algorithm: u8,
    pub(crate) digest_type: Digest,
    pub(crate) digest: &'a [u8],
}

impl<'a> Ds<'a> {
    pub(crate) fn parse(rdata: &'a [u8]) -> Option<Self> {
        let (&[high, low, algorithm, digest_type], digest) = rdata.split_first_chunk()?;
        let digest_type = match digest_type {
            1 => Digest::Sha1,
            2 => Digest::Sha256,
            4 => Digest::Sha384,
            _ => return None,
        };
        Some(Self { key_tag: u16::from_be_bytes([high, low]), algorithm, digest_type, digest })
    }

    pub(crate) fn is_digest_of(&self, owner: &Name, dnskey: &[u8]) -> bool {
        self.digest_type.of(&[owner.as_wire(), dnskey]).as_ref() == self.digest
    }
}

/// The SHA-256 DS for a DNSKEY, or `None` if that key may not sign a zone.
pub fn ds_for(owner: &Name, dnskey: &[u8]) -> Option<Vec<u8>> {
    let (algorithm, _) = zone_key(dnskey)?;
    let digest = Digest::Sha256.of(&[owner.as_wire(), dnskey]);
    Some([&key_tag(dnskey).to_be_bytes(), &[algorithm, 2], digest.as_ref()].concat())
}

/// The hash of a name (RFC 5155 section 5).
pub fn nsec3_hash(name: &Name, salt: &[u8], iterations: u16) -> Vec<u8> {
    let first = Digest::Sha1.of(&[name.as_wire(), salt]);
    (0..iterations).fold(first, |hash, _| Digest::Sha1.of(&[hash.as_ref(), salt])).as_ref().to_vec()
}

/// The type bit maps of an NSEC or NSEC3 (RFC 4034 section 4.1.2).
#[derive(Clone, Copy, Debug)]
pub(crate) struct Types<'a>(&'a [u8]);

impl<'a> Types<'a> {
    /// Refuses broken framing, which would read as the absence of every later type.
    pub(crate) fn parse(bytes: &'a [u8]) -> Option<Self> {
        let framed: usize = Self(bytes).windows().map(|(_, bits)| 2 + bits.len()).sum();
        (framed == bytes.len()).then_some(Self(bytes))
    }

    fn windows(self) -> impl Iterator<Item = (u8, &'a [u8])> {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let (&[window, len], tail) = rest.split_first_chunk()?;
            let bits;
            (bits, rest) = tail.split_at_checked(len.into())?;
            Some((window, bits))
        })
    }

    pub(crate) fn has(self, rtype: RrType) -> bool {
        let [high, low] = rtype.0.to_be_bytes();
        let bit = |bits: &[u8]| {
            bits.get(usize::from(low / 8)).is_some_and(|byte| byte & (0x80 >> (low % 8)) != 0)
        };
        self.windows().any(|(window, bits)| window == high && bit(bits))
    }

    /// Whether the name is a zone cut, seen from the parent.
    pub(crate) fn is_delegation(self) -> bool {
        self.has(RrType::NS) && !self.has(RrType::SOA)
    }

    /// Whether the zone has no say over the names below this one (RFC 6840 section 4.1).
    pub(crate) fn hides_descendants(self) -> bool {
        self.is_delegation() || self.has(RrType::DNAME)
    }

    /// Whether these types, found at `name`, prove that it has no answer for `rtype`.
    pub(crate) fn deny(self, name: &Name, rtype: RrType) -> bool {
        let right_side_of_cut = match rtype {
            RrType::DS => name.is_root() || !self.has(RrType::SOA),
            _ => !self.is_delegation(),
        };
        let present = match rtype {
            RrType::ANY => {
                self.count()
                    > [RrType::RRSIG, RrType::NSEC, RrType::NXNAME]
                        .map(|t| u32::from(self.has(t)))
                        .iter()
                        .sum()
            }
            _ => self.has(rtype) || self.has(RrType::CNAME),
        };
        right_side_of_cut && !present
    }

    fn count(self) -> u32 {
        self.windows().flat_map(|(_, bits)| bits).map(|byte| byte.count_ones()).sum()
    }
}

/// The type bit maps for `types`.
pub fn type_bitmaps(types: impl IntoIterator<Item = RrType>) -> Vec<u8> {
    let mut windows = std::collections::BTreeMap::<u8, Vec<u8>>::new();
    for [high, low] in types.into_iter().map(|rtype| rtype.0.to_be_bytes()) {
        let bits = windows.entry(high).or_default();
        let index = usize::from(low / 8);
        bits.resize(bits.len().max(index + 1), 0);
        bits[index] |= 0x80 >> (low % 8);
    }
    windows
        .into_iter()
        .flat_map(|(window, bits)| [vec![window, bits.len() as u8], bits].concat())
        .collect()
}
