//! Messages against an independent parser, and against damage.

use pqdns_wire::text::{parse_records, rdata_text};
use pqdns_wire::*;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

const SIGNATURE: &str = "13 2 300 20300101000000 20200101000000 7 lab. AAAA";

fn records(text: &str) -> Vec<Record> {
    parse_records(text, &Name::root()).unwrap().into_iter().map(|(_, record)| record).collect()
}

fn question() -> Question {
    Question::new("www.lab".parse().unwrap(), RrType::MX)
}

fn denial_behind_alias() -> Sections {
    let answer = format!("www.lab. 300 CNAME Host.other.\nwww.lab. 300 RRSIG CNAME {SIGNATURE}");
    let authority = format!(
        "other. 60 SOA ns.far.away. admin.far.away. 1 2 3 4 5\nother. 60 RRSIG SOA {SIGNATURE}
host.other. 60 NSEC z.other. A RRSIG NSEC\nhost.other. 60 RRSIG NSEC {SIGNATURE}"
    );
    let [answer, authority] = [answer, authority].map(|text| RrSet::group(&records(&text)));
    Sections { answer, authority }
}

fn varied_message() -> Message {
    let answer = records(
        "www.lab. MX 10 Mail.lab.\nwww.lab. SRV 1 2 3 www.lab.\nwww.lab. TXT \"a\\000b\"
www.lab. NAPTR 1 2 \"u\" \"sip\" \"\" www.lab.\nwww.lab. HTTPS 1 . alpn=h2\nwww.lab. AAAA ::1
www.lab. CAA 0 issue \"ca\"\nwww.lab. DS 1 2 3 ABCD\nwww.lab. NSEC3 1 0 0 AB 00000000 A MX",
    );
    let mut authority = denial_behind_alias().authority.into_iter();
    let authority = authority.next().unwrap().records(true).collect();
    Message { answer, authority, ..Message::query(question(), Flags::QR, Some(Edns::new(true))) }
}

fn reply(sections: &Sections, query: &[u8], head: ReplyHead) -> Vec<u8> {
    let query = Query::parse(query).unwrap();
    let mut out = Vec::new();
    FinishedAnswer::new(&question(), sections).write_reply(
        &query,
        head,
        10,
        query.udp_limit(),
        &mut out,
    );
    out
}

fn damage(bytes: &[u8], rng: &mut StdRng) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..rng.random_range(1..4) {
        let at = rng.random_range(0..bytes.len());
        bytes[at] = [0, 1, 0xc0, 0xff, b'(', b'\\', b'"', rng.random()][rng.random_range(0..8)];
    }
    if rng.random_ratio(1, 4) {
        bytes.truncate(rng.random_range(0..bytes.len()));
    }
    bytes
}

#[test]
fn a_message_survives_compression_and_another_parser_reads_it() {
    let message = varied_message();
    assert_eq!(Message::parse(&message.to_bytes()).unwrap(), message);
    let theirs = hickory_proto::op::Message::from_vec(&message.to_bytes()).unwrap();
    assert_eq!(theirs.answers.len(), message.answer.len());
    assert_eq!(theirs.answers[0].data.to_string(), "10 Mail.lab.");
}

#[test]
fn one_finished_answer_serves_clients_with_and_without_do() {
    for (edns, expected) in [
        (None, "CNAME 290, SOA 50"),
        (Some(Edns::new(false)), "CNAME 290, SOA 50"),
        (Some(Edns::new(true)), "CNAME 290, RRSIG 290, SOA 50, RRSIG 50, NSEC 50, RRSIG 50"),
    ] {
        let query = Message::query(question(), Flags::RD, edns.clone()).to_bytes();
        let bytes = reply(&denial_behind_alias(), &query, ReplyHead::default());
        let theirs = hickory_proto::op::Message::from_vec(&bytes).unwrap();
        let all = theirs.answers.iter().chain(&theirs.authorities);
        let seen: Vec<_> = all.map(|r| format!("{} {}", r.record_type(), r.ttl)).collect();
        assert_eq!(seen.join(", "), expected);
        assert!(theirs.authorities[0].data.to_string().starts_with("ns.far.away. admin.far.away."));
        assert_eq!(Message::parse(&bytes).unwrap().edns, edns);
    }
    let finished = FinishedAnswer::new(&question(), &denial_behind_alias());
    assert_eq!(finished.sections(&question(), 0), Some(denial_behind_alias()));
}

#[test]
fn the_reply_echoes_the_questions_case_and_points_to_it() {
    let mut query = Message::query(question(), Flags::RD, None).to_bytes();
    query[13..16].copy_from_slice(b"wWw");
    assert_eq!(*Query::parse(&query).unwrap().key(), *question().key());
    let bytes = reply(&denial_behind_alias(), &query, ReplyHead::default());
    assert_eq!(bytes[12..query.len()], query[12..]);
    assert_eq!(bytes[query.len()..][..2], [0xc0, 12]);
}

#[test]
fn no_reply_exceeds_the_clients_limit_and_an_error_text_never_causes_truncation() {
    let error = ExtendedError::new(InfoCode::OTHER, "é".repeat(400));
    for (payload, limit) in [(None, 512), (Some(100), 512), (Some(700), 700), (Some(4096), 1232)] {
        let edns = payload.map(|payload| Edns { payload, ..Edns::new(false) });
        let query = Message::query(question(), Flags::RD, edns).to_bytes();
        for size in 400..1300 {
            let set = RrSet::single(question().name, RrType(999), 60, &vec![0; size]);
            let sections = Sections { answer: vec![set], authority: Vec::new() };
            let bytes =
                reply(&sections, &query, ReplyHead { error: Some(&error), ..Default::default() });
            assert!(bytes.len() <= limit);
            let truncated = Message::parse(&bytes).unwrap().flags.has(Flags::TC);
            assert_eq!(truncated, query.len() + 12 + size > limit);
        }
    }
}

#[test]
fn pointer_loops_and_long_pointer_chains_are_refused() {
    let start = [0, 0, 0x80, 0, 0, 1, 0, 0, 0, 0, 0, 0];
    let parse = |tail: &[u8]| Message::parse(&[&start, tail].concat());
    assert_eq!(parse(&[0xc0, 12, 0, 1, 0, 1]), Err(WireError::BadPointer));
    assert_eq!(parse(&[1, b'a', 0xc0, 12, 0, 1, 0, 1]), Err(WireError::BadName));

    // An opaque record holds pointers that each lead to the one before; an owner names the last.
    let chain = (0..200_u16)
        .flat_map(|index| (0xc000 | if index == 0 { 12 } else { 21 + 2 * index }).to_be_bytes());
    let set = RrSet::single(Name::root(), RrType(999), 0, &chain.collect::<Vec<_>>());
    let mut bytes =
        Message { answer: set.records(false).collect(), ..Message::default() }.to_bytes();
    bytes[7] = 2;
    let owner = |links: u16| {
        [&(0xc000 | (21 + 2 * links)).to_be_bytes()[..], &[3, 9, 0, 1, 0, 0, 0, 0, 0, 0]].concat()
    };
    assert!(Message::parse(&[bytes.clone(), owner(100)].concat()).is_ok());
    assert_eq!(Message::parse(&[bytes, owner(200)].concat()), Err(WireError::BadPointer));
}

#[test]
fn damaged_messages_are_refused_or_reach_a_fixed_point() {
    let mut rng = StdRng::seed_from_u64(1);
    let original = varied_message().to_bytes();
    for _ in 0..20_000 {
        if let Ok(message) = Message::parse(&damage(&original, &mut rng)) {
            let again = Message::parse(&message.to_bytes()).unwrap();
            assert_eq!(again.to_bytes(), message.to_bytes());
            assert!(message.answer.iter().all(|record| rdata_text(record).is_ascii()));
        }
    }
}

#[test]
fn the_reply_to_a_damaged_query_is_well_formed_and_no_longer() {
    let mut rng = StdRng::seed_from_u64(2);
    let original = Message::query(question(), Flags::RD, Some(Edns::new(true))).to_bytes();
    for _ in 0..20_000 {
        let bytes = damage(&original, &mut rng);
        let mut out = Vec::new();
        if let Err(Some(rejected)) = Query::parse(&bytes) {
            let rcode = rejected.write_reply(&mut out);
            assert_eq!(Message::parse(&out).unwrap().rcode, rcode);
            assert!(out.len() <= bytes.len());
        }
    }
}

#[test]
fn a_fault_in_text_names_its_line() {
    for bad in [
        "a. A 1.2.3",
        "a. DS 1 2",
        "a. BOGUS x",
        "a. CH A 1.2.3.4",
        "$INCLUDE x",
        "a. DS 1 2 3 ABC",
    ] {
        let text = format!("; note\r\n\r\nok. A 192.0.2.1\r\n{bad}\r\nok. A 192.0.2.2");
        assert_eq!(parse_records(&text, &Name::root()).unwrap_err().line, 4, "{bad}");
    }
}

#[test]
fn damaged_text_is_read_or_blames_a_line_that_exists() {
    let mut rng = StdRng::seed_from_u64(3);
    let original: String =
        varied_message().answer.iter().map(|record| format!("{record}\n")).collect();
    let original = original + &format!("a. RRSIG A {SIGNATURE}\n. DNSKEY 257 3 8 ( AwEA\n AQ== )");
    for _ in 0..20_000 {
        let text = String::from_utf8_lossy(&damage(original.as_bytes(), &mut rng)).into_owned();
        if let Err(error) = parse_records(&text, &Name::root()) {
            assert!((1..=text.lines().count() + 1).contains(&error.line));
        }
    }
}

#[test]
fn padding_fills_whole_blocks_and_never_passes_the_limit() {
    let mut request = Message::query(question(), Flags::RD, Some(Edns::new(false))).to_bytes();
    pad_query(&mut request);
    let query = Query::parse(&request).unwrap();
    assert!(request.len() == 128 && query.is_padded());
    let query = query.replying_with(true, Some(std::time::Duration::from_secs(30)));
    for size in (400..500).chain(65_440..65_488) {
        let set = RrSet::single(question().name, RrType(999), 60, &vec![0; size]);
        let sections = Sections { answer: vec![set], authority: Vec::new() };
        let mut out = Vec::new();
        FinishedAnswer::new(&question(), &sections).write_reply(
            &query,
            ReplyHead::default(),
            5,
            MAX_MESSAGE_LEN,
            &mut out,
        );
        assert!(out.len() % 468 == 0 || (65_520..=MAX_MESSAGE_LEN).contains(&out.len()), "{size}");
        assert_eq!((Message::parse(&out).unwrap().answer.len(), reply_lifetime(&out)), (1, 55));
    }
}
