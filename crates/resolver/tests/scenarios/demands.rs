//! Zones whose names must never go in the clear.

use std::sync::Arc;

use pqdns_recursor::Carrier::{Doq, Dot};
use pqdns_recursor::Privacy;
use pqdns_testkit::{Internet, Manner, Port853, ROOT, TLD, World, host, name, signed};
use pqdns_zone::ZoneSpec;

use crate::SECURE;
use crate::encryption::HONEST;

const LEAF: u8 = 3;

fn start(zones: &[&str], minimise: bool) -> (World, Port853) {
    let internet = Internet::new([
        signed(
            "a.tld",
            LEAF,
            "x.y.z A 10.0.0.1\nsecret.inner A 10.0.0.1\nalias CNAME secret.inner",
        ),
        ZoneSpec { servers: vec![host(4), host(5)], ..signed("deep.a.tld", 4, "") },
    ]);
    let port = Port853::new(internet.clone());
    let world = World::on(internet, |settings, _| settings.recursion.minimise = minimise);
    world.resolver.set_privacy(demanding(zones, &port));
    (world, port)
}

fn demanding(zones: &[&str], port: &Port853) -> Privacy {
    let mut privacy = Privacy::default();
    zones.iter().for_each(|zone| privacy.demand(name(zone), "terms", Arc::new(port.clone())));
    privacy
}

/// The queries in the clear that are about `zone` or names in it.
fn exposed(world: &World, zone: &str) -> Vec<String> {
    let sent =
        world.take_sent().into_iter().filter(|sent| sent.question.name.is_within(&name(zone)));
    sent.map(|sent| format!("{} at {}", sent.question, sent.server)).collect()
}

#[tokio::test(start_paused = true)]
async fn only_the_zones_own_name_goes_in_the_clear_and_only_to_the_zones_above() {
    for (minimise, carrier) in [(true, Dot), (false, Doq)] {
        let (world, port) = start(&["a.tld"], minimise);
        [LEAF, 4].into_iter().for_each(|server| port.set(server, carrier, HONEST));
        for name in ["x.y.z.a.tld", "www.deep.a.tld"] {
            assert_eq!(world.ask(name).await, SECURE);
        }
        let above = ["a.tld. A at 192.0.2.1", "a.tld. A at 192.0.2.2"];
        assert_eq!(exposed(&world, "a.tld"), above[usize::from(minimise)..]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_failure_says_why_and_nothing_falls_back() {
    for (manner, words) in [
        (None, "connection refused"),
        (Some(Manner::Impostor), "bad certificate"),
        (Some(Manner::Filtered), "timed out"),
        (Some(Manner::Mute), "timed out"),
    ] {
        let (world, port) = start(&["a.tld"], true);
        manner.into_iter().for_each(|manner| port.set(LEAF, Dot, manner));
        let words =
            format!("encryption is demanded for a.tld., and port 853 of 192.0.2.3 failed: {words}");
        world.assert_fails("www.a.tld", 23, &words).await;
        assert!(world.take_sent().iter().all(|sent| !sent.to(LEAF)));
    }
}

#[tokio::test(start_paused = true)]
async fn bogus_data_is_not_asked_again_in_the_clear() {
    let (world, port) = start(&["a.tld"], true);
    port.set(LEAF, Dot, HONEST);
    world.edit("a.tld", "www.a.tld", |set| set.signatures.clear());
    world.assert_fails("www.a.tld", 10, "a.tld").await;
    assert!(world.take_sent().iter().all(|sent| !sent.to(LEAF)));
}

#[tokio::test(start_paused = true)]
async fn a_demand_below_a_zones_top_covers_its_names_even_behind_an_alias() {
    let (world, port) = start(&["inner.a.tld"], false);
    world.alter(
        |sent| sent.asks("alias.a.tld"),
        |reply| reply.answer.extend(pqdns_testkit::records("secret.inner.a.tld. A 10.6.6.6")),
    );
    world.assert_fails("alias.a.tld", 23, "encryption is demanded for inner.a.tld.").await;
    port.set(LEAF, Dot, HONEST);
    world.wait(60).await;
    assert_eq!(world.ask("alias.a.tld").await, SECURE);
    assert!(world.take_sent().iter().all(|sent| !sent.asks("secret.inner.a.tld")));
}

#[tokio::test(start_paused = true)]
async fn with_a_demand_for_the_root_nothing_at_all_goes_in_the_clear() {
    let (world, port) = start(&[".", "deep.a.tld"], true);
    world.assert_fails("www.tld", 23, "encryption is demanded for .").await;
    [ROOT, TLD, LEAF, 5].into_iter().for_each(|server| port.set(server, Doq, HONEST));
    world.wait(60).await;
    assert_eq!(world.ask("www.deep.a.tld").await, SECURE);
    assert_eq!(world.take_sent().len(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_new_demand_does_not_take_answers_that_came_in_the_clear() {
    let (world, port) = start(&[], true);
    assert_eq!(world.ask("www.a.tld").await, SECURE);
    for (zones, is_restored) in [(&[][..], true), (&["a.tld"], false)] {
        let next = World::on(Internet::serving((*world.tree()).clone()), |_, _| {});
        next.resolver.set_privacy(demanding(zones, &port));
        assert_eq!(next.resolver.restore_cache(&world.resolver.save_cache()).is_ok(), is_restored);
    }
}

#[tokio::test(start_paused = true)]
async fn of_many_servers_the_one_good_one_is_found_or_else_the_most_telling_fault() {
    let servers = (3..9).map(host).collect();
    let zone = ZoneSpec { servers, ..signed("a.tld", 3, "x.y A 10.0.0.1") };
    for special in 3..9 {
        let internet = Internet::new([zone.clone()]);
        let port = Port853::new(internet.clone());
        let start = |manner| {
            port.set(special, Dot, manner);
            let world = World::on(internet.clone(), |_, _| {});
            world.resolver.set_privacy(demanding(&["a.tld"], &port));
            world
        };
        assert_eq!(start(HONEST).ask("x.y.a.tld").await, SECURE);
        start(Manner::Impostor).assert_fails("x.y.a.tld", 23, "bad certificate").await;
    }
}
