//! What one signature check costs, for each algorithm.

use criterion::{Criterion, criterion_group, criterion_main};
use pqdns_crypto::{Algorithm, KeyPair, PublicKey};

/// About the size of a signed address record.
const MESSAGE: [u8; 80] = [7; _];

fn verify(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("verify");
    for algorithm in Algorithm::all() {
        let Ok(pair) = KeyPair::generate(algorithm) else { continue };
        let key = PublicKey::parse(algorithm, pair.public()).unwrap();
        let signature = pair.sign(&MESSAGE).unwrap();
        group.bench_function(algorithm.name(), |b| {
            b.iter(|| assert!(key.verify(&MESSAGE, &signature)))
        });
    }
    group.finish();
}

criterion_group!(benches, verify);
criterion_main!(benches);
