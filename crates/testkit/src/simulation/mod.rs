//! The whole resolver in a random tree of zones, with faults, clock jumps and an attacker on the
//! path.
//!
//! A second resolver, left in peace, says what is true. Keys and signatures differ from run to run,
//! and every other choice comes from the [`Dice`].

mod attacker;
mod dice;
mod zones;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use pqdns_resolver::Caching;
use pqdns_wire::{Flags, Message, Rcode, Record, RrSet, RrType};
use tokio::time::timeout;

use crate::{Internet, World};
use attacker::Attacker;
pub use dice::Dice;
use zones::Zones;

const ROUNDS: usize = 16;

/// The thirty seconds of a budget, and a moment.
const LONGEST_QUESTION: Duration = Duration::from_millis(30_100);

/// Its own budget, and that of a key job which began just before its end.
const MOST_QUERIES: usize = 200;

/// A cache that overflows at once. It cannot hold the keys and delegations of a deep chain.
const CRAMPED: usize = 30_000;

const DAY: u64 = 86_400;

/// How the questions under attack ended.
#[derive(Clone, Copy, Debug, Default)]
#[expect(missing_docs, reason = "the names are those of the verdicts")]
pub struct Tally {
    pub secure: usize,
    pub insecure: usize,
    pub failed: usize,
}

/// Runs one simulation, and panics if an invariant breaks.
pub fn simulate(dice: Dice) -> Tally {
    block_on(run(dice))
}

/// Runs `work` on a paused clock.
pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_time().start_paused(true).build().unwrap().block_on(work)
}

async fn run(mut dice: Dice) -> Tally {
    let zones = Arc::new(Zones::random(&mut dice));
    let tree = zones.tree();
    let cache_size = dice.pick(&[1 << 20, 100_000, CRAMPED]);
    let oracle = World::on(Internet::serving(tree.clone()), |_, _| {});
    let world = World::on(Internet::serving(tree), |settings, _| {
        settings.cache_size = cache_size;
        settings.caching = dice.pick(&[Caching::default(), Caching::PLAIN]);
        settings.recursion.minimise = !dice.once_in(3);
    });
    let attacker =
        Attacker { dice, rarity: 2, zones: zones.clone(), honest: world.tree(), seen: Vec::new() };
    let attacker = Arc::new(Mutex::new(attacker));
    let on_messages = attacker.clone();
    let on_bytes = attacker.clone();
    world.intercept(move |sent, reply| on_messages.lock().intercept(sent, reply));
    world.tamper(move |_, reply| on_bytes.lock().damage(reply));

    let mut tally = Tally::default();
    for _ in (0..ROUNDS).take_while(|_| !attacker.lock().dice.is_spent()) {
        let (questions, pause) = plan_round(&mut attacker.lock(), &world);
        let ask = async |asked: &String| {
            let reply = timeout(LONGEST_QUESTION, world.reply(asked, Flags::RD, true)).await;
            reply.unwrap_or_else(|_| panic!("{asked} did not end"))
        };
        for (asked, reply) in questions.iter().zip(join_all(questions.iter().map(ask)).await) {
            judge(asked, &reply, &oracle.reply(asked, Flags::RD, true).await, &mut tally);
        }
        assert!(
            world.take_sent().len() <= MOST_QUERIES * questions.len(),
            "{questions:?} sent too much"
        );
        assert!(bytes_held(&world) <= cache_size);
        world.wait(pause).await;
    }

    // Once the attack and all that it planted have ended, nothing of it may be left.
    world.heal();
    world.set_clock_error(0);
    (1..=u8::MAX).for_each(|server| world.set_latency(server, Duration::from_millis(10)));
    world.wait(3 * DAY).await;
    assert_eq!(tokio::runtime::Handle::current().metrics().num_alive_tasks(), 0, "work goes on");
    for (asked, is_secure) in zones.chains().filter(|_| cache_size > CRAMPED) {
        let expected = if is_secure { "secure 10.0.0.1" } else { "insecure 10.0.0.1" };
        assert_eq!(world.ask(&asked).await, expected, "{asked} after the attack");
    }
    tally
}

fn bytes_held(world: &World) -> usize {
    let stores = ["answers", "zone_keys", "denials", "delegations", "addresses"];
    let held = |store: &&str| world.metric(&format!("pqdns_cache_bytes{{cache=\"{store}\"}}"));
    stores.iter().map(held).sum()
}

/// Sets the faults of a round, and gives its questions and the seconds to wait after it.
fn plan_round(attacker: &mut Attacker, world: &World) -> (Vec<String>, u64) {
    let Attacker { dice, zones, rarity, .. } = attacker;
    *rarity = dice.pick(&[8, 3, 2, 30]);
    let errors = [600, -7200, 400 * DAY as i32, -400 * DAY as i32];
    world.set_clock_error(if dice.once_in(6) { dice.pick(&errors) } else { 0 });
    world.set_latency(
        1 + dice.below(8) as u8,
        Duration::from_millis(dice.pick(&[10, 10, 10, 300, 2500])),
    );
    let questions = (0..1 + dice.below(4)).map(|_| zones.question(dice)).collect();
    (questions, dice.pick(&[0, 1, 6, 70, 70, 3300, 4000, DAY + 60]))
}

/// A failure is always allowed, and so is anything where the truth is not signed.
fn judge(asked: &str, reply: &Message, truth: &Message, tally: &mut Tally) {
    let [claims, deserves] = [reply, truth].map(|message| message.flags.has(Flags::AD));
    let show = || format!("{asked}\n{}\nwhere the truth is\n{}", describe(reply), describe(truth));
    if reply.rcode == Rcode::SERVFAIL {
        assert!(!claims && reply.answer.is_empty(), "a failure has data: {}", show());
        return tally.failed += 1;
    }
    assert!(claims || !deserves, "a signed answer turned insecure: {}", show());
    if !claims {
        return tally.insecure += 1;
    }
    // A denial is proven even if its SOA was stripped.
    let soa = |message: &Message| {
        content(message.authority.iter().filter(|record| record.rtype == RrType::SOA))
    };
    let is_true = reply.rcode == truth.rcode
        && content(&reply.answer) == content(&truth.answer)
        && soa(reply).is_subset(&soa(truth));
    assert!(deserves && is_true, "AD is set on altered data: {}", show());
    tally.secure += 1;
}

/// Without TTLs, signatures and letter case.
fn content<'a>(records: impl IntoIterator<Item = &'a Record>) -> BTreeSet<(String, Vec<Vec<u8>>)> {
    let describe = |set: &RrSet| (format!("{} {}", set.owner, set.rtype), set.canonical_rdata());
    RrSet::group(records).iter().map(describe).collect()
}

fn describe(message: &Message) -> String {
    let records = message.records().filter(|record| record.rtype != RrType::RRSIG);
    records.fold(format!("{} {:?}", message.rcode, message.edns), |text, record| {
        format!("{text}\n{record}")
    })
}
