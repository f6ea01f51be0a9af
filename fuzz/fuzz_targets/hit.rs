//! The hit path copies and patches bytes. Its reply must be the one that parsing and building
//! gives.
#![no_main]

use std::time::Duration;

use libfuzzer_sys::fuzz_target;
use pqdns_cache::{Answer, Status};
use pqdns_wire::{
    CLASS_IN, Flags, Message, Query, Rcode, Record, RrSet, RrType, Sections, is_reply_to,
};
use tokio::time::Instant;

/// In any order, and in lower case, since a pointer to the question takes the client's.
fn sorted(records: impl IntoIterator<Item = Record>) -> Vec<(Vec<u8>, u16, u32, Vec<u8>)> {
    let fields = |record: Record| {
        (
            record.owner.as_wire().into(),
            record.rtype.0,
            record.ttl,
            record.rdata.to_ascii_lowercase(),
        )
    };
    let mut all: Vec<_> = records.into_iter().map(fields).collect();
    all.sort();
    all
}

// One message is both: its header and question are the query, and its records are the answer.
fuzz_target!(|bytes: &[u8]| {
    let Some((&[age, options], request)) = bytes.split_first_chunk() else { return };
    let (Ok(query), Ok(slow)) = (Query::parse(request), Message::parse(request)) else { return };
    let Some(question) =
        slow.question.clone().filter(|_| query.class() == CLASS_IN && !slow.flags.has(Flags::TC))
    else {
        return;
    };
    assert_eq!(*query.key(), *question.key());
    let dnssec_ok = slow.edns.as_ref().is_some_and(|edns| edns.dnssec_ok);

    let sections =
        Sections { answer: RrSet::group(&slow.answer), authority: RrSet::group(&slow.authority) };
    let made = Instant::now();
    let mut out = Vec::new();
    let query = query
        .replying_with(options & 1 != 0, (options & 2 != 0).then_some(Duration::from_secs(30)));
    let query = if options & 4 != 0 { query.replying_with_cookie(&[7; 24]) } else { query };
    let limit = if options & 8 != 0 { query.udp_limit() } else { 60_000 };
    let answer = Answer::new(&question, Rcode::NOERROR, &sections, Status::Secure, made);
    answer.write_reply(&query, made + Duration::from_secs(age.into()), limit, &mut out);

    let hit = Message::parse(&out).unwrap();
    assert!(out.len() <= limit && is_reply_to(&out, request));
    assert_eq!(hit.edns.map(|edns| edns.dnssec_ok), slow.edns.map(|edns| edns.dnssec_ok));
    assert_eq!(hit.flags.has(Flags::AD), dnssec_ok || slow.flags.has(Flags::AD));
    if !hit.flags.has(Flags::TC) {
        let aged = |record: Record| Record { ttl: record.ttl.saturating_sub(age.into()), ..record };
        let expected = |sets: Vec<&RrSet>| {
            sorted(sets.iter().flat_map(|set| set.records(dnssec_ok)).map(aged))
        };
        let authority =
            sections.authority.iter().filter(|set| dnssec_ok || set.rtype == RrType::SOA);
        assert_eq!(sorted(hit.answer), expected(sections.answer.iter().collect()));
        assert_eq!(sorted(hit.authority), expected(authority.collect()));
    }
});
