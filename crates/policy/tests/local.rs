//! Local names and the files that they come from.

use pqdns_policy::local::{LocalNames, Parsed, parse_hosts, parse_leases};
use pqdns_wire::text::{parse_records, rdata_text};
use pqdns_wire::{Content, Name, Question};

fn summary(parsed: Parsed) -> String {
    let hosts = parsed
        .hosts
        .iter()
        .map(|host| format!("{} {} {:?}", host.name, host.address, host.expires));
    format!("{}; {:?}", hosts.collect::<Vec<_>>().join(", "), parsed.skipped)
}

#[test]
fn each_servers_leases_give_the_active_devices_that_have_a_name() {
    let dnsmasq = "1800000000 aa:bb 10.0.0.2 Laptop 01:aa\n0\taa:bb\t10.0.0.3\tCafé\t*\n9 aa 10.0.0.4 * *\n9 aa 10.0.0.5 wpad *\nduid 00:01\n9 77 fd00::2 www.bank.example 00\ngarbage";
    assert_eq!(
        summary(parse_leases(dnsmasq)),
        "laptop. 10.0.0.2 Some(1800000000), xn--caf-dma. 10.0.0.3 None, www. fd00::2 Some(9); [7]"
    );
    let isc = r#"# written by dhcpd
authoring-byte-order little-endian;
lease 10.0.0.2 {
  ends 5 2027/01/15 08:00:00;
  binding state active;
  next binding state free;
  client-hostname "Ann's Phone";
}
lease 10.0.0.3 {
  ends never;
  client-hostname "gone";
}
lease 10.0.0.3 {
  binding state free;
  client-hostname "gone";
}
lease 10.0.0.4 {
  ends epoch 9; # long ago
  client-hostname "old";
}
lease 10.0.0.5 {
  client-hostname "half-written";"#;
    assert_eq!(
        summary(parse_leases(isc)),
        "anns-phone. 10.0.0.2 Some(1800000000), old. 10.0.0.4 Some(9); []"
    );
    let kea = "address,hwaddr,client_id,valid_lifetime,expire,subnet_id,fqdn_fwd,fqdn_rev,hostname,state\n10.0.0.2,aa,,60,9,1,0,0,tv.lan.,0
10.0.0.3,aa,,60,9,1,0,0,gone,0\n10.0.0.3,aa,,0,9,1,0,0,gone,0\n10.0.0.4,aa,,60,9,1,0,0,declined,1\n10.0.0.5,aa";
    assert_eq!(summary(parse_leases(kea)), "tv. 10.0.0.2 Some(9); [6]");
}

#[test]
fn a_hosts_file_gives_each_name_and_reports_what_it_cannot_read() {
    let text = "127.0.0.1 localhost\n127.0.1.1 pi\n# why\n10.0.0.1\tNAS  Bücher.example. # why\nnas 10.0.0.1\n10.0.0.2\nfe80::1%eth0 link";
    assert_eq!(
        summary(parse_hosts(text)),
        "nas. 10.0.0.1 None, xn--bcher-kva.example. 10.0.0.1 None, link. fe80::1 None; [5, 6]"
    );
}

#[test]
fn names_are_answered_with_their_pointers_and_a_device_takes_no_name_that_is_given() {
    let records = "nas.lan. A 10.0.0.1\n*.dev.lan. A 10.0.0.9\nfiles CNAME nas\n*. TXT any\nwww.example. A 10.0.0.7\n7.0.0.10.in-addr.arpa. PTR own.";
    let records: Vec<_> = parse_records(records, &Name::root())
        .unwrap()
        .into_iter()
        .map(|(_, record)| record)
        .collect();
    let hosts = parse_hosts("10.0.0.2 printer other");
    let leases = parse_leases("0 a 10.0.0.66 nas *\n0 a 10.0.0.3 com *");
    let names =
        LocalNames::new("lan".parse().ok(), &records, hosts.hosts.iter(), leases.hosts.iter());
    for (name, rtype, expected) in [
        ("nas.lan", "A", "10.0.0.1"),
        ("nas.lan", "AAAA", "NoData"),
        ("a.b.dev.lan", "A", "10.0.0.9"),
        ("dev.lan", "A", "NoData"),
        ("files.lan", "A", "nas.lan."),
        ("printer", "A", "10.0.0.2"),
        ("other.lan", "A", "10.0.0.2"),
        ("com.lan", "A", "10.0.0.3"),
        ("com", "A", "10.0.0.3"),
        ("com", "AAAA", "NoData"),
        ("com", "DS", "public"),
        ("com", "NS", "public"),
        ("www.com", "A", "public"),
        ("absent.lan", "A", "NoData"),
        ("absent.example", "TXT", "public"),
        ("example", "A", "public"),
        ("1.0.0.10.in-addr.arpa", "PTR", "nas.lan."),
        ("2.0.0.10.in-addr.arpa", "PTR", "printer.lan."),
        ("7.0.0.10.in-addr.arpa", "PTR", "own."),
        ("66.0.0.10.in-addr.arpa", "PTR", "public"),
    ] {
        let step =
            names.answer(&Question::new(name.parse().unwrap(), rtype.parse().unwrap()), false);
        let found = step.map_or("public".into(), |step| match &step.content {
            denial @ (Content::NoData | Content::NxDomain) => format!("{denial:?}"),
            _ => step.sets()[0].records(false).map(|record| rdata_text(&record)).collect(),
        });
        assert_eq!(found, expected, "{name} {rtype}");
    }
    assert!(
        names.answer(&Question::new("lan".parse().unwrap(), "A".parse().unwrap()), true).is_none()
    );
}
