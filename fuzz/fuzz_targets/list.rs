//! Any bytes as a block list, a hosts file, a lease file, root hints or trust anchors.
#![no_main]

use libfuzzer_sys::fuzz_target;
use pqdns_dnssec::TrustAnchors;
use pqdns_policy::block::{Effect, Group, List, Member};
use pqdns_policy::local::{LocalNames, parse_hosts, parse_leases};
use pqdns_recursor::RootHints;
use pqdns_testkit::name;
use pqdns_testkit::simulation::Dice;
use pqdns_wire::Name;

const SAMPLES: [&str; 8] = [
    "0.0.0.0 ads.example b\u{fc}cher.example # x\n||a.example^$important\n@@||b.example^\n*.c.example\n/^ad[0-9]+\\./\nsite##.ad\n",
    "address=/a.example/#\nlocal-zone: \"b.example\" always_nxdomain\nc.example CNAME .\n",
    "192.168.1.2 nas nas.lan\nfd00::2 printer\n",
    "1900000000 00:11:22:33:44:55 192.168.1.9 phone 01:00\nduid 00:01\n",
    "lease 192.168.1.9 {\n ends 4 2030/01/01 00:00:00;\n binding state active;\n client-hostname \"tv\";\n}\n",
    "address,hwaddr,client_id,valid_lifetime,expire,subnet_id,fqdn_fwd,fqdn_rev,hostname,state\n192.168.1.9,00:11,,3600,1900000000,1,0,0,tv,0\n",
    ". 3600000 NS a.root.\na.root. 3600000 IN A 192.0.2.1\n",
    "$TTL 60\n. IN DS 20326 8 2 ( E06D44B80B8F1D39A95C0B0D7C65D084\n58E880409BBC683457104237C7F8EC8D )\na. DNSKEY 257 3 15 l02Woi0iS8Aa25FQkUd9RMzZHJpBoRQwAQEX1SxZJA4=\n",
];

fuzz_target!(|bytes: &[u8]| {
    let dice = &mut Dice::from_bytes(bytes);
    let mut file = bytes.to_vec();
    if dice.once_in(2) {
        file = dice.pick(&SAMPLES).into();
        pqdns_fuzz::edit(&mut file, dice, 8);
    }
    if let Ok(list) = List::read(&file[..], Effect::Block) {
        let member = Member { label: "list".into(), list: list.into(), needs_nxdomain: false };
        let group = Group { lists: vec![member], ..Group::default() };
        assert!(
            group.blocks(&[Name::root()]).is_none() && group.blocks(&[name("localhost")]).is_none()
        );
        group.blocks(&[name("ad1.a.example")]);
    }
    let text = String::from_utf8_lossy(&file);
    let hosts = parse_hosts(&text);
    let leases = parse_leases(&text);
    LocalNames::new(Some(name("lan")), &[], hosts.hosts.iter(), leases.hosts.iter());
    drop((RootHints::parse(&text), TrustAnchors::parse(&text, &Default::default())));
});
