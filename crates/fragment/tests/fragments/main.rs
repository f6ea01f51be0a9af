//! Both methods, from the responder through a faulty link to the requester.

mod faults;
mod round_trips;

use pqdns_fragment::{Inconsistent, Method, Mode, Reassembly, Request, Split};
use pqdns_wire::{Edns, Flags, Message, Name, Question, Rcode, Record, RrType};

fn variants() -> impl Iterator<Item = (Method, Mode)> + Clone {
    let modes = |method: Method| method.modes().iter().map(move |&(_, mode)| (method, mode));
    [Method::Qbf, Method::Arrf].into_iter().flat_map(modes)
}

fn query(name: &str, limit: u16) -> Message {
    let edns = Edns { payload: limit, ..Edns::new(true) };
    let question = Question::new(name.parse().unwrap(), RrType::A);
    Message { id: 7, ..Message::query(question, Flags::NONE, Some(edns)) }
}

fn record(owner: &Name, rtype: RrType, rdata: &[u8]) -> Record {
    Record { owner: owner.clone(), rtype, ttl: 300, rdata: rdata.into() }
}

fn rrsig(owner: &Name, algorithm: u8, signature: &[u8]) -> Record {
    let rdata = [&[0, 1, algorithm][..], &[9; 15], owner.suffix(1).as_wire(), signature].concat();
    record(owner, RrType::RRSIG, &rdata)
}

/// A denial with three ML-DSA-44 signatures.
fn denial(query: &Message) -> Message {
    let owner = &query.question.as_ref().unwrap().name;
    let authority = (0..3).map(|fill| rrsig(owner, 18, &[fill; 2420])).collect();
    Message { authority, ..query.reply(Rcode::NXDOMAIN) }
}

/// A requester and a responder.
struct Exchange {
    method: Method,
    reassembly: Reassembly,
    split: Split,
    rounds: usize,
}

impl Exchange {
    fn new(
        (method, mode): (Method, Mode),
        query: &Message,
        answer: &Message,
        expected: usize,
    ) -> Self {
        let query = query.to_bytes();
        let split = Request::parse(method, &query).unwrap().split(answer.to_bytes(), 0xfffd);
        let reassembly = Reassembly::new(method, mode, &query, expected).unwrap();
        Self { method, reassembly, split, rounds: 0 }
    }

    /// The replies of one round trip.
    fn round(&mut self) -> Vec<Vec<u8>> {
        self.rounds += 1;
        let mut requests = self.reassembly.requests();
        if requests.is_empty() {
            requests = self.reassembly.repeats();
        }
        let serve = |bytes: &Vec<u8>| {
            let request = Request::parse(self.method, bytes).unwrap();
            assert!(self.split.serves(&request));
            self.split.replies(&request)
        };
        requests.iter().flat_map(serve).collect()
    }

    /// Runs to the end. `link` may do anything to the replies of each round.
    fn run(
        &mut self,
        mut link: impl FnMut(&mut Vec<Vec<u8>>),
    ) -> Option<Result<Vec<u8>, Inconsistent>> {
        while self.rounds < 1000 {
            let mut replies = self.round();
            link(&mut replies);
            let ending =
                replies.iter().find_map(|reply| self.reassembly.receive(reply).transpose());
            if ending.is_some() {
                return ending;
            }
        }
        None
    }
}
