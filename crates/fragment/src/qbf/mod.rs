//! QBF. Every fragment holds a slice of each signature and key, and is asked for by its number in
//! front of the query name.

mod requester;
mod responder;

use std::ops::RangeInclusive;

use pqdns_crypto::Algorithm;
use pqdns_wire::{Name, RrType, encoded_name_len};

pub(crate) use requester::Requester;
pub(crate) use responder::{end_mark, split};

use crate::raw::{Frame, RawRecord};

/// Both ends reckon with a prefix of two digits. The largest message needs about 60 fragments.
const MAX_FRAGMENTS: usize = 99;
const MAX_PREFIX_LEN: usize = 4;

const MAX_LABEL_LEN: usize = 63;
const PRIVATE_OID: u8 = 254;

/// The question for fragment `number`, unless that makes a label or the name too long.
fn numbered(question: &[u8], number: usize) -> Option<Vec<u8>> {
    let prefix = format!("?{number}?");
    let (&len, rest) = question.split_first()?;
    let label_len = Some(usize::from(len) + prefix.len()).filter(|&len| len <= MAX_LABEL_LEN)?;
    let rest = if len == 0 { question } else { rest };
    let question = [&[label_len as u8], prefix.as_bytes(), rest].concat();
    Name::split_from(&question).is_some().then_some(question)
}

/// The number in a question for a fragment, and the ordinary question.
pub(crate) fn unnumbered(question: &[u8]) -> Option<(usize, Vec<u8>)> {
    let (&len, rest) = question.split_first()?;
    let (label, rest) = rest.split_at_checked(len.into())?;
    let mut parts = label.strip_prefix(b"?")?.splitn(2, |&byte| byte == b'?');
    let digits = parts.next()?;
    let label = parts.next()?;
    let number: usize = str::from_utf8(digits).ok()?.parse().ok()?;
    let plain = match label {
        [] => rest.to_vec(),
        _ => [&[label.len() as u8], label, rest].concat(),
    };
    (number >= 2 && numbered(&plain, number)? == question).then_some((number, plain))
}

/// The bytes that a fragment's question may need beyond the ordinary one. The root gains a label.
fn prefix_room(question: &[u8]) -> usize {
    MAX_PREFIX_LEN + usize::from(question.first() == Some(&0))
}

/// A record, divided where its signature or key starts.
#[derive(Clone, Copy)]
struct Piece<'a> {
    section: usize,
    record: RawRecord<'a>,
    /// The RDATA that every fragment repeats. For other types than RRSIG and DNSKEY, all of it.
    fixed: &'a [u8],
    field: &'a [u8],
}

impl<'a> Piece<'a> {
    fn all(frame: Frame<'a>) -> Option<Vec<Self>> {
        frame.read_all(|section, cursor| {
            let record = RawRecord::read(cursor)?;
            let (fixed, field) = record.rdata.split_at_checked(match record.rtype {
                RrType::RRSIG => 18 + encoded_name_len(record.rdata.get(18..)?)?,
                RrType::DNSKEY => 4,
                _ => record.rdata.len(),
            })?;
            Some(Self { section, record, fixed, field })
        })
    }

    fn has_field(&self) -> bool {
        matches!(self.record.rtype, RrType::RRSIG | RrType::DNSKEY)
    }

    fn is_opt(&self) -> bool {
        self.record.rtype == RrType::OPT
    }

    /// Its length without the field.
    fn overhead(&self) -> usize {
        self.record.bytes.len() - self.field.len()
    }

    fn is_same_record(&self, other: &Self) -> bool {
        (self.section, self.record.lead, self.fixed)
            == (other.section, other.record.lead, other.fixed)
    }

    /// Appends the record with `field` in place of its own.
    fn write(&self, field: &[u8], out: &mut Vec<u8>) {
        let len = ((self.fixed.len() + field.len()) as u16).to_be_bytes();
        [self.record.lead, &len, self.fixed, field].iter().for_each(|part| out.extend(*part));
    }

    /// The lengths that the whole field can have, if its algorithm tells. `field` is its start.
    fn full_len(&self, field: &[u8], is_whole: bool) -> Option<RangeInclusive<usize>> {
        let is_key = self.record.rtype == RrType::DNSKEY;
        let of = |algorithm: &Algorithm| (algorithm.key_len(), algorithm.signature_len());
        let falcon = Algorithm::by_name("falcon-512").ok();
        let is_sidn = if is_key { field.len() > 32 } else { is_whole && field.len() <= 690 };
        let (prefix, (key, signature)) = match self.fixed[if is_key { 3 } else { 2 }] {
            // The reference daemon's numbers for Falcon-512, Dilithium2 and SPHINCS+.
            249 => (0, of(falcon?)),
            250 => (0, (1312..=1312, 2420..=2420)),
            // SIDN gives the same number to Falcon-512.
            251 if is_sidn => (0, of(falcon?)),
            251 => (0, (32..=32, 7856..=7856)),
            PRIVATE_OID => {
                let (algorithm, rest) = Algorithm::split_oid(field)?;
                (field.len() - rest.len(), of(algorithm))
            }
            number => (0, of(Algorithm::by_number(number)?)),
        };
        let (least, most) = if is_key { key } else { signature }.into_inner();
        Some(prefix + least..=prefix + most)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_number_joins_the_first_label_and_only_that_form_is_read_back() {
        for (plain, number, marked) in [
            (&b"\x03wWw\x01a\0\0\x01\0\x01"[..], 2, &b"\x06?2?wWw\x01a\0\0\x01\0\x01"[..]),
            (b"\0\0\x30\0\x01", 12, b"\x04?12?\0\0\x30\0\x01"),
        ] {
            assert_eq!(numbered(plain, number).unwrap(), marked);
            assert_eq!(unnumbered(marked).unwrap(), (number, plain.to_vec()));
        }
        for name in [&b"\x03?2?\x01a"[..], b"\x04?1?a", b"\x05?02?a", b"\x05?+2?a", b"\x03??a"] {
            assert_eq!(unnumbered(&[name, b"\0\0\x01\0\x01"].concat()), None);
        }
    }
}
