//! A box with altered records is refused, or has the chain that was packed.
#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use pqdns_ebox::{EBox, Fragment, Header, Location};
use pqdns_testkit::simulation::Dice;
use pqdns_testkit::{Pki, START, name};
use pqdns_wire::Rdata;

static RECORDS: LazyLock<Vec<Rdata>> = LazyLock::new(|| {
    let records = Pki::new("a.tld").pack("a.tld", &Default::default());
    records.into_iter().map(|record| record.rdata).collect()
});

fn open(records: &[Rdata]) -> Option<String> {
    let header = Header::parse(records.first()?, START.into()).ok()?;
    assert!(header.questions(&Location::new(name("a.tld"))).is_ok());
    EBox::open(header, records).ok().map(|found| format!("{:?}", found.chain()))
}

static CHAIN: LazyLock<String> = LazyLock::new(|| open(&RECORDS).expect("the real box opens"));

fuzz_target!(|bytes: &[u8]| {
    if let Some(fragment) = Fragment::of(bytes) {
        drop((fragment.box_key(), fragment.position(3)));
    }
    let dice = &mut Dice::from_bytes(bytes);
    let mut records = RECORDS.clone();
    for _ in 0..dice.below(4) {
        let mut record = records.remove(dice.below(records.len())).to_vec();
        pqdns_fuzz::edit(&mut record, dice, 6);
        (0..dice.pick(&[1, 0, 2]))
            .for_each(|_| records.insert(dice.below(records.len() + 1), record[..].into()));
    }
    assert!(open(&records).unwrap_or(CHAIN.clone()) == *CHAIN);
});
