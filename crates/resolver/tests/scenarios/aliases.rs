//! CNAME and DNAME.

use pqdns_testkit::*;
use pqdns_wire::{Flags, RrType};
use pqdns_zone::{Denial, ZoneSpec};

use crate::{INSECURE, SECURE};

#[tokio::test(start_paused = true)]
async fn twelve_aliases_through_twelve_cold_zones_resolve_and_thirteen_never_do() {
    let zones = || {
        (0..=13).map(|n| {
            signed(
                &format!("z{n}.tld"),
                10 + n,
                &match n {
                    13 => "*.w A 10.0.0.1".into(),
                    _ => format!("*.w CNAME x.w.z{}.tld.", n + 1),
                },
            )
        })
    };
    let cold = World::new(zones());
    cold.assert_fails("x.w.z0.tld", 0, "more than 12").await;
    let warm = World::new(zones());
    assert_eq!(warm.ask("x.w.z1.tld").await, SECURE);
    warm.assert_fails("x.w.z0.tld", 0, "more than 12").await;
}

#[tokio::test(start_paused = true)]
async fn an_alias_loop_fails_after_one_query_for_each_name() {
    let world = World::new([
        unsigned("a.tld", 3, "x CNAME y.b.tld."),
        unsigned("b.tld", 3, "y CNAME x.a.tld."),
    ]);
    world.assert_fails("x.a.tld", 0, "aliases loop").await;
    assert_eq!(world.take_sent().iter().filter(|sent| sent.to(3)).count(), 2);
    assert_eq!(world.ask("x.a.tld CNAME").await, "insecure y.b.tld.");
}

#[tokio::test(start_paused = true)]
async fn each_link_is_judged_in_its_own_zone_with_its_own_proof() {
    let hashed = Denial::Nsec3 { iterations: 0, opt_out: false };
    let world = World::new([
        signed("a.tld", 3, "*.w CNAME x.w.b.tld.\nopen CNAME www.c.tld.\ndead CNAME gone.b.tld."),
        ZoneSpec { denial: hashed, ..signed("b.tld", 4, "*.w A 10.0.0.1") },
        unsigned("c.tld", 5, "back CNAME www.a.tld.\nbad CNAME bad.w.b.tld."),
    ]);
    world.alter(
        |sent| sent.asks("bad.w.a.tld") || sent.asks("bad.w.b.tld"),
        |reply| reply.authority.clear(),
    );
    assert_eq!(world.ask("x.w.a.tld").await, SECURE);
    let proofs = world.reply("x.w.a.tld", Flags::RD, true).await.authority;
    assert!(
        [RrType::NSEC, RrType::NSEC3]
            .iter()
            .all(|&rtype| proofs.iter().any(|record| record.rtype == rtype))
    );
    assert_eq!(world.ask("dead.a.tld").await, "secure NXDOMAIN");
    assert_eq!([world.ask("open.a.tld").await, world.ask("back.c.tld").await], [INSECURE; 2]);
    world.assert_fails("bad.w.a.tld", 12, "zone a.tld.").await;
    world.assert_fails("bad.c.tld", 12, "zone b.tld.").await;
}

#[tokio::test(start_paused = true)]
async fn a_dname_makes_its_own_cname_whatever_the_server_sent() {
    let long = format!("{0}.{0}.{0}", "x".repeat(60));
    let world = World::new([
        signed("a.tld", 3, &format!("old DNAME b.tld.\nlong DNAME {long}.b.tld.")),
        signed("b.tld", 4, ""),
    ]);
    world.alter(
        |sent| sent.asks("www.old.a.tld"),
        |reply| reply.answer.extend(records("www.old.a.tld. CNAME evil.")),
    );
    assert_eq!(world.ask("www.old.a.tld").await, SECURE);
    let answer = world.reply("www.old.a.tld", Flags::RD, false).await.answer;
    assert_eq!(
        answer.iter().map(|record| record.rtype).collect::<Vec<_>>(),
        [RrType::DNAME, RrType::CNAME, RrType::A]
    );
    assert_eq!(world.ask(&format!("{long}.long.a.tld")).await, "secure YXDOMAIN");
}

#[tokio::test(start_paused = true)]
async fn a_chain_inside_one_reply_needs_no_second_query() {
    let world = World::new([signed("a.tld", 3, "alias CNAME www")]);
    let target = world.honest_reply(3, "www.a.tld").answer;
    world.alter(|sent| sent.asks("alias.a.tld"), move |reply| reply.answer.extend(target.clone()));
    assert_eq!([world.ask("alias.a.tld").await, world.ask("www.a.tld").await], [SECURE; 2]);
    assert!(!world.take_sent().iter().any(|sent| sent.asks("www.a.tld")));
}

#[tokio::test(start_paused = true)]
async fn an_unsigned_record_that_rides_on_an_alias_is_not_cached_for_its_own_name() {
    let world = World::new([unsigned("a.tld", 3, "* CNAME www")]);
    world.alter(
        |sent| sent.asks("random.a.tld"),
        |reply| reply.answer.extend(records("www.a.tld. A 10.6.6.6")),
    );
    assert_eq!(world.ask("random.a.tld").await, "insecure 10.6.6.6");
    assert_eq!(world.ask("www.a.tld").await, INSECURE);
}

#[tokio::test(start_paused = true)]
async fn a_dname_cannot_pass_as_insecure_by_naming_a_signer_below_it() {
    let world = World::with([unsigned("open.tld", 3, "")], |settings, _| {
        settings.recursion.minimise = false
    });
    let forged = records(
        "tld. DNAME evil.\n RRSIG DNAME 15 1 60 20300101000000 20200101000000 1 open.tld. AAAA",
    );
    world.alter(|sent| sent.asks("www.open.tld"), move |reply| reply.answer = forged.clone());
    world.assert_fails("www.open.tld", 6, "zone tld.").await;
}
