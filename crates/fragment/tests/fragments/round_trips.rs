//! Honest peers.

use pqdns_crypto::Algorithm;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};

use super::*;

/// Any mix of keys, signatures and other records, under known and unknown algorithms.
fn any_answer(query: &Message, rng: &mut StdRng) -> Message {
    let algorithms: Vec<_> =
        Algorithm::all().filter(|a| a.number().is_some() || a.oid().is_some()).collect();
    let name = &query.question.as_ref().unwrap().name;
    let owners = [name.clone(), name.suffix(1), "ns.elsewhere".parse().unwrap()];
    let mut answer = query.reply(Rcode(rng.random_range(0..4)));
    for _ in 0..rng.random_range(0..9) {
        let owner = owners.choose(rng).unwrap();
        let algorithm = algorithms.choose(rng).unwrap();
        let is_key = rng.random_ratio(1, 3);
        let len = if is_key { algorithm.key_len() } else { algorithm.signature_len() };
        let (number, prefix, len) = match (algorithm.number(), algorithm.oid()) {
            _ if rng.random_ratio(1, 8) => (200, Vec::new(), 33..=3000),
            (None, Some(oid)) => (254, [&[oid.len() as u8], oid].concat(), len),
            (number, _) => (number.unwrap(), Vec::new(), len),
        };
        let field: Vec<u8> =
            prefix.into_iter().chain((0..rng.random_range(len)).map(|_| rng.random())).collect();
        let record = match rng.random_range(0..5) {
            0 => record(owner, RrType::NS, owners[2].as_wire()),
            1 => record(owner, RrType::TXT, &field[..field.len() % 300]),
            _ if is_key => {
                record(owner, RrType::DNSKEY, &[&[1, 1, 3, number][..], &field].concat())
            }
            _ => rrsig(owner, number, &field),
        };
        if answer.to_movable_bytes().len() + field.len() < 65_000 {
            let sections = [&mut answer.answer, &mut answer.authority, &mut answer.additional];
            sections.into_iter().nth(rng.random_range(0..3)).unwrap().push(record);
        }
    }
    answer
}

#[test]
fn any_answer_survives_any_limit_order_duplication_and_loss() {
    let mut rng = StdRng::seed_from_u64(1);
    let mut joined = 0;
    for _ in 0..400 {
        let limit = [1232, rng.random_range(512..1232)][rng.random_range(0..2)];
        let query = query(["www.example", "example", "."].choose(&mut rng).unwrap(), limit);
        let answer = any_answer(&query, &mut rng);
        for variant in variants() {
            let mut exchange = Exchange::new(variant, &query, &answer, rng.random_range(0..70_000));
            let mut late: Vec<Vec<u8>> = Vec::new();
            let ending = exchange.run(|replies| {
                assert!(replies.iter().all(|reply| reply.len() <= limit.into()));
                let copies: Vec<_> =
                    replies.iter().filter(|_| rng.random_ratio(1, 4)).cloned().collect();
                replies.retain(|_| rng.random_ratio(9, 10));
                replies.extend(std::mem::replace(&mut late, copies));
                replies.shuffle(&mut rng);
            });
            let bytes = ending.unwrap().unwrap();
            if Flags::of(&bytes).has(Flags::TC) {
                // Only QBF can fail to split, and then it must say so from the start.
                assert!(variant.0 == Method::Qbf && !exchange.split.has_fragments());
            } else if variant.0 == Method::Arrf {
                assert_eq!(bytes, answer.to_bytes());
            } else {
                assert_eq!(Message::parse(&bytes).unwrap(), answer);
                joined += usize::from(exchange.split.has_fragments());
            }
        }
    }
    assert!(joined > 600, "QBF joined only {joined} answers");
}

#[test]
fn each_mode_takes_the_round_trips_of_its_name_and_a_low_guess_costs_one() {
    let query = query("www.example", 1232);
    let rounds = |variant, expected| {
        let mut exchange = Exchange::new(variant, &query, &denial(&query), expected);
        assert_eq!(exchange.run(|_| ()), Some(Ok(denial(&query).to_bytes())));
        exchange.rounds
    };
    assert_eq!(
        variants().map(|variant| rounds(variant, 7400)).collect::<Vec<_>>(),
        [1, 2, 7, 2, 7]
    );
    let eager = |expected| rounds((Method::Qbf, Mode::Eager), expected);
    assert_eq!([0, 2000, 65_000].map(eager), [2, 2, 1]);
}

#[test]
fn the_first_qbf_fragment_parses_as_an_ordinary_message() {
    let query = query("www.example", 1232);
    let mut answer = denial(&query);
    let elsewhere: Name = "ns.elsewhere".parse().unwrap();
    answer.additional = vec![record(&elsewhere, RrType::NS, elsewhere.as_wire()); 2];
    let mut first =
        Exchange::new((Method::Qbf, Mode::Parallel), &query, &answer, 0).round().remove(0);
    assert!(Flags::of(&first).has(Flags::TC));
    Flags::QR.write_to(&mut first);
    assert_eq!(Message::parse(&first).unwrap().additional, answer.additional);
}

#[test]
fn a_name_with_no_room_for_a_number_or_with_one_of_its_own_is_left_to_tcp() {
    let variant = (Method::Qbf, Mode::Eager);
    for name in ["a".repeat(61), "a.".repeat(126)] {
        let query = query(&name, 1232);
        let ending = Exchange::new(variant, &query, &denial(&query), 8000).run(|_| ());
        assert!(Flags::of(&ending.unwrap().unwrap()).has(Flags::TC));
    }
    let query = query("?2?www.example", 1232);
    assert!(Exchange::new(variant, &query, &denial(&query), 0).reassembly.requests().is_empty());
}

#[test]
fn an_arrf_request_for_more_than_the_limit_gets_two_replies_within_it() {
    let query = query("www.example", 1232);
    let mut exchange = Exchange::new((Method::Arrf, Mode::Sequential), &query, &denial(&query), 0);
    let map = exchange.round().remove(0);
    exchange.reassembly.receive(&map).unwrap();
    let mut request = exchange.reassembly.requests().remove(0);
    request[20..22].copy_from_slice(&1216_u16.to_be_bytes());
    let replies = exchange.split.replies(&Request::parse(Method::Arrf, &request).unwrap());
    assert_eq!(replies.iter().map(Vec::len).collect::<Vec<_>>(), [27 + 1184, 27 + 32]);
}
