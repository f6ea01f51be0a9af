//! One exchange in fragments, over a link that loses, repeats and perhaps alters them.

use pqdns_fragment::{Method, Reassembly, Request};
use pqdns_testkit::simulation::Dice;
use pqdns_testkit::{name, question};
use pqdns_wire::{Edns, Flags, MAX_MESSAGE_LEN, Message, Rcode, Record, RrType};

use crate::edit;

/// Algorithm numbers with the lengths of their keys and signatures, and one that nobody knows.
const SIZES: [(u8, usize, usize); 3] = [(18, 1312, 2420), (13, 64, 64), (200, 900, 7856)];

fn record(dice: &mut Dice) -> Record {
    let owner = name(dice.pick(&["www.a.tld", "a.tld", "b"]));
    let (algorithm, key, signature) = dice.pick(&SIZES);
    let (rtype, head, len) = match dice.below(4) {
        0 | 1 => (
            RrType::RRSIG,
            [&[0, 1, algorithm][..], &[9; 15], name("a.tld").as_wire()].concat(),
            signature,
        ),
        2 => (RrType::DNSKEY, vec![1, 1, 3, algorithm], key),
        _ => (RrType::TXT, Vec::new(), dice.below(1500)),
    };
    let fill = dice.below(256);
    Record {
        owner,
        rtype,
        ttl: 300,
        rdata: head.into_iter().chain((0..len).map(|at| (at + fill) as u8)).collect(),
    }
}

/// No reply may exceed its limit, and unless bytes were altered, a whole answer is the one that was
/// sent.
pub fn exchange(method: Method, bytes: &[u8]) {
    let dice = &mut Dice::from_bytes(bytes);
    let edns = Edns { payload: dice.pick(&[1232, 512, 700]), ..Edns::new(true) };
    let query =
        Message { id: 7, ..Message::query(question("www.a.tld"), Flags::NONE, Some(edns.clone())) };
    let [answer, authority, additional] =
        [4, 4, 2].map(|most| (0..dice.below(most)).map(|_| record(dice)).collect());
    let answer = Message { answer, authority, additional, ..query.reply(Rcode::NOERROR) };
    let query = query.to_bytes();
    let edits = dice.pick(&[0, 3]);
    let mut served = answer.to_bytes();
    if dice.once_in(4) {
        edit(&mut served, dice, edits);
    }
    let split = Request::parse(method, &query).unwrap().split(served, dice.below(1 << 16) as u16);
    let mut reassembly =
        Reassembly::new(method, dice.pick(method.modes()).1, &query, dice.below(1 << 16)).unwrap();

    let mut travel = |datagrams: Vec<Vec<u8>>| {
        let mut arrived = Vec::new();
        for mut datagram in datagrams {
            if dice.once_in(4) {
                edit(&mut datagram, dice, edits);
            }
            for _ in 0..dice.pick(&[1, 1, 0, 2]) {
                arrived.insert(arrived.len() - dice.below(arrived.len() + 1), datagram.clone());
            }
        }
        arrived
    };
    for _ in 0..2000 {
        let requests = Some(reassembly.requests()).filter(|new| !new.is_empty());
        let requests = travel(requests.unwrap_or_else(|| reassembly.repeats()));
        let requests = requests.iter().filter_map(|datagram| Request::parse(method, datagram));
        let replies: Vec<_> = requests
            .filter(|request| split.serves(request))
            .flat_map(|request| split.replies(&request))
            .collect();
        assert!(replies.iter().all(|reply| reply.len() <= edns.payload.into()));
        match travel(replies).iter().find_map(|reply| reassembly.receive(reply).transpose()) {
            None => {}
            Some(Ok(whole)) if edits == 0 && !Flags::of(&whole).has(Flags::TC) => {
                return assert_eq!(Message::parse(&whole).unwrap(), answer);
            }
            Some(result) => return assert!(result.unwrap_or_default().len() <= MAX_MESSAGE_LEN),
        }
    }
    assert!(edits > 0, "an unaltered exchange does not end");
}
