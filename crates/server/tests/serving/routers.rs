//! Local names beside forward rules, and what a LAN's devices expect of their resolver.
#![cfg(target_os = "linux")]

use std::collections::HashSet;

use pqdns_testkit::{Internet, name, question, signed};
use pqdns_wire::{Flags, Message, Rcode, RrType};

use crate::Running;
use crate::lan::{exchange, internet, seen, seen_by, start};

/// A resolver that has these local records, to stand for a router.
fn router(records: &[&str]) -> (Running, String) {
    let running = start(&Internet::new([]), &[], &format!("local.records = {records:?}"));
    let upstreams = format!("upstreams = ['{}']", running.server.address("dns").unwrap());
    (running, upstreams)
}

#[test]
fn the_more_specific_of_a_local_wildcard_and_a_forward_rule_wins() {
    let (_router, upstreams) = router(&["*.corp.tld. A 10.0.0.2"]);
    let config = format!(
        "local.records = ['*.corp.tld. A 10.0.0.1', '*.dev.ad.corp.tld. A 10.0.0.3', 'own.ad.corp.tld. A 10.0.0.4']
[[forward]]\nzone = 'ad.corp.tld'\ninsecure = true\n{upstreams}"
    );
    let running = start(&internet(), &[], &config);
    let found =
        ["x.corp.tld", "ad.corp.tld", "x.ad.corp.tld", "x.dev.ad.corp.tld", "own.ad.corp.tld"]
            .map(|asked| seen(&running, asked));
    assert_eq!(found, ["10.0.0.1", "10.0.0.2", "10.0.0.2", "10.0.0.3", "10.0.0.4"]);
}

#[test]
fn nothing_about_a_forwarded_private_zone_or_network_is_asked_of_the_public_servers() {
    let (_router, upstreams) = router(&["printer A 192.168.3.7", "pc.corp.tld. A 10.0.0.2"]);
    let rules = [
        "zone = '192.168.2.0/23'",
        "zone = 'lan'\ninsecure = true",
        "zone = 'corp.tld'\ninsecure = true",
    ];
    let config = rules.map(|rule| format!("[[forward]]\n{rule}\n{upstreams}\n")).concat();
    let internet = internet();
    let running = start(&internet, &[], &format!("block.rebinding = true\n{config}"));
    for (asked, expected) in [
        ("7.3.168.192.in-addr.arpa PTR", "printer.lan."),
        ("7.2.168.192.in-addr.arpa PTR", "NXDOMAIN"),
        ("3.168.192.in-addr.arpa DS", "NOERROR"),
        ("printer", "192.168.3.7"),
        ("printer AAAA", "NOERROR"),
        ("pc.corp.tld", "10.0.0.2"),
        ("corp.tld DS", "NOERROR"),
    ] {
        assert_eq!(seen(&running, asked), expected, "{asked}");
    }
    assert!(internet.take_sent().is_empty());
    assert_eq!(seen(&running, "tld"), "AD NOERROR");
}

#[test]
fn a_local_address_at_a_signed_zones_top_leaves_its_chain_of_trust_alone() {
    let running = start(&internet(), &[], "local.records = ['a.tld. A 10.0.0.1']");
    assert_eq!([seen(&running, "a.tld"), seen(&running, "a.tld MX")], ["10.0.0.1", "NOERROR"]);
    for asked in ["a.tld DS", "a.tld DNSKEY"] {
        let outcome = seen(&running, asked);
        assert!(outcome.starts_with("AD ") && outcome.contains(" 15 "), "{outcome}");
    }
}

#[test]
fn without_rd_local_names_are_answered_and_cached_ones_are_not() {
    let running = start(&internet(), &[], "local.records = ['nas A 10.0.0.1', 'files CNAME nas']");
    seen(&running, "x.a.tld");
    for (asked, rcode, records) in [
        ("nas.lan", Rcode::NOERROR, 1),
        ("files.lan", Rcode::NOERROR, 2),
        ("gone.lan", Rcode::NXDOMAIN, 0),
        ("x.a.tld", Rcode::REFUSED, 0),
    ] {
        let reply =
            exchange(&running.server, 1, &Message::query(question(asked), Flags::NONE, None));
        assert_eq!((reply.rcode, reply.answer.len()), (rcode, records), "{asked}");
    }
}

#[test]
fn each_address_comes_first_in_turn_and_the_set_stays_whole() {
    let records = "alias CNAME pool\npool A 10.0.0.1\npool A 10.0.0.2\npool A 10.0.0.3";
    let running = start(&Internet::new([signed("a.tld", 3, records)]), &[], "");
    let mut firsts = HashSet::new();
    for id in 0..30 {
        let query = Message { id, ..Message::query(question("alias.a.tld"), Flags::RD, None) };
        let reply = exchange(&running.server, 1, &query);
        assert!(
            reply.answer[1..]
                .iter()
                .all(|record| record.owner == name("pool.a.tld") && record.rtype == RrType::A)
        );
        let addresses: Vec<_> = reply.answer.iter().filter_map(|record| record.address()).collect();
        assert_eq!(HashSet::<_>::from_iter(&addresses).len(), 3);
        firsts.insert(addresses[0]);
    }
    assert_eq!(firsts.len(), 3);
}

#[test]
fn under_dns64_the_prefix_is_found_without_the_internet() {
    let internet = internet();
    let running = start(&internet, &[], "dns64.prefix = '64:ff9b::/96'");
    for (asked, expected) in [
        ("ipv4only.arpa AAAA", "64:ff9b::c000:aa 64:ff9b::c000:ab"),
        ("ipv4only.arpa", "192.0.0.170 192.0.0.171"),
        ("ipv4only.arpa SOA", "NOERROR"),
        ("x.ipv4only.arpa", "NXDOMAIN"),
        ("171.0.0.192.in-addr.arpa PTR", "ipv4only.arpa."),
    ] {
        assert_eq!(seen(&running, asked), expected, "{asked}");
    }
    assert!(internet.take_sent().is_empty());
}

#[test]
fn a_refusal_is_counted() {
    let running = start(&internet(), &[], "server.allow = ['127.0.0.1']");
    for host in [1, 2, 3] {
        assert_eq!(seen_by(&running.server, host, "localhost").starts_with("REFUSED"), host > 1);
    }
    assert_eq!(running.metric("pqdns_refused_total", &[]), 2.0);
}
