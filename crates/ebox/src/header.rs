//! The seven strings that start a box, and what its signature covers.

use std::ops::RangeInclusive;

use data_encoding::HEXLOWER;
use pqdns_crypto::{Algorithm, Digest};
use pqdns_wire::{Question, RrType};
use time::{Date, Time, UtcDateTime};

use crate::{Location, Unusable};

/// Of each type. A header that claims more would make its reader an amplifier.
pub const MAX_RECORDS: usize = 24;

pub(crate) const FIELDS: usize = 7;

/// By number. The first six are the reference program's.
pub(crate) const ALGORITHMS: [&str; 11] = [
    "dilithium-2",
    "dilithium-3",
    "dilithium-5",
    "falcon-512",
    "falcon-1024",
    "sphincs-sha2-128s",
    "ml-dsa-44",
    "ml-dsa-65",
    "ml-dsa-87",
    "slh-dsa-sha2-128s",
    "slh-dsa-sha2-128f",
];

/// What the first record says of a box. None of it is verified yet.
#[derive(Clone, Debug)]
pub struct Header {
    /// The number of TXT records, this one included.
    pub texts: usize,
    /// The number of TLSA records.
    pub slices: usize,
    /// When the box may be used.
    pub validity: RangeInclusive<UtcDateTime>,
    /// The algorithm of its signature, and of the first certificate's key.
    pub algorithm: &'static Algorithm,
    pub(crate) has_extra_key: bool,
    /// As they were written, since they are signed so.
    pub(crate) joined_fields: Vec<u8>,
}

impl Header {
    /// Reads the RDATA of TXT record 0. `now` is in seconds since 1970.
    pub fn parse(rdata: &[u8], now: i64) -> Result<Self, Unusable> {
        let fields: Vec<_> = strings(rdata).take(FIELDS).collect();
        // A wildcard or an SPF record may stand at the name.
        let [
            Some(texts),
            Some(slices),
            Some(version),
            Some(_protocol),
            Some(start),
            Some(end),
            Some(algorithm),
        ] = fields.iter().map(|field| number(field)).collect::<Vec<_>>()[..]
        else {
            return Err(Unusable::Absent);
        };
        if texts.max(slices) > MAX_RECORDS as u64 {
            return Err(Unusable::Oversized);
        }
        if texts.min(slices) == 0 {
            return Err(Unusable::Malformed("it claims no records of one type"));
        }
        if version > 1 {
            return Err(Unusable::Unknown("version"));
        }
        let (start, end) = moment(start)
            .zip(moment(end))
            .ok_or(Unusable::Malformed("a date is not YYYYMMDDhhmmss"))?;
        if !(start.unix_timestamp()..=end.unix_timestamp()).contains(&now) {
            return Err(Unusable::OutOfDate(start.date(), end.date()));
        }
        let name = usize::try_from(algorithm).ok().and_then(|number| ALGORITHMS.get(number));
        Ok(Self {
            texts: texts as usize,
            slices: slices as usize,
            validity: start..=end,
            algorithm: Algorithm::by_name(name.ok_or(Unusable::Unknown("algorithm"))?)?,
            has_extra_key: version == 1,
            joined_fields: fields.concat(),
        })
    }

    /// The questions for all its records in order, from the header's own.
    pub fn questions(&self, location: &Location) -> Result<Vec<Question>, Unusable> {
        let of_type = |rtype, count| (0..count).map(move |index| location.question(rtype, index));
        let all = of_type(RrType::TXT, self.texts).chain(of_type(RrType::TLSA, self.slices));
        all.collect::<Result<_, _>>().map_err(|_| Unusable::Malformed("its names are too long"))
    }
}

/// The statement whose hash is signed.
pub(crate) fn statement(joined_fields: &[u8], contents: &[u8]) -> Vec<u8> {
    [joined_fields, HEXLOWER.encode(Digest::Sha256.of(&[contents]).as_ref()).as_bytes()].concat()
}

/// The character strings of a TXT record, as far as they are whole.
pub(crate) fn strings(mut rdata: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (&len, rest) = rdata.split_first()?;
        let string;
        (string, rdata) = rest.split_at_checked(len.into())?;
        Some(string)
    })
}

fn number(field: &[u8]) -> Option<u64> {
    str::from_utf8(field).ok()?.parse().ok()
}

fn moment(digits: u64) -> Option<UtcDateTime> {
    let pair = |place| (digits / 100_u64.pow(place) % 100) as u8;
    let date = Date::from_calendar_date(
        (digits / 100_u64.pow(5)).try_into().ok()?,
        pair(4).try_into().ok()?,
        pair(3),
    )
    .ok()?;
    Some(UtcDateTime::new(date, Time::from_hms(pair(2), pair(1), pair(0)).ok()?))
}
