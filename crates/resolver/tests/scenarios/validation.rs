//! The chain of trust and signatures.

use pqdns_dnssec::records::{RrsigHead, ds_for};
use pqdns_dnssec::{Numbering, TrustAnchors, Validator};
use pqdns_testkit::*;
use pqdns_wire::{Flags, Rcode, Record, RrSet, RrType};
use pqdns_zone::{Validity, ZoneKey, ZoneSpec};

use crate::{INSECURE, SECURE};

/// Replaces the signatures on `set` by one of `key` for `zone`, after `change` has altered its
/// fields.
pub(crate) fn sign_again(
    set: &mut RrSet,
    key: &ZoneKey,
    zone: &str,
    change: impl FnOnce(&mut RrsigHead),
) {
    let mut head = key.head(set, &name(zone), Validity::around(START));
    change(&mut head);
    set.signatures = vec![key.sign(&head, set).unwrap()];
}

/// A world in which `change` has altered each DS of `zone`, and the parent has signed the result.
pub(crate) fn with_altered_ds(zone: ZoneSpec, change: impl FnOnce(&mut Vec<Vec<u8>>)) -> World {
    let tld = signed("tld", TLD, "");
    let set = format!("{} DS", zone.origin);
    let world = World::new([tld.clone(), zone]);
    world.edit("tld", &set, |set| {
        let mut rdata = set.rdata.iter().map(|ds| ds.to_vec()).collect();
        change(&mut rdata);
        set.rdata = rdata.into_iter().map(Into::into).collect();
        sign_again(set, &tld.keys[0], "tld", |_| {});
    });
    world
}

#[tokio::test(start_paused = true)]
async fn ad_and_signatures_go_only_to_clients_that_ask() {
    let world = World::new([signed("a.tld", 3, "")]);
    for (flags, dnssec_ok, expected) in [
        (Flags::RD, false, (false, 1)),
        (Flags::AD, false, (true, 1)),
        (Flags::RD, true, (true, 2)),
    ] {
        let reply = world.reply("www.a.tld", flags, dnssec_ok).await;
        assert_eq!((reply.flags.has(Flags::AD), reply.answer.len()), expected);
    }
    assert_eq!(world.ask("www.a.tld ANY").await, SECURE);
}

#[tokio::test(start_paused = true)]
async fn bogus_data_goes_only_to_clients_that_set_cd_and_never_with_ad() {
    let world = World::new([signed("a.tld", 3, "")]);
    world.edit("a.tld", "www.a.tld", |set| set.rdata = vec![[10, 6, 6, 6].into()]);
    let unchecked = world.reply("www.a.tld", Flags::CD, true).await;
    assert_eq!(
        (unchecked.rcode, unchecked.flags.has(Flags::AD), unchecked.answer.len()),
        (Rcode::NOERROR, false, 2)
    );
    world
        .assert_fails(
            "www.a.tld",
            6,
            "zone a.tld.: www.a.tld. A: the ed25519 signature does not verify",
        )
        .await;
}

#[tokio::test(start_paused = true)]
async fn each_fault_of_a_signature_has_its_own_error() {
    type Change = fn(&mut RrsigHead);
    let faults: [(Change, u16, &str); 7] = [
        (|head| head.expiration = START - 1, 7, "expired"),
        (|head| head.inception = START + 86_401, 8, "not valid yet"),
        (|head| head.key_tag ^= 1, 9, "no trusted key"),
        (|head| head.labels = 1, 6, "label count"),
        (|head| head.labels = 4, 6, "label count"),
        (|head| head.signer = name("tld"), 6, "wrong signer"),
        (|head| head.signer = name("unsigned.tld"), 6, "wrong signer"),
    ];
    for (change, code, words) in faults {
        let zone = signed("a.tld", 3, "");
        let world = World::new([zone.clone(), unsigned("unsigned.tld", 4, "")]);
        world.edit("a.tld", "www.a.tld", |set| sign_again(set, &zone.keys[0], "a.tld", change));
        world.assert_fails("www.a.tld", code, words).await;
    }
}

#[tokio::test(start_paused = true)]
async fn stripping_any_link_of_the_chain_is_bogus_and_never_insecure() {
    for stripped in [RrType::RRSIG, RrType::DS, RrType::DNSKEY] {
        for server in
            [ROOT, TLD, 3].into_iter().filter(|&server| (stripped, server) != (RrType::DS, 3))
        {
            let world = World::new([signed("a.tld", 3, "")]);
            world.alter(
                move |sent| sent.to(server),
                move |reply| {
                    reply.answer.retain(|record| record.rtype != stripped);
                    reply.authority.retain(|record| record.rtype != stripped);
                },
            );
            assert!(world.ask("www.a.tld").await.starts_with("SERVFAIL"), "{stripped} at {server}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn keys_that_time_out_are_a_failure_and_never_insecure() {
    let world = World::new([signed("a.tld", 3, "")]);
    world.silence(|sent| sent.asks("a.tld DNSKEY"));
    world.assert_fails("www.a.tld", 22, "zone a.tld.").await;
}

#[tokio::test(start_paused = true)]
async fn unknown_algorithms_or_digests_and_signatures_without_a_ds_are_insecure() {
    for (position, code) in [(2, 1), (3, 2)] {
        let world = with_altered_ds(signed("a.tld", 3, ""), |ds| ds[0][position] = 99);
        assert_eq!(world.ask("www.a.tld").await, INSECURE);
        assert_eq!(
            world.reply("www.a.tld", Flags::RD, false).await.edns.unwrap().errors[0].code.0,
            code
        );
    }
    let world = World::new([
        ZoneSpec { publish_ds: false, ..signed("a.tld", 3, "") },
        signed("b.a.tld", 4, ""),
    ]);
    assert_eq!([world.ask("www.a.tld").await, world.ask("www.b.a.tld").await], [INSECURE; 2]);
}

#[tokio::test(start_paused = true)]
async fn an_unknown_ds_does_not_excuse_a_wrong_one() {
    let world = with_altered_ds(signed("a.tld", 3, ""), |ds| {
        ds.push([&ds[0][..2], &[99], &ds[0][3..]].concat());
        ds[0][10] ^= 1;
    });
    world.assert_fails("www.a.tld", 9, "no key matches").await;
}

#[tokio::test(start_paused = true)]
async fn a_zone_cannot_vouch_for_its_own_ds_or_deny_it() {
    for deny in [false, true] {
        let zone = signed("a.tld", 3, "@ CNAME www");
        let world = World::new([zone.clone()]);
        world.edit("tld", "a.tld DS", |ds| sign_again(ds, &zone.keys[0], "a.tld", |_| {}));
        let own_denial = world
            .honest_reply(3, "www.a.tld MX")
            .authority
            .into_iter()
            .chain(world.honest_reply(3, "a.tld NSEC").answer);
        let own_denial: Vec<_> = own_denial.collect();
        world.alter(
            move |sent| deny && sent.asks("a.tld DS"),
            move |reply| (reply.answer, reply.authority) = (Vec::new(), own_denial.clone()),
        );
        world.assert_fails("www.a.tld", 6, "zone tld.").await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_cname_in_reply_to_a_ds_question_does_not_make_a_zone_insecure() {
    let world = World::new([signed("a.tld", 3, ""), unsigned("open.tld", 4, "")]);
    world.edit("a.tld", "www.a.tld", |set| set.signatures.clear());
    world.alter(
        |sent| sent.asks("a.tld"),
        |reply| reply.authority.retain(|record| record.rtype == RrType::NS),
    );
    world.alter(
        |sent| sent.asks("a.tld DS"),
        |reply| reply.answer = records("a.tld. CNAME open.tld."),
    );
    world.assert_fails("www.a.tld", 10, "a.tld. CNAME").await;
}

#[tokio::test(start_paused = true)]
async fn children_on_their_parents_server_are_found_without_a_referral() {
    let world = World::new([
        signed("a.tld", 3, ""),
        signed("s.ent.a.tld", 3, ""),
        unsigned("u.ent.a.tld", 3, ""),
        unsigned("v.u.ent.a.tld", 4, ""),
    ]);
    assert_eq!(
        [world.ask("www.v.u.ent.a.tld").await, world.ask("www.u.ent.a.tld").await],
        [INSECURE; 2]
    );
    assert_eq!(world.ask("gone.u.ent.a.tld").await, "insecure NXDOMAIN");
    assert_eq!(world.ask("www.s.ent.a.tld").await, SECURE);
}

#[tokio::test(start_paused = true)]
async fn bogus_data_keys_or_ds_are_asked_for_again_at_another_server() {
    for (bad, rtype) in [
        (3, RrType::A),
        (4, RrType::A),
        (3, RrType::DNSKEY),
        (4, RrType::DNSKEY),
        (5, RrType::DS),
        (6, RrType::DS),
    ] {
        let on = |first: u8, spec| ZoneSpec { servers: vec![host(first), host(first + 1)], ..spec };
        let world = World::new([on(3, signed("a.tld", 3, "")), on(5, signed("tld", 5, ""))]);
        world.alter(
            move |sent| sent.to(bad),
            move |reply| {
                let all = reply.answer.iter_mut().chain(&mut reply.authority);
                all.filter(|record| record.rtype == rtype).for_each(|record| {
                    record.rdata = record.rdata.iter().map(|byte| byte ^ 4).collect()
                });
            },
        );
        assert_eq!(world.ask("www.a.tld").await, SECURE, "{rtype} at {bad}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_closest_anchor_decides_whether_it_is_positive_or_negative() {
    let [broken, island, forged] =
        ["broken.tld", "island.broken.tld", "forged.tld"].map(|origin| signed(origin, 3, ""));
    let anchor = |owner: &str, rtype, rdata| {
        format!("{}\n", Record { owner: name(owner), rtype, ttl: 0, rdata })
    };
    let other_key = ds_for(&forged.origin, &key("ed25519").dnskey()).unwrap();
    let more = anchor("island.broken.tld", RrType::DNSKEY, island.keys[0].dnskey())
        + &anchor("forged.tld", RrType::DS, other_key.into());
    let world = World::with([broken, island, forged], |settings, root| {
        let mut anchors = TrustAnchors::parse(&(more + root), &Numbering::default()).unwrap();
        anchors.add_negative(name("broken.tld"));
        settings.validator = Validator::new(anchors, Numbering::default(), true);
    });
    world.edit("broken.tld", "www.broken.tld", |set| set.signatures.clear());
    assert_eq!(world.ask("www.broken.tld").await, INSECURE);
    assert_eq!(world.ask("www.island.broken.tld").await, SECURE);
    world.assert_fails("www.forged.tld", 9, "trust anchor").await;
}

#[tokio::test(start_paused = true)]
async fn signatures_hold_whatever_the_order_case_and_repetition_of_records() {
    let world = World::new([signed("a.tld", 3, "@ MX 1 a.example.\n@ MX 2 b.example.")]);
    world.alter(
        |sent| sent.to(3) && sent.asks("a.tld MX"),
        |reply| {
            drop(reply.answer.splice(
                ..2,
                records("a.tld. 9 MX 2 B.Example.\n MX 1 A.Example.\n MX 1 a.example."),
            ))
        },
    );
    assert!(world.ask("a.tld MX").await.starts_with("secure 2 B.Example."));
}

#[tokio::test(start_paused = true)]
async fn an_insecure_parent_cannot_plant_an_alias_on_an_anchor() {
    let island = signed("a.tld", 3, "@ A 10.0.0.1");
    let anchor = Record {
        owner: name("a.tld"),
        rtype: RrType::DNSKEY,
        ttl: 0,
        rdata: island.keys[0].dnskey(),
    };
    let anchors = TrustAnchors::parse(&anchor.to_string(), &Numbering::default()).unwrap();
    let world = World::with([island], |settings, _| settings.validator.replace_anchors(anchors));
    world.alter(
        |sent| sent.asks("a.tld DS"),
        |reply| reply.answer = records("a.tld. CNAME www.tld."),
    );
    assert_eq!(world.ask("a.tld DS").await, "insecure NODATA");
    assert_eq!(world.ask("a.tld").await, SECURE);
}

#[tokio::test(start_paused = true)]
async fn a_forged_referral_is_dropped_once_it_leads_to_bogus_data() {
    let world = World::new([signed("a.tld", 3, ""), unsigned("evil.tld", 66, "")]);
    world.alter(
        |sent| sent.asks("www.a.tld"),
        |reply| {
            (reply.answer, reply.authority) =
                (Vec::new(), records("www.a.tld. 86400 NS ns.www.a.tld."));
            reply.additional = records("ns.www.a.tld. 86400 A 192.0.2.66");
        },
    );
    let forge = |reply: &mut pqdns_wire::Message| {
        (reply.rcode, reply.answer) = (Rcode::NOERROR, records("www.a.tld. A 10.6.6.6"))
    };
    world.alter(|sent| sent.to(66), forge);
    world.assert_fails("www.a.tld", 10, "zone a.tld.").await;
    world.heal();
    world.alter(|sent| sent.to(66), forge);
    for _ in 0..2 {
        world.wait(60).await;
        world.ask("www.a.tld").await;
    }
    assert_eq!(world.ask("www.a.tld").await, SECURE);
    assert!(world.ask("www.a.tld RRSIG").await.starts_with("insecure A 15 3"));
}
