//! The whole resolver, against a network that the input makes hostile.
#![no_main]

use libfuzzer_sys::fuzz_target;
use pqdns_testkit::simulation::{Dice, simulate};

fuzz_target!(|bytes: &[u8]| {
    simulate(Dice::from_bytes(bytes));
});
