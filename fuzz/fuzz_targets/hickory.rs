//! Where hickory also takes a message, it finds the same records as we do, and again in our copy.
#![no_main]

use hickory_proto::op::Message as Theirs;
use hickory_proto::rr::DNSClass;
use libfuzzer_sys::fuzz_target;
use pqdns_wire::{Flags, Message, RrType};

/// Those whose names both sides expand: A, NS, CNAME, SOA, PTR, MX, TXT, AAAA and SRV.
const SHARED_TYPES: [u16; 9] = [1, 2, 5, 6, 12, 15, 16, 28, 33];

fn records(message: &Theirs) -> impl Iterator<Item = &hickory_proto::rr::Record> {
    let all = message.answers.iter().chain(&message.authorities).chain(&message.additionals);
    all.filter(|record| {
        record.dns_class == DNSClass::IN && !RrType(record.record_type().into()).is_meta()
    })
}

fuzz_target!(|bytes: &[u8]| {
    let (Ok(ours), Ok(theirs)) = (Message::parse(bytes), Theirs::from_vec(bytes)) else { return };
    assert_eq!(ours.id, theirs.metadata.id);
    // We take a truncated message whatever is wrong with its records.
    if ours.flags.has(Flags::TC) {
        return;
    }
    assert_eq!(ours.edns.is_some(), theirs.edns.is_some());
    assert_eq!(ours.records().count(), records(&theirs).count());
    for (our, their) in ours.records().zip(records(&theirs)) {
        assert!(our.owner.labels().eq(their.name.to_lowercase().iter()));
        assert_eq!(
            (our.rtype.0, our.ttl, our.address()),
            (their.record_type().into(), their.ttl, their.data.ip_addr())
        );
    }
    if ours.records().all(|record| SHARED_TYPES.contains(&record.rtype.0)) {
        let again = Theirs::from_vec(&ours.to_bytes()).expect("hickory reads what we write");
        assert!(records(&again).eq(records(&theirs)));
    }
});
