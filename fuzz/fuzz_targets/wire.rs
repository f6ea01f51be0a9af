//! Any bytes, as a query and as a reply.
#![no_main]

use libfuzzer_sys::fuzz_target;
use pqdns_wire::{Message, Query, RrSet};

fuzz_target!(|bytes: &[u8]| {
    if let Err(Some(rejected)) = Query::parse(bytes) {
        let mut reply = Vec::new();
        rejected.write_reply(&mut reply);
        assert!(reply.len() <= bytes.len());
    }
    if let Ok(message) = Message::parse(bytes) {
        let again = Message::parse(&message.to_bytes()).expect("what we write, we can read");
        let canonical = |message: &Message| -> Vec<_> {
            RrSet::group(&message.answer).iter().map(RrSet::canonical_rdata).collect()
        };
        assert_eq!(canonical(&again), canonical(&message));
    }
});
