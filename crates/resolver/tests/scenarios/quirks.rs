//! Servers that mishandle EDNS, cookies or letter case, and load balancers.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use futures_util::future::join_all;
use pqdns_recursor::Protocol;
use pqdns_testkit::untidy::Fault;
use pqdns_testkit::*;
use pqdns_wire::{Flags, Message, Rcode, RrType};
use tokio::time::{Instant, sleep, timeout};

use crate::recursion::glueless;
use crate::{INSECURE, SECURE};

const RECORDS: &str = "* A 10.0.0.1\na.b A 10.0.0.1\nalias CNAME www";

#[tokio::test(start_paused = true)]
async fn an_only_server_is_forgiven_each_fault_and_soon_costs_one_query_a_name() {
    let signed_too =
        Fault::FORGIVABLE.iter().map(|fault| (fault, signed("a.tld", 3, RECORDS), SECURE));
    let all = Fault::FORGIVABLE.iter().chain(Fault::FORGIVABLE_IF_UNSIGNED);
    for (fault, zone, expected) in
        all.map(|fault| (fault, unsigned("a.tld", 3, RECORDS), INSECURE)).chain(signed_too)
    {
        let world = World::new([zone]);
        fault.afflict(&world, 3);
        for asked in ["a.b.a.tld", "alias.a.tld", "x.a.tld", "y.a.tld"] {
            assert_eq!(world.ask(asked).await, expected, "{fault:?} {asked}");
        }
        world.take_sent();
        world.ask("z.a.tld").await;
        let most = if *fault == Fault::GivesCookiesFromSomeNodes { 2 } else { 1 };
        assert!(world.take_sent().len() <= most, "{fault:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn one_forged_or_lost_packet_changes_nothing_of_what_a_server_is_sent_afterwards() {
    type Forgery = fn(&Sent) -> Option<Message>;
    let forgeries: [Forgery; 7] = [
        |sent| Some(sent.query.reply(Rcode::FORMERR)),
        |sent| Some(Message { edns: None, question: None, ..sent.query.reply(Rcode::FORMERR) }),
        |sent| Some(sent.query.reply(Rcode::BADVERS)),
        |sent| Some(sent.query.reply(Rcode::REFUSED)),
        |sent| Some(sent.query.reply(Rcode::SERVFAIL)),
        |sent| Some(Message { flags: Flags::QR | Flags::AA, ..sent.query.reply(Rcode::NXDOMAIN) }),
        |_| None,
    ];
    for (number, forgery) in forgeries.into_iter().enumerate() {
        let world = World::new([unsigned("a.tld", 3, RECORDS)]);
        let is_first = AtomicBool::new(true);
        world.intercept(move |sent, reply| {
            if sent.to(3) && is_first.swap(false, Relaxed) {
                *reply = forgery(sent);
            }
        });
        assert_eq!(world.ask("x.a.tld").await, INSECURE, "forgery {number}");
        world.take_sent();
        world.ask("y.a.tld").await;
        let [sent] = &world.take_sent()[..] else { panic!("forgery {number}") };
        assert!(has_all_defences(sent), "forgery {number}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_forged_reply_without_the_cookie_does_not_end_the_demand_for_it() {
    let world = World::new([unsigned("a.tld", 3, RECORDS)]);
    Fault::DemandsCookies.afflict(&world, 3);
    world.ask("x.a.tld").await;
    world.alter(
        |sent| sent.to(3) && sent.protocol == Protocol::Udp,
        |reply| {
            reply.edns.as_mut().unwrap().cookie.clear();
            reply.answer[0].rdata = [10, 6, 6, 6].into();
        },
    );
    for asked in ["y.a.tld", "z.a.tld"] {
        assert_eq!(world.ask(asked).await, INSECURE);
        world.wait(301).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_server_that_lacks_edns_for_one_zone_still_gets_it_for_a_signed_one() {
    let world = World::new([unsigned("old.tld", 3, RECORDS), signed("a.tld", 3, "")]);
    Fault::LacksEdns.afflict(&world, 3);
    for asked in ["x.old.tld", "y.old.tld", "z.old.tld"] {
        assert_eq!(world.ask(asked).await, INSECURE);
    }
    world.heal();
    assert_eq!(world.ask("www.a.tld").await, SECURE);
}

#[tokio::test(start_paused = true)]
async fn of_two_aliases_at_one_name_only_the_one_that_was_followed_is_given() {
    let world = World::new([unsigned("a.tld", 3, RECORDS)]);
    Fault::GivesTwoAliases.afflict(&world, 3);
    let reply = world.reply("alias.a.tld", Flags::RD, false).await;
    let types: Vec<_> = reply.answer.iter().map(|record| record.rtype).collect();
    assert_eq!(types, [RrType::CNAME, RrType::A]);
}

#[tokio::test(start_paused = true)]
async fn an_empty_answer_with_the_parents_servers_is_nodata_and_one_with_the_roots_is_lame() {
    for (authority, expected) in
        [("a.tld. NS ns.a.tld.", "insecure NODATA"), (". NS ns.", "SERVFAIL 22")]
    {
        let world = World::new([unsigned("a.tld", 3, ""), unsigned("lb.a.tld", 4, "")]);
        world.alter(|sent| sent.to(4), move |reply| reply.authority = records(authority));
        assert!(world.ask("www.lb.a.tld AAAA").await.starts_with(expected));
    }
}

fn has_all_defences(sent: &Sent) -> bool {
    sent.is_mixed_case && sent.query.edns.as_ref().is_some_and(|edns| !edns.cookie.is_empty())
}

#[tokio::test(start_paused = true)]
async fn a_moment_of_outage_under_several_questions_costs_no_defence_afterwards() {
    let world = World::new([unsigned("a.tld", 3, RECORDS)]);
    world.ask("a.tld DS").await;
    let end = Instant::now() + Duration::from_millis(900);
    world.silence(move |_| Instant::now() < end);
    let ask_later = async |number: u64| {
        sleep(Duration::from_millis(30 * number)).await;
        world.ask(&format!("n{number}.a.tld")).await
    };
    assert_eq!(join_all((0..5).map(ask_later)).await, [INSECURE; 5]);
    world.take_sent();
    world.ask("y.a.tld").await;
    assert!(has_all_defences(&world.take_sent()[0]));
}

#[tokio::test(start_paused = true)]
async fn neither_silence_nor_a_burst_of_denials_strips_the_defences_at_a_forgers_will() {
    let world = World::new([unsigned("a.tld", 3, "")]);
    join_all((0..100).map(async |number| world.ask(&format!("n{number}.a.tld")).await)).await;
    assert_eq!(
        world.take_sent().iter().filter(|sent| sent.to(3) && !sent.is_mixed_case).count(),
        8
    );
    world.silence(|sent| sent.to(3));
    world.assert_fails("www.a.tld", 22, "did not reply").await;
    let mut datagrams = world.take_sent().into_iter().filter(|sent| sent.protocol == Protocol::Udp);
    assert!(datagrams.all(|sent| has_all_defences(&sent)));
}

#[tokio::test(start_paused = true)]
async fn questions_that_need_the_same_of_a_silent_server_share_its_open_queries() {
    let world =
        World::new([unsigned("hosts.tld", 4, ""), glueless("a.tld", 3, &["dns.hosts.tld"])]);
    world.silence(|sent| sent.to(4));
    let ask_later = async |number: u64| {
        sleep(Duration::from_millis(40 * number)).await;
        world.ask(&format!("n{number}.a.tld")).await
    };
    let _ = timeout(Duration::from_millis(4900), join_all((0..100).map(ask_later))).await;
    assert_eq!(world.take_sent().iter().filter(|sent| sent.asks("dns.hosts.tld")).count(), 4);
}

#[tokio::test(start_paused = true)]
async fn an_error_whose_opt_record_is_damaged_does_not_pass_for_a_denial() {
    let world = World::new([unsigned("a.tld", 3, "")]);
    Fault::GivesBadversForOptions.afflict(&world, 3);
    world.tamper(|sent, reply| {
        if sent.to(3) && has_all_defences(sent) {
            reply.as_mut().unwrap().pop();
        }
    });
    assert_eq!(world.ask("www.a.tld").await, INSECURE);
}
