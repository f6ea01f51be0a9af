//! What is kept, for how long, and shared with whom.

use futures_util::future::join_all;
use pqdns_testkit::*;
use pqdns_wire::{Flags, RrType};

use crate::{INSECURE, SECURE};

async fn ttls(world: &World, asked: &str) -> Vec<u32> {
    let reply = world.reply(asked, Flags::RD, false).await;
    reply.answer.iter().chain(&reply.authority).map(|record| record.ttl).collect()
}

#[tokio::test(start_paused = true)]
async fn ttls_count_down_and_only_the_expired_link_is_fetched_again() {
    let world = World::new([signed("a.tld", 3, "alias 600 CNAME short\nshort 20 A 10.0.0.1")]);
    assert_eq!(ttls(&world, "alias.a.tld").await, [600, 20]);
    world.take_sent();
    world.wait(19).await;
    assert_eq!(ttls(&world, "alias.a.tld").await, [581, 1]);
    world.wait(1).await;
    assert_eq!(ttls(&world, "alias.a.tld").await, [580, 20]);
    assert_eq!(
        world.take_sent().iter().map(|sent| sent.question.to_string()).collect::<Vec<_>>(),
        ["short.a.tld. A"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_record_lasts_a_day_at_most_and_a_denial_an_hour() {
    let world = World::new([unsigned("a.tld", 3, "long 4000000 A 10.0.0.1")]);
    assert_eq!(ttls(&world, "long.a.tld").await, [86_400]);
    assert_eq!(ttls(&world, "gone.a.tld").await, [300]);
    world.edit("a.tld", "a.tld SOA", |soa| {
        *soa = pqdns_wire::RrSet::group(&records("a.tld. 99999 SOA . . 1 1 1 1 99999")).remove(0)
    });
    assert_eq!(ttls(&world, "also-gone.a.tld").await, [3_600]);
}

#[tokio::test(start_paused = true)]
async fn a_signature_bounds_the_ttl_by_what_was_signed_and_by_its_own_end() {
    let world = World::new([signed("a.tld", 3, "short 60 A 10.0.0.1")]);
    world.edit("a.tld", "short.a.tld", |set| set.ttl = 9_999);
    assert_eq!(ttls(&world, "short.a.tld").await, [60]);
    world.wait(365 * 86_400 - 100).await;
    assert_eq!(ttls(&world, "www.a.tld").await, [100]);
}

#[tokio::test(start_paused = true)]
async fn denials_are_cached_and_a_ttl_of_zero_is_not() {
    let world = World::new([unsigned("a.tld", 3, "now 0 A 10.0.0.1")]);
    for _ in 0..3 {
        assert_eq!(world.ask("gone.a.tld").await, "insecure NXDOMAIN");
        assert_eq!(world.ask("www.a.tld MX").await, "insecure NODATA");
        assert_eq!(world.ask("now.a.tld").await, INSECURE);
    }
    assert_eq!(
        world.take_sent().iter().filter(|sent| sent.to(3) && sent.is_mixed_case).count(),
        2 + 3
    );
}

#[tokio::test(start_paused = true)]
async fn questions_that_arrive_together_share_referrals_and_keys() {
    let world = World::new([signed("a.tld", 3, "* A 10.0.0.1")]);
    let names: Vec<_> = (0..50).map(|number| format!("n{number}.a.tld")).collect();
    assert_eq!(join_all(names.iter().map(|name| world.ask(name))).await, [SECURE; 50]);
    let sent = world.take_sent();
    assert_eq!(sent.iter().filter(|sent| sent.question.rtype == RrType::DNSKEY).count(), 3);
    assert_eq!(sent.len(), 50 + 3 + 2 + 1, "answers, keys, referrals and priming");
}

#[tokio::test(start_paused = true)]
async fn answers_stay_within_the_cache_size() {
    let records = format!("* TXT {}", "x".repeat(200) + &" y".repeat(400));
    let world =
        World::with([unsigned("a.tld", 3, &records)], |settings, _| settings.cache_size = 1 << 20);
    for number in 0..1_500 {
        world.reply(&format!("n{number}.a.tld TXT"), Flags::RD, false).await;
    }
    assert!((1 << 19..1 << 20).contains(&world.resolver.answer_bytes()));
}
