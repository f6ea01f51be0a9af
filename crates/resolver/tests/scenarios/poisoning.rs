//! Replies from someone who cannot see our queries, and servers that only look like one.

use std::io::ErrorKind;

use pqdns_recursor::Protocol;
use pqdns_testkit::*;
use pqdns_wire::{Message, Rcode, Record};
use pqdns_zone::ZoneSpec;

use crate::{INSECURE, SECURE};

/// Its zone is unsigned, so that nothing but the exchange protects it. The delegation is known.
async fn world() -> World {
    let world = World::new([unsigned("a.tld", 3, "* A 10.0.0.1\nmail MX 1 www")]);
    world.ask("a.tld DS").await;
    world.take_sent();
    world
}

fn by_udp(sent: &Sent) -> bool {
    sent.to(3) && sent.protocol == Protocol::Udp
}

/// Writes the replies that `applies` picks again, in lower case.
fn lower_case(world: &World, applies: fn(&Sent) -> bool) {
    world.tamper(move |sent, reply| {
        if let Some(bytes) = reply.as_mut().ok().filter(|_| applies(sent)) {
            *bytes = Message::parse(bytes).unwrap().to_bytes();
        }
    });
}

fn poison(reply: &mut Message) {
    let forged = |record: &Record| Record { rdata: [10, 6, 6, 6].into(), ..record.clone() };
    reply.answer = reply.answer.iter().take(1).map(forged).collect();
}

/// The queries to the zone: `U` or `T` for UDP or TCP in mixed case, and `u` or `t` in lower case.
fn work(world: &World) -> String {
    let letter = |sent: &Sent| match (sent.protocol, sent.is_mixed_case) {
        (Protocol::Tcp, true) => 'T',
        (Protocol::Tcp, false) => 't',
        (_, true) => 'U',
        (_, false) => 'u',
    };
    world.take_sent().iter().filter(|sent| sent.to(3)).map(letter).collect()
}

async fn ask_twice(world: &World) -> [String; 2] {
    assert_eq!(world.ask("x.a.tld").await, INSECURE);
    let first = work(world);
    assert_eq!(world.ask("y.a.tld").await, INSECURE);
    [first, work(world)]
}

#[tokio::test(start_paused = true)]
async fn random_case_costs_no_query_and_never_reaches_a_client() {
    let world = world().await;
    assert_eq!(ask_twice(&world).await, ["U", "U"]);
    let reply = world.reply("mail.a.tld MX", pqdns_wire::Flags::RD, false).await;
    assert_eq!(reply.answer[0].rdata[2..], *name("www.a.tld").as_wire());
    let world = World::with([unsigned("a.tld", 3, "* A 10.0.0.1")], |settings, _| {
        settings.recursion.random_case = false
    });
    assert_eq!(ask_twice(&world).await, ["u", "u"]);
}

#[tokio::test(start_paused = true)]
async fn a_forger_who_guesses_port_and_id_but_not_case_moves_the_server_to_tcp_for_a_while() {
    let world = world().await;
    world.alter(by_udp, poison);
    lower_case(&world, by_udp);
    assert_eq!(ask_twice(&world).await, ["UT", "t"]);
    world.heal();
    world.wait(300).await;
    assert_eq!((world.ask("z.a.tld").await, work(&world)), (INSECURE.into(), "U".into()));
}

#[tokio::test(start_paused = true)]
async fn a_forger_who_guesses_only_the_port_does_the_same() {
    let world = world().await;
    world.tamper(|sent, reply| {
        if by_udp(sent) {
            *reply = Err(ErrorKind::InvalidData.into());
        }
    });
    assert_eq!(ask_twice(&world).await, ["UT", "t"]);
}

#[tokio::test(start_paused = true)]
async fn one_lucky_forgery_is_not_used_even_where_there_is_no_tcp() {
    let world = world().await;
    world.silence(|sent| sent.protocol == Protocol::Tcp);
    let is_first = std::sync::atomic::AtomicBool::new(true);
    world.tamper(move |sent, reply| {
        if by_udp(sent) && is_first.swap(false, std::sync::atomic::Ordering::Relaxed) {
            let mut forged = Message::parse(reply.as_ref().unwrap()).unwrap();
            poison(&mut forged);
            *reply = Ok(forged.to_bytes());
        }
    });
    assert_eq!(ask_twice(&world).await, ["UTU", "U"]);
}

#[tokio::test(start_paused = true)]
async fn each_server_that_cannot_take_random_case_gets_lower_case_and_no_other_does() {
    let lowers = |world: &World| lower_case(world, |sent| sent.to(3));
    let lowers_and_lacks_tcp = |world: &World| {
        lower_case(world, |sent| sent.to(3));
        world.silence(|sent| sent.protocol == Protocol::Tcp);
    };
    let drops = |world: &World| world.silence(|sent| sent.to(3) && sent.is_mixed_case);
    let denies = |world: &World| {
        let deny =
            |reply: &mut Message| (reply.rcode, reply.answer) = (Rcode::NXDOMAIN, Vec::new());
        world.alter(|sent| sent.to(3) && sent.is_mixed_case, deny);
    };
    let quirks: [(fn(&World), _); 4] = [
        (lowers, ["UTu", "u"]),
        (lowers_and_lacks_tcp, ["UTUu", "u"]),
        (drops, ["Uu", "Uu"]),
        (denies, ["Uu", "Uu"]),
    ];
    for (quirk, expected) in quirks {
        let world = world().await;
        quirk(&world);
        assert_eq!(ask_twice(&world).await, expected);
        assert_eq!((world.ask("z.a.tld").await, work(&world)), (INSECURE.into(), "u".into()));
        world.ask("www.tld").await;
        assert!(world.take_sent().iter().any(|sent| sent.to(TLD) && sent.is_mixed_case));
    }
}

#[tokio::test(start_paused = true)]
async fn a_true_denial_does_not_show_that_a_server_finds_names_in_mixed_case() {
    let world = world().await;
    let deny = |reply: &mut Message| (reply.rcode, reply.answer) = (Rcode::NXDOMAIN, Vec::new());
    world.alter(|sent| sent.to(3) && (sent.is_mixed_case || sent.asks("gone.a.tld")), deny);
    assert_eq!(world.ask("gone.a.tld").await, "insecure NXDOMAIN");
    assert_eq!(work(&world), "Uu");
    assert_eq!(ask_twice(&world).await, ["Uu", "Uu"]);
}

#[tokio::test(start_paused = true)]
async fn a_reply_after_its_timeout_is_not_used() {
    let world = world().await;
    world.alter(|sent| sent.to(3), poison);
    world.set_latency(3, std::time::Duration::from_secs(8));
    world.assert_fails("x.a.tld", 22, "did not reply").await;
    assert_eq!(work(&world), "Uuut");
    world.heal();
    world.set_latency(3, std::time::Duration::from_millis(10));
    world.wait(10).await;
    assert_eq!(world.ask("x.a.tld").await, INSECURE);
}

#[tokio::test(start_paused = true)]
async fn a_forger_who_guesses_everything_gains_nothing_in_a_signed_zone() {
    for algorithm in ["ed25519", "ml-dsa-44", "falcon-512"] {
        let world =
            World::new([ZoneSpec { keys: vec![key(algorithm)], ..unsigned("a.tld", 3, "") }]);
        world.alter(
            |sent| sent.asks("www.a.tld"),
            |reply| {
                reply
                    .answer
                    .iter_mut()
                    .take(1)
                    .for_each(|record| record.rdata = [10, 6, 6, 6].into())
            },
        );
        world.assert_fails("www.a.tld", 6, "signature").await;
        assert_eq!(world.checks("invalid"), 1);
        world.heal();
        world.wait(5).await;
        assert_eq!(world.ask("www.a.tld").await, SECURE);
    }
}

#[tokio::test(start_paused = true)]
async fn a_signed_zone_cannot_plant_records_of_another_even_with_their_real_signatures() {
    for algorithm in ["ed25519", "ml-dsa-44"] {
        let zone = |origin, server| ZoneSpec {
            keys: vec![key(algorithm)],
            ..unsigned(origin, server, "out CNAME www.bank.tld.")
        };
        let world = World::new([zone("evil.tld", 3), zone("bank.tld", 4)]);
        let mut planted = world.honest_reply(4, "www.bank.tld").answer;
        planted[0].rdata = [10, 6, 6, 6].into();
        world.alter(|sent| sent.to(3), move |reply| reply.answer.extend(planted.clone()));
        assert_eq!([world.ask("out.evil.tld").await, world.ask("www.bank.tld").await], [SECURE; 2]);
        assert_eq!(world.checks("invalid"), 0);
    }
}
