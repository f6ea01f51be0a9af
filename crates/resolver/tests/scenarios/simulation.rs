//! Random zone trees under attack. `PQDNS_SEEDS=0..100000` runs other seeds.

use pqdns_testkit::simulation::{Dice, Tally, simulate};

#[test]
fn no_attacker_on_the_path_makes_a_signed_answer_wrong_or_insecure() {
    let seeds = std::env::var("PQDNS_SEEDS").unwrap_or("0..60".into());
    let (first, end) = seeds.split_once("..").unwrap();
    let mut total = Tally::default();
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let result = std::panic::catch_unwind(|| simulate(Dice::from_seed(seed)));
        let tally = result.unwrap_or_else(|_| panic!("seed {seed} failed"));
        total.secure += tally.secure;
        total.insecure += tally.insecure;
        total.failed += tally.failed;
    }
    println!("{total:?}");
    assert!(total.secure.min(total.insecure).min(total.failed) > 50, "{total:?}");
}
