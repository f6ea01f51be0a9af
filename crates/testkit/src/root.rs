//! Root zones with a digest.

use pqdns_wire::{Name, Record, RrType};
use pqdns_zone::{Validity, Zone, ZoneKey, ZoneSpec, make_digest};

use crate::{ROOT, unsigned};

/// A root that [`add_digest`] can finish, with further `records`.
pub fn root_with_digest(key: &ZoneKey, records: &str) -> ZoneSpec {
    let records = format!("@ ZONEMD 0 1 1 {}\n{records}", "00".repeat(48));
    ZoneSpec { keys: vec![key.clone()], ..unsigned(".", ROOT, &records) }
}

/// Gives the root this serial, and makes its digest right.
pub fn add_digest(root: &mut Zone, key: &ZoneKey, validity: Validity, serial: u32) {
    let replace = |root: &mut Zone, rtype, rdata: Vec<u8>| {
        let set = root.sets_mut().find(|set| set.rtype == rtype).unwrap();
        set.rdata = vec![rdata.into()];
        set.signatures = vec![key.sign(&key.head(set, &Name::root(), validity), set).unwrap()];
    };
    let mut soa = root.get(&Name::root(), RrType::SOA).unwrap().rdata[0].to_vec();
    soa.last_chunk_mut::<20>().unwrap()[..4].copy_from_slice(&serial.to_be_bytes());
    replace(root, RrType::SOA, soa);
    let digest = make_digest(&Name::root(), &records_of(root)).unwrap();
    replace(root, RrType::ZONEMD, digest);
}

/// As a zone file.
pub fn root_text(root: &Zone) -> String {
    records_of(root).iter().map(|record| format!("{record}\n")).collect()
}

fn records_of(zone: &Zone) -> Vec<Record> {
    zone.sets().flat_map(|set| set.records(true)).collect()
}
