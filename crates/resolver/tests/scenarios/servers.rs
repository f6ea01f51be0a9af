//! Servers that are slow, silent, lame or old.

use std::time::Duration;

use pqdns_recursor::Protocol;
use pqdns_testkit::*;
use pqdns_wire::{Flags, Rcode, RrType};
use pqdns_zone::ZoneSpec;

use crate::{INSECURE, SECURE};

fn on_two_servers() -> World {
    World::new([ZoneSpec {
        servers: vec![host(3), host(4)],
        ..unsigned("a.tld", 3, "* A 10.0.0.1")
    }])
}

#[tokio::test(start_paused = true)]
async fn the_faster_server_gets_most_queries_and_the_other_is_still_tried() {
    let world = on_two_servers();
    world.set_latency(3, Duration::from_millis(150));
    for number in 0..400 {
        assert_eq!(world.ask(&format!("n{number}.a.tld")).await, INSECURE);
    }
    assert!((2..30).contains(&world.take_sent().iter().filter(|sent| sent.to(3)).count()));
}

#[tokio::test(start_paused = true)]
async fn any_fault_of_one_server_moves_on_to_the_next() {
    for fault in 0..7 {
        let world = on_two_servers();
        world.silence(move |sent| sent.to(3) && fault == 0);
        world.alter(
            |sent| sent.to(3),
            move |reply| {
                reply.answer.iter_mut().for_each(|record| {
                    record.rdata = [10, 6, 6, 6][..4 - usize::from(fault == 1)].into()
                });
                match fault {
                    1 => {}
                    2 => reply.rcode = Rcode::SERVFAIL,
                    3 => reply.flags = Flags::QR | Flags::RA,
                    4 => (reply.answer, reply.authority) = (Vec::new(), records(". NS ns.")),
                    5 => {
                        (reply.flags, reply.answer, reply.authority) =
                            (Flags::QR, Vec::new(), records("a.tld. NS ns.a.tld."))
                    }
                    _ => (reply.flags, reply.answer) = (Flags::QR, Vec::new()),
                }
            },
        );
        for number in 0..4 {
            assert_eq!(world.ask(&format!("n{number}.a.tld")).await, INSECURE, "fault {fault}");
        }
        assert!(world.take_sent().iter().any(|sent| sent.to(3)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_very_slow_server_is_waited_for() {
    let world = World::new([unsigned("a.tld", 3, "")]);
    world.set_latency(3, Duration::from_millis(1400));
    assert_eq!(world.ask("www.a.tld").await, INSECURE);
}

#[tokio::test(start_paused = true)]
async fn a_truncated_answer_is_never_used_when_tcp_fails() {
    let world = World::new([unsigned("a.tld", 3, "")]);
    world.alter(|sent| sent.to(3), |reply| reply.flags = reply.flags | Flags::TC);
    world.silence(|sent| sent.protocol == Protocol::Tcp);
    world.assert_fails("www.a.tld", 22, "192.0.2.3 truncated its reply and failed over TCP").await;
}

#[tokio::test(start_paused = true)]
async fn a_failure_is_cached_for_longer_each_time_and_then_forgotten() {
    let world = World::new([unsigned("a.tld", 3, "")]);
    world.alter(|sent| sent.to(3), |reply| reply.rcode = Rcode::SERVFAIL);
    let mut asked_at = Vec::new();
    for second in 0..200 {
        world.assert_fails("www.a.tld", 22, "192.0.2.3 replied SERVFAIL").await;
        asked_at.extend(world.take_sent().iter().filter(|sent| sent.to(3)).map(|_| second));
        world.wait(1).await;
    }
    // A SERVFAIL may pass, so each time it is asked twice.
    assert_eq!(asked_at, [0, 5, 15, 35, 75, 135, 195].map(|second| [second; 2]).concat());
    world.heal();
    world.wait(60).await;
    assert_eq!(world.ask("www.a.tld").await, INSECURE);
}

#[tokio::test(start_paused = true)]
async fn a_server_that_drops_https_queries_is_held_down_for_those_alone() {
    let world = World::new([unsigned("a.tld", 3, "")]);
    world.silence(|sent| sent.question.rtype == RrType::HTTPS);
    world.assert_fails("www.a.tld HTTPS", 22, "192.0.2.3 did not reply").await;
    world.take_sent();
    world.assert_fails("other.a.tld HTTPS", 22, "left alone").await;
    assert!(!world.take_sent().iter().any(|sent| sent.to(3)));
    assert_eq!(world.ask("www.a.tld").await, INSECURE);
}

#[tokio::test(start_paused = true)]
async fn a_server_without_edns_works_and_a_forged_formerr_is_not_remembered() {
    let world = World::new([unsigned("old.tld", 3, ""), signed("a.tld", 4, "other A 10.0.0.1")]);
    world.intercept(|sent, reply| {
        if sent.query.edns.is_some() && (sent.to(3) || sent.asks("other.a.tld")) {
            *reply = Some(pqdns_wire::Message { edns: None, ..sent.query.reply(Rcode::FORMERR) });
        }
    });
    assert_eq!(world.ask("www.old.tld").await, INSECURE);
    world.assert_fails("other.a.tld", 10, "no signature").await;
    assert_eq!(world.ask("www.a.tld").await, SECURE);
}

#[tokio::test(start_paused = true)]
async fn a_family_that_is_switched_off_is_not_used() {
    let servers = vec![host(3), "2001:db8::3".parse().unwrap()];
    let zone = ZoneSpec { servers, ..unsigned("a.tld", 3, "") };
    let world = World::with([zone.clone()], |settings, _| settings.recursion.ipv6 = false);
    world.silence(|sent| sent.to(3));
    world.assert_fails("www.a.tld", 22, "did not reply").await;

    let world = World::new([zone]);
    world.silence(|sent| sent.to(3));
    assert_eq!(world.ask("www.a.tld").await, INSECURE);
}

#[tokio::test(start_paused = true)]
async fn a_server_that_ignores_one_zone_is_still_asked_for_another() {
    let world = World::new([unsigned("gone.tld", 3, ""), unsigned("a.tld", 3, "")]);
    world.silence(|sent| sent.to(3) && sent.asks("www.gone.tld"));
    world.assert_fails("www.gone.tld", 22, "did not reply").await;
    assert_eq!(world.ask("www.a.tld").await, INSECURE);
}

#[tokio::test(start_paused = true)]
async fn a_cold_name_resolves_over_a_satellite_link() {
    let on_thirteen = |origin, first: u8| ZoneSpec {
        servers: (first..first + 13).map(host).collect(),
        ..signed(origin, first, "")
    };
    let world =
        World::new([on_thirteen(".", 10), on_thirteen("tld", 30), on_thirteen("a.tld", 50)]);
    (10..70).for_each(|server| world.set_latency(server, Duration::from_millis(650)));
    assert_eq!(world.ask("www.a.tld").await, SECURE);
}

#[tokio::test(start_paused = true)]
async fn a_load_balancer_that_claims_the_parent_zone_can_still_say_nodata() {
    let world = World::new([unsigned("a.tld", 3, ""), unsigned("lb.a.tld", 4, "")]);
    world.alter(
        |sent| sent.to(4),
        |reply| reply.authority = records("a.tld. SOA . . 1 1 1 1 1\n NS lb."),
    );
    assert_eq!(world.ask("lb.a.tld AAAA").await, "insecure NODATA");
}

#[tokio::test(start_paused = true)]
async fn one_lost_packet_does_not_let_a_lame_server_win() {
    let world = on_two_servers();
    let lost = std::sync::atomic::AtomicBool::new(false);
    world.alter(|sent| sent.to(3), |reply| (reply.flags, reply.answer) = (Flags::QR, Vec::new()));
    world.silence(move |sent| sent.to(4) && !lost.swap(true, std::sync::atomic::Ordering::Relaxed));
    assert_eq!(world.ask("www.a.tld").await, INSECURE);
}

#[tokio::test(start_paused = true)]
async fn our_own_lack_of_sockets_is_named_and_held_against_no_server() {
    let world = World::new([unsigned("a.tld", 3, "* A 10.0.0.1")]);
    world.ask("x.a.tld").await;
    world.tamper(|_, reply| *reply = Err(std::io::ErrorKind::QuotaExceeded.into()));
    for number in 0..10 {
        let outcome = world.ask(&format!("n{number}.a.tld")).await;
        assert!(outcome.contains("out of file descriptors"), "{outcome}");
    }
    world.heal();
    assert_eq!(world.ask("y.a.tld").await, INSECURE);
}

#[tokio::test(start_paused = true)]
async fn a_socket_that_times_out_just_as_the_patience_ends_is_one_more_silence() {
    for milliseconds in [250, 400, 800] {
        let world = World::new([unsigned("a.tld", 3, "")]);
        world.set_latency(3, Duration::from_millis(milliseconds));
        world.tamper(|sent, reply| {
            if sent.to(3) {
                *reply = Err(std::io::ErrorKind::TimedOut.into());
            }
        });
        world.assert_fails("www.a.tld", 22, "did not reply").await;
        world.wait(10).await;
        let sent = world.take_sent().iter().filter(|sent| sent.to(3)).count();
        assert_eq!(world.metric(r#"pqdns_upstream_queries_total{result="no_reply","#), sent);
    }
}
