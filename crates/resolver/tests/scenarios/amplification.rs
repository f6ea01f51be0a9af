//! How many queries one question can aim at a victim's servers (NXNS, NRDelegation and CAMP).

use pqdns_testkit::*;
use pqdns_wire::{Message, Rcode};
use pqdns_zone::ZoneSpec;

use crate::recursion::glueless;

const VICTIM: std::ops::Range<u8> = 100..104;

/// What the victim's servers do with the attacker's names.
#[derive(Clone, Copy, Debug)]
enum Victim {
    Denies,
    HasNoAddress,
    Replies(Rcode),
    IsSilent,
}

/// How the attacker's zone leads there.
#[derive(Clone, Copy, Debug)]
enum Attack {
    /// Thirty servers without glue, in one zone of the victim.
    Names,
    /// The same, in thirty zones.
    NamesInManyZones,
    /// The same as the first, from a signed zone, whose keys are fetched on another budget.
    SignedNames,
    /// The same as the first, with names of twelve labels.
    DeepNames,
    /// Ten aliases, each into a zone with one server that works and twenty names of the victim.
    Chain,
    /// Glue with the victim's addresses.
    Glue,
}

fn zones(attack: Attack, victim: Victim) -> Vec<ZoneSpec> {
    let records = if matches!(victim, Victim::HasNoAddress) { "* TXT t" } else { "" };
    let servers: Vec<_> = VICTIM.map(host).collect();
    let victim_zone = |number| ZoneSpec {
        servers: servers.clone(),
        ..unsigned(&format!("v{number}.tld"), 0, records)
    };
    let evil = |origin: &str, names: Vec<String>| {
        glueless(origin, 3, &names.iter().map(String::as_str).collect::<Vec<_>>())
    };
    let thirty = |pattern: &str| (0..30).map(|n| pattern.replace('#', &n.to_string())).collect();
    let link = |number: usize| {
        let names = (0..20).map(|n| format!("n{number}-{n}.v0.tld")).chain(["good.own.tld".into()]);
        let records = format!("www CNAME www.e{}.tld.", number + 1);
        ZoneSpec { records, ..evil(&format!("e{number}.tld"), names.collect()) }
    };
    let attackers = match attack {
        Attack::Names => vec![evil("e0.tld", thirty("n#.v0.tld"))],
        Attack::NamesInManyZones => vec![evil("e0.tld", thirty("n.v#.tld"))],
        Attack::SignedNames => {
            vec![ZoneSpec { keys: vec![key("ed25519")], ..evil("e0.tld", thirty("n#.v0.tld")) }]
        }
        Attack::DeepNames => vec![evil("e0.tld", thirty("a.b.c.d.e.f.g.h.i.n#.v0.tld"))],
        Attack::Chain => {
            (0..10).map(link).chain([unsigned("own.tld", 4, "good 0 A 192.0.2.3")]).collect()
        }
        Attack::Glue => vec![ZoneSpec { servers: servers.clone(), ..unsigned("e0.tld", 0, "") }],
    };
    (0..30).map(victim_zone).chain(attackers).collect()
}

/// With those that are sent after the question has ended.
async fn queries_to_victim(attack: Attack, victim: Victim) -> usize {
    let world = World::new(zones(attack, victim));
    let is_to_victim = |sent: &Sent| VICTIM.into_iter().any(|server| sent.to(server));
    world.intercept(move |sent, reply| match victim {
        Victim::Replies(rcode) if is_to_victim(sent) => {
            *reply = Some::<Message>(sent.query.reply(rcode))
        }
        Victim::IsSilent if is_to_victim(sent) => *reply = None,
        _ => {}
    });
    world.ask("www.e0.tld").await;
    world.wait(60).await;
    world.take_sent().into_iter().filter(is_to_victim).count()
}

#[tokio::test(start_paused = true)]
async fn one_question_aims_few_queries_at_a_victim() {
    let victims = [
        Victim::Denies,
        Victim::HasNoAddress,
        Victim::Replies(Rcode::REFUSED),
        Victim::Replies(Rcode::SERVFAIL),
        Victim::Replies(Rcode::FORMERR),
        Victim::IsSilent,
    ];
    // docs/security.md has this table.
    for (attack, ceilings) in [
        (Attack::Names, [10, 16, 12, 16, 24, 20]),
        (Attack::NamesInManyZones, [10, 16, 12, 16, 24, 20]),
        (Attack::SignedNames, [12, 27, 17, 24, 33, 33]),
        (Attack::DeepNames, [15, 94, 18, 22, 42, 20]),
        (Attack::Chain, [10, 13, 12, 16, 24, 20]),
        (Attack::Glue, [1, 1, 8, 8, 12, 16]),
    ] {
        for (victim, ceiling) in victims.into_iter().zip(ceilings) {
            let queries = queries_to_victim(attack, victim).await;
            assert!((1..=ceiling).contains(&queries), "{attack:?} {victim:?}: {queries}");
        }
    }
}
