//! The doctor names each fault, and no advice weakens more than the zone at fault.

use std::io::ErrorKind;

use pqdns_api::Level;
use pqdns_dnssec::{Numbering, TrustAnchors};
use pqdns_recursor::Protocol;
use pqdns_testkit::untidy::Fault;
use pqdns_testkit::*;
use pqdns_wire::{Rcode, RrType};
use pqdns_zone::ZoneSpec;
use tokio::time::Instant;

use crate::forwarding::{forwarder, rule};
use crate::interception::intercept;

/// Each problem as `check: text advice`.
async fn problems(world: &World) -> Vec<String> {
    let start = Instant::now();
    let findings = world.resolver.examine().await;
    assert!(start.elapsed().as_secs() <= 6);
    let problems = findings.into_iter().filter(|finding| finding.level == Level::Problem);
    problems
        .map(|finding| format!("{}: {} {}", finding.check, finding.text, finding.advice.unwrap()))
        .collect()
}

fn dual_stack() -> World {
    World::new([ZoneSpec {
        servers: vec![host(ROOT), "2001:db8::1".parse().unwrap()],
        ..signed(".", ROOT, "")
    }])
}

#[tokio::test(start_paused = true)]
async fn each_fault_of_the_network_or_the_clock_is_named_and_nothing_else() {
    type Affliction = fn(&World);
    let faults: [(Affliction, &[&str]); 11] = [
        (|_| (), &[]),
        (|world| Fault::LosesTheFirstQuery.afflict(world, ROOT), &[]),
        (
            |world| {
                world.tamper(|sent, reply| {
                    if sent.server.is_ipv6() {
                        *reply = Err(ErrorKind::NetworkUnreachable.into());
                    }
                });
            },
            &[],
        ),
        (|world| world.silence(|sent| sent.server.is_ipv6()), &["`ipv6 = false`"]),
        (|world| world.silence(|_| true), &["over IPv4 and UDP", "over IPv6 and UDP"]),
        (
            |world| world.silence(|sent| sent.protocol == Protocol::Tcp),
            &["IPv4 and TCP", "IPv6 and TCP"],
        ),
        (|world| intercept(world, |_, found| Some(found)), &["interception: "]),
        (|world| Fault::StripsSignatures.afflict(world, ROOT), &["signatures: "]),
        (
            |world| {
                world.silence(|sent| {
                    sent.to(ROOT) && sent.protocol == Protocol::Udp && sent.asks(". DNSKEY")
                })
            },
            &["large answers: "],
        ),
        (|world| world.set_clock_error(-800 * 86_400), &["seems to be behind"]),
        (|world| world.set_clock_error(800 * 86_400), &["seems to be ahead"]),
    ];
    for (fault, expected) in faults {
        let world = dual_stack();
        fault(&world);
        let found = problems(&world).await;
        let fits = found.iter().zip(expected).all(|(found, words)| found.contains(words));
        assert!(fits && found.len() == expected.len(), "{expected:?}: {found:#?}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_anchor_that_fits_no_key_is_named() {
    let others = TrustAnchors::parse(&Internet::new([]).anchors(), &Numbering::default()).unwrap();
    let world = World::with([], |settings, _| settings.validator.replace_anchors(others));
    let found = problems(&world).await;
    assert!(matches!(&found[..], [only] if only.starts_with("anchors: ")), "{found:?}");
}

#[tokio::test(start_paused = true)]
async fn each_fault_of_an_upstream_is_named_and_no_root_is_asked() {
    for (condition, expected) in [
        (Condition::Answering(5), None),
        (Condition::Silent, Some("No reply from udp://one")),
        (
            Condition::Lying(|reply| reply.rcode = Rcode::REFUSED),
            Some("Got REFUSED from udp://one"),
        ),
        (
            Condition::Lying(|reply| reply.answer.retain(|record| record.rtype != RrType::RRSIG)),
            Some("signatures: "),
        ),
    ] {
        let theirs = Internet::new([]);
        let upstream = SimulatedUpstream::new(&theirs, "udp://one");
        upstream.set(condition);
        let ours = Internet::serving((*theirs.tree()).clone());
        let world = forwarder(&ours, [rule(".", &[&upstream])]);
        let found = problems(&world).await;
        assert_eq!(found.len(), usize::from(expected.is_some()), "{found:?}");
        assert!(expected.is_none_or(|words| found[0].contains(words)), "{found:?}");
        assert!(world.take_sent().is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn the_advice_for_a_private_zone_is_about_its_rule() {
    let office = SimulatedUpstream::new(&Internet::new([]), "udp://office");
    office.set(Condition::Lying(|reply| {
        (reply.rcode, reply.authority) = (Rcode::NOERROR, Vec::new())
    }));
    let world = forwarder(&Internet::new([]), [rule("corp", &[&office])]);
    let summary = world.resolver.trace(&question("nas.corp")).await.summary;
    for advice in [summary, problems(&world).await.concat()] {
        assert!(
            advice.contains("If corp. is a private zone") && !advice.contains("[dnssec]"),
            "{advice}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_trace_advises_no_more_than_the_zone_at_fault_and_never_the_root_or_a_registry() {
    for (server, advised) in [(3, Some("a.tld.")), (TLD, None), (ROOT, None)] {
        let world = World::new([signed("a.tld", 3, "")]);
        Fault::StripsSignatures.afflict(&world, server);
        let summary = world.resolver.trace(&question("www.a.tld")).await.summary;
        let zone = summary.split_once("To use ").and_then(|(_, rest)| rest.split(' ').next());
        assert_eq!(zone, advised, "{summary}");
    }
}
