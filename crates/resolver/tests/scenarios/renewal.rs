//! Stale answers, prefetch, TTL bounds and denials from known ranges.

use pqdns_resolver::Caching;
use pqdns_testkit::*;
use pqdns_wire::Flags;
use pqdns_zone::{Denial, ZoneSpec};
use tokio::time::Instant;

use crate::{INSECURE, SECURE};

fn world(zones: impl IntoIterator<Item = ZoneSpec>, caching: Caching) -> World {
    World::with(zones, |settings, _| settings.caching = caching)
}

#[tokio::test(start_paused = true)]
async fn a_stale_answer_comes_after_1800_ms_and_then_at_once_until_its_window_ends() {
    let world = world([signed("a.tld", 3, "")], Caching::default());
    world.ask("www.a.tld").await;
    world.ask("gone.a.tld").await;
    world.silence(|_| true);
    world.wait(4000).await;
    for (name, wait, code) in
        [("www.a.tld", 1800, 3), ("www.a.tld", 0, 3), ("gone.a.tld", 1800, 19)]
    {
        let start = Instant::now();
        let reply = world.reply(name, Flags::RD, true).await;
        assert_eq!(
            (start.elapsed().as_millis(), reply.edns.as_ref().unwrap().errors[0].code.0),
            (wait, code)
        );
        assert!(reply.flags.has(Flags::AD) && reply.records().all(|record| record.ttl <= 30));
        world.wait(10).await;
    }
    for (hours, is_served) in [(12, true), (11, true), (2, false)] {
        world.wait(hours * 3600).await;
        assert_eq!(world.ask("www.a.tld").await == SECURE, is_served);
        world.wait(10).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_stale_answer_hides_no_bogus_one_and_does_not_outlive_its_signatures() {
    let world = world(
        [signed("a.tld", 3, ""), signed("b.tld", 4, ""), unsigned("c.tld", 5, "once 0 A 10.0.0.1")],
        Caching::default(),
    );
    for name in ["www.a.tld", "www.b.tld", "www.c.tld", "once.c.tld"] {
        world.ask(name).await;
    }
    world.wait(4000).await;
    world.edit("a.tld", "www.a.tld", |set| set.signatures.clear());
    world.assert_fails("www.a.tld", 10, "").await;
    world.silence(|_| true);
    world.set_clock_error(800 * 86_400);
    world.assert_fails("www.b.tld", 22, "").await;
    world.assert_fails("once.c.tld", 22, "").await;
    assert_eq!(world.ask("www.c.tld").await, INSECURE);
}

#[tokio::test(start_paused = true)]
async fn a_name_that_is_asked_for_near_its_end_is_fetched_again_once() {
    let world = world(
        [signed("a.tld", 3, "alias 900 CNAME short\nshort 100 A 10.0.0.1\nidle 100 A 10.0.0.1")],
        Caching::default(),
    );
    world.ask("alias.a.tld").await;
    world.ask("idle.a.tld").await;
    world.take_sent();
    for wait in [89, 2, 0, 0, 20] {
        world.wait(wait).await;
        let start = Instant::now();
        assert_eq!((&world.ask("alias.a.tld").await[..], start.elapsed().as_millis()), (SECURE, 0));
    }
    assert!(matches!(&world.take_sent()[..], [sent] if sent.asks("short.a.tld")));
}

#[tokio::test(start_paused = true)]
async fn ttls_are_kept_within_the_bounds() {
    let caching = Caching { min_ttl: 60, max_ttl: 600, max_negative_ttl: 20, ..Caching::PLAIN };
    let world = world([signed("a.tld", 3, "short 1 A 10.0.0.1")], caching);
    for (name, ttl) in [("short.a.tld", 60), ("www.a.tld", 600), ("gone.a.tld", 20)] {
        assert_eq!(
            world
                .reply(name, Flags::RD, false)
                .await
                .records()
                .map(|record| record.ttl)
                .collect::<Vec<_>>(),
            [ttl]
        );
    }
}

/// The queries that the questions cost, each of which must have its expected outcome.
async fn cost(world: &World, questions: impl IntoIterator<Item = String>, expected: &str) -> usize {
    world.take_sent();
    for question in questions {
        assert_eq!(world.ask(&question).await, expected, "{question}");
    }
    world.take_sent().len()
}

#[tokio::test(start_paused = true)]
async fn known_ranges_deny_other_names_but_none_that_exist_or_lie_below_a_cut_or_dname() {
    let records = "moved DNAME child.a.tld.\n*.wild A 10.0.0.1\nx.ent A 10.0.0.1";
    for denial in [Denial::Nsec, Denial::Nsec3 { iterations: 0, opt_out: false }] {
        let world = world(
            [ZoneSpec { denial, ..signed("a.tld", 3, records) }, unsigned("child.a.tld", 4, "")],
            Caching::default(),
        );
        let random = |range: std::ops::Range<u32>| {
            range.map(|n| format!("{}{n}.a.tld", char::from(b'a' + (n % 26) as u8)))
        };
        assert!(cost(&world, random(0..200), "secure NXDOMAIN").await < 25);
        world.ask("www.a.tld MX").await;
        assert_eq!(cost(&world, ["www.a.tld TXT".into()], "secure NODATA").await, 0);
        cost(&world, ["ent.a.tld".into()], "secure NODATA").await;
        cost(&world, ["www.a.tld", "y.wild.a.tld", "x.ent.a.tld"].map(Into::into), SECURE).await;
        cost(&world, ["www.moved.a.tld", "www.child.a.tld"].map(Into::into), INSECURE).await;
        world.wait(301).await;
        assert!(cost(&world, random(200..201), "secure NXDOMAIN").await > 0);
    }
}

#[tokio::test(start_paused = true)]
async fn no_name_is_denied_from_an_opt_out_range_or_across_a_negative_anchor() {
    let opt_out = ZoneSpec {
        denial: Denial::Nsec3 { iterations: 0, opt_out: true },
        ..signed("a.tld", 3, "")
    };
    let world = World::with([opt_out], |settings, anchors| {
        let mut anchors = pqdns_dnssec::TrustAnchors::parse(anchors, &Default::default()).unwrap();
        anchors.add_negative(name("corp"));
        settings.validator.replace_anchors(anchors);
        settings.caching = Caching::default();
    });
    assert!(cost(&world, (0..20).map(|n| format!("n{n}.a.tld")), "insecure NXDOMAIN").await >= 20);
    world.ask("coro").await;
    assert_eq!(cost(&world, ["corq".into()], "secure NXDOMAIN").await, 0);
    assert!(cost(&world, ["corp".into()], "insecure NXDOMAIN").await > 0);
}
