//! Opportunistic encryption to name servers (RFC 9539), and what each answer knows of its hops.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use pqdns_recursor::Carrier::{Doq, Dot};
use pqdns_recursor::Privacy;
use pqdns_testkit::{
    Internet, Manner, Port853, ROOT, TLD, World, host, question, signed, unsigned,
};
use pqdns_wire::Exposure::{self, Classical, Clear, PostQuantum};
use pqdns_wire::{Flags, Message, Rcode, RrType};
use pqdns_zone::ZoneSpec;
use tokio::time::Instant;

use crate::{INSECURE, SECURE};

const LEAF: u8 = 3;
pub(crate) const HONEST: Manner = Manner::Honest(PostQuantum);
const DAY: u64 = 86_400;

fn internet() -> Arc<Internet> {
    Internet::new([
        signed("a.tld", LEAF, "* A 10.0.0.1\nalias CNAME www.b.tld."),
        signed("b.tld", 4, ""),
    ])
}

fn start(internet: &Arc<Internet>, port: &Port853) -> World {
    let world = World::on(internet.clone(), |_, _| {});
    let mut privacy = Privacy::default();
    privacy.encrypt_where_offered(Arc::new(port.clone()));
    world.resolver.set_privacy(privacy);
    world
}

/// The leaf's server has been probed, while it did `manner` on DoT.
async fn probed(manner: Manner) -> (World, Port853) {
    let internet = internet();
    let port = Port853::new(internet.clone());
    port.set(LEAF, Dot, manner);
    let world = start(&internet, &port);
    assert_eq!(world.ask("first.a.tld").await, SECURE);
    world.wait(5).await;
    world.take_sent();
    port.take_asked();
    port.take_attempts();
    (world, port)
}

pub(crate) async fn exposure(world: &World, text: &str) -> Option<Exposure> {
    world.resolver.resolve(question(text)).await.exposure()
}

async fn time_of(world: &World, text: &str) -> Duration {
    let start = Instant::now();
    assert_eq!(world.ask(text).await, SECURE, "{text}");
    start.elapsed()
}

fn strip_signatures(reply: &mut Message) {
    reply.answer.retain(|record| record.rtype != RrType::RRSIG);
    reply.authority.retain(|record| record.rtype != RrType::RRSIG);
}

const WORSE: [Manner; 7] = [
    Manner::Filtered,
    Manner::Mute,
    Manner::Impostor,
    Manner::Altering(|reply| *reply = reply.reply(Rcode::REFUSED)),
    Manner::Altering(|reply| reply.flags = reply.flags | Flags::TC),
    Manner::Altering(|reply| reply.flags = Flags::QR | Flags::RA),
    Manner::Altering(strip_signatures),
];

#[tokio::test(start_paused = true)]
async fn a_known_server_gets_nothing_in_the_clear_and_one_connection_serves_all() {
    let (world, port) = probed(HONEST).await;
    let names: Vec<_> = (0..50).map(|number| format!("host{number}.a.tld")).collect();
    let times = join_all(names.iter().map(|name| time_of(&world, name))).await;
    assert_eq!(times.into_iter().max(), Some(Duration::from_millis(10)));
    assert_eq!(
        (world.take_sent().len(), port.take_asked().len(), port.take_attempts()),
        (0, 50, 0)
    );

    world.wait(100).await;
    assert_eq!(port.sockets(), 0);
    join_all(names.iter().map(async |name| world.ask(&format!("{name} TXT")).await)).await;
    assert_eq!((world.take_sent().len(), port.take_attempts()), (0, 1));
}

#[tokio::test(start_paused = true)]
async fn a_probe_delays_no_query_and_repeats_only_what_went_in_the_clear() {
    let plain = time_of(&World::on(internet(), |_, _| {}), "www.a.tld").await;
    for manner in WORSE.into_iter().chain([HONEST]) {
        let internet = internet();
        let port = Port853::new(internet.clone());
        port.set(LEAF, Dot, manner);
        let world = start(&internet, &port);
        assert_eq!(time_of(&world, "www.a.tld").await, plain);
        world.wait(5).await;
        let clear = world.take_sent();
        assert!(
            port.take_asked()
                .iter()
                .all(|(_, asked)| clear.iter().any(|sent| sent.question == *asked))
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_server_that_does_worse_from_the_start_is_tried_once_a_day() {
    for manner in WORSE {
        let (world, port) = probed(manner).await;
        assert_eq!(time_of(&world, "second.a.tld").await, Duration::from_millis(10));
        world.wait(DAY - 60).await;
        assert_eq!(exposure(&world, "third.a.tld").await, Some(Clear));
        assert_eq!((port.take_attempts(), port.sockets()), (0, 0));

        port.set(LEAF, Dot, HONEST);
        world.wait(60).await;
        world.ask("fourth.a.tld").await;
        world.wait(1).await;
        assert_eq!(exposure(&world, "fifth.a.tld").await, Some(PostQuantum));
    }
}

#[tokio::test(start_paused = true)]
async fn a_server_that_turns_worse_costs_one_slow_query_and_no_failed_one() {
    let stale: Manner = Manner::Altering(|reply| reply.answer[0].rdata = [10, 0, 0, 2].into());
    for manner in WORSE.into_iter().chain([stale]) {
        let (world, port) = probed(HONEST).await;
        port.set(LEAF, Dot, manner);
        assert!(time_of(&world, "slow.a.tld").await < Duration::from_millis(1100));
        for number in 0..20 {
            assert_eq!(
                time_of(&world, &format!("host{number}.a.tld")).await,
                Duration::from_millis(10)
            );
            world.wait(1).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn queries_that_meet_a_fault_together_all_resolve_and_a_server_is_soon_trusted_again() {
    let (world, port) = probed(HONEST).await;
    port.set(LEAF, Dot, Manner::Filtered);
    let names: Vec<_> = (0..20).map(|number| format!("host{number}.a.tld")).collect();
    join_all(names.iter().map(|name| time_of(&world, name))).await;
    port.set(LEAF, Dot, HONEST);
    world.ask("again.a.tld").await;
    world.wait(1).await;
    assert_eq!(exposure(&world, "last.a.tld").await, Some(PostQuantum));
}

#[tokio::test(start_paused = true)]
async fn a_connection_that_a_nat_forgot_is_replaced_and_nothing_goes_in_the_clear() {
    let (world, port) = probed(HONEST).await;
    port.forget_connections();
    assert_eq!(exposure(&world, "second.a.tld").await, Some(PostQuantum));
    assert_eq!((world.take_sent().len(), port.take_attempts(), port.sockets()), (0, 1, 1));
}

#[tokio::test(start_paused = true)]
async fn a_zone_that_is_broken_on_both_ports_does_not_turn_encryption_off() {
    let (world, _port) = probed(HONEST).await;
    world.edit("a.tld", "www.a.tld", |set| set.signatures.clear());
    assert!(world.ask("www.a.tld").await.starts_with("SERVFAIL"));
    assert_eq!(exposure(&world, "second.a.tld").await, Some(PostQuantum));
}

#[tokio::test(start_paused = true)]
async fn a_post_quantum_carrier_wins_and_among_equals_quic() {
    for (over_quic, expected) in [(Classical, Dot), (PostQuantum, Doq)] {
        let internet = internet();
        let port = Port853::new(internet.clone());
        port.set(LEAF, Dot, HONEST);
        port.set(LEAF, Doq, Manner::Honest(over_quic));
        let world = start(&internet, &port);
        world.ask("first.a.tld").await;
        world.wait(1).await;
        world.ask("second.a.tld").await;
        assert_eq!(port.take_asked().pop(), Some((expected, question("second.a.tld"))));
        assert_eq!(port.sockets(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn of_a_zones_servers_the_one_that_encrypts_is_chosen() {
    let servers = [3, 4, 5].map(host).into();
    let internet = Internet::new([ZoneSpec { servers, ..signed("a.tld", 3, "* A 10.0.0.1") }]);
    let port = Port853::new(internet.clone());
    port.set(4, Dot, HONEST);
    let world = start(&internet, &port);
    for number in 0..200 {
        if number == 20 {
            world.take_sent();
        }
        world.ask(&format!("host{number}.a.tld")).await;
    }
    assert_eq!(world.take_sent().len(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_dead_server_is_not_favoured_for_never_having_been_probed() {
    let servers = (3..16).map(host).collect();
    let internet = Internet::new([ZoneSpec { servers, ..signed("a.tld", 3, "* A 10.0.0.1") }]);
    let world = start(&internet, &Port853::new(internet.clone()));
    world.silence(|sent| sent.to(LEAF));
    for number in 0..500 {
        world.ask(&format!("host{number}.a.tld")).await;
    }
    assert!(world.take_sent().iter().filter(|sent| sent.to(LEAF)).count() < 8);
}

#[tokio::test(start_paused = true)]
async fn far_servers_that_encrypt_and_then_die_leave_time_for_the_last_one() {
    let servers = [3, 4, 5].map(host).into();
    let internet = Internet::new([ZoneSpec { servers, ..signed("a.tld", 3, "* A 10.0.0.1") }]);
    let port = Port853::new(internet.clone());
    let world = start(&internet, &port);
    (3..6).for_each(|server| world.set_latency(server, Duration::from_millis(700)));
    for number in 0..20 {
        world.ask(&format!("host{number}.a.tld")).await;
    }
    let known = [3, 4].map(|server| format!("{} dot {}\n", host(server), u32::MAX)).concat();
    world.resolver.restore_name_servers(&format!("pqdns name servers, format 1\n{known}"));
    [3, 4].into_iter().for_each(|server| port.set(server, Dot, Manner::Filtered));
    world.silence(|sent| sent.to(3) || sent.to(4));
    assert!(time_of(&world, "www.a.tld").await < Duration::from_secs(5));
}

#[tokio::test(start_paused = true)]
async fn what_is_known_outlasts_a_restart_until_it_expires() {
    let (world, _) = probed(HONEST).await;
    let saved = world.resolver.save_name_servers(true);
    assert!(
        saved.contains(" none ") && !world.resolver.save_name_servers(false).contains(" none ")
    );
    for (days_later, restored, expected) in
        [(0, 3, PostQuantum), (2, 1, PostQuantum), (4, 0, Clear)]
    {
        let internet = internet();
        internet.set_clock_error(days_later * DAY as i32);
        let port = Port853::new(internet.clone());
        port.set(LEAF, Dot, HONEST);
        let next = start(&internet, &port);
        assert_eq!(
            next.resolver.restore_name_servers(&format!("{saved}damaged line")),
            Some(restored)
        );
        next.ask("www.a.tld").await;
        assert_eq!(next.take_sent().iter().any(|sent| sent.to(LEAF)), expected == Clear);
    }
    assert_eq!(world.resolver.restore_name_servers(&saved.replace("format 1", "format 2")), None);
}

#[tokio::test(start_paused = true)]
async fn an_answer_has_the_weakest_hop_of_its_own_lookup_and_keeps_it_in_the_saved_cache() {
    let internet = internet();
    let port = Port853::new(internet.clone());
    [ROOT, TLD, LEAF].into_iter().for_each(|server| port.set(server, Dot, HONEST));
    port.set(4, Dot, Manner::Honest(Classical));
    let world = start(&internet, &port);
    assert_eq!(exposure(&world, "alias.a.tld").await, Some(Clear));
    world.wait(1).await;
    world.resolver.flush(&question(".").name);
    let expected =
        [("www.a.tld", PostQuantum), ("www.b.tld", Classical), ("alias.a.tld", Classical)];
    for (name, weakest) in expected {
        assert_eq!(exposure(&world, name).await, Some(weakest), "{name}");
    }
    assert_eq!(exposure(&world, "localhost").await, None);

    let (report, _) = world.resolver.trace_with_answer(&question("alias.a.tld")).await;
    let hops: Vec<_> =
        report.hops.iter().map(|hop| format!("{} {}", hop.zone, hop.exposure)).collect();
    assert_eq!(
        hops,
        [". post_quantum", "tld. post_quantum", "a.tld. post_quantum", "b.tld. classical"]
    );
    assert_eq!(report.server_hop.as_deref(), Some("classical"));

    let next = World::on(internet, |_, _| {});
    next.resolver.restore_cache(&world.resolver.save_cache()).unwrap();
    for (name, weakest) in expected {
        assert_eq!(exposure(&next, name).await, Some(weakest), "{name}");
    }
}

#[tokio::test(start_paused = true)]
async fn any_number_of_servers_holds_few_sockets() {
    const SERVERS: u32 = 1200;
    let address = |number| Ipv4Addr::from_bits(0xc612_0000 + number).into();
    let zone = |number| ZoneSpec {
        servers: vec![address(number)],
        ..unsigned(&format!("z{number}.tld"), 0, "other A 10.0.0.1")
    };
    let internet = Internet::new((0..SERVERS).map(zone).chain([unsigned("tld", TLD, "")]));
    let port = Port853::new(internet.clone());
    let world = start(&internet, &port);
    (0..SERVERS).for_each(|number| port.set_at(address(number), Dot, HONEST));
    for number in 0..SERVERS {
        assert_eq!(world.ask(&format!("www.z{number}.tld")).await, INSECURE);
    }
    world.wait(1).await;
    assert_eq!(port.sockets(), 256);

    (0..SERVERS).for_each(|number| port.set_at(address(number), Dot, Manner::Filtered));
    let ask = async |number| assert_eq!(world.ask(&format!("other.z{number}.tld")).await, INSECURE);
    let watch = async {
        let mut most = 0;
        for _ in 0..500 {
            tokio::time::sleep(Duration::from_millis(10)).await;
            most = port.sockets().max(most);
        }
        most
    };
    assert_eq!(tokio::join!(join_all((0..SERVERS).map(ask)), watch).1, 512);
}
