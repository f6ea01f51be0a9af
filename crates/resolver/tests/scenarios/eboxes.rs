use pqdns_ebox::Packing;
use pqdns_testkit::{Pki, START, World, name, signed, unsigned};
use pqdns_wire::{Flags, Record, RrType};
use pqdns_zone::ZoneSpec;
use tokio::time::Instant;

const HEADER: &str = "ebox-0.a.tld TXT";

fn packed(packing: Packing) -> Vec<Record> {
    Pki::new("a.tld").pack("a.tld", &packing)
}

fn zone(make: fn(&str, u8, &str) -> ZoneSpec, records: &[Record]) -> ZoneSpec {
    make("a.tld", 3, &records.iter().map(|record| format!("{record}\n")).collect::<String>())
}

fn asking(record: &Record) -> String {
    format!("{} {}", record.owner, record.rtype)
}

fn publish(world: &World, records: &[Record]) {
    for record in records {
        world.edit("a.tld", &asking(record), |set| set.rdata = vec![record.rdata.clone()]);
    }
}

/// Asks for each record as a client does, and gives the number of queries that were sent for it.
async fn assert_served(world: &World, records: &[Record]) -> usize {
    world.take_sent();
    for record in records {
        let reply = world.reply(&asking(record), Flags::RD, false).await;
        assert_eq!(
            reply.answer.last().map(|found| &found.rdata),
            Some(&record.rdata),
            "{}",
            asking(record)
        );
    }
    world.take_sent().len()
}

fn lookups(world: &World, result: &str) -> usize {
    world.metric(&format!("pqdns_ebox_lookups_total{{result=\"{result}\"}}"))
}

fn is_held(world: &World) -> bool {
    world.resolver.held_box(&name("a.tld")).is_some()
}

#[tokio::test(start_paused = true)]
async fn the_header_brings_the_rest_in_one_round_and_the_clients_second_round_is_all_hits() {
    let records = packed(Packing { reserve: 110, ..Packing::default() });
    let world = World::new([zone(signed, &records)]);
    world.ask("www.a.tld").await;
    let start = Instant::now();
    let ordinary_bytes = world.resolver.answer_bytes();
    assert!(world.ask(HEADER).await.starts_with("secure"));
    assert_eq!(start.elapsed().as_millis(), 20);
    assert_eq!(assert_served(&world, &records).await, 0);
    assert!(world.ask("EBOX-3.a.tld TLSA").await.starts_with("secure 3 0 0"));
    assert_eq!(world.ask("ebox-9.a.tld TLSA").await, "secure NXDOMAIN");
    assert!(world.resolver.answer_bytes() < ordinary_bytes + 1000);
    assert_eq!(
        [lookups(&world, "fetched"), lookups(&world, "hit"), world.metric("pqdns_ebox_boxes")],
        [1; 3]
    );
}

#[tokio::test(start_paused = true)]
async fn two_versions_are_never_mixed() {
    let mut old = packed(Packing::default());
    let new = packed(Packing::default());
    old[4].ttl = 86_400;
    old[5].ttl = 100;
    let world = World::new([zone(unsigned, &old)]);
    assert_served(&world, &old[4..5]).await;
    assert_served(&world, &old).await;
    assert_eq!(world.reply(&asking(&old[4]), Flags::RD, false).await.answer[0].ttl, 100);
    publish(&world, &new);
    world.wait(99).await;
    assert_eq!(assert_served(&world, &old).await, 0);
    world.wait(1).await;
    assert_eq!(world.metric("pqdns_ebox_boxes"), 0);
    assert_eq!(assert_served(&world, &new).await, 7);
}

#[tokio::test(start_paused = true)]
async fn a_box_ends_with_its_validity_and_its_records_then_resolve_as_ordinary_dns() {
    let records = packed(Packing { not_after: Some(i64::from(START) + 50), ..Packing::default() });
    let world = World::new([zone(unsigned, &records)]);
    assert_served(&world, &records).await;
    assert!(is_held(&world));
    world.wait(51).await;
    assert_served(&world, &records).await;
    assert_eq!((is_held(&world), lookups(&world, "expired")), (false, 1));
}

#[tokio::test(start_paused = true)]
async fn a_box_that_fails_its_checks_is_ordinary_dns_and_is_tried_again() {
    let good = packed(Packing::default());
    let mixed = [&good[..6], &packed(Packing::default())[6..]].concat();
    let oversized =
        pqdns_testkit::records("ebox-0.a.tld. TXT 3 25 0 0 20240101000000 20990101000000 6");
    for (records, result, queries) in
        [(&mixed[..], "invalid", 7), (&good[..6], "incomplete", 7), (&oversized, "oversized", 1)]
    {
        let world = World::new([zone(unsigned, records)]);
        world.ask("www.a.tld").await;
        assert_eq!(assert_served(&world, records).await, queries);
        assert_eq!((is_held(&world), lookups(&world, result)), (false, 1));
        assert!(world.reply(HEADER, Flags::RD, false).await.answer[0].ttl <= 60);
        if result == "invalid" {
            publish(&world, &good);
            world.wait(60).await;
            assert_served(&world, &good).await;
            assert!(is_held(&world));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_bogus_record_keeps_the_box_out_and_is_not_served() {
    let records = packed(Packing { reserve: 110, ..Packing::default() });
    let world = World::new([zone(signed, &records)]);
    world.edit("a.tld", "ebox-1.a.tld TLSA", |set| set.signatures.clear());
    assert!(world.ask(HEADER).await.starts_with("secure") && !is_held(&world));
    world.assert_fails("ebox-1.a.tld TLSA", 10, "a.tld").await;
}

#[tokio::test(start_paused = true)]
async fn a_silent_fragment_delays_the_header_by_a_second_at_most() {
    let world = World::new([zone(unsigned, &packed(Packing::default()))]);
    world.silence(|sent| sent.question.rtype == RrType::TLSA);
    let start = Instant::now();
    assert!(world.ask(HEADER).await.starts_with("insecure \"3\""));
    assert_eq!(start.elapsed().as_secs(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_name_without_a_box_costs_one_query_and_is_cached() {
    let world = World::new([unsigned("a.tld", 3, "")]);
    world.ask("www.a.tld").await;
    world.take_sent();
    for _ in 0..2 {
        assert_eq!(world.ask(HEADER).await, "insecure NXDOMAIN");
        world.wait(61).await;
    }
    assert_eq!((world.take_sent().len(), lookups(&world, "absent")), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn a_box_is_refreshed_while_it_is_popular() {
    let old = packed(Packing { ttl: 100, ..Packing::default() });
    let new = packed(Packing::default());
    let world = World::new([zone(unsigned, &old)]);
    for _ in 0..3 {
        world.ask(HEADER).await;
    }
    publish(&world, &new);
    world.wait(110).await;
    assert_eq!(assert_served(&world, &new).await, 0);
    world.wait(100).await;
    assert!(!is_held(&world) && world.take_sent().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_listed_domain_is_kept_warm_through_an_outage() {
    let world = World::new([zone(unsigned, &packed(Packing { ttl: 100, ..Packing::default() }))]);
    tokio::spawn(world.resolver.clone().keep_boxes_warm(vec![name("a.tld")]));
    for _ in 0..50 {
        world.wait(7).await;
        assert!(is_held(&world));
    }
    assert_eq!(lookups(&world, "fetched"), 4);
    world.silence(|sent| sent.to(3));
    world.wait(200).await;
    assert!(!is_held(&world));
    world.heal();
    world.wait(200).await;
    assert!(is_held(&world));
}

#[tokio::test(start_paused = true)]
async fn boxes_are_evicted_whole_within_their_own_budget() {
    let pki = Pki::new("a.tld");
    let boxes: Vec<_> =
        (0..20).map(|number| pki.pack(&format!("h{number}.a.tld"), &Packing::default())).collect();
    let world =
        World::with([zone(unsigned, &boxes.concat())], |settings, _| settings.ebox_size = 50_000);
    for records in &boxes {
        assert_served(&world, records).await;
        assert!(world.metric("pqdns_ebox_bytes") <= 50_000);
    }
    assert_eq!(world.metric("pqdns_ebox_boxes"), 5);
    assert_eq!(
        (assert_served(&world, &boxes[19]).await, assert_served(&world, &boxes[0]).await),
        (0, 7)
    );
}
