//! Several resolvers around one store, which may be forged, old, slow or absent.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use data_encoding::HEXLOWER;
use futures_util::future::{BoxFuture, join_all};
use parking_lot::Mutex;
use pqdns_dnssec::{Numbering, TrustAnchors, Validator};
use pqdns_ebox::Packing;
use pqdns_fleet::{Connection, Fleet, Member, Secret, Store};
use pqdns_metrics::Metrics;
use pqdns_resolver::{Caching, Resolver, Settings};
use pqdns_testkit::*;
use pqdns_wire::{Flags, Name};
use tokio::time::Instant;

use crate::SECURE;

const TIMEOUT: Duration = Duration::from_millis(50);

/// It never lets anything expire.
#[derive(Clone, Default)]
struct Memory {
    values: Arc<Mutex<BTreeMap<String, Vec<u8>>>>,
    is_frozen: Arc<AtomicBool>,
}

impl Memory {
    fn reply<'a, T: Send + 'a>(&'a self, work: impl FnOnce() -> T) -> BoxFuture<'a, io::Result<T>> {
        match self.is_frozen.load(Relaxed) {
            true => Box::pin(std::future::pending()),
            false => Box::pin(std::future::ready(Ok(work()))),
        }
    }
}

impl Store for Memory {
    fn connect(&self) -> BoxFuture<'_, io::Result<Box<dyn Connection>>> {
        self.reply(|| Box::new(self.clone()) as _)
    }
}

impl Connection for Memory {
    fn get<'a>(&'a self, key: &'a str, _: usize) -> BoxFuture<'a, io::Result<Vec<u8>>> {
        self.reply(|| self.values.lock().get(key).cloned().unwrap_or_default())
    }

    fn set<'a>(&'a self, key: &'a str, value: &'a [u8], _: u32) -> BoxFuture<'a, io::Result<()>> {
        self.reply(|| drop(self.values.lock().insert(key.into(), value.into())))
    }
}

struct Own(Arc<Resolver>);

impl Member for Own {
    fn unix_time(&self) -> u32 {
        self.0.unix_time()
    }

    fn forget(&self, zones: &[Name]) -> usize {
        self.0.flush_all(zones)
    }
}

struct Instance {
    world: World,
    fleet: Arc<Fleet>,
}

impl Instance {
    async fn new(internet: &Arc<Internet>, store: &Memory) -> Self {
        Self::with(internet, store, |_, _| {}).await
    }

    async fn pair(internet: &Arc<Internet>, store: &Memory) -> (Self, Self) {
        (Self::new(internet, store).await, Self::new(internet, store).await)
    }

    async fn with(
        internet: &Arc<Internet>,
        store: &Memory,
        configure: impl FnOnce(&mut Settings, &str),
    ) -> Self {
        let world = World::on(internet.clone(), configure);
        let secret = Secret::new(&[7; 32]).unwrap();
        let fleet = Fleet::new(secret.into(), TIMEOUT, Metrics::default().shared_cache().clone());
        world.resolver.share_through(fleet.clone(), String::new());
        let running = fleet.clone();
        let store = store.clone();
        let own = Own(world.resolver.clone());
        tokio::spawn(async move { running.run::<()>(&store, &own, || {}).await });
        world.wait(1).await;
        Self { world, fleet }
    }

    /// Whether it had to ask a name server.
    async fn fetches(&self, text: &str) -> bool {
        self.world.take_sent();
        let outcome = self.world.ask(text).await;
        assert!(!outcome.starts_with("SERVFAIL"), "{outcome}");
        tokio::time::sleep(TIMEOUT).await;
        !self.world.take_sent().is_empty()
    }

    fn flush(&self, zone: &str) {
        self.fleet.flush(&name(zone), &Own(self.world.resolver.clone()));
    }
}

fn internet() -> (Arc<Internet>, Memory) {
    let zones = [signed("a.tld", 3, "alias CNAME www.b.tld."), unsigned("b.tld", 4, "")];
    (Internet::new(zones), Memory::default())
}

#[tokio::test(start_paused = true)]
async fn another_instance_gives_the_same_reply_with_no_query_and_no_signature_check() {
    let (internet, store) = internet();
    let (first, second) = Instance::pair(&internet, &store).await;
    for text in ["www.a.tld", "alias.a.tld", "gone.a.tld", "www.a.tld MX", "gone.b.tld"] {
        assert!(first.fetches(text).await);
        first.world.wait(20).await;
        assert!(!second.fetches(text).await, "{text}");
        let [mut own, mut borrowed] = [
            first.world.reply(text, Flags::RD, true).await,
            second.world.reply(text, Flags::RD, true).await,
        ];
        for (own, borrowed) in own
            .answer
            .iter_mut()
            .zip(&mut borrowed.answer)
            .chain(own.authority.iter_mut().zip(&mut borrowed.authority))
        {
            assert!(own.ttl.abs_diff(borrowed.ttl) <= 1, "{text}");
            own.ttl = borrowed.ttl;
        }
        borrowed.id = own.id;
        assert_eq!(own, borrowed);
    }
    assert_eq!(second.world.checks("valid"), 0);
}

#[tokio::test(start_paused = true)]
async fn an_entry_that_is_swapped_expired_or_from_the_future_is_not_used() {
    let (internet, store) = internet();
    let first = Instance::new(&internet, &store).await;
    assert!(first.fetches("www.a.tld").await && first.fetches("www.b.tld").await);
    let honest = store.values.lock().clone();
    *store.values.lock() = honest.keys().cloned().zip(honest.values().rev().cloned()).collect();
    assert!(Instance::new(&internet, &store).await.fetches("www.a.tld").await);

    for (clock_error, is_fetched) in [(0, false), (-60, true), (3600, true)] {
        *store.values.lock() = honest.clone();
        internet.set_clock_error(clock_error);
        assert_eq!(Instance::new(&internet, &store).await.fetches("www.a.tld").await, is_fetched);
    }
}

#[tokio::test(start_paused = true)]
async fn instances_with_other_anchors_or_rules_share_nothing_and_failures_are_never_shared() {
    let (internet, store) = internet();
    let changes: [fn(&mut Settings, &str); 4] = [
        |settings, _| settings.validator.replace_anchors(TrustAnchors::default()),
        |settings, anchors| {
            let mut anchors = TrustAnchors::parse(anchors, &Numbering::default()).unwrap();
            anchors.add_negative(name("a.tld"));
            settings.validator.replace_anchors(anchors);
        },
        |settings, anchors| {
            let anchors = TrustAnchors::parse(anchors, &Numbering::default()).unwrap();
            settings.validator = Validator::new(anchors, Numbering::default(), false);
        },
        |_, _| {},
    ];
    for change in changes {
        assert!(Instance::with(&internet, &store, change).await.fetches("www.a.tld").await);
    }
    store.values.lock().clear();
    internet.edit("a.tld", "www.a.tld", |set| set.rdata = vec![[6, 6, 6, 6][..].into()]);
    let instance = Instance::new(&internet, &store).await;
    assert!(instance.world.ask("www.a.tld").await.starts_with("SERVFAIL 6"));
    instance.world.wait(1).await;
    assert!(store.values.lock().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_flush_takes_a_zone_and_aliases_into_it_from_everyone_even_if_the_store_rolls_back() {
    let (internet, store) = internet();
    let (first, second) = Instance::pair(&internet, &store).await;
    for text in ["www.a.tld", "alias.a.tld", "www.b.tld MX"] {
        assert!(first.fetches(text).await && !second.fetches(text).await);
    }
    let before = store.values.lock().clone();
    first.flush("b.tld");
    first.world.wait(2).await;
    *store.values.lock() = before;
    assert!(second.fetches("alias.a.tld").await && !first.fetches("alias.a.tld").await);
    first.world.wait(2).await;
    let newcomer = Instance::new(&internet, &store).await;
    assert!(!newcomer.fetches("www.a.tld").await && newcomer.fetches("www.b.tld MX").await);
}

#[tokio::test(start_paused = true)]
async fn work_that_began_before_a_flush_is_not_taken_up_after_it() {
    let (internet, store) = internet();
    let (first, second) = Instance::pair(&internet, &store).await;
    let flush = async {
        tokio::time::sleep(Duration::from_millis(5)).await;
        first.flush(".");
    };
    tokio::join!(first.fetches("www.a.tld"), flush);
    first.world.wait(2).await;
    assert!(second.fetches("www.a.tld").await);
}

#[tokio::test(start_paused = true)]
async fn a_frozen_store_costs_a_few_timeouts_and_gets_the_flush_that_it_missed() {
    let (internet, store) = internet();
    let (first, second) = Instance::pair(&internet, &store).await;
    assert!(second.fetches("www.b.tld").await && first.fetches("warm.b.tld").await);
    store.is_frozen.store(true, Relaxed);
    let mut waits = Vec::new();
    for number in 0..20 {
        let start = Instant::now();
        assert_eq!(first.world.ask(&format!("n{number}.b.tld")).await, "insecure NXDOMAIN");
        waits.push(start.elapsed().as_millis() / TIMEOUT.as_millis());
    }
    assert_eq!(waits, [[1; 8].as_slice(), &[0; 12]].concat());
    first.flush("b.tld");
    assert!(!first.fleet.has_passed_flushes_on().await);
    store.is_frozen.store(false, Relaxed);
    first.world.wait(5).await;
    assert!(first.fleet.has_passed_flushes_on().await && second.fetches("www.b.tld").await);
}

#[tokio::test(start_paused = true)]
async fn one_prefetch_serves_the_fleet() {
    let (internet, store) = internet();
    let prefetching = |settings: &mut Settings, _: &str| settings.caching = Caching::default();
    let first = Instance::with(&internet, &store, prefetching).await;
    let second = Instance::with(&internet, &store, prefetching).await;
    assert!(first.fetches("www.a.tld").await && !second.fetches("www.a.tld").await);
    first.world.wait(3500).await;
    assert!(first.fetches("www.a.tld").await);
    first.world.wait(1).await;
    assert!(!second.fetches("www.a.tld").await);
    internet.silence(|_| true);
    store.values.lock().clear();
    first.world.wait(1000).await;
    assert!(!second.fetches("www.a.tld").await);
    assert_eq!(second.world.ask("www.a.tld").await, SECURE);
}

#[tokio::test(start_paused = true)]
async fn an_e_box_is_fetched_and_checked_once_and_is_flushed_whole() {
    let records = Pki::new("a.tld").pack("a.tld", &Packing::default());
    let text: String = records.iter().map(|record| format!("{record}\n")).collect();
    let internet = Internet::new([signed("a.tld", 3, &text)]);
    let store = Memory::default();
    let (first, second) = Instance::pair(&internet, &store).await;
    assert!(first.fetches("ebox-0.a.tld TXT").await);
    for record in &records {
        let text = format!("{} {}", record.owner, record.rtype);
        assert!(!second.fetches(&text).await, "{text}");
        assert_eq!(second.world.reply(&text, Flags::RD, false).await.answer[0].rdata, record.rdata);
    }
    assert!(second.world.resolver.held_box(&name("a.tld")).is_some());
    assert_eq!(second.world.checks("valid"), 0);
    first.flush("a.tld");
    first.world.wait(2).await;
    assert!(second.fetches("ebox-0.a.tld TXT").await);
}

#[tokio::test(start_paused = true)]
async fn of_two_flushes_in_one_second_the_later_is_not_lost() {
    let (internet, store) = internet();
    let (first, second) = Instance::pair(&internet, &store).await;
    tokio::time::sleep(Duration::from_millis(100)).await;
    first.flush("b.tld");
    assert!(first.fetches("www.b.tld").await);
    second.flush("b.tld");
    assert!(second.fleet.has_passed_flushes_on().await);
    first.world.wait(2).await;
    assert!(first.fetches("www.b.tld").await && !second.fetches("www.b.tld").await);
}

/// Each sample is a store that a released build filled: its trust anchor, and then keys and values.
/// Builds with other algorithms do not share, so one of them must be found, and the other not.
#[tokio::test(start_paused = true)]
async fn the_entries_of_a_released_build_are_used() {
    let samples = [
        include_str!("../released/0.1.0/store-default.txt"),
        include_str!("../released/0.1.0/store-oqs.txt"),
    ];
    let mut outcomes = Vec::new();
    for sample in samples {
        let (internet, store) = internet();
        internet.silence(|_| true);
        // The entries were written a few seconds into a run.
        internet.set_clock_error(10);
        let (anchor, entries) = sample.split_once('\n').unwrap();
        for (key, value) in entries.lines().map(|line| line.split_once(' ').unwrap()) {
            store.values.lock().insert(key.into(), HEXLOWER.decode(value.as_bytes()).unwrap());
        }
        let trust = |settings: &mut Settings, _: &str| {
            let anchors = TrustAnchors::parse(anchor, &Numbering::default()).unwrap();
            settings.validator.replace_anchors(anchors);
        };
        let world = Instance::with(&internet, &store, trust).await.world;
        outcomes.push(
            join_all(["www.a.tld", "alias.a.tld", "gone.a.tld"].map(|name| world.ask(name))).await,
        );
    }
    outcomes.retain(|answers| !answers.iter().all(|answer| answer.starts_with("SERVFAIL")));
    assert_eq!(outcomes, [[SECURE, "insecure 10.0.0.1", "secure NXDOMAIN"]]);
}
