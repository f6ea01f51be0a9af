//! Taps, logs and what happens when a log cannot keep up.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpListener;
use std::time::{Duration, Instant};

use pqdns_journal::{DnstapTarget, Facts, Journal, Kind, Rotation, Served, Settings, Tap};
use pqdns_metrics::{Metrics, Source};
use pqdns_wire::{Grade, Question, Rcode, RrType};

fn note(tap: &Tap, host: u32, name: &str, rcode: Rcode) {
    let facts = Facts {
        read_at: Instant::now(),
        waited: Duration::ZERO,
        client: Some((host.to_be_bytes(), 53).into()),
        post_quantum: host == 1,
        rcode,
        grade: Some(Grade::PostQuantumZone),
        source: Source::Cache,
    };
    let key = Question::new(name.parse().unwrap(), RrType::A).key();
    tap.note(&Served {
        facts,
        key: &key,
        reason: b"\"why\"\n",
        request: b"the query",
        reply: b"the reply",
    });
}

fn wait_for_drops(journal: &Journal, least: f64) {
    let metrics = Metrics::default();
    let start = Instant::now();
    while metrics.snapshot().total("pqdns_log_dropped_total") < least {
        assert!(start.elapsed() < Duration::from_secs(60));
        std::thread::sleep(Duration::from_millis(10));
        journal.report(metrics.state());
    }
}

#[test]
fn recent_queries_are_bounded_and_other_traffic_does_not_push_failures_out() {
    let journal = Journal::default();
    let taps = [journal.tap("udp"), journal.tap("dot")];
    note(&taps[0], 1, "broken", Rcode::SERVFAIL);
    (0..5000).for_each(|number| note(&taps[number % 2], 2, &format!("n{number}"), Rcode::NOERROR));
    let names = |kind, limit| -> Vec<_> {
        journal.recent(kind, limit, |_| true).into_iter().map(|entry| entry.name).collect()
    };
    assert_eq!(names(Kind::All, 2), ["n4999.", "n4998."]);
    assert!((1024..=2048).contains(&names(Kind::All, usize::MAX).len()));
    assert_eq!(names(Kind::Failures, 9), ["broken."]);
}

#[test]
fn clients_are_counted_across_taps_and_are_bounded() {
    let journal = Journal::default();
    let taps = [journal.tap("udp"), journal.tap("dot")];
    [(0, 1), (1, 1), (1, 2)]
        .into_iter()
        .for_each(|(tap, host)| note(&taps[tap], host, "a", Rcode::NOERROR));
    let counts: Vec<_> = journal
        .clients()
        .iter()
        .map(|(_, counts)| (counts.queries, counts.post_quantum_channel))
        .collect();
    assert_eq!(counts, [(2, 2), (1, 0)]);
    (0..10_000).for_each(|host| note(&taps[0], host, "a", Rcode::NOERROR));
    assert!(journal.clients().len() < 2000);
}

#[test]
fn the_log_is_rotated_in_whole_lines_and_can_hide_clients() {
    let folder = tempfile::tempdir().unwrap();
    let rotation = Rotation { size: 100_000, keep: 2 };
    let journal = Journal::start(Settings {
        file: Some(folder.path().join("log")),
        rotation,
        hide_clients: true,
        dnstap: None,
    })
    .unwrap();
    let tap = journal.tap("udp");
    (0..3000).for_each(|number| note(&tap, 1, &format!("n{number}.\\010<b>"), Rcode::NOERROR));
    assert!(journal.clients().is_empty());
    drop(journal);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 3);
    let files =
        ["log.2", "log.1", "log"].map(|name| fs::read_to_string(folder.path().join(name)).unwrap());
    assert!(files.iter().all(|text| text.len() <= 100_000));
    for (line, number) in files.concat().lines().rev().zip((0..3000).rev()) {
        let entry: serde_json::Value = serde_json::from_str(line).unwrap();
        assert_eq!(
            (&entry["name"], &entry["reason"]),
            (&format!("n{number}.\\010<b>.").into(), &"\"why\"\n".into())
        );
        assert!(entry["client"].is_null());
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_or_stuck_disk_drops_lines_and_counts_them() {
    let folder = tempfile::tempdir().unwrap();
    let pipe = folder.path().join("pipe");
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    for (path, queries, least) in [("/dev/full".into(), 10, 10.0), (pipe, 40_000, 7000.0)] {
        let journal = Journal::start(Settings { file: Some(path), ..Settings::default() }).unwrap();
        let tap = journal.tap("udp");
        (0..queries).for_each(|_| note(&tap, 1, "a", Rcode::NOERROR));
        wait_for_drops(&journal, least);
    }
}

#[test]
fn a_collector_gets_a_handshake_and_both_messages() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let journal = Journal::start(Settings {
        dnstap: Some(DnstapTarget::Tcp(listener.local_addr().unwrap())),
        ..Settings::default()
    })
    .unwrap();
    note(&journal.tap("udp"), 1, "a", Rcode::NOERROR);
    let mut stream = listener.accept().unwrap().0;
    let mut control = [0; 42];
    let mut rest = Vec::new();
    stream.read_exact(&mut control).unwrap();
    assert_eq!(control, *b"\0\0\0\0\0\0\0\x22\0\0\0\x04\0\0\0\x01\0\0\0\x16protobuf:dnstap.Dnstap");
    control[11] = 1;
    stream.write_all(&control).unwrap();
    drop(journal);
    stream.read_to_end(&mut rest).unwrap();
    let text = String::from_utf8_lossy(&rest);
    assert!(
        rest[11] == 2
            && text.contains("the query")
            && text.contains("the reply")
            && text.ends_with("\x04\0\0\0\x03")
    );
}
