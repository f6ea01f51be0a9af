//! Random zone trees, under attack or full of faults. `PQDNS_SEEDS=0..100000` runs other seeds.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use pqdns_testkit::simulation::{Dice, Tally, simulate};
use pqdns_testkit::untidy;

fn seeds() -> Range<u64> {
    let seeds = std::env::var("PQDNS_SEEDS").unwrap_or("0..60".into());
    let (first, end) = seeds.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn among_broken_servers_one_usable_path_is_enough_and_tampering_is_refused() {
    let mut tally = untidy::Tally::default();
    let mut failed = Vec::new();
    for seed in seeds() {
        let run = AssertUnwindSafe(|| untidy::simulate(Dice::from_seed(seed), &mut tally));
        failed.extend(catch_unwind(run).is_err().then_some(seed));
    }
    println!("{tally:?}");
    assert!(failed.is_empty(), "seeds {failed:?} failed");
    assert!(tally.refused > 50 && tally.on_retry * 50 < tally.at_once, "{tally:?}");
}

#[test]
fn no_attacker_on_the_path_makes_a_signed_answer_wrong_or_insecure() {
    let mut total = Tally::default();
    for seed in seeds() {
        let result = catch_unwind(|| simulate(Dice::from_seed(seed)));
        let tally = result.unwrap_or_else(|_| panic!("seed {seed} failed"));
        total.secure += tally.secure;
        total.insecure += tally.insecure;
        total.failed += tally.failed;
    }
    println!("{total:?}");
    assert!(total.secure.min(total.insecure).min(total.failed) > 50, "{total:?}");
}
