//! The name servers, on addresses of our own network namespace.

use std::net::UdpSocket;
use std::process::Command;
use std::sync::Arc;

use futures_util::future::join_all;
use pqdns_resolver::{SystemClock, WallClock};
use pqdns_testkit::{ROOT, TLD, host, key, name, signed, unsigned};
use pqdns_wire::RrType;
use pqdns_zone::{Tree, Validity, ZoneSpec};

const SERVERS: std::ops::RangeInclusive<u8> = 1..=8;

/// They take datagrams, and never reply.
const DEAD_SERVERS: [u8; 4] = [9, 10, 11, 12];

pub(crate) struct Zones(pub(crate) Arc<Tree>);

impl Zones {
    pub(crate) fn serve() -> Self {
        let large =
            format!("* A 10.0.0.1\nbig TXT {}", format!("{} ", "x".repeat(250)).repeat(120));
        let specs = [
            signed(".", ROOT, ""),
            signed("tld", TLD, ""),
            signed("good.tld", 3, &large),
            ZoneSpec {
                keys: vec![key("ecdsa-p256")],
                ..unsigned("flooded.tld", 4, "* A 10.0.0.1")
            },
            ZoneSpec { servers: DEAD_SERVERS.map(host).into(), ..unsigned("dead.tld", 0, "") },
            unsigned("plain.tld", 5, "* A 10.0.0.1"),
            ZoneSpec { servers: vec![crate::servers::FIRST.into()], ..unsigned("many", 0, "") },
            ZoneSpec {
                keys: vec![key("slh-dsa-sha2-128f")],
                servers: [6, 7, 8].map(host).into(),
                ..unsigned("trap.tld", 6, "* A 10.0.0.1")
            },
        ];
        let mut tree = Tree::build(&specs, Validity::around(SystemClock.unix_time())).unwrap();
        set_trap(&mut tree);
        let tree = Arc::new(tree);
        SERVERS.chain(DEAD_SERVERS).for_each(add_address);
        let serve = |server| tree.clone().serve(host(server), (host(server), 53).into()).unwrap().1;
        let servers: Vec<_> = SERVERS.map(serve).collect();
        let dead = DEAD_SERVERS.map(|server| UdpSocket::bind((host(server), 53)).unwrap());
        std::thread::spawn(|| (crate::block_on(join_all(servers)), dead));
        Self(tree)
    }
}

fn add_address(server: u8) {
    let address = host(server).to_string();
    let added = Command::new("ip").args(["address", "add", &address, "dev", "lo"]).status();
    assert!(added.unwrap().success());
}

/// Every name gets as many wrong signatures as a message holds beside its proof, on three servers.
fn set_trap(tree: &mut Tree) {
    let mut sets = tree.zone_mut(&name("trap.tld")).unwrap().sets_mut();
    let wildcard = sets.find(|set| set.owner.is_wildcard() && set.rtype == RrType::A).unwrap();
    let good = wildcard.signatures[0].clone();
    wildcard.signatures =
        (1..=2).map(|number| [&good[..5], &[number], &good[6..]].concat().into()).collect();
}
