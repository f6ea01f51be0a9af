//! Names return as soon as the link, the clock or a zone's keys do.

use std::io::ErrorKind;

use futures_util::future::join_all;
use pqdns_resolver::Caching;
use pqdns_testkit::*;
use pqdns_wire::Flags;
use pqdns_zone::{Tree, Validity, ZoneKey, ZoneSpec};
use tokio::time::Instant;

use crate::validation::sign_again;
use crate::{INSECURE, SECURE};

/// Asks each second for five minutes, and after `mend` returns the seconds until it resolves.
async fn seconds_to_return(world: &World, mend: impl FnOnce()) -> u64 {
    let start = Instant::now();
    while start.elapsed().as_secs() < 300 {
        assert!(world.ask("www.a.tld").await.starts_with("SERVFAIL"));
        world.wait(1).await;
    }
    mend();
    let mended = Instant::now();
    while world.ask("www.a.tld").await != SECURE {
        world.wait(1).await;
    }
    mended.elapsed().as_secs()
}

#[tokio::test(start_paused = true)]
async fn a_name_that_was_asked_for_all_through_an_outage_returns_within_seconds() {
    let outages: [fn(&World); 2] = [
        |world| world.silence(|_| true),
        |world| world.tamper(|_, reply| *reply = Err(ErrorKind::NetworkUnreachable.into())),
    ];
    for outage in outages {
        let world = World::new([signed("a.tld", 3, "")]);
        world.ask("www.tld").await;
        outage(&world);
        assert!(seconds_to_return(&world, || world.heal()).await <= 2);
    }
}

#[tokio::test(start_paused = true)]
async fn a_name_that_failed_for_the_clocks_sake_returns_within_seconds() {
    for error in [-800 * 86_400, 800 * 86_400] {
        let world = World::new([signed("a.tld", 3, "")]);
        world.set_clock_error(error);
        assert!(seconds_to_return(&world, || world.set_clock_error(0)).await <= 2);
    }
}

#[tokio::test(start_paused = true)]
async fn a_dead_zone_is_asked_less_and_less_while_others_answer() {
    let world = World::new([unsigned("a.tld", 3, ""), unsigned("b.tld", 4, "* A 10.0.0.1")]);
    world.silence(|sent| sent.to(3));
    let start = Instant::now();
    for number in (0..).take_while(|_| start.elapsed().as_secs() < 600) {
        world.ask("www.a.tld").await;
        assert_eq!(world.ask(&format!("n{number}.b.tld")).await, INSECURE);
        world.wait(1).await;
    }
    assert!(world.take_sent().iter().filter(|sent| sent.to(3)).count() < 60);
}

#[tokio::test(start_paused = true)]
async fn a_signature_may_start_a_little_ahead_but_not_end_behind() {
    for (starts_in, lasts, expected) in [
        (3_000, 7_200, SECURE),
        (4_000, 7_200, "SERVFAIL 8"),
        (80_000, 30 * 86_400, SECURE),
        (90_000, 300 * 86_400, "SERVFAIL 8"),
        (-7_260, 7_200, "SERVFAIL 7"),
    ] {
        let zone = signed("a.tld", 3, "");
        let world = World::new([zone.clone()]);
        world.edit("a.tld", "www.a.tld", |set| {
            sign_again(set, &zone.keys[0], "a.tld", |head| {
                head.inception = START.wrapping_add_signed(starts_in);
                head.expiration = head.inception + lasts;
            });
        });
        assert!(world.ask("www.a.tld").await.starts_with(expected), "{starts_in}");
    }
}

/// Has every server answer from a tree in which `a.tld` has only a new key, from now on.
fn roll_over(world: &World, above: &[ZoneSpec], keys: Vec<ZoneKey>) {
    let zone = ZoneSpec { keys, ..unsigned("a.tld", 3, "* A 10.0.0.1") };
    let tree = Tree::build(&[above, &[zone]].concat(), Validity::around(START)).unwrap();
    world.heal();
    world.intercept(move |sent, reply| *reply = tree.answer(sent.server, &sent.query));
}

#[tokio::test(start_paused = true)]
async fn keys_and_a_ds_that_are_newer_than_the_cached_ones_are_fetched_but_not_for_every_signature()
{
    let above = [signed(".", ROOT, ""), signed("tld", TLD, "")];
    let world = World::new([&above[..], &[signed("a.tld", 3, "* A 10.0.0.1")]].concat());
    world.ask("x.a.tld").await;
    world.wait(1).await;
    roll_over(&world, &above, vec![key("ed25519")]);
    assert_eq!(world.ask("y.a.tld").await, SECURE);

    world.wait(31).await;
    world.take_sent();
    let unknown_tag = |reply: &mut pqdns_wire::Message| {
        let mut rrsig = reply.answer[1].rdata.to_vec();
        rrsig[17] ^= 1;
        reply.answer[1].rdata = rrsig.into();
    };
    world.alter(|sent| sent.question.name.labels().next().unwrap()[0] == b'n', unknown_tag);
    for number in 0..20 {
        world.assert_fails(&format!("n{number}.a.tld"), 9, "no trusted key").await;
    }
    assert_eq!(world.take_sent().iter().filter(|sent| sent.asks("a.tld DNSKEY")).count(), 1);
    assert_eq!(world.ask("z.a.tld").await, SECURE);
}

#[tokio::test(start_paused = true)]
async fn a_stale_alias_leads_to_its_targets_present_address_and_never_to_a_bogus_one() {
    let failures: [fn(&World); 2] = [
        |world| world.silence(|sent| sent.to(3)),
        |world| world.alter(|sent| sent.to(3), |reply| reply.rcode = pqdns_wire::Rcode::SERVFAIL),
    ];
    for fail in failures {
        for (target, expected) in
            [(unsigned("b.tld", 4, ""), "insecure 10.0.0.2"), (signed("b.tld", 4, ""), "SERVFAIL")]
        {
            let zones = [unsigned("a.tld", 3, "alias CNAME www.b.tld."), target];
            let world = World::with(zones, |settings, _| settings.caching = Caching::default());
            world.ask("alias.a.tld").await;
            fail(&world);
            world.edit("b.tld", "www.b.tld", |set| set.rdata[0] = [10, 0, 0, 2].into());
            world.wait(4000).await;
            assert!(world.ask("alias.a.tld").await.starts_with(expected));
            let reply = world.reply("alias.a.tld", Flags::RD, true).await;
            assert!(reply.answer.iter().all(|record| record.ttl <= 30));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_clients_of_a_stale_alias_share_one_lookup_of_its_target() {
    let zones = [unsigned("a.tld", 3, "alias CNAME www.b.tld."), unsigned("b.tld", 4, "")];
    let internet = Internet::new(zones);
    let upstream = SimulatedUpstream::new(&internet, "udp://one");
    let world = World::on(internet, |settings, _| {
        settings.caching = Caching::default();
        settings.recursion.forward = vec![crate::forwarding::rule(".", &[&upstream])];
    });
    world.ask("alias.a.tld").await;
    upstream.set(Condition::Silent);
    world.wait(4000).await;
    upstream.take_asked();
    join_all((0..50).map(|_| world.ask("alias.a.tld"))).await;
    world.wait(30).await;
    assert!(upstream.take_asked().len() <= 9);
}
