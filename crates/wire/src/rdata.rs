//! Where names lie inside RDATA. Nothing else about it matters for transport or signatures.

use std::ops::Range;

use crate::RrType;
use crate::name::uncompressed_len;
use crate::reader::{Reader, WireError};

/// RDATA as some bytes, then some names, then a tail.
struct Layout {
    before: usize,
    names: usize,
    /// The length of the tail, where the type fixes it.
    after: Option<usize>,
}

/// The types whose names may arrive compressed (RFC 3597 section 4) are also those whose names are
/// lower-cased for signing (RFC 4034 section 6.2, less NSEC by RFC 6840 section 5.1).
fn layout(rtype: RrType, rdata: &[u8]) -> Layout {
    let (before, names, after) = match rtype.0 {
        1 => (0, 0, Some(4)),                       // A
        28 => (0, 0, Some(16)),                     // AAAA
        2..=5 | 7..=9 | 12 | 39 => (0, 1, Some(0)), // NS MD MF CNAME MB MG MR PTR DNAME
        6 => (0, 2, Some(20)),                      // SOA
        14 | 17 => (0, 2, Some(0)),                 // MINFO RP
        15 | 18 | 21 | 36 => (2, 1, Some(0)),       // MX AFSDB RT KX
        24 | 46 => (18, 1, None),                   // SIG RRSIG
        26 => (2, 2, Some(0)),                      // PX
        30 => (0, 1, None),                         // NXT
        33 => (6, 1, Some(0)),                      // SRV
        35 => (naptr_name_offset(rdata), 1, Some(0)),
        _ => (0, 0, None),
    };
    Layout { before, names, after }
}

/// A NAPTR's name follows two numbers and three strings.
fn naptr_name_offset(rdata: &[u8]) -> usize {
    (0..3).fold(4, |at, _| at + 1 + rdata.get(at).map_or(0, |&len| usize::from(len)))
}

/// Only the types of RFC 1035 may be sent compressed.
pub(crate) fn is_compressible(rtype: RrType) -> bool {
    rtype <= RrType::MX
}

/// Copies the RDATA under `reader` to `out` with its names expanded.
pub(crate) fn expand(
    rtype: RrType,
    mut reader: Reader,
    out: &mut Vec<u8>,
) -> Result<(), WireError> {
    let layout = layout(rtype, reader.rest());
    out.extend_from_slice(reader.take(layout.before)?);
    for _ in 0..layout.names {
        reader.expand_name(out)?;
    }
    out.extend_from_slice(reader.rest());
    let wrong_tail = layout.after.is_some_and(|len| len != reader.rest().len());
    if wrong_tail || out.len() > usize::from(u16::MAX) {
        return Err(WireError::BadRdata(rtype));
    }
    Ok(())
}

/// The positions of the names in uncompressed RDATA.
pub(crate) fn names(rtype: RrType, rdata: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let Layout { before, names, .. } = layout(rtype, rdata);
    (0..names).scan(before, |at, _| {
        let start = *at;
        *at += uncompressed_len(rdata.get(start..)?)?;
        Some(start..*at)
    })
}
