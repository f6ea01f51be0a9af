//! An upstream that blocks names, or that fails once.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use pqdns_testkit::*;
use pqdns_wire::{ExtendedError, Flags, InfoCode, Message, Rcode, RrType};
use pqdns_zone::{Denial, ZoneSpec};

use crate::forwarding::{forwarder, rule};
use crate::{INSECURE, SECURE};

fn forwarding(registry: Denial, condition: Condition) -> (World, Arc<SimulatedUpstream>) {
    let zones =
        ["open", "ads-open"].map(|label| unsigned(&format!("{label}.tld"), 3, "* A 10.0.0.1"));
    let signed_zones =
        ["safe", "ads-safe"].map(|label| signed(&format!("{label}.tld"), 4, "* A 10.0.0.1"));
    let registry = ZoneSpec { denial: registry, ..signed("tld", TLD, "") };
    let internet = Internet::new(zones.into_iter().chain(signed_zones).chain([registry]));
    let upstream = SimulatedUpstream::new(&internet, "tls://filter");
    upstream.set(condition);
    (forwarder(&internet, [rule(".", &[&upstream])]), upstream)
}

/// Empties the reply if the name is blocked, which it is for every type.
fn blocks(reply: &mut Message) -> bool {
    let name = &reply.question.as_ref().unwrap().name;
    let is_blocked =
        name.labels().any(|label| [&b"ads"[..], b"ads-open", b"ads-safe"].contains(&label));
    if is_blocked {
        *reply = Message { flags: Flags::QR | Flags::RA, ..reply.reply(Rcode::NOERROR) };
    }
    is_blocked
}

fn with_nxdomain(reply: &mut Message) {
    if blocks(reply) {
        reply.rcode = Rcode::NXDOMAIN;
    }
}

fn with_reason_and_made_up_soa(reply: &mut Message) {
    if blocks(reply) {
        reply.rcode = Rcode::NXDOMAIN;
        reply.authority = records(". SOA . . 1 1 1 1 10");
        reply.edns.as_mut().unwrap().errors.push(ExtendedError::new(InfoCode::BLOCKED, "list\n7"));
    }
}

fn with_null_address(reply: &mut Message) {
    let question = reply.question.clone().unwrap();
    if blocks(reply) && question.rtype == RrType::A {
        reply.answer = records(&format!("{} A 0.0.0.0", question.name));
    }
}

#[tokio::test(start_paused = true)]
async fn a_block_is_reported_as_one_and_fails_only_a_signed_name() {
    let filters: [(fn(&mut Message), _); 3] = [
        (with_nxdomain, "insecure NXDOMAIN"),
        (with_reason_and_made_up_soa, "insecure NXDOMAIN"),
        (with_null_address, "insecure 0.0.0.0"),
    ];
    for (filter, block) in filters {
        let (world, _) = forwarding(Denial::Nsec, Condition::Lying(filter));
        for (asked, expected) in [
            ("ads.open.tld", block),
            ("www.ads-open.tld", block),
            ("ads.safe.tld", "SERVFAIL 15"),
            ("www.ads-safe.tld", "SERVFAIL 15"),
        ] {
            let outcome = world.ask(asked).await;
            assert!(outcome.starts_with(expected), "{asked}: {outcome}");
            let errors = world.reply(asked, Flags::RD, true).await.edns.unwrap().errors;
            assert!(
                errors[0].text.contains("blocked by the upstream")
                    && !errors[0].text.contains('\n')
            );
        }
        assert_eq!(
            [world.ask("www.open.tld").await, world.ask("www.safe.tld").await],
            [INSECURE, SECURE]
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_withheld_ds_never_makes_a_signed_zone_insecure_under_an_opt_out_registry() {
    let opt_out = Denial::Nsec3 { iterations: 0, opt_out: true };
    for filter in [with_nxdomain, with_null_address] {
        let (world, _) = forwarding(opt_out, Condition::Lying(filter));
        world.assert_fails("www.ads-safe.tld", 15, "blocked by the upstream").await;
    }
}

#[tokio::test(start_paused = true)]
async fn an_only_upstream_that_fails_once_is_asked_again() {
    static IS_DUE: AtomicBool = AtomicBool::new(false);
    fn once(reply: &mut Message, spoil: fn(&mut Message)) {
        if IS_DUE.swap(false, Relaxed) {
            spoil(reply);
        }
    }
    let faults: [fn(&mut Message); 4] = [
        |reply| once(reply, |reply| reply.rcode = Rcode::SERVFAIL),
        |reply| once(reply, |reply| reply.rcode = Rcode::REFUSED),
        |reply| once(reply, |reply| reply.answer.truncate(1)),
        |reply| once(reply, |reply| reply.answer[0].rdata = [10, 6, 6, 6].into()),
    ];
    for fault in faults {
        let (world, _) = forwarding(Denial::Nsec, Condition::Lying(fault));
        IS_DUE.store(true, Relaxed);
        assert_eq!(world.ask("www.safe.tld").await, SECURE);
        assert!(!IS_DUE.load(Relaxed));
    }
}
