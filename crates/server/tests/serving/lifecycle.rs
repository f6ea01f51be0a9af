//! Restarts, downloads, and starts in a bad state.
#![cfg(target_os = "linux")]

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use pqdns_testkit::{Internet, START};

use crate::Running;
use crate::admin::api;
use crate::lan::{PUBLIC, eventually, internet, seen, start};

/// Stops cleanly, lets `meanwhile` change the state folder, and starts again.
pub(crate) fn restart(
    running: Running,
    internet: &Arc<Internet>,
    meanwhile: impl FnOnce(&std::path::Path),
) -> Running {
    let Running { server, folder } = running;
    server.stop();
    meanwhile(&folder.path().join("state"));
    let config = pqdns_server::Config::load(Some(&folder.path().join("config"))).unwrap();
    Running { server: pqdns_server::Server::start(config, internet.environment()).unwrap(), folder }
}

#[test]
fn the_cache_outlives_a_restart_without_a_network() {
    let internet = internet();
    let running = start(&internet, &[], "");
    seen(&running, "x.a.tld");
    internet.silence(|_| true);
    assert_eq!(seen(&restart(running, &internet, |_| ()), "x.a.tld"), PUBLIC);
}

#[test]
fn a_start_succeeds_with_damaged_state_a_full_disk_or_the_clock_at_1970() {
    let internet = internet();
    let mut running = start(&internet, &[], "dnssec.time_servers = ['ntp.a.tld']");
    let faults: [fn(&std::path::Path); 3] = [
        |state| {
            fs::File::options().write(true).open(state.join("cache")).unwrap().set_len(100).unwrap()
        },
        |state| fs::write(state.join("anchors.state"), b"pqdns anchors, format 1\n. \xff").unwrap(),
        // Every write fails, as on a full disk.
        |state| {
            fs::remove_dir_all(state)
                .and_then(|()| std::os::unix::fs::symlink("/dev/full", state))
                .unwrap()
        },
    ];
    for fault in faults {
        seen(&running, "x.a.tld");
        running = restart(running, &internet, fault);
        assert_eq!(seen(&running, "y.a.tld"), PUBLIC);
    }
    internet.set_clock_error(-(START as i32));
    running = restart(running, &internet, |_| ());
    assert!(
        seen(&running, "ntp.a.tld").starts_with("203.0.113.1 (8")
            && seen(&running, "z.a.tld").starts_with("SERVFAIL (8")
    );
}

/// A web server that redirects to `/list`, and there gives the current reply.
fn web_server(reply: Arc<Mutex<String>>) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<_> = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let is_list = head.first().is_some_and(|line| line.starts_with("GET /list "));
            let _ = write!(
                stream,
                "HTTP/1.1 {}",
                if is_list {
                    reply.lock().unwrap().clone()
                } else {
                    "302 Found\r\nLocation: /list\r\n\r\n".into()
                }
            );
        }
    });
    port
}

#[test]
fn the_last_good_download_survives_bad_ones_and_a_restart() {
    let internet = internet();
    let reply = Arc::new(Mutex::new("200 OK\r\n\r\nads.a.tld\nlists.a.tld\nnot a rule".to_owned()));
    let config = format!(
        "block = {{ lists = ['http://lists.a.tld:{}/ads?secret'], refresh = 1, max_download = '1MiB' }}",
        web_server(reply.clone())
    );
    let running = start(&internet, &[], &config);
    let blocked = "NXDOMAIN (15: blocked by lists.a.tld/ads)";
    eventually(|| seen(&running, "ads.a.tld") == blocked);
    assert_eq!(running.metric("pqdns_list_skipped_lines", &[]), 1.0);
    for (bad, cause) in [
        ("404 Not Found\r\n\r\nx.a.tld".to_owned(), "404"),
        ("200 OK\r\n\r\n".into(), "no rules"),
        ("200 OK\r\n\r\n<html>\nx.a.tld".into(), "web page"),
        ("200 OK\r\nContent-Length: 99\r\n\r\nx.a.tld".into(), "body"),
        (format!("200 OK\r\n\r\n{}", "x.a.tld\n".repeat(140_000)), "larger than 1 MiB"),
    ] {
        *reply.lock().unwrap() = bad;
        eventually(|| {
            api(&running, "GET /api/status")["lists"][0]["error"]
                .as_str()
                .is_some_and(|error| error.contains(cause))
        });
        assert_eq!([seen(&running, "ads.a.tld"), seen(&running, "x.a.tld")], [blocked, PUBLIC]);
    }
    let running = restart(running, &internet, |_| ());
    assert_eq!(seen(&running, "ads.a.tld"), blocked);
    *reply.lock().unwrap() = "200 OK\r\n\r\nx.a.tld".into();
    eventually(|| seen(&running, "ads.a.tld") == PUBLIC && seen(&running, "x.a.tld") == blocked);
}
