//! The cache across a restart, a reload and a flush.

use std::sync::Arc;
use std::time::Duration;

use pqdns_cache::Status;
use pqdns_dnssec::{Numbering, TrustAnchors};
use pqdns_resolver::{Caching, Settings, Unrestored};
use pqdns_testkit::*;
use pqdns_wire::Flags;

use crate::{INSECURE, SECURE};

const NAMES: [&str; 5] = ["www.a.tld", "alias.a.tld", "gone.a.tld", "www.a.tld MX", "www.b.tld"];
const OUTSIDE_B: [&str; 3] = ["www.a.tld", "gone.a.tld", "www.a.tld MX"];

fn internet() -> Arc<Internet> {
    Internet::new([signed("a.tld", 3, "alias CNAME www.b.tld."), unsigned("b.tld", 4, "")])
}

fn usual(settings: &mut Settings, _: &str) {
    settings.caching = Caching { aggressive_nsec: false, ..Caching::default() };
}

fn trusting_b_blindly(settings: &mut Settings, anchors: &str) {
    let mut anchors = TrustAnchors::parse(anchors, &Numbering::default()).unwrap();
    anchors.add_negative(name("b.tld"));
    settings.validator.replace_anchors(anchors);
}

async fn filled(internet: &Arc<Internet>) -> World {
    let world = World::on(internet.clone(), usual);
    for name in NAMES {
        world.ask(name).await;
    }
    world
}

fn cached(world: &World) -> Vec<&'static str> {
    NAMES
        .into_iter()
        .filter(|name| {
            world
                .resolver
                .cached(&question(name).key(), tokio::time::Instant::now(), |_| ())
                .is_some()
        })
        .collect()
}

#[tokio::test(start_paused = true)]
async fn a_saved_cache_gives_the_same_replies_with_the_time_away_taken_off() {
    let internet = internet();
    let before = filled(&internet).await;
    let file = before.resolver.save_cache();
    internet.silence(|_| true);
    before.wait(100).await;
    let after = World::on(internet.clone(), usual);
    assert!(after.resolver.restore_cache(&file).unwrap() >= NAMES.len());
    for name in NAMES {
        assert_eq!(
            after.reply(name, Flags::RD, true).await,
            before.reply(name, Flags::RD, true).await
        );
    }
    for (hours, is_served) in [(2, true), (24, false)] {
        before.wait(hours * 3600).await;
        let later = World::on(internet.clone(), usual);
        later.resolver.restore_cache(&file).unwrap();
        assert!(cached(&later).is_empty());
        assert_eq!(
            [later.ask("www.a.tld").await, later.ask("www.b.tld").await] == [SECURE, INSECURE],
            is_served
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_saved_cache_is_dropped_if_it_is_damaged_or_the_settings_or_the_clock_differ() {
    let internet = internet();
    let file = filled(&internet).await.resolver.save_cache();
    let world = World::on(internet.clone(), usual);
    for at in 0..file.len() {
        let mut changed = file.clone();
        changed[at] ^= 1;
        assert!(
            world.resolver.restore_cache(&file[..at]).is_err()
                && world.resolver.restore_cache(&changed).is_err()
        );
    }
    assert_eq!(
        World::on(internet.clone(), trusting_b_blindly).resolver.restore_cache(&file),
        Err(Unrestored::OtherSettings)
    );
    internet.set_clock_error(-(START as i32));
    assert_eq!(world.resolver.restore_cache(&file), Err(Unrestored::FromTheFuture));
    assert!(cached(&world).is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_reload_or_a_flush_drops_only_the_zone_concerned_and_aliases_into_it() {
    let internet = internet();
    let mut same = filled(&internet).await;
    let mut changed = filled(&internet).await;
    assert_eq!(same.reload(usual), []);
    assert_eq!(changed.reload(trusting_b_blindly), [name("b.tld")]);
    assert_eq!(cached(&same), NAMES);
    same.resolver.flush(&name("b.tld"));
    assert_eq!([cached(&same), cached(&changed)], [OUTSIDE_B; 2]);
    same.resolver.flush(&name("."));
    assert_eq!(same.resolver.answer_bytes(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_query_that_runs_across_a_reload_is_answered_but_not_cached() {
    for configure in [usual, trusting_b_blindly] {
        let mut world = World::on(internet(), usual);
        world.set_latency(TLD, Duration::from_millis(100));
        let old = world.resolver.clone();
        let running = tokio::spawn(async move { old.resolve(question("alias.a.tld")).await });
        tokio::time::sleep(Duration::from_millis(50)).await;
        assert!(!running.is_finished());
        world.reload(configure);
        assert_eq!(running.await.unwrap().status(), Status::Insecure);
        assert!(cached(&world).is_empty());
        world.ask("www.b.tld").await;
        assert_eq!(cached(&world), ["www.b.tld"]);
    }
}

#[tokio::test(start_paused = true)]
#[expect(deprecated, reason = "it is released")]
async fn another_resolver_can_still_adopt_a_copy_of_the_cache() {
    let internet = internet();
    let old = filled(&internet).await;
    let new = World::on(internet, trusting_b_blindly);
    assert_eq!(new.resolver.adopt(&old.resolver), [name("b.tld")]);
    assert_eq!((cached(&old), cached(&new)), (NAMES.into(), OUTSIDE_B.into()));
}
