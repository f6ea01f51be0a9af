//! Lease files as each DHCP server writes them.

use pqdns_policy::local::parse_leases;

/// It also checks that every line is understood.
fn devices(text: &str) -> Vec<String> {
    let parsed = parse_leases(text);
    assert_eq!(parsed.skipped, [0; 0]);
    let hosts = parsed.hosts.iter();
    hosts.map(|host| format!("{} {} {:?}", host.name, host.address, host.expires)).collect()
}

#[test]
fn odhcpd_names_addresses_of_both_families_but_no_prefix_and_no_refused_name() {
    let text = r"fd00::a1	Phone.lan	Phone
# br-lan 00030001020000000001 7 Phone 1800000000 a1 128 fd00::a1/128 2001:db8::a1/128 
# br-lan 020000000002 ipv4 printer -1 a000002 32 10.0.0.2/32
# br-lan 00030001020000000003 1 router 1800000000 4 62 2001:db8:0:4::/62
# br-lan 00030001020000000004 1 - 1800000000 a4 128 fd00::a4/128
# br-lan 00030001020000000005 1 broken\x20my_tv 1800000000 a5 128 fd00::a5/128
# br-lan 00030001020000000006 1 ended 0 a6 128 fd00::a6/128
# br-lan 00030001020000000007 1 waiting 0 a7 128";
    let expected = [
        "printer. 10.0.0.2 None",
        "phone. 2001:db8::a1 Some(1800000000)",
        "phone. fd00::a1 Some(1800000000)",
        "ended. fd00::a6 Some(0)",
    ];
    assert_eq!(devices(text), expected);
}

#[test]
fn a_dnsmasq_without_a_clock_keeps_a_lease_while_it_is_listed() {
    let text = "43200 02:00:00:00:00:01 10.0.0.1 camera *
duid 00:03:00:01
120 7 fd00::1 camera 00:03
vendorclass 10.0.0.1 61:62";
    assert_eq!(devices(text), ["camera. 10.0.0.1 None", "camera. fd00::1 None"]);
}

#[test]
fn iscs_ipv6_leases_are_read_from_their_inner_blocks() {
    let text = r#"server-duid "\000\001};";
ia-na "\001\000\"{#;" {
  cltt 5 2027/01/15 07:00:00;
  iaaddr fd00::1 {
    binding state active;
    max-life 3600;
    ends 5 2027/01/15 08:00:00;
    on expiry {
      set ddns-fwd-name = "other";
    }
    set ddns-fwd-name = "Laptop.home.example.";
  }
  iaaddr fd00::2 { binding state active; ends never; set ddns-fwd-name = "gone"; }
}
ia-pd "\002" {
  iaprefix fd00:1::/56 {
    binding state active;
    set ddns-fwd-name = "router";
  }
}
ia-na "\003" {
  iaaddr fd00::2 {
    binding state released;
    set ddns-fwd-name = "gone";
  }
}"#;
    assert_eq!(devices(text), ["laptop. fd00::1 Some(1800000000)"]);
}

#[test]
fn keas_joined_files_may_have_different_columns() {
    let text = "address,duid,valid_lifetime,expire,lease_type,hostname
fd00::1,00:01,60,99,0,old.lan.
fd00:1::,00:02,60,99,2,router
address,duid,valid_lifetime,expire,subnet_id,lease_type,hostname,state
fd00::2,00:03,4294967295,98,1,0,forever,0
fd00::3,00:04,60,99,1,0,released,3";
    assert_eq!(devices(text), ["old. fd00::1 Some(99)", "forever. fd00::2 None"]);
}
