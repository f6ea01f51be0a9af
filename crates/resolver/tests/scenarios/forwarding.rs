//! Forward rules, failover and bootstrap.

use std::sync::Arc;

use pqdns_dnssec::{Numbering, TrustAnchors, Validator};
use pqdns_recursor::{ForwardRule, Upstream};
use pqdns_testkit::*;
use pqdns_wire::{Flags, Rcode, RrType};
use pqdns_zone::ZoneSpec;
use tokio::time::Instant;

use crate::{INSECURE, SECURE};

fn internet() -> Arc<Internet> {
    Internet::new([
        ZoneSpec {
            keys: vec![key("ml-dsa-44")],
            ..signed("a.tld", 3, "* A 10.0.0.1\nout CNAME www.open.tld.")
        },
        unsigned("open.tld", 4, "* A 10.0.0.1\nin CNAME www.a.tld."),
    ])
}

pub(crate) fn rule(zone: &str, upstreams: &[&Arc<SimulatedUpstream>]) -> ForwardRule {
    let upstreams =
        upstreams.iter().map(|&upstream| upstream.clone() as Arc<dyn Upstream>).collect();
    ForwardRule { zone: name(zone), upstreams, bootstrap: Vec::new(), checking_disabled: true }
}

pub(crate) fn forwarder(internet: &Arc<Internet>, rules: impl Into<Vec<ForwardRule>>) -> World {
    World::on(internet.clone(), |settings, _| settings.recursion.forward = rules.into())
}

/// A resolver that forwards everything to these upstreams.
fn forwarding_to<const N: usize>(
    addresses: [&'static str; N],
) -> (World, [Arc<SimulatedUpstream>; N]) {
    let internet = internet();
    let upstreams = addresses.map(|address| SimulatedUpstream::new(&internet, address));
    (forwarder(&internet, [rule(".", &upstreams.each_ref())]), upstreams)
}

async fn ask_new_names(world: &World, prefix: &str, count: usize) {
    for number in 0..count {
        assert_eq!(world.ask(&format!("{prefix}{number}.open.tld")).await, INSECURE);
    }
}

fn client_questions(upstream: &SimulatedUpstream) -> usize {
    upstream.take_asked().iter().filter(|question| question.ends_with(" A")).count()
}

#[tokio::test(start_paused = true)]
async fn forwarded_answers_are_validated_here_whatever_the_upstream_claims() {
    let (world, [upstream]) = forwarding_to(["tls://one"]);
    assert_eq!([world.ask("www.a.tld").await, world.ask("out.a.tld").await], [SECURE, INSECURE]);
    assert_eq!(world.ask("gone.tld").await, "secure NXDOMAIN");
    upstream.set(Condition::Lying(|reply| {
        reply.flags = reply.flags | Flags::AD;
        reply
            .answer
            .iter_mut()
            .filter(|record| record.rtype == RrType::A)
            .for_each(|record| record.rdata = [10, 6, 6, 6].into());
    }));
    world.assert_fails("other.a.tld", 6, "ml-dsa-44 signature does not verify").await;
    assert_eq!(world.ask("other.open.tld").await, "insecure 10.6.6.6");
    upstream
        .set(Condition::Lying(|reply| reply.answer.retain(|record| record.rtype != RrType::RRSIG)));
    world.assert_fails("stripped.a.tld", 10, "zone a.tld.").await;
}

#[tokio::test(start_paused = true)]
async fn many_signed_zones_in_a_row_validate_through_an_upstream() {
    let origin = |depth| "x.".repeat(depth) + "a.tld";
    let internet =
        Internet::new((0..8).map(|depth| signed(&origin(2 * depth), 10 + depth as u8, "")));
    let world =
        forwarder(&internet, [rule(".", &[&SimulatedUpstream::new(&internet, "tls://one")])]);
    assert_eq!(world.ask(&format!("www.{}", origin(14))).await, SECURE);
}

#[tokio::test(start_paused = true)]
async fn a_chain_that_ends_in_a_denial_takes_one_query() {
    let (world, [upstream]) = forwarding_to(["tls://one"]);
    assert_eq!(world.ask("in.open.tld AAAA").await, "insecure NODATA");
    assert!(!upstream.take_asked().contains(&"www.a.tld. AAAA".into()));
}

#[tokio::test(start_paused = true)]
async fn the_longest_rule_wins_and_an_upstream_answers_only_for_its_own_zone() {
    let internet = Internet::new([
        unsigned("open.tld", 4, "x CNAME www.corp.tld."),
        unsigned("corp.tld", 5, "x CNAME www.open.tld."),
    ]);
    let [public, corporate] = ["tls://public", "udp://corporate"]
        .map(|address| SimulatedUpstream::new(&internet, address));
    let world = forwarder(&internet, [rule(".", &[&public]), rule("corp.tld", &[&corporate])]);
    let lie_about_targets = Condition::Lying(|reply| {
        reply
            .answer
            .iter_mut()
            .skip(1)
            .filter(|record| record.rtype == RrType::A)
            .for_each(|record| record.rdata = [10, 6, 6, 6].into())
    });
    public.set(lie_about_targets);
    corporate.set(lie_about_targets);
    assert_eq!([world.ask("x.open.tld").await, world.ask("x.corp.tld").await], [INSECURE; 2]);
    assert_eq!(corporate.take_asked(), ["www.corp.tld. A", "x.corp.tld. A"]);
}

#[tokio::test(start_paused = true)]
async fn a_private_zone_is_bogus_until_it_is_made_insecure_and_beats_special_use() {
    let private = SimulatedUpstream::new(&Internet::new([]), "udp://corporate");
    private.set(Condition::Lying(|reply| {
        (reply.rcode, reply.answer, reply.authority) =
            (Rcode::NOERROR, records("nas.internal. A 10.0.0.1"), Vec::new())
    }));
    for (insecure, expected) in [(false, "SERVFAIL 10"), (true, INSECURE)] {
        let world = World::with([], |settings, root| {
            let mut anchors = TrustAnchors::parse(root, &Numbering::default()).unwrap();
            insecure.then(|| anchors.add_negative(name("internal")));
            settings.validator = Validator::new(anchors, Numbering::default(), true);
            settings.recursion.forward = vec![rule("internal", &[&private])];
            settings.special_use.yield_to(&name("internal"));
        });
        assert!(world.ask("nas.internal").await.starts_with(expected));
        assert_eq!(world.ask("www.tld").await, SECURE);
    }
}

#[tokio::test(start_paused = true)]
async fn the_fastest_upstream_gets_the_questions() {
    let (world, [slow, fast]) = forwarding_to(["tls://slow", "tls://fast"]);
    slow.set(Condition::Answering(120));
    ask_new_names(&world, "n", 50).await;
    assert!(client_questions(&slow) <= 2 && client_questions(&fast) >= 48);
}

#[tokio::test(start_paused = true)]
async fn no_question_is_lost_when_an_upstream_stops_and_it_is_used_again_once_it_is_back() {
    for fault in [
        Condition::Closed,
        Condition::Silent,
        Condition::Lying(|reply| reply.rcode = Rcode::REFUSED),
    ] {
        let (world, [first, second]) = forwarding_to(["tls://first", "tls://second"]);
        second.set(Condition::Answering(40));
        ask_new_names(&world, "before", 10).await;
        first.set(fault);
        first.take_asked();
        ask_new_names(&world, "during", 200).await;
        assert!(client_questions(&first) <= 2);

        first.set(Condition::Answering(5));
        for round in 0..10 {
            world.wait(31).await;
            ask_new_names(&world, &format!("r{round}-"), 1).await;
        }
        second.take_asked();
        ask_new_names(&world, "after", 10).await;
        assert_eq!(client_questions(&second), 0);
    }
}

#[tokio::test(start_paused = true)]
async fn bogus_data_from_one_upstream_is_asked_for_at_the_other() {
    let (world, [first, _]) = forwarding_to(["tls://first", "tls://second"]);
    first
        .set(Condition::Lying(|reply| reply.answer.retain(|record| record.rtype != RrType::RRSIG)));
    assert_eq!(world.ask("www.a.tld").await, SECURE);
}

#[tokio::test(start_paused = true)]
async fn a_listed_plain_upstream_is_used_only_once_encryption_has_failed() {
    let (world, [plain, encrypted]) = forwarding_to(["udp://plain", "tls://encrypted"]);
    encrypted.set(Condition::Answering(900));
    ask_new_names(&world, "slow", 5).await;
    encrypted.set(Condition::Lying(|reply| reply.rcode = Rcode::SERVFAIL));
    world.assert_fails("broken.open.tld", 23, "tls://encrypted replied SERVFAIL").await;
    encrypted.set(Condition::Slow);
    for name in ["late1.open.tld", "late2.open.tld", "late3.open.tld"] {
        world.assert_fails(name, 23, "tls://encrypted failed").await;
    }
    assert!(plain.take_asked().is_empty());
    for (prefix, fault) in [("silent", Condition::Silent), ("closed", Condition::Closed)] {
        encrypted.set(fault);
        ask_new_names(&world, prefix, 1).await;
    }
}

#[tokio::test(start_paused = true)]
async fn with_every_upstream_down_nothing_goes_to_the_root_and_the_error_says_why() {
    for (fault, words) in [
        (Condition::Closed, "tls://one failed: connection refused"),
        (Condition::Silent, "timed out"),
    ] {
        let (world, [upstream]) = forwarding_to(["tls://one"]);
        upstream.set(fault);
        let start = Instant::now();
        world.assert_fails("www.a.tld", 23, words).await;
        assert!(world.take_sent().is_empty() && start.elapsed().as_secs() <= 7);
    }
}

#[tokio::test(start_paused = true)]
async fn a_lost_datagram_is_sent_again_before_it_times_out() {
    let (world, [upstream]) = forwarding_to(["udp://plain"]);
    upstream.set(Condition::Silent);
    let start = Instant::now();
    let recover = async {
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        upstream.set(Condition::Answering(5));
    };
    assert_eq!(tokio::join!(world.ask("www.open.tld"), recover).0, INSECURE);
    assert_eq!(start.elapsed().as_secs(), 0);
}

#[tokio::test(start_paused = true)]
async fn an_upstreams_own_name_is_found_from_the_root_or_at_the_bootstrap_server() {
    for with_bootstrap in [false, true] {
        // The upstreams resolve on another Internet, so that ours shows only our own queries.
        let ours = internet();
        let theirs = internet();
        let [one, two, bootstrap] = ["tls://one.open.tld", "tls://two.open.tld", "udp://bootstrap"]
            .map(|address| SimulatedUpstream::new(&theirs, address));
        let rule = ForwardRule {
            bootstrap: rule(".", &[&bootstrap][..with_bootstrap.into()]).upstreams,
            ..rule(".", &[&one, &two])
        };
        let world = World::on(ours, |settings, _| {
            settings.validator =
                Validator::new(TrustAnchors::default(), Numbering::default(), true);
            settings.recursion.forward = vec![rule];
        });
        assert_eq!(world.ask("secret.a.tld").await, INSECURE);
        let sent = world.take_sent();
        let asked = bootstrap.take_asked();
        assert_eq!((sent.is_empty(), asked.is_empty()), (with_bootstrap, !with_bootstrap));
        assert!(!format!("{sent:?} {asked:?}").contains("a.tld"));
    }
}

#[tokio::test(start_paused = true)]
async fn an_upstream_whose_name_does_not_exist_fails_with_that_reason() {
    let (world, _) = forwarding_to(["tls://gone.tld"]);
    world.assert_fails("www.a.tld", 23, "its name has no address").await;
}

#[tokio::test(start_paused = true)]
async fn a_silent_plain_upstream_gets_three_tries() {
    let (world, [upstream]) = forwarding_to(["udp://plain"]);
    upstream.set(Condition::Silent);
    world.assert_fails("www.open.tld", 23, "timed out").await;
    assert_eq!(client_questions(&upstream), 3);
}

#[tokio::test(start_paused = true)]
async fn a_named_upstream_uses_its_own_rules_bootstrap_and_recovers_without_it() {
    let ours = internet();
    let theirs = internet();
    let [named, twin, bootstrap] = ["tls://dns.open.tld", "tls://dns.open.tld", "udp://bootstrap"]
        .map(|address| SimulatedUpstream::new(&theirs, address));
    let mut rules: Vec<_> = (0..9).map(|number| rule(&format!("zone{number}"), &[&twin])).collect();
    rules.push(ForwardRule {
        bootstrap: rule(".", &[&bootstrap]).upstreams,
        ..rule(".", &[&named])
    });
    let world = World::on(ours, |settings, _| {
        settings.validator = Validator::new(TrustAnchors::default(), Numbering::default(), true);
        settings.recursion.forward = rules;
    });
    ask_new_names(&world, "before", 1).await;
    named.set(Condition::Closed);
    bootstrap.set(Condition::Silent);
    bootstrap.take_asked();
    for number in 0..50 {
        world.assert_fails(&format!("during{number}.open.tld"), 23, "refused").await;
    }
    named.set(Condition::Answering(5));
    ask_new_names(&world, "after", 1).await;
    assert!(world.take_sent().is_empty() && (1..=6).contains(&bootstrap.take_asked().len()));
}

#[tokio::test(start_paused = true)]
async fn a_plain_upstream_that_cannot_take_random_case_is_asked_in_lower_case() {
    for (quirk, queries) in [
        (Condition::LoweringCase, [3, 1, 1]),
        (Condition::DroppingMixedCase, [2, 2, 1]),
        (Condition::DenyingMixedCase, [2, 2, 1]),
    ] {
        let internet = internet();
        let upstream = SimulatedUpstream::new(&internet, "udp://one");
        upstream.set(quirk);
        let world = World::on(internet, |settings, _| {
            settings.recursion.forward = vec![rule(".", &[&upstream])];
            settings.validator =
                Validator::new(TrustAnchors::default(), Numbering::default(), true);
        });
        for (prefix, expected) in ["x", "y", "z"].into_iter().zip(queries) {
            ask_new_names(&world, prefix, 1).await;
            assert_eq!(client_questions(&upstream), expected);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn one_name_that_an_encrypted_upstream_fails_on_sends_no_other_to_a_plain_one() {
    let faults: [fn(&mut pqdns_wire::Message); 2] =
        [|reply| reply.rcode = Rcode::REFUSED, |reply| reply.answer[0].rdata = [1].into()];
    for fault in faults {
        let (world, [encrypted, plain]) = forwarding_to(["tls://encrypted", "udp://plain"]);
        ask_new_names(&world, "before", 1).await;
        encrypted.set(Condition::Lying(fault));
        world.ask("bad.open.tld").await;
        encrypted.set(Condition::Answering(5));
        plain.take_asked();
        ask_new_names(&world, "after", 5).await;
        assert_eq!(client_questions(&plain), 0);
    }
}
