//! The little DER that algorithms unknown to rcgen need.

use yasna::models::ObjectIdentifier;
use yasna::{construct_der, parse_der};

/// One of the table's dotted OIDs.
pub(crate) fn oid(dotted: &str) -> Vec<u8> {
    let oid: ObjectIdentifier = dotted.parse().expect("the table's OIDs are well formed");
    construct_der(|writer| writer.write_oid(&oid))
}

pub(crate) fn bits(bytes: &[u8]) -> Vec<u8> {
    construct_der(|writer| writer.write_bitvec_bytes(bytes, 8 * bytes.len()))
}

pub(crate) fn octets(bytes: &[u8]) -> Vec<u8> {
    construct_der(|writer| writer.write_bytes(bytes))
}

pub(crate) fn read_octets(der: &[u8]) -> Option<Vec<u8>> {
    parse_der(der, |reader| reader.read_bytes()).ok()
}

pub(crate) fn sequence(elements: &[Vec<u8>]) -> Vec<u8> {
    construct_der(|writer| {
        writer.write_sequence(|writer| {
            elements.iter().for_each(|element| writer.next().write_der(element))
        })
    })
}

pub(crate) fn read_sequence(der: &[u8]) -> Option<Vec<Vec<u8>>> {
    parse_der(der, |reader| reader.collect_sequence_of(|reader| reader.read_der())).ok()
}

/// The OID of an AlgorithmIdentifier that has no parameters, dotted.
pub(crate) fn read_algorithm(der: &[u8]) -> Option<String> {
    let oid = parse_der(der, |reader| reader.read_sequence(|reader| reader.next().read_oid()));
    oid.ok().map(|oid| oid.to_string())
}
