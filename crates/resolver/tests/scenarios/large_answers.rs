//! The choice between UDP and TCP, and keys fetched beside the answer.

use pqdns_recursor::Protocol::{self, Tcp, Udp};
use pqdns_testkit::*;
use pqdns_zone::ZoneSpec;
use tokio::time::Instant;

use crate::SECURE;

fn zone(algorithm: &str, records: &str) -> ZoneSpec {
    ZoneSpec {
        keys: vec![key(algorithm)],
        ..signed("a.tld", 3, &format!("{records}\n* A 10.0.0.1"))
    }
}

/// How `question` travels to the zone's server.
async fn protocols(world: &World, question: &str) -> Vec<Protocol> {
    assert!(!world.ask(question).await.starts_with("SERVFAIL"));
    let sent = world.take_sent().into_iter().filter(|sent| sent.to(3) && sent.asks(question));
    sent.map(|sent| sent.protocol).collect()
}

#[tokio::test(start_paused = true)]
async fn a_post_quantum_ds_sends_even_the_first_query_over_tcp() {
    for algorithm in ["ml-dsa-44", "ml-dsa-87"] {
        let world = World::new([zone(algorithm, "")]);
        assert_eq!(world.ask("www.a.tld").await, SECURE);
        assert!(world.take_sent().iter().all(|sent| sent.to(3) == (sent.protocol == Tcp)));
    }
}

#[tokio::test(start_paused = true)]
async fn large_signatures_without_a_ds_are_learned_from_one_answer() {
    let world = World::new([ZoneSpec { publish_ds: false, ..zone("ml-dsa-44", "") }]);
    assert_eq!(protocols(&world, "www.a.tld").await, [Udp, Tcp]);
    assert_eq!(protocols(&world, "other.a.tld MX").await, [Tcp]);
}

#[tokio::test(start_paused = true)]
async fn one_long_record_moves_only_its_type_to_tcp_and_only_until_a_short_one() {
    let text = format!("\"{}\" ", "x".repeat(250)).repeat(6);
    let world = World::new([zone("ed25519", &format!("one TXT {text}\ntwo TXT {text}"))]);
    assert_eq!(protocols(&world, "one.a.tld TXT").await, [Udp, Tcp]);
    assert_eq!(protocols(&world, "www.a.tld").await, [Udp]);
    assert_eq!(protocols(&world, "two.a.tld TXT").await, [Tcp]);
    assert_eq!(protocols(&world, "short.a.tld TXT").await, [Tcp]);
    assert_eq!(protocols(&world, "shorter.a.tld TXT").await, [Udp]);
}

#[tokio::test(start_paused = true)]
async fn a_server_that_drops_tcp_still_gives_the_answers_that_fit_and_is_remembered() {
    let world = World::with([zone("falcon-512", "two A 10.0.0.1")], |settings, _| {
        settings.validator.replace_anchors(Default::default());
    });
    world.silence(|sent| sent.protocol == Tcp);
    let start = Instant::now();
    assert_eq!(protocols(&world, "www.a.tld").await, [Tcp, Udp]);
    assert!(start.elapsed().as_millis() < 600);
    assert_eq!(protocols(&world, "two.a.tld").await, [Udp]);
}

#[tokio::test(start_paused = true)]
async fn a_dead_server_of_a_large_zone_costs_no_tcp_timeout() {
    for dead in [3, 4] {
        let world =
            World::new([ZoneSpec { servers: vec![host(3), host(4)], ..zone("ml-dsa-44", "") }]);
        world.silence(move |sent| sent.to(dead));
        let start = Instant::now();
        assert_eq!(world.ask("www.a.tld").await, SECURE);
        assert!(start.elapsed().as_secs() < 2);
    }
}

#[tokio::test(start_paused = true)]
async fn keys_cost_no_round_trip_of_their_own() {
    let world = World::new([zone("ml-dsa-44", "")]);
    let start = Instant::now();
    assert_eq!(world.ask("www.a.tld").await, SECURE);
    // The simulated clock: one round trip of 10 ms to each of three zones.
    assert_eq!(start.elapsed().as_millis(), 30);
}
