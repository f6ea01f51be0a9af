//! The limits again, in zones whose signatures are large or slow to check.

use futures_util::future::join_all;
use pqdns_testkit::*;
use pqdns_wire::{Flags, Rcode};
use pqdns_zone::{Denial, ZoneSpec};

use crate::SECURE;
use crate::recursion::glueless;

const ALGORITHMS: [&str; 3] = ["ed25519", "ml-dsa-44", "falcon-512"];

fn zone(algorithm: &str, origin: &str, server: u8, records: &str) -> ZoneSpec {
    ZoneSpec { keys: vec![key(algorithm)], ..unsigned(origin, server, records) }
}

fn queries_to(world: &World, server: u8) -> usize {
    world.take_sent().iter().filter(|sent| sent.to(server)).count()
}

#[tokio::test(start_paused = true)]
async fn the_queries_for_keys_count_towards_the_hundred() {
    for algorithm in ALGORITHMS {
        let zones = [
            unsigned("evil.tld", 3, ""),
            zone(algorithm, "a.tld", 4, "x CNAME www.b.tld."),
            zone(algorithm, "b.tld", 5, ""),
        ];
        let world = World::with(zones, |settings, _| settings.recursion.minimise = false);
        // Without the keys, 97 queries would do.
        let asked = crate::limits::ladder(&world, 91, "x.a.tld.");
        world.assert_fails(&asked, 0, "100 queries").await;
        assert!(world.take_sent().len() <= 100 + 2, "{algorithm}");
    }
}

#[tokio::test(start_paused = true)]
async fn twelve_signed_aliases_resolve_and_a_thirteenth_or_a_loop_fails_with_one_check_each() {
    for algorithm in ALGORITHMS {
        let chain: String = (1..13).map(|link| format!("n{link} CNAME n{}\n", link + 1)).collect();
        let records = format!("{chain}n13 CNAME www\nx CNAME y\ny CNAME x");
        let world = World::new([zone(algorithm, "a.tld", 3, &records)]);
        world.ask("www.a.tld").await;
        for (asked, expected, checks) in
            [("n2.a.tld", SECURE, 12), ("n1.a.tld", "SERVFAIL 0", 1), ("x.a.tld", "SERVFAIL 0", 2)]
        {
            let before = world.checks("valid");
            world.take_sent();
            assert!(world.ask(asked).await.starts_with(expected), "{algorithm} {asked}");
            assert_eq!(
                (world.checks("valid") - before, queries_to(&world, 3)),
                (checks, checks as usize)
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_referral_to_many_missing_servers_makes_a_signed_victim_send_five_denials() {
    let names: Vec<_> = (0..30).map(|number| format!("n{number}.victim.tld")).collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    for algorithm in ALGORITHMS {
        let world =
            World::new([zone(algorithm, "victim.tld", 4, ""), glueless("evil.tld", 3, &names)]);
        world.assert_fails("www.evil.tld", 22, "gave up after 5 name servers").await;
        // The first large denial may be asked for twice, the second time over TCP.
        assert!((5..=6).contains(&queries_to(&world, 4)), "{algorithm}");
    }
}

#[tokio::test(start_paused = true)]
async fn bad_post_quantum_signatures_on_many_servers_cost_checks_by_their_weight() {
    for (algorithm, signatures, most) in [("ml-dsa-44", 8, 32), ("slh-dsa-sha2-128f", 2, 8)] {
        let servers = (3..10).map(host).collect();
        let world = World::new([ZoneSpec { servers, ..zone(algorithm, "a.tld", 3, "") }]);
        world.ask("a.tld SOA").await;
        world.edit("a.tld", "www.a.tld", |set| {
            let good = &set.signatures[0];
            let altered = |number: u8| [&good[..5], &[number], &good[6..]].concat().into();
            set.signatures = (1..=signatures).map(altered).collect();
        });
        assert!(world.ask("www.a.tld").await.starts_with("SERVFAIL 6"));
        assert_eq!(world.checks("invalid"), most, "{algorithm}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_costly_nsec3_denial_is_insecure_after_two_checks() {
    for algorithm in ALGORITHMS {
        for (iterations, expected) in [(50, "secure NXDOMAIN"), (51, "insecure NXDOMAIN")] {
            let denial = Denial::Nsec3 { iterations, opt_out: false };
            let world = World::new([ZoneSpec { denial, ..zone(algorithm, "a.tld", 3, "") }]);
            world.ask("www.a.tld").await;
            let before = world.checks("valid");
            assert_eq!(world.ask("gone.a.tld").await, expected);
            assert!(world.checks("valid") - before <= if iterations > 50 { 2 } else { 4 });
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_withdrawn_signed_zone_is_gone_after_a_day_whatever_its_ttls() {
    for algorithm in ALGORITHMS {
        let world = World::new([zone(algorithm, "a.tld", 3, "ghost 2000000 A 10.0.0.1")]);
        world.edit("tld", "a.tld NS", |ns| ns.ttl = 2_000_000);
        assert_eq!(world.ask("ghost.a.tld").await, SECURE);
        world.alter(|sent| sent.to(TLD), |reply| reply.rcode = Rcode::REFUSED);
        world.wait(86_399).await;
        assert_eq!(world.reply("ghost.a.tld", Flags::RD, false).await.answer[0].ttl, 1);
        world.take_sent();
        world.wait(2).await;
        world.assert_fails("ghost.a.tld", 22, "zone tld.").await;
        assert_eq!(queries_to(&world, 3), 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_reply_whose_pointers_loop_costs_no_check_and_one_query_in_each_form() {
    for algorithm in ALGORITHMS {
        let world = World::new([zone(algorithm, "a.tld", 3, "")]);
        world.ask("ns.a.tld").await;
        let before = world.checks("valid");
        let _ = world.take_sent();
        world.tamper(|sent, reply| {
            // The first owner, after the question, points to itself.
            let at = pqdns_wire::HEADER_LEN + sent.question.name.as_wire().len() + 4;
            reply.as_mut().unwrap()[at..at + 2].copy_from_slice(&[0xc0, at as u8]);
        });
        world.assert_fails("www.a.tld", 22, "malformed").await;
        assert!(queries_to(&world, 3) <= 5 && world.checks("valid") == before, "{algorithm}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_zone_cannot_queue_slow_checks_without_end_or_crowd_out_another() {
    let zones = [("a.tld", 3), ("b.tld", 4)]
        .map(|(origin, server)| zone("ed448", origin, server, "* A 10.0.0.1"));
    let world = World::new(zones);
    assert_eq!([world.ask("www.a.tld").await, world.ask("www.b.tld").await], [SECURE; 2]);
    let names = (0..400).map(|number| format!("n{number}.a.tld")).chain(["x.b.tld".into()]);
    let outcomes = join_all(names.map(async |name: String| world.ask(&name).await)).await;
    let busy = outcomes
        .iter()
        .filter(|outcome| outcome.starts_with("SERVFAIL 0") && outcome.contains("slow signatures"));
    assert!((1..=400 - 128).contains(&busy.count()));
    assert_eq!(outcomes[400], SECURE);
    let shed = outcomes.iter().position(|outcome| outcome != SECURE).unwrap();
    world.wait(1).await;
    assert_eq!(world.ask(&format!("n{shed}.a.tld")).await, SECURE);
}
