//! Joins a box's records and checks its signature.

use data_encoding::BASE64;
use pqdns_crypto::{Digest, PublicKey};
use pqdns_wire::{Question, Rdata, Record};
use x509_parser::certificate::X509Certificate;
use x509_parser::prelude::FromDer;
use x509_parser::x509::SubjectPublicKeyInfo;

use crate::header::{FIELDS, statement, strings};
use crate::{Header, KnownChain, Unusable};

/// Usage, selector and matching type: "this very certificate" (RFC 6698).
pub(crate) const TLSA_HEAD: [u8; 3] = [3, 0, 0];

/// A box that the holder of its first certificate's key has signed.
#[derive(Clone, Debug)]
pub struct EBox {
    header: Header,
    chain: KnownChain,
    extra_key: Option<Vec<u8>>,
}

impl EBox {
    /// `records` are the RDATA of the answers to [`Header::questions`].
    pub fn open(header: Header, records: &[Rdata]) -> Result<Self, Unusable> {
        let (texts, slices) = records.split_at(header.texts.min(records.len()));
        let signature: Vec<u8> =
            texts.iter().flat_map(|text| strings(text)).skip(FIELDS).flatten().copied().collect();
        let signature = BASE64
            .decode(&signature)
            .map_err(|_| Unusable::Malformed("its signature is not base64"))?;
        let contents = slices
            .iter()
            .map(|slice| slice.get(TLSA_HEAD.len()..).unwrap_or_default())
            .collect::<Vec<_>>()
            .concat();

        let damaged = || Unusable::Malformed("its first certificate is damaged");
        let (_, leaf) = X509Certificate::from_der(&contents).map_err(|_| damaged())?;
        let key = PublicKey::parse(header.algorithm, &leaf.public_key().subject_public_key.data)
            .ok_or(Unusable::Malformed("its key is not of the algorithm that it names"))?;
        // Published boxes follow three rules. The first is ours.
        let statement = statement(&header.joined_fields, &contents);
        let signs_hash =
            |end: &[u8]| key.verify(Digest::Sha256.of(&[&statement, end]).as_ref(), &signature);
        if !(signs_hash(b"") || signs_hash(b"\n") || key.verify(&statement, &signature)) {
            return Err(Unusable::Forged);
        }

        let mut certificates = Vec::new();
        let mut rest = &contents[..];
        while let Ok((after, _)) = X509Certificate::from_der(rest) {
            certificates.push(rest[..rest.len() - after.len()].to_vec().into());
            rest = after;
        }
        let extra_key = match header.has_extra_key {
            true if is_public_key(rest) => Some(rest.to_vec()),
            false if rest.is_empty() => None,
            _ => {
                return Err(Unusable::Malformed("a later certificate or the extra key is damaged"));
            }
        };
        Ok(Self { header, chain: KnownChain::new(certificates), extra_key })
    }

    /// Its header, now verified.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// Its certificates. Nothing says yet that they are trusted, or are for this name.
    pub fn chain(&self) -> &KnownChain {
        &self.chain
    }

    /// A further public key, as a SubjectPublicKeyInfo in DER.
    pub fn extra_key(&self) -> Option<&[u8]> {
        self.extra_key.as_deref()
    }
}

/// The RDATA of the one record that `answer` has for `question`, or `None` if it has none.
pub fn sole_record(
    answer: impl IntoIterator<Item = Record>,
    question: &Question,
) -> Result<Option<Rdata>, Unusable> {
    let mut found = answer.into_iter().filter(|record| record.rtype == question.rtype);
    match (found.next(), found.next()) {
        (_, Some(_)) => Err(Unusable::Ambiguous(question.clone())),
        (first, None) => Ok(first.map(|record| record.rdata)),
    }
}

pub(crate) fn is_public_key(der: &[u8]) -> bool {
    SubjectPublicKeyInfo::from_der(der).is_ok_and(|(rest, _)| rest.is_empty())
}
