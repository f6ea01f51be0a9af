//! What a miss costs over a kept encrypted connection, with the name server 20 ms away.
//!
//! It prints the table of docs/privacy.md.

use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use pqdns_benches::{Link, Shape, is_selected, isolate, median_ms};
use pqdns_resolver::{SystemClock, WallClock};
use pqdns_server::{Config, Server};
use pqdns_testkit::{ROOT, host, key, question, signed};
use pqdns_tls::{Identity, Origin, Policy};
use pqdns_wire::{Edns, Flags, Message};
use pqdns_zone::{Tree, Validity, ZoneSpec};

const ROUND_TRIP: Duration = Duration::from_millis(20);
const LEAF: u8 = 3;
const SAMPLES: usize = 101;
const ALGORITHMS: [&str; 3] = ["ecdsa-p256", "ml-dsa-44", "slh-dsa-sha2-128s"];

/// The name server's one encrypted transport, if any.
const WAYS: [(&str, Option<&str>); 3] =
    [("Port 53", None), ("DoT", Some("dot")), ("DoQ", Some("doq"))];

/// A resolver whose name server is across a link of its own.
struct Rig {
    server: Server,
    _folder: tempfile::TempDir,
}

impl Rig {
    fn start(tree: &Arc<Tree>, carrier: Option<&str>) -> Self {
        let link = Link::new(Shape { round_trip: ROUND_TRIP, ..Shape::default() }).unwrap();
        let (root, of_root) = tree.clone().serve(host(ROOT), ([127, 0, 0, 1], 0).into()).unwrap();
        let (_, plain) = tree.clone().serve(host(LEAF), (link.near, 53).into()).unwrap();
        let policy = Policy::new(Default::default(), None, None).unwrap();
        let identity =
            Identity::new(Origin::temporary().unwrap(), &["ns".parse().unwrap()]).unwrap();
        let port = (link.near, 853).into();
        let (_, encrypted) =
            tree.clone().serve_encrypted(host(LEAF), port, &policy, &identity).unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        std::thread::spawn(move || {
            runtime.block_on(async { tokio::join!(of_root, plain, encrypted) })
        });

        let folder = tempfile::tempdir().unwrap();
        let config = format!(
            "server = {{ threads = 1, state_dir = '.' }}\nlisten.dns = ['127.0.0.1:0']
recursion = {{ root_hints = 'hints', encryption = '{}' }}\ndnssec.trust_anchors = 'anchors'",
            carrier.map_or("off", |_| "opportunistic")
        );
        // A probe would choose DoQ, so the choice is given as saved state.
        let known = format!(
            "pqdns name servers, format 1\n{} {} {}\n",
            host(LEAF),
            carrier.unwrap_or("none"),
            u32::MAX
        );
        for (name, text) in [
            ("config", &*config),
            ("hints", tree.hints()),
            ("anchors", tree.anchors()),
            ("name-servers.state", &known),
        ] {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        let config = Config::load(Some(&folder.path().join("config"))).unwrap();
        let locate = move |server, port| {
            Some(if server == host(ROOT) { root } else { SocketAddr::new(link.far, port) })
        };
        Self {
            server: Server::start_on_ports(config, Arc::new(SystemClock), locate).unwrap(),
            _folder: folder,
        }
    }

    /// The record has a TTL of 0, so each query is a miss whose signature is checked.
    fn miss(&self, zone: &str) -> Duration {
        let query = Message::query(
            question(&format!("fresh.{zone}")),
            Flags::RD | Flags::AD,
            Some(Edns::new(false)),
        );
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        let mut reply = [0; 512];
        let start = Instant::now();
        socket.send_to(&query.to_bytes(), self.server.address("dns").unwrap()).unwrap();
        socket.recv(&mut reply).unwrap();
        let time = start.elapsed();
        assert!(Flags::of(&reply).has(Flags::AD) && time >= ROUND_TRIP);
        sleep(2 * ROUND_TRIP);
        time
    }

    fn sent_in_the_clear(&self) -> f64 {
        self.server.counters().by("pqdns_upstream_exposure_total", "hop")["clear"]
    }
}

fn main() {
    if !is_selected("hops") {
        return;
    }
    isolate();
    let zone =
        |name| ZoneSpec { keys: vec![key(name)], ..signed(name, LEAF, "fresh 0 A 10.0.0.1") };
    let zones: Vec<_> = ALGORITHMS.map(zone).into_iter().chain([signed(".", ROOT, "")]).collect();
    let tree = Arc::new(Tree::build(&zones, Validity::around(SystemClock.unix_time())).unwrap());
    let rigs = WAYS.map(|(_, carrier)| Rig::start(&tree, carrier));
    for rig in &rigs {
        for algorithm in ALGORITHMS {
            rig.miss(algorithm);
        }
    }
    let to_the_root = rigs.each_ref().map(Rig::sent_in_the_clear);
    let mut times = ALGORITHMS.map(|_| WAYS.map(|_| Vec::new()));
    // In turns, so that a busy moment of the machine falls on all alike.
    for _ in 0..SAMPLES {
        for (algorithm, row) in ALGORITHMS.iter().zip(&mut times) {
            rigs.iter().zip(row).for_each(|(rig, cell)| cell.push(rig.miss(algorithm)));
        }
    }
    assert_eq!(rigs.each_ref().map(Rig::sent_in_the_clear)[1..], to_the_root[1..]);
    let plain_ecdsa = median_ms(&times[0][0]);
    println!("| Zone | {} |\n|---|---|---|---|", WAYS.map(|(label, _)| label).join(" | "));
    for (algorithm, row) in ALGORITHMS.iter().zip(times) {
        let cells = row
            .map(|cell| median_ms(&cell))
            .map(|ms| format!("{ms:.2} ms ({:.3})", ms / plain_ecdsa));
        println!("| {algorithm} | {} |", cells.join(" | "));
    }
}
