//! NSEC and NSEC3: honest proofs pass, and signed records in the wrong place prove nothing.

use pqdns_dnssec::records::type_bitmaps;
use pqdns_testkit::*;
use pqdns_wire::{Flags, Message, Rcode, Record, RrSet, RrType};
use pqdns_zone::{Denial, ZoneSpec};

use crate::validation::sign_again;
use crate::{INSECURE, SECURE};

const NSEC3: Denial = Denial::Nsec3 { iterations: 1, opt_out: false };
const RECORDS: &str = "x.ent A 10.0.0.1\n*.wild A 10.0.0.1\nown.wild TXT t\nx.*.hollow A 10.0.0.1
alias CNAME www\nmoved DNAME b.tld.";

fn zone(denial: Denial) -> ZoneSpec {
    ZoneSpec { denial, ..signed("a.tld", 3, RECORDS) }
}

/// Every signed denial record that the server gives away to someone who asks around.
fn harvest(world: &World, server: u8, origin: &str) -> Vec<Record> {
    let labels = (0..300).map(|number| format!("n{number}")).chain(
        [
            "www",
            "alias0",
            "ent0",
            "x0.ent",
            "moved0",
            "*.wild",
            "own.wild",
            "child0",
            "wild",
            "ns",
            "x.*.hollow",
        ]
        .map(String::from),
    );
    let replies = labels.map(|label| world.honest_reply(server, &format!("{label}.{origin} MX")));
    let sets = RrSet::group(&replies.flat_map(|reply| reply.authority).collect::<Vec<_>>());
    sets.iter().flat_map(|set| set.records(true)).collect()
}

fn forge_denial(world: &World, asked: &'static str, rcode: Rcode, authority: Vec<Record>) {
    world.alter(
        move |sent| sent.asks(asked),
        move |reply| {
            *reply = Message {
                flags: Flags::QR | Flags::AA,
                rcode,
                answer: Vec::new(),
                authority: authority.clone(),
                ..reply.clone()
            };
        },
    );
}

#[tokio::test(start_paused = true)]
async fn honest_denials_are_secure_and_bogus_without_any_one_of_their_records() {
    for denial in [Denial::Nsec, NSEC3] {
        for (asked, expected) in [
            ("gone.a.tld", "secure NXDOMAIN"),
            ("zz.zz.a.tld", "secure NXDOMAIN"),
            ("y.ent.a.tld", "secure NXDOMAIN"),
            ("www.a.tld MX", "secure NODATA"),
            ("ent.a.tld", "secure NODATA"),
            ("z.wild.a.tld MX", "secure NODATA"),
            ("z.hollow.a.tld", "secure NODATA"),
            ("y.z.wild.a.tld", SECURE),
            ("*.wild.a.tld", SECURE),
        ] {
            let world = World::new([zone(denial)]);
            assert_eq!(world.ask(asked).await, expected, "{denial:?} {asked}");
            for needed in world.reply(asked, Flags::RD, true).await.authority {
                if matches!(needed.rtype, RrType::NSEC | RrType::NSEC3) {
                    let world = World::new([zone(denial)]);
                    world.alter(
                        move |sent| sent.asks(asked),
                        move |reply| {
                            reply
                                .authority
                                .retain(|r| (&r.owner, r.rtype) != (&needed.owner, needed.rtype))
                        },
                    );
                    world.assert_fails(asked, 12, "zone a.tld.").await;
                }
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_nxdomain_whose_proof_shows_that_the_name_exists_is_nodata() {
    for denial in [Denial::Nsec, NSEC3] {
        for asked in ["ent.a.tld", "z.hollow.a.tld", "www.a.tld MX"] {
            let world = World::new([zone(denial)]);
            world.alter(move |sent| sent.asks(asked), |reply| reply.rcode = Rcode::NXDOMAIN);
            assert_eq!(world.ask(asked).await, "secure NODATA", "{asked}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_whole_signed_chain_cannot_deny_what_exists() {
    for denial in [Denial::Nsec, NSEC3] {
        for (asked, rcode) in [
            ("www.a.tld", Rcode::NXDOMAIN),
            ("www.a.tld", Rcode::NOERROR),
            ("www.a.tld ANY", Rcode::NOERROR),
            ("alias.a.tld MX", Rcode::NOERROR),
            ("z.wild.a.tld", Rcode::NXDOMAIN),
            ("z.wild.a.tld", Rcode::NOERROR),
            ("www.moved.a.tld", Rcode::NXDOMAIN),
            ("www.child.a.tld", Rcode::NXDOMAIN),
            ("child.a.tld MX", Rcode::NOERROR),
            ("child.a.tld DS", Rcode::NOERROR),
        ] {
            let world = World::with([zone(denial), signed("child.a.tld", 4, "")], |settings, _| {
                settings.recursion.minimise = false
            });
            forge_denial(&world, asked, rcode, harvest(&world, 3, "a.tld"));
            world.assert_fails(asked, 12, "zone a.tld.").await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_wildcard_cannot_stand_in_for_a_name_that_exists_or_lies_below_one() {
    for denial in [Denial::Nsec, NSEC3] {
        for asked in ["own.wild.a.tld", "x.own.wild.a.tld"] {
            let world = World::new([zone(denial)]);
            let expanded = world
                .honest_reply(3, "z.wild.a.tld")
                .answer
                .into_iter()
                .map(|record| Record { owner: name(asked), ..record });
            let answer = expanded.collect::<Vec<_>>();
            let authority = harvest(&world, 3, "a.tld");
            world.alter(
                move |sent| sent.asks(asked),
                move |reply| (reply.answer, reply.authority) = (answer.clone(), authority.clone()),
            );
            world.assert_fails(asked, 12, "wildcard").await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_nsec_whose_next_name_leaves_the_zone_proves_nothing() {
    for (next, expected) in [("z.a.tld.", "secure NXDOMAIN"), ("z.tld.", "SERVFAIL 12")] {
        let zone = zone(Denial::Nsec);
        let mut nsec = RrSet::group(&records(&format!("a.tld. NSEC {next} SOA NS"))).remove(0);
        sign_again(&mut nsec, &zone.keys[0], "a.tld", |_| {});
        let world = World::new([zone]);
        forge_denial(&world, "gone.a.tld", Rcode::NXDOMAIN, nsec.records(true).collect());
        assert!(world.ask("gone.a.tld").await.starts_with(expected), "{next}");
    }
}

#[tokio::test(start_paused = true)]
async fn nsec3_records_from_another_signer_prove_nothing() {
    let zone = zone(NSEC3);
    let parent = signed("tld", TLD, "");
    let world = World::new([zone, parent.clone()]);
    let mut sets = RrSet::group(&world.honest_reply(3, "gone.a.tld").authority);
    sets[1..].iter_mut().for_each(|set| sign_again(set, &parent.keys[0], "tld", |_| {}));
    forge_denial(
        &world,
        "gone.a.tld",
        Rcode::NXDOMAIN,
        sets.iter().flat_map(|set| set.records(true)).collect(),
    );
    world.assert_fails("gone.a.tld", 12, "zone a.tld.").await;
}

#[tokio::test(start_paused = true)]
async fn an_opt_out_range_is_never_secure() {
    let world = World::new([
        zone(Denial::Nsec3 { iterations: 0, opt_out: true }),
        unsigned("open.empty.a.tld", 4, ""),
    ]);
    assert_eq!(
        [world.ask("www.open.empty.a.tld").await, world.ask("z.wild.a.tld").await],
        [INSECURE; 2]
    );
    assert_eq!(world.ask("gone.a.tld").await, "insecure NXDOMAIN");
    assert_eq!(world.ask("empty.a.tld").await, "insecure NODATA");
    assert_eq!(world.ask("www.a.tld MX").await, "secure NODATA");
}

#[tokio::test(start_paused = true)]
async fn more_than_fifty_iterations_are_insecure_but_only_if_signed() {
    let hashed = |iterations| World::new([zone(Denial::Nsec3 { iterations, opt_out: false })]);
    assert_eq!(hashed(50).ask("gone.a.tld").await, "secure NXDOMAIN");
    assert_eq!(
        [hashed(51).ask("gone.a.tld").await, hashed(51).ask("www.a.tld").await],
        ["insecure NXDOMAIN", SECURE]
    );

    let world = hashed(0);
    let mut forged = world.honest_reply(3, "gone.a.tld").authority;
    for nsec3 in forged.iter_mut().filter(|record| record.rtype == RrType::NSEC3) {
        nsec3.rdata = [&[1, 0, 0, 51], &nsec3.rdata[4..]].concat().into();
    }
    forge_denial(&world, "www.a.tld", Rcode::NXDOMAIN, forged);
    world.assert_fails("www.a.tld", 6, "does not verify").await;
}

#[tokio::test(start_paused = true)]
async fn a_compact_denial_is_secure_and_is_nxdomain_for_clients_without_do() {
    let zone = zone(Denial::Nsec);
    let types = type_bitmaps([RrType::RRSIG, RrType::NSEC, RrType::NXNAME]);
    let mut nsec = RrSet::single(
        name("gone.a.tld"),
        RrType::NSEC,
        60,
        &[name("\\000.gone.a.tld").as_wire(), &types].concat(),
    );
    sign_again(&mut nsec, &zone.keys[0], "a.tld", |_| {});
    let world = World::new([zone]);
    forge_denial(&world, "gone.a.tld", Rcode::NOERROR, nsec.records(true).collect());
    assert_eq!(world.ask("gone.a.tld").await, "secure NODATA");
    assert_eq!(world.reply("gone.a.tld", Flags::RD, false).await.rcode, Rcode::NXDOMAIN);
}
