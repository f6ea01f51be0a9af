//! No choice among a zone's real records proves a false denial, and no record that it signs is
//! harmful.
#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use pqdns_testkit::simulation::{Dice, block_on};
use pqdns_testkit::{Internet, START, World, name, signed, unsigned};
use pqdns_wire::{Rcode, RrSet, RrType};
use pqdns_zone::{Denial, Tree, Validity, ZoneKey, ZoneSpec};

const RECORDS: &str =
    "a.b A 10.0.0.2\n*.c A 10.0.0.3\na.c MX 1 www\nd DNAME tld.\ne CNAME www\n*.a.b TXT t";
const LABELS: [&str; 9] = ["a", "b", "c", "d", "e", "www", "*", "open", "shut"];

static ZONES: LazyLock<[(Tree, ZoneKey, Vec<RrSet>); 3]> = LazyLock::new(|| {
    let nsec3 = |opt_out| Denial::Nsec3 { iterations: 0, opt_out };
    [Denial::Nsec, nsec3(false), nsec3(true)].map(|denial| {
        let zone = ZoneSpec { denial, ..signed("z.tld", 3, RECORDS) };
        let key = zone.keys[0].clone();
        let mut tree = Tree::clone(
            &Internet::new([zone, unsigned("open.z.tld", 4, ""), signed("shut.z.tld", 5, "")])
                .tree(),
        );
        let sets = tree.zone_mut(&name("z.tld")).unwrap().sets_mut().map(|set| set.clone());
        let proofs = sets
            .filter(|set| matches!(set.rtype, RrType::NSEC | RrType::NSEC3 | RrType::SOA))
            .collect();
        (tree, key, proofs)
    })
});

fuzz_target!(|bytes: &[u8]| {
    let dice = &mut Dice::from_bytes(bytes);
    let (tree, key, proofs) = &ZONES[dice.below(3)];
    let zone = name("z.tld");
    let labels: String = (0..dice.below(4)).map(|_| format!("{}.", dice.pick(&LABELS))).collect();
    let asked = format!("{labels}z.tld {}", dice.pick(&["A", "MX", "TXT", "DS", "CNAME", "NS"]));
    let rcode = dice.pick(&[Rcode::NXDOMAIN, Rcode::NOERROR]);
    let zone_lies = dice.once_in(4);
    let mut authority = Vec::new();
    for _ in 0..dice.below(6) {
        let mut set = dice.pick(proofs);
        if zone_lies && set.rtype != RrType::SOA {
            let mut rdata = set.rdata[0].to_vec();
            pqdns_fuzz::edit(&mut rdata, dice, 3);
            set.rdata = vec![rdata.into()];
            set.signatures =
                vec![key.sign(&key.head(&set, &zone, Validity::around(START)), &set).unwrap()];
        } else if dice.once_in(8) {
            set.owner = name(&format!("{labels}z.tld"));
        }
        authority.extend(set.records(true));
    }
    block_on(async {
        let start = || {
            World::on(Internet::serving(tree.clone()), |settings, _| {
                settings.recursion.minimise = false
            })
        };
        let world = start();
        let victim = asked.clone();
        world.alter(
            move |sent| sent.to(3) && sent.asks(&victim),
            move |reply| {
                reply.flags = reply.flags | pqdns_wire::Flags::AA;
                (reply.rcode, reply.answer, reply.authority) =
                    (rcode, Vec::new(), authority.clone())
            },
        );
        let outcome = world.ask(&asked).await;
        if outcome.starts_with("secure") && !zone_lies {
            assert_eq!(outcome, start().ask(&asked).await, "{asked}");
        }
    });
});
