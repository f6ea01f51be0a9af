//! Lists from a web server: packed, unchanged, too large, or through a proxy.
#![cfg(target_os = "linux")]

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use flate2::Compression;
use flate2::write::GzEncoder;
use parking_lot::Mutex;

use crate::Running;
use crate::admin::api;
use crate::lan::{eventually, internet, seen, start};
use crate::lifecycle::restart;

/// A web server, or a proxy that answers by itself.
pub(crate) struct Site {
    port: u16,
    /// The head of each, in lower case.
    requests: Arc<Mutex<Vec<String>>>,
}

impl Site {
    pub(crate) fn start(answer: impl Fn(&str, &mut TcpStream) + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let site = Self { port: listener.local_addr().unwrap().port(), requests: Arc::default() };
        let requests = site.requests.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let head = head.join("\n").to_lowercase();
                requests.lock().push(head.clone());
                answer(&head, &mut stream);
            }
        });
        site
    }

    /// It has one version of a list, which it knows by both validators.
    pub(crate) fn with_validators() -> Self {
        Self::start(|head, stream| {
            let is_known = head.contains("if-none-match: \"v1\"")
                && head.contains("if-modified-since: fri, 15 jan 2027 08:00:00 gmt");
            let headers = "ETag: \"v1\"\r\nLast-Modified: Fri, 15 Jan 2027 08:00:00 GMT\r\n";
            match is_known {
                true => reply(stream, "304 Not Modified", headers, b""),
                false => reply(stream, "200 OK", headers, b"ads.a.tld"),
            }
        })
    }

    pub(crate) fn url(&self) -> String {
        format!("http://127.0.0.1:{}/list", self.port)
    }

    /// `more` are further keys of `[block]`.
    pub(crate) fn config(&self, more: &str) -> String {
        format!("[block]\nlists = ['{}']\nproxy = ''\n{more}", self.url())
    }
}

fn reply(stream: &mut TcpStream, status: &str, headers: &str, body: &[u8]) {
    let head = format!("HTTP/1.1 {status}\r\n{headers}\r\n");
    let _ = stream.write_all(&[head.as_bytes(), body].concat());
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn is_blocked(running: &Running) -> bool {
    seen(running, "ads.a.tld").starts_with("NXDOMAIN")
}

fn error_of(running: &Running) -> String {
    api(running, "GET /api/status")["lists"][0]["error"].as_str().unwrap_or_default().into()
}

pub(crate) fn saved_files(running: &Running) -> usize {
    fs::read_dir(running.folder.path().join("state/lists")).into_iter().flatten().count()
}

#[test]
fn a_list_is_unpacked_whether_the_server_or_its_author_packed_it() {
    for (headers, body) in [
        ("Content-Encoding: gzip\r\n", gzip(b"ads.a.tld")),
        ("", [gzip(b"x.a.tld\n"), gzip(b"ads.a.tld")].concat()),
        ("Content-Encoding: gzip\r\n", gzip(&gzip(b"ads.a.tld"))),
    ] {
        let site = Site::start(move |_, stream| reply(stream, "200 OK", headers, &body));
        let running = start(&internet(), &[], &site.config(""));
        eventually(|| is_blocked(&running));
        assert!(site.requests.lock()[0].contains("accept-encoding: gzip"));
    }
}

#[test]
fn a_download_that_is_too_large_or_cut_short_is_refused_and_leaves_nothing() {
    let refuses = |site: Site, cause: &str| {
        let running = start(&internet(), &[], &site.config("max_download = '1MiB'"));
        eventually(|| error_of(&running).contains(cause));
        assert!(!is_blocked(&running) && saved_files(&running) == 0);
    };
    let rules = "ads.a.tld\n".repeat(1000);
    let bomb = gzip(rules.repeat(200).as_bytes());
    let without_checksum = gzip(rules.as_bytes()).split_last_chunk::<8>().unwrap().0.to_vec();
    for (headers, body, cause) in [
        ("Content-Length: 2000000\r\n", Vec::new(), "larger than 1 MiB"),
        ("Content-Encoding: gzip\r\n", bomb, "larger than 1 MiB"),
        ("Content-Encoding: gzip\r\n", without_checksum, "end of file"),
        ("Content-Encoding: br\r\n", Vec::new(), "packed with br"),
    ] {
        refuses(Site::start(move |_, stream| reply(stream, "200 OK", headers, &body)), cause);
    }
    let endless = Site::start(move |_, stream| {
        reply(stream, "200 OK", "Transfer-Encoding: chunked\r\n", b"");
        while write!(stream, "{:x}\r\n{rules}\r\n", rules.len()).is_ok() {}
    });
    refuses(endless, "larger than 1 MiB");
}

#[test]
fn an_unchanged_list_is_not_sent_again_even_after_a_restart() {
    let internet = internet();
    let site = Site::with_validators();
    let running = start(&internet, &[], &site.config("refresh = 1"));
    eventually(|| site.requests.lock().len() >= 2);
    let running = restart(running, &internet, |_| ());
    let before = site.requests.lock().len();
    eventually(|| site.requests.lock().len() >= before + 2);
    assert!(site.requests.lock()[1..].iter().all(|head| head.contains("if-none-match")));
    assert!(is_blocked(&running) && error_of(&running).is_empty());
}

#[test]
fn a_list_is_used_when_its_copy_cannot_be_saved() {
    let site = Site::with_validators();
    let running = start(&internet(), &[("state", "a file, and no folder")], &site.config(""));
    eventually(|| is_blocked(&running));
}

#[test]
fn a_download_that_stalls_holds_up_neither_a_reload_nor_the_stop() {
    let site = Site::start(|_, stream| {
        reply(stream, "200 OK", "", b"ads.a.tld\n");
        let _ = stream.read(&mut [0]);
    });
    let running = start(&internet(), &[], &site.config(""));
    eventually(|| saved_files(&running) == 1);
    running.server.reload().unwrap();
    let Running { server, folder } = running;
    server.stop();
    assert_eq!(fs::read_dir(folder.path().join("state/lists")).unwrap().count(), 0);
}

fn through(proxy: &Site, url: &str) -> Running {
    let port = proxy.port;
    let config = format!("[block]\nlists = ['{url}']\nproxy = 'ann:secret@lists.a.tld:{port}'");
    start(&internet(), &[], &config)
}

/// `ann:secret`, in lower case like the rest of the head.
const LOGIN: &str = "proxy-authorization: basic yw5uonnly3jlda==";

#[test]
fn a_proxy_gets_the_whole_url_and_the_login() {
    let proxy = Site::with_validators();
    let running = through(&proxy, "http://far.invalid/list?a");
    eventually(|| is_blocked(&running));
    let head = &proxy.requests.lock()[0];
    assert!(head.starts_with("get http://far.invalid/list?a ") && head.contains(LOGIN), "{head}");
}

#[test]
fn https_goes_through_a_tunnel_and_a_refusal_shows_no_password() {
    let first_byte = Arc::new(Mutex::new([0]));
    let noted = first_byte.clone();
    let proxy = Site::start(move |_, stream| {
        reply(stream, "200 Connection established", "", b"");
        let _ = stream.read(&mut *noted.lock());
    });
    let _running = through(&proxy, "https://far.invalid/list");
    let tls_handshake = [22];
    eventually(|| *first_byte.lock() == tls_handshake);
    let head = proxy.requests.lock()[0].clone();
    assert!(head.starts_with("connect far.invalid:443 ") && head.contains(LOGIN), "{head}");

    let proxy = Site::start(|_, stream| reply(stream, "407 No", "Content-Length: 0\r\n", b""));
    let running = through(&proxy, "https://far.invalid/list");
    eventually(|| error_of(&running).contains("407"));
    assert!(!error_of(&running).contains("secret"));
}
