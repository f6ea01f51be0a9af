//! Each operation alone, in a group for each NIST level.

use std::cell::LazyCell;

use criterion::{BatchSize, Bencher, Criterion};
use pqdns_crypto::{Class, Scheme};
use pqdns_tls::names::Group;

use crate::{group, varied};

/// Level 2 goes with level 1.
const LEVELS: [(u8, [u8; 2]); 3] = [(1, [1, 2]), (3, [3, 4]), (5, [5, 5])];

/// About the size of a signed address record.
const MESSAGE_LEN: usize = 80;

type Operation<T> = (&'static str, fn(&mut Bencher, &T));

pub(crate) fn key_exchange(criterion: &mut Criterion) {
    let operations: [Operation<Group>; 3] = [
        ("kem keygen", |b, kem| b.iter(|| kem.exchange.start().unwrap())),
        ("encapsulate", |b, kem| {
            let offered = kem.exchange.start().unwrap();
            b.iter(|| kem.exchange.start_and_complete(offered.pub_key()).unwrap());
        }),
        ("decapsulate", |b, kem| {
            let exchange = || {
                let offered = kem.exchange.start().unwrap();
                (kem.exchange.start_and_complete(offered.pub_key()).unwrap(), offered)
            };
            b.iter_batched(
                exchange,
                |(sent, offered)| offered.complete(&sent.pub_key).unwrap(),
                BatchSize::PerIteration,
            );
        }),
    ];
    for (operation, measure) in operations {
        for (level, levels) in LEVELS {
            let mut group = group(criterion, &format!("{operation}, level {level}"));
            // A hybrid costs the sum of its parts.
            for kem in Group::table()
                .flatten()
                .filter(|kem| kem.class != Class::Hybrid && levels.contains(&kem.level))
            {
                group.bench_with_input(kem.name, &kem, measure);
            }
        }
    }
}

pub(crate) fn signatures(criterion: &mut Criterion) {
    for (level, levels) in LEVELS {
        let schemes = Scheme::table()
            .flatten()
            .filter(|scheme| scheme.class != Class::Hybrid && levels.contains(&scheme.level));
        let keys: Vec<_> =
            schemes.map(|scheme| (scheme, LazyCell::new(|| scheme.generate().unwrap()))).collect();

        let mut keygen = group(criterion, &format!("signature keygen, level {level}"));
        for (scheme, _) in &keys {
            keygen.bench_function(scheme.name(), |b| b.iter(|| scheme.generate().unwrap()));
        }
        keygen.finish();

        let mut sign = group(criterion, &format!("sign, level {level}"));
        for (scheme, key) in &keys {
            sign.bench_function(scheme.name(), |b| {
                let key = &**key;
                b.iter(|| key.sign(&rand::random::<[u8; MESSAGE_LEN]>()).unwrap());
            });
        }
        sign.finish();

        let mut verify = group(criterion, &format!("verify, level {level}"));
        for (scheme, key) in &keys {
            let signed = LazyCell::new(|| {
                varied(|fill| ([fill; MESSAGE_LEN], key.sign(&[fill; MESSAGE_LEN]).unwrap()))
            });
            verify.bench_function(scheme.name(), |b| {
                let check = scheme.verifier(key.public()).unwrap();
                let mut signed = signed.iter().cycle();
                b.iter(|| {
                    assert!(
                        signed.next().is_some_and(|(message, signature)| check(message, signature))
                    )
                });
            });
        }
    }
}
