//! Several instances around a real Valkey or Redis server.
#![cfg(target_os = "linux")]

use std::fs;
use std::io::Write;
use std::net::{TcpListener, UdpSocket};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use pqdns_ebox::Packing;
use pqdns_testkit::{Internet, Pki, key, name, signed, unsigned};
use pqdns_tls::{Files, LocalCa};
use pqdns_transport::Transport;
use pqdns_wire::{Flags, Message};
use pqdns_zone::ZoneSpec;

use crate::lan::eventually;
use crate::lifecycle::restart;
use crate::store::{PASSWORD, Store};
use crate::{PATIENCE, Running, framed, query};

pub(crate) const SECRET: &str = "0123456789abcdef0123456789abcdef";

fn internet() -> Arc<Internet> {
    let records = Pki::new("a.tld").pack("a.tld", &Packing::default());
    let text: String = records.iter().map(|record| format!("{record}\n")).collect();
    let post_quantum = ZoneSpec { keys: vec![key("ml-dsa-44")], ..signed("a.tld", 3, &text) };
    Internet::new([post_quantum, unsigned("b.tld", 4, "* A 10.0.0.2")])
}

/// `table` has the keys beside the files.
fn start_with(internet: &Arc<Internet>, table: &str, secret: &[u8], password: &str) -> Running {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("secret"), secret).unwrap();
    fs::write(folder.path().join("password"), format!("{password}\r\n")).unwrap();
    let files = "secret_file = 'secret'\npassword_file = 'password'";
    Running::within(folder, internet, &format!("[shared_cache]\n{files}\n{table}"))
}

/// With a timeout that a busy machine does not reach.
pub(crate) fn join(internet: &Arc<Internet>, table: &str) -> Running {
    let running =
        start_with(internet, &format!("timeout_ms = 2000\n{table}"), SECRET.as_bytes(), PASSWORD);
    eventually(|| is_up(&running));
    running
}

pub(crate) fn at(store: &Store) -> String {
    format!("url = '{}'", store.url())
}

fn is_up(running: &Running) -> bool {
    running.metric_if_any("pqdns_shared_cache_up", &[]) == Some(1.0)
}

fn counted(running: &Running, what: &str, result: &str) -> f64 {
    let name = format!("pqdns_shared_cache_{what}_total");
    running.metric_if_any(&name, &[format!("\"{result}\"")]).unwrap_or(0.0)
}

/// The first address, and whether it is secure.
fn resolve(running: &Running, text: &str) -> (String, bool) {
    let reply = crate::plain::converse(&running.server, "dns", &framed(&query(text)));
    let reply = Message::parse(&reply[2..]).unwrap();
    let address = reply.answer.iter().find_map(|record| record.address());
    (
        address.map_or(reply.rcode.to_string(), |address| address.to_string()),
        reply.flags.has(Flags::AD),
    )
}

pub(crate) fn share(first: &Running, text: &str) {
    let before = counted(first, "writes", "ok");
    resolve(first, text);
    eventually(|| counted(first, "writes", "ok") > before);
}

#[tokio::test]
async fn the_second_instance_answers_from_the_firsts_work_with_the_name_servers_stopped() {
    let store = Store::start("");
    let internet = internet();
    let first = join(&internet, &at(&store));
    // The same secret, as Notepad saves it.
    let saved: Vec<_> =
        format!("\u{feff}{SECRET}\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let second =
        start_with(&internet, &format!("timeout_ms = 2000\n{}", at(&store)), &saved, PASSWORD);
    eventually(|| is_up(&second));
    ["www.a.tld", "gone.a.tld", "ebox-0.a.tld TXT"].iter().for_each(|text| share(&first, text));
    internet.silence(|_| true);
    internet.take_sent();

    assert_eq!(resolve(&second, "www.a.tld"), ("10.0.0.1".into(), true));
    assert_eq!(resolve(&second, "gone.a.tld"), ("NXDOMAIN".into(), true));
    pqdns_ebox::fetch_from(second.socket(Transport::Udp), &name("a.tld")).await.unwrap();
    assert!(internet.take_sent().is_empty());
    assert_eq!(second.metric("pqdns_dnssec_verifications_total", &[]), 0.0);
    for key in store.keys() {
        assert!((1..=3600).contains(&store.ask::<i64>(&format!("TTL {key}"))));
        let value: Vec<u8> = store.ask(&format!("GET {key}"));
        assert!(!value.windows(6).any(|bytes| bytes == b"\x01a\x03tld"));
    }
}

#[test]
fn a_tampered_entry_is_ignored_and_replaced() {
    let store = Store::start("");
    let internet = internet();
    share(&join(&internet, &at(&store)), "www.a.tld");
    let key = store.keys().remove(0);
    for (tamper, result) in [
        ("SETRANGE KEY 40 forged", "invalid"),
        ("APPEND KEY x", "invalid"),
        ("SETRANGE KEY 20000000 huge", "invalid"),
        ("RENAME list KEY", "miss"),
    ] {
        store.ask::<()>("RPUSH list x");
        store.ask::<()>(&tamper.replace("KEY", &key));
        let second = join(&internet, &at(&store));
        assert_eq!(resolve(&second, "www.a.tld"), ("10.0.0.1".into(), true));
        assert_eq!(
            [counted(&second, "lookups", result), counted(&second, "lookups", "hit")],
            [1.0, 0.0]
        );
        eventually(|| counted(&second, "writes", "ok") == 1.0);
    }
    let third = join(&internet, &at(&store));
    resolve(&third, "www.a.tld");
    assert_eq!(counted(&third, "lookups", "hit"), 1.0);
}

#[test]
fn freezing_killing_and_restarting_the_store_under_load_loses_no_query() {
    let mut store = Store::start("");
    let internet = internet();
    let running = start_with(&internet, &at(&store), SECRET.as_bytes(), PASSWORD);
    let answered = AtomicUsize::new(0);
    let is_over = AtomicBool::new(false);
    let client = |number: usize| {
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        for round in (0..20_000).take_while(|_| !is_over.load(Relaxed)) {
            socket
                .send_to(
                    &query(&format!("n{number}-{round}.b.tld")),
                    running.socket(Transport::Udp),
                )
                .unwrap();
            let mut buffer = [0; 512];
            let len = socket.recv(&mut buffer).unwrap();
            assert_eq!(
                Message::parse(&buffer[..len]).unwrap().answer[0].address(),
                Some([10, 0, 0, 2].into())
            );
            answered.fetch_add(1, Relaxed);
        }
    };
    let go_on_while = |expected: bool| {
        eventually(|| is_up(&running) == expected);
        let enough = answered.load(Relaxed) + 200;
        eventually(|| answered.load(Relaxed) > enough);
    };
    std::thread::scope(|scope| {
        (0..12).for_each(|number| drop(scope.spawn(move || client(number))));
        go_on_while(true);
        store.freeze();
        go_on_while(false);
        store.restart();
        go_on_while(true);
        assert!(!store.keys().is_empty());
        store.kill();
        go_on_while(false);
        is_over.store(true, Relaxed);
    });
    assert!(["timeout", "down"].iter().all(|result| counted(&running, "lookups", result) > 0.0));
}

#[test]
fn a_cluster_spreads_the_entries_and_a_flush_reaches_every_instance() {
    let nodes = Store::cluster();
    let internet = internet();
    let first = join(&internet, &format!("cluster = true\n{}", at(&nodes[0])));
    let second = join(
        &internet,
        &format!("cluster = true\nurl = ['{}', '{}']", nodes[1].url(), nodes[2].url()),
    );
    for text in (0..40).map(|number| format!("n{number}.b.tld")).chain(["www.b.tld".into()]) {
        share(&first, &text);
        resolve(&second, &text);
    }
    assert_eq!(counted(&second, "lookups", "hit"), 41.0);
    assert!(nodes.iter().all(|node| !node.keys().is_empty()));

    internet.edit("b.tld", "www.b.tld", |set| set.rdata = vec![[10, 0, 0, 9][..].into()]);
    assert_eq!(resolve(&second, "www.b.tld").0, "10.0.0.1");
    first.server.flush();
    eventually(|| resolve(&second, "www.b.tld").0 == "10.0.0.9");
}

#[test]
fn tls_checks_both_ends_and_a_store_that_refuses_us_stops_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let internet = internet();
    let path = folder.path().display();
    for owner in ["ours", "other"] {
        let authority = LocalCa::open_or_create(&folder.path().join(owner)).unwrap();
        fs::write(folder.path().join(format!("{owner}.ca")), authority.root(false)).unwrap();
        let file = |kind| folder.path().join(format!("{owner}.{kind}"));
        let issued =
            authority.issue("ecdsa-p256".parse().unwrap(), &["127.0.0.1".parse().unwrap()]);
        issued.unwrap().write(&Files { certificate: file("pem"), key: file("key") }).unwrap();
    }
    // Our own CA issues only for servers, so the client's certificate is its own root.
    let client = rcgen::generate_simple_self_signed(["client".into()]).unwrap();
    fs::write(
        folder.path().join("client.pem"),
        client.cert.pem() + &client.signing_key.serialize_pem(),
    )
    .unwrap();
    let store = Store::start(&format!(
        "tls-port SECOND\ntls-cert-file {path}/ours.pem\ntls-key-file {path}/ours.key\ntls-ca-cert-file {path}/client.pem"
    ));
    let table = |ca, rest| {
        format!("url = 'rediss://127.0.0.1:{}'\nca = '{path}/{ca}.ca'\n{rest}", store.second_port)
    };
    let certificate = format!("certificate = '{path}/client.pem'");
    share(&join(&internet, &table("ours", &certificate[..])), "www.a.tld");

    for (table, password) in [
        (table("other", &certificate), PASSWORD),
        (table("ours", ""), PASSWORD),
        (table("ours", &certificate), "wrong"),
    ] {
        let running = start_with(&internet, &table, SECRET.as_bytes(), password);
        assert_eq!(resolve(&running, "www.a.tld"), ("10.0.0.1".into(), true));
        assert_eq!(counted(&running, "lookups", "down"), 1.0);
    }
}

#[test]
fn a_restart_neither_repeats_a_flush_nor_lets_an_old_store_undo_it() {
    let store = Store::start("");
    let internet = internet();
    let running = join(&internet, &at(&store));
    share(&running, "www.b.tld");
    store.ask::<()>(&format!("COPY {0} {0} DB 1", store.keys()[0]));
    running.server.flush();
    eventually(|| store.keys().len() == 2);
    share(&running, "www.a.tld");

    let running = restart(running, &internet, |_| ());
    eventually(|| is_up(&running));
    resolve(&running, "www.a.tld");
    assert_eq!(running.metric_if_any("pqdns_shared_cache_lookups_total", &[]), None);

    let running = restart(running, &internet, |_| store.ask("SWAPDB 0 1"));
    eventually(|| is_up(&running));
    resolve(&running, "www.b.tld");
    assert_eq!(counted(&running, "lookups", "outdated"), 1.0);
}

#[test]
fn forwarders_share_only_if_their_upstream_must_prove_the_same() {
    let store = Store::start("");
    let internet = internet();
    let upstream = Running::on(&internet, "");
    let url = upstream.url(Transport::Dot);
    let ca = upstream.ca(true);
    for (rest, result) in [("", "miss"), ("post_quantum = 'require'", "miss"), ("", "hit")] {
        let rule = format!("[[forward]]\nupstreams = ['{url}']\nca = '{}'\n{rest}", ca.display());
        let running = join(&internet, &format!("{}\n{rule}", at(&store)));
        assert_eq!(resolve(&running, "www.b.tld").0, "10.0.0.1");
        eventually(|| {
            counted(&running, "writes", "ok") + counted(&running, "lookups", "hit") == 1.0
        });
        assert_eq!(counted(&running, "lookups", result), 1.0);
    }
}

#[test]
fn a_store_whose_reply_never_ends_is_cut_off() {
    for (mode, start, piece) in
        [("", "$3000000000", "x"), ("cluster = true", "*3000000000", ":1\r\n")]
    {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let internet = internet();
        let table = format!("{mode}\nurl = 'redis://{}'", listener.local_addr().unwrap());
        let store = std::thread::spawn(move || {
            let mut stream = listener.accept().unwrap().0;
            let mebibyte = piece.repeat((1 << 20) / piece.len());
            write!(stream, "{start}\r\n").unwrap();
            (0..100).take_while(|_| stream.write_all(mebibyte.as_bytes()).is_ok()).count()
        });
        let running = start_with(&internet, &table, SECRET.as_bytes(), PASSWORD);
        assert_eq!(resolve(&running, "www.a.tld"), ("10.0.0.1".into(), true));
        // The rest is in the kernel's buffers.
        assert!(store.join().unwrap() < 50);
    }
}
