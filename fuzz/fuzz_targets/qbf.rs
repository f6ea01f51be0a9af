//! QBF, in both roles.
#![no_main]

use libfuzzer_sys::fuzz_target;
use pqdns_fragment::Method;

fuzz_target!(|bytes: &[u8]| pqdns_fuzz::fragments::exchange(Method::Qbf, bytes));
