//! A provider that sends every query for port 53 to its own resolver.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use pqdns_recursor::{LocalRoot, Privacy};
use pqdns_testkit::*;
use pqdns_wire::{Flags, Message, Rcode, RrType};
use pqdns_zone::Tree;

use crate::{INSECURE, SECURE};

const METRIC: &str = "pqdns_port_53_intercepted";

fn world() -> World {
    World::new([signed("a.tld", 3, "* A 10.0.0.1"), unsigned("b.tld", 4, "")])
}

/// `without_rd` is what it does with a query that does not ask for recursion.
pub(crate) fn intercept(world: &World, without_rd: fn(&Sent, Message) -> Option<Message>) {
    let tree = world.tree();
    world.intercept(move |sent, reply| {
        let answers = [4, 3, TLD, ROOT]
            .into_iter()
            .filter_map(|server| tree.answer(host(server), &sent.query));
        let mut found = answers.into_iter().find(|reply| reply.flags.has(Flags::AA)).unwrap();
        found.flags = found.flags.without(Flags::AA) | Flags::RA;
        *reply =
            if sent.query.flags.has(Flags::RD) { Some(found) } else { without_rd(sent, found) };
    });
}

#[tokio::test(start_paused = true)]
async fn names_resolve_and_validate_through_it_from_the_start_or_from_when_it_begins() {
    let kinds: [fn(&Sent, Message) -> Option<Message>; 4] = [
        |_, found| Some(found),
        |sent, found| Some(Message { flags: found.flags, ..sent.query.reply(Rcode::REFUSED) }),
        |_, found| {
            Some(Message {
                answer: Vec::new(),
                authority: records(". NS ns."),
                rcode: Rcode::NOERROR,
                ..found
            })
        },
        |_, _| None,
    ];
    for (number, without_rd) in kinds.into_iter().enumerate() {
        for is_warm in [false, true] {
            let world = world();
            if is_warm {
                world.ask("www.tld").await;
            }
            intercept(&world, without_rd);
            let outcomes = [world.ask("www.a.tld").await, world.ask("www.b.tld").await];
            assert_eq!(outcomes, [SECURE, INSECURE], "kind {number}, warm: {is_warm}");
            assert_eq!(world.metric(METRIC), 1);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_interceptor_is_not_asked_what_the_local_root_knows() {
    struct Copy(Arc<Tree>);
    impl LocalRoot for Copy {
        fn answer(&self, query: &Message) -> Option<Message> {
            self.0.answer(host(ROOT), query)
        }
    }
    let world = world();
    let mut privacy = Privacy::default();
    privacy.use_local_root(Arc::new(Copy(world.tree())));
    world.resolver.set_privacy(privacy);
    intercept(&world, |_, found| Some(found));
    assert_eq!(world.ask("www.a.tld").await, SECURE);
    assert_eq!(world.metric(METRIC), 1);
    assert!(world.ask("printer.mistyped").await.contains("NXDOMAIN"));
    assert!(world.take_sent().iter().all(|sent| !sent.asks("printer.mistyped")));
}

#[tokio::test(start_paused = true)]
async fn an_interceptor_cannot_change_a_signed_answer() {
    let world = world();
    intercept(&world, |_, found| Some(found));
    world.alter(|sent| sent.asks("x.a.tld"), |reply| reply.answer[0].rdata = [10, 6, 6, 6].into());
    world.alter(
        |sent| sent.asks("y.a.tld"),
        |reply| reply.answer.retain(|record| record.rtype == RrType::A),
    );
    world.assert_fails("x.a.tld", 6, "does not verify").await;
    world.assert_fails("y.a.tld", 10, "no signature").await;
}

#[tokio::test(start_paused = true)]
async fn when_it_ends_the_next_question_goes_to_the_name_servers_again() {
    let world = world();
    intercept(&world, |_, found| Some(found));
    world.ask("www.a.tld").await;
    world.heal();
    world.wait(11).await;
    assert_eq!((world.ask("www.b.tld").await, world.metric(METRIC)), (INSECURE.into(), 0));
}

#[tokio::test(start_paused = true)]
async fn one_forged_reply_from_a_root_is_not_taken_for_it() {
    let world = world();
    let is_first = AtomicBool::new(true);
    let is_forged = move |sent: &Sent| sent.asks("tld") && is_first.swap(false, Relaxed);
    world.alter(is_forged, |reply| {
        (reply.flags, reply.rcode) = (Flags::QR | Flags::RA, Rcode::SERVFAIL)
    });
    assert_eq!((world.ask("www.a.tld").await, world.metric(METRIC)), (SECURE.into(), 0));
    assert!(!world.take_sent().iter().any(|sent| sent.to(ROOT) && sent.asks("www.a.tld")));
}

#[tokio::test(start_paused = true)]
async fn a_zone_with_only_ipv4_servers_resolves_where_only_ipv4_is_intercepted() {
    let servers = |number| vec![host(number), format!("2001:db8::{number}").parse().unwrap()];
    let top = [(".", ROOT), ("tld", TLD)].map(|(origin, number)| pqdns_zone::ZoneSpec {
        servers: servers(number),
        ..signed(origin, number, "")
    });
    let world = World::new(top.into_iter().chain([signed("a.tld", 3, "")]));
    intercept(&world, |sent, found| {
        Some(Message { flags: found.flags, ..sent.query.reply(Rcode::REFUSED) })
    });
    let tree = world.tree();
    world.intercept(move |sent, reply| {
        if sent.server.is_ipv6() {
            *reply = tree.answer(sent.server, &sent.query);
        }
    });
    assert_eq!((world.ask("www.a.tld").await, world.metric(METRIC)), (SECURE.into(), 1));
}
