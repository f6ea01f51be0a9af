//! Peers that are wrong, or are not peers at all.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;

const QBF: (Method, Mode) = (Method::Qbf, Mode::Parallel);
const ARRF: (Method, Mode) = (Method::Arrf, Mode::Parallel);

/// Where the first record starts in a first reply, and in a later QBF fragment.
const FIRST_RECORD: usize = 29;
const LATER_RECORD: usize = 32;

/// How an exchange ends when `change` alters the replies of one round.
fn ending(
    variant: (Method, Mode),
    round: usize,
    change: impl Fn(&mut Vec<Vec<u8>>),
) -> Result<Vec<u8>, Inconsistent> {
    let query = query("www.example", 1232);
    let mut rounds = 0;
    let ending = Exchange::new(variant, &query, &denial(&query), 0).run(|replies| {
        rounds += 1;
        if rounds == round {
            change(replies);
        }
    });
    ending.unwrap()
}

#[test]
fn a_map_that_claims_four_gibibytes_is_refused() {
    let claim = |replies: &mut Vec<Vec<u8>>| replies[0][FIRST_RECORD + 9..][..4].fill(0xff);
    assert_eq!(ending(ARRF, 1, claim), Err(Inconsistent::TooLarge));
}

#[test]
fn an_arrf_range_beyond_its_record_or_of_another_length_is_refused() {
    assert_eq!(ending(ARRF, 2, |replies| replies[0][17] = 1), Err(Inconsistent::Malformed));
    assert_eq!(ending(ARRF, 2, |replies| replies[0][21] = 1), Err(Inconsistent::Mismatch));
}

#[test]
fn a_qbf_fragment_of_another_answer_is_refused() {
    for position in [3, LATER_RECORD + 9, LATER_RECORD + 20] {
        assert_eq!(
            ending(QBF, 2, |replies| replies[1][position] ^= 1),
            Err(Inconsistent::Mismatch)
        );
    }
    assert_eq!(ending(QBF, 2, |replies| replies[1][2] = 0x84), Err(Inconsistent::NotSpoken));
}

#[test]
fn an_early_end_never_passes_on_a_short_signature() {
    let end_early = |replies: &mut Vec<Vec<u8>>| replies[3][6..12].fill(0);
    assert_eq!(ending(QBF, 2, end_early), Err(Inconsistent::WrongLength));
}

#[test]
fn an_ordinary_truncated_reply_with_whole_signatures_stays_truncated() {
    let query = query("www.example", 1232);
    let answer = vec![rrsig(&Name::root(), 13, &[1; 64])];
    let partial = Message { flags: Flags::QR | Flags::TC, answer, ..query.reply(Rcode::NOERROR) };
    for variant in variants() {
        let ending = Exchange::new(variant, &query, &partial, 0).run(|_| ());
        assert_eq!(ending, Some(Ok(partial.to_bytes())));
    }
}

#[test]
fn what_was_not_asked_for_is_passed_over() {
    let query = query("www.example", 1232);
    for method in [Method::Qbf, Method::Arrf] {
        let start = |mode| Exchange::new((method, mode), &query, &denial(&query), 0);
        let mut greedy = start(Mode::Parallel);
        let mut patient = start(Mode::Sequential);
        let first = greedy.round().remove(0);
        greedy.reassembly.receive(&first).unwrap();
        patient.round();
        let other = |position: usize| {
            let mut bytes = first.clone();
            bytes[position] ^= 1;
            bytes
        };
        for reply in
            [other(1), other(13), other(26), first.clone()].into_iter().chain(greedy.round())
        {
            assert_eq!(patient.reassembly.receive(&reply), Ok(None));
        }
        assert_eq!(patient.reassembly.parts(), 1);
    }
}

#[test]
fn damaged_datagrams_cause_no_panic_and_no_oversized_result() {
    let mut rng = StdRng::seed_from_u64(2);
    let query = query("www.example", 1232);
    let mut damage = |bytes: &mut Vec<u8>| {
        let position = rng.random_range(0..bytes.len().min(90));
        match rng.random_range(0..12) {
            0 => bytes.truncate(position),
            1..4 => bytes[position] = rng.random(),
            _ => {}
        }
    };
    for variant in variants().cycle().take(3000) {
        let mut exchange = Exchange::new(variant, &query, &denial(&query), 7000);
        let ending = exchange.run(|replies| replies.iter_mut().for_each(&mut damage));
        assert!(ending.into_iter().flatten().all(|bytes| bytes.len() <= 65_535));
        for mut bytes in exchange.reassembly.repeats() {
            damage(&mut bytes);
            let replies =
                Request::parse(variant.0, &bytes).map(|request| exchange.split.replies(&request));
            assert!(replies.into_iter().flatten().all(|reply| reply.len() <= 1232));
        }
    }
}
