//! A cache hit from query bytes to reply bytes, without the sockets.

use std::sync::Arc;

use criterion::Criterion;
use pqdns_cache::{Answer, Status, Store};
use pqdns_wire::{Edns, Flags, Message, Query, Question, Rcode, RrSet, RrType, Sections};
use tokio::time::Instant;

pub(crate) fn hit(criterion: &mut Criterion) {
    let store = Store::new(64 << 20);
    let now = Instant::now();
    let cache = |number| {
        let question =
            Question::new(format!("host{number}.example.org").parse().unwrap(), RrType::A);
        let address = RrSet::single(question.name.clone(), RrType::A, 300, &[192, 0, 2, 1]);
        let sections = Sections { answer: vec![address], authority: Vec::new() };
        let answer =
            Arc::new(Answer::new(&question, Rcode::NOERROR, &sections, Status::Secure, now));
        store.insert(&question.key(), answer.clone(), answer.weight(), answer.expires());
        Message::query(question, Flags::RD, Some(Edns::new(false))).to_bytes()
    };
    let queries: Vec<_> = (0..5_000).map(cache).collect();
    let mut queries = queries.iter().cycle();
    let mut out = Vec::new();
    criterion.bench_function("hit among 5000 names", |b| {
        b.iter(|| {
            out.clear();
            let query = Query::parse(queries.next().unwrap()).unwrap();
            let write =
                |answer: &Arc<Answer>| answer.write_reply(&query, now, query.udp_limit(), &mut out);
            store.read(&query.key(), now, write).unwrap()
        });
    });
}
