//! Zones that try to make the resolver work for them. Each test checks the verdict and the work.

use pqdns_dnssec::records::key_tag;
use pqdns_testkit::*;
use pqdns_wire::{Flags, Rcode, Record, RrType};
use pqdns_zone::{Denial, ZoneSpec};
use tokio::time::Instant;

use crate::recursion::glueless;
use crate::validation::sign_again;
use crate::{INSECURE, SECURE};

/// An endless ladder of delegations on server 3, each one label further down, which ends in an
/// alias.
pub(crate) fn ladder(world: &World, rungs: usize, target: &'static str) -> String {
    let depth = std::sync::atomic::AtomicUsize::new(2);
    world.alter(
        |sent| sent.to(3),
        move |reply| {
            let asked = reply.question.clone().unwrap().name;
            let cut = asked.suffix(depth.fetch_add(1, std::sync::atomic::Ordering::Relaxed) + 1);
            (reply.rcode, reply.authority) = (Rcode::NOERROR, Vec::new());
            if cut == asked {
                reply.answer = records(&format!("{asked} CNAME {target}"));
            } else {
                (reply.authority, reply.additional) =
                    (records(&format!("{cut} NS {cut}")), records(&format!("{cut} A 192.0.2.3")));
            }
        },
    );
    "x.".repeat(rungs) + "evil.tld"
}

#[tokio::test(start_paused = true)]
async fn a_question_that_spends_its_budget_does_not_fail_a_zone_for_others() {
    // With one length of ladder or another, the budget ends at each query that the victim zone
    // needs.
    let mut outcomes = Vec::new();
    for rungs in 86..100 {
        let zones = [
            unsigned("evil.tld", 3, ""),
            unsigned("hosts.tld", 5, "good A 192.0.2.4"),
            ZoneSpec {
                keys: vec![key("ed25519")],
                ..glueless("victim.tld", 4, &["good.hosts.tld"])
            },
        ];
        let world = World::with(zones, |settings, _| settings.recursion.minimise = false);
        outcomes.push(world.ask(&ladder(&world, rungs, "www.victim.tld.")).await);
        let sent = world.take_sent().len();
        assert!(sent <= 100 + 1 + 3, "{sent}: the budget, priming, and a key job that had begun");
        assert_eq!(world.ask("www.victim.tld").await, SECURE, "after {rungs} rungs");
    }
    assert_eq!(outcomes[0], INSECURE);
    assert!(
        outcomes.contains(&"SERVFAIL 0 zone victim.tld.: gave up after 100 queries".into()),
        "{outcomes:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_question_ends_after_seven_seconds_without_progress_or_thirty_in_all() {
    for (latency, seconds, words) in [(500, 30, "30 in all"), (60_000, 7, "did not reply")] {
        let world = World::with([unsigned("evil.tld", 3, "")], |settings, _| {
            settings.recursion.minimise = false
        });
        world.set_latency(3, std::time::Duration::from_millis(latency));
        let start = Instant::now();
        world.assert_fails(&ladder(&world, 90, "www.tld."), 22, words).await;
        assert_eq!(start.elapsed().as_secs(), seconds);
    }
}

#[tokio::test(start_paused = true)]
async fn a_question_ends_after_half_a_megabyte() {
    let world = World::with([unsigned("evil.tld", 3, "")], |settings, _| {
        settings.recursion.minimise = false
    });
    let asked = ladder(&world, 40, "www.tld.");
    let padding =
        Record { owner: name("pad"), rtype: RrType(999), ttl: 0, rdata: vec![0; 60_000].into() };
    world.alter(|sent| sent.to(3), move |reply| reply.additional.push(padding.clone()));
    world.assert_fails(&asked, 0, "512 KiB").await;
    assert_eq!(world.take_sent().iter().filter(|sent| sent.to(3)).count(), 2 * 9);
}

#[tokio::test(start_paused = true)]
async fn a_referral_to_many_missing_servers_costs_the_victim_five_lookups() {
    let names: Vec<_> = (0..30).map(|number| format!("n{number}.victim.tld")).collect();
    let world = World::new([
        unsigned("victim.tld", 4, ""),
        glueless("evil.tld", 3, &names.iter().map(String::as_str).collect::<Vec<_>>()),
    ]);
    world.assert_fails("www.evil.tld", 22, "gave up after 5 name servers").await;
    // The first three denials are checked in lower case.
    assert_eq!(world.take_sent().iter().filter(|sent| sent.to(4)).count(), 5 + 3);
}

#[tokio::test(start_paused = true)]
async fn a_referral_to_many_names_without_addresses_costs_sixteen_lookups() {
    let names: Vec<_> = (0..30).map(|number| format!("n{number}.victim.tld")).collect();
    let world = World::new([
        unsigned("victim.tld", 4, "* TXT t"),
        glueless("evil.tld", 3, &names.iter().map(String::as_str).collect::<Vec<_>>()),
    ]);
    world.assert_fails("www.evil.tld", 22, "gave up after 16 lookups").await;
    assert_eq!(world.take_sent().iter().filter(|sent| sent.to(4)).count(), 16);
}

#[tokio::test(start_paused = true)]
async fn a_cycle_of_name_servers_fails_at_once_even_when_entered_from_both_ends() {
    let world =
        World::new([glueless("a.tld", 3, &["ns.b.tld"]), glueless("b.tld", 4, &["ns.a.tld"])]);
    let start = Instant::now();
    tokio::join!(
        world.assert_fails("www.a.tld", 22, "cycle"),
        world.assert_fails("www.b.tld", 22, "zone b.tld.")
    );
    assert!(start.elapsed().as_millis() < 50);
    world.take_sent();
    world.assert_fails("other.a.tld", 22, "zone a.tld.").await;
    assert!(world.take_sent().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_cycle_with_a_way_out_resolves() {
    let a = ZoneSpec {
        records: "ns A 192.0.2.4\nwww A 10.0.0.1".into(),
        ..glueless("a.tld", 3, &["ns.b.tld", "good.hosts.tld"])
    };
    let b = ZoneSpec {
        records: "ns A 192.0.2.3\nwww A 10.0.0.1".into(),
        ..glueless("b.tld", 4, &["ns.a.tld"])
    };
    for order in [["www.a.tld", "www.b.tld"], ["www.b.tld", "www.a.tld"]] {
        let world =
            World::new([a.clone(), b.clone(), unsigned("hosts.tld", 5, "good A 192.0.2.3")]);
        assert_eq!([world.ask(order[0]).await, world.ask(order[1]).await], [INSECURE; 2]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_heap_of_bad_signatures_costs_few_checks_and_fewer_the_slower_the_algorithm() {
    for (algorithm, most) in [("ed25519", 32), ("falcon-512", 32), ("ed448", 8)] {
        for (set, asked) in [
            ("www.a.tld A", "www.a.tld"),
            ("www.a.tld NSEC", "www.a.tld MX"),
            ("a.tld DNSKEY", "www.a.tld"),
        ] {
            let world =
                World::new([ZoneSpec { keys: vec![key(algorithm)], ..unsigned("a.tld", 3, "") }]);
            world.edit("a.tld", set, |set| {
                // Each claims another original TTL than the one that was signed.
                let altered = |number: u8| {
                    [&set.signatures[0][..5], &[number], &set.signatures[0][6..]].concat()
                };
                set.signatures = (1..50).map(|number| altered(number).into()).collect();
            });
            world.assert_fails(asked, 6, "too many signature checks").await;
            assert!((most - 2..=most).contains(&world.checks("invalid")), "{algorithm} {set}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn only_two_keys_with_one_tag_are_tried() {
    for (impostors, expected, failed) in [(1, SECURE, 1), (10, "SERVFAIL 6", 2)] {
        let zone =
            ZoneSpec { keys: vec![key("ed25519"), key("ml-dsa-44")], ..unsigned("a.tld", 3, "") };
        let world = crate::validation::with_altered_ds(zone.clone(), |ds| ds.truncate(1));
        world.edit("a.tld", "a.tld DNSKEY", |set| {
            for number in 0..impostors {
                // Moving a word within a key keeps its tag.
                let mut twin = set.rdata.last().unwrap().to_vec();
                twin[4..].rotate_left(2 + 2 * number);
                assert_eq!(key_tag(&twin), key_tag(&zone.keys[1].dnskey()));
                set.rdata.insert(0, twin.into());
            }
            sign_again(set, &zone.keys[0], "a.tld", |_| {});
        });
        world.edit("a.tld", "www.a.tld", |set| drop(set.signatures.remove(0)));
        assert!(world.ask("www.a.tld").await.starts_with(expected));
        assert_eq!(world.checks("invalid"), failed);
    }
}

#[tokio::test(start_paused = true)]
async fn deep_names_in_an_nsec3_zone_exhaust_the_hashes() {
    let zone = ZoneSpec {
        denial: Denial::Nsec3 { iterations: 0, opt_out: false },
        servers: (3..10).map(host).collect(),
        ..signed("a.tld", 3, "")
    };
    let world = World::with([zone], |settings, _| settings.recursion.minimise = false);
    let deep = "x.".repeat(120) + "a.tld";
    assert_eq!(world.ask(&deep).await, "secure NXDOMAIN");
    // Each server in turn makes the validator hash every ancestor, and then fails the proof.
    world.alter(
        |_| true,
        |reply| (reply.rcode, reply.flags) = (Rcode::NOERROR, Flags::QR | Flags::AA),
    );
    world.assert_fails(&format!("y.{deep}"), 6, "too many hashes").await;
}

#[tokio::test(start_paused = true)]
async fn zones_nested_on_one_server_cannot_chain_fresh_budgets_without_end() {
    for (depth, expected) in [(4, SECURE), (40, "SERVFAIL 0")] {
        let origin = |depth| "x.".repeat(depth) + "a.tld";
        let zones = (0..=depth).map(|depth| signed(&origin(depth), 3, ""));
        let world = World::with(zones, |settings, _| settings.recursion.minimise = false);
        assert!(world.ask(&format!("www.{}", origin(depth))).await.starts_with(expected));
        assert!(world.take_sent().len() < 20);
    }
}

#[tokio::test(start_paused = true)]
async fn bad_signatures_spread_over_many_key_jobs_still_end_the_question() {
    let deep = "x.".repeat(60) + "a.tld";
    let world = World::new([signed("a.tld", 3, &format!("{deep}. A 10.0.0.1"))]);
    world.edit("a.tld", &deep, |set| set.signatures.clear());
    world.edit("a.tld", "a.tld SOA", |soa| {
        let good = soa.signatures[0].clone();
        soa.signatures
            .splice(..0, (1..25).map(|number| [&good[..5], &[number], &good[6..]].concat().into()));
    });
    world.assert_fails(&deep, 10, "no signature").await;
    assert_eq!(world.checks("invalid"), 2 * 24);
}

#[tokio::test(start_paused = true)]
async fn a_question_out_of_address_lookups_leaves_no_failure_behind_for_a_provider() {
    // The provider has one dead server with glue. With one length of chain or another, the lookups
    // run out just before its working server's.
    for links in 5..10 {
        let hops: String =
            (0..2 * links).map(|hop| format!("h{hop} CNAME h{}\n", hop + 1)).collect();
        for last in [2 * links - 1, 2 * links] {
            let world = World::new([
                unsigned("chain.tld", 3, &format!("{hops}h{} CNAME good.provider.tld.", 2 * links)),
                glueless("evil.tld", 6, &[&format!("h{}.chain.tld", 2 * links - last)]),
                unsigned("hosts.tld", 4, "good A 192.0.2.5"),
                ZoneSpec {
                    records: "good A 192.0.2.6".into(),
                    ..glueless("provider.tld", 5, &["dead.tld", "good.hosts.tld"])
                },
                glueless("victim.tld", 6, &["good.provider.tld"]),
            ]);
            world.alter(
                |sent| sent.asks("provider.tld"),
                |reply| reply.additional = records("dead.tld. A 192.0.2.99"),
            );
            world.ask("www.evil.tld").await;
            assert_eq!(world.ask("www.victim.tld").await, INSECURE, "{last} links");
        }
    }
}
