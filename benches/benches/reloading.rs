//! What a reload costs with a full cache, and a new lease among many local names.

use std::fs;
use std::net::{Ipv4Addr, UdpSocket};
use std::path::Path;
use std::time::{Duration, Instant};

use pqdns_benches::{is_selected, median_ms};
use pqdns_feeds::{NameFiles, NamePlan};
use pqdns_metrics::resident_bytes;
use pqdns_server::{Config, Server};
use pqdns_testkit::{Internet, name, question, unsigned};
use pqdns_wire::{Flags, Message};

const BASE: &str = "server = { threads = 1, state_dir = '/dev/null' }
listen.dns = ['127.0.0.1:0']
recursion.root_hints = 'hints'
dnssec.validate = false
cache.size = '256MiB'
";

/// Each has a `#` for a number that differs at every reload.
const DENY_RULE: &str = "block.deny = ['ads#.example']";
const LOCAL_RECORD: &str = "local.records = ['host# A 10.0.0.1']";
const FORWARD_RULE: &str = "forward = [{ zone = 'z#.example', upstreams = ['127.0.0.1:1'] }]";

/// The queries that fill the cache at one time.
const AT_ONCE: usize = 16;

fn main() {
    if !is_selected("reloading") || resident_bytes().is_none() {
        return;
    }
    println!(
        "| Cached answers | A deny rule | Memory before and after 200 | A local record | A forward rule |"
    );
    println!("|---|---|---|---|---|");
    [20_000, 200_000].into_iter().for_each(reloads);
    println!("\n| Names in a hosts file | Leases | A new lease |\n|---|---|---|");
    for (hosts, leases) in [(100, 100), (100_000, 100), (100, 100_000)] {
        println!("| {hosts} | {leases} | {:.2} ms |", new_lease_ms(hosts, leases));
    }
}

fn reloads(answers: usize) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("config");
    let internet = Internet::new([unsigned("a.tld", 3, "* 86400 A 192.0.2.1")]);
    fs::write(folder.path().join("hints"), internet.hints()).unwrap();
    fs::write(&path, BASE).unwrap();
    let server = Server::start(Config::load(Some(&path)).unwrap(), internet.environment()).unwrap();
    fill_cache(&server, &internet, answers);
    let reload_ms = |setting: &str, count: usize| {
        let reload = |number: usize| {
            fs::write(&path, format!("{BASE}{}", setting.replace('#', &number.to_string())))
                .unwrap();
            timed(|| drop(server.reload().unwrap()))
        };
        median_ms(&(0..count).map(reload).collect::<Vec<_>>())
    };
    let mebibytes = || resident_bytes().unwrap() / 1_048_576.0;
    let before = mebibytes();
    let deny = reload_ms(DENY_RULE, 200);
    let after = mebibytes();
    let [local, forward] = [LOCAL_RECORD, FORWARD_RULE].map(|setting| reload_ms(setting, 5));
    println!(
        "| {answers} | {deny:.1} ms | {before:.1}, {after:.1} MiB | {local:.0} ms | {forward:.0} ms |"
    );
}

fn fill_cache(server: &Server, internet: &Internet, answers: usize) {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    socket.connect(server.address("dns").unwrap()).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
    internet.set_latency(3, Duration::ZERO);
    for first in (0..answers).step_by(AT_ONCE) {
        for number in first..first + AT_ONCE {
            let query = Message::query(question(&format!("n{number}.a.tld")), Flags::RD, None);
            socket.send(&query.to_bytes()).unwrap();
        }
        for _ in 0..AT_ONCE {
            socket.recv(&mut [0; 512]).unwrap();
        }
        // The simulation's own log would count as the resolver's memory.
        internet.take_sent();
    }
}

fn new_lease_ms(hosts: u32, leases: u32) -> f64 {
    let folder = tempfile::tempdir().unwrap();
    let [hosts_file, lease_file] = ["hosts", "leases"].map(|file| folder.path().join(file));
    let address = |number: u32| Ipv4Addr::from_bits((10 << 24) + number);
    write_lines(&hosts_file, hosts, |number| format!("{} host{number}", address(number)));
    let lease = |number| format!("0 aa:bb:cc:dd:ee:ff {} phone{number} *", address(hosts + number));
    let plan =
        NamePlan::new(Some(name("lan")), Vec::new(), vec![hosts_file], vec![lease_file.clone()]);
    let mut files = NameFiles::default();
    files.follow(&plan);
    let grow_to = |count| {
        write_lines(&lease_file, count, lease);
        timed(|| assert!(files.poll(0).unwrap().holds(&name(&format!("phone{}.lan", count - 1)))))
    };
    // The first also reads the hosts file.
    median_ms(&(leases..leases + 12).map(grow_to).collect::<Vec<_>>()[1..])
}

fn write_lines(path: &Path, count: u32, line: impl Fn(u32) -> String) {
    fs::write(path, (0..count).map(line).collect::<Vec<_>>().join("\n")).unwrap();
}

fn timed(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}
