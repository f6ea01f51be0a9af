//! Certificates from Pebble, with Knot DNS as the public zone.
#![cfg(target_os = "linux")]

use std::collections::HashSet;
use std::fs;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Instant;

use pqdns_resolver::SystemClock;
use pqdns_server::{Config, Server};
use pqdns_tls::{ClientTls, Description, Files, Issued, Policy, PostQuantum::Prefer};
use pqdns_wire::{Flags, RrType};
use tempfile::TempDir;
use tokio::net::TcpSocket;

use crate::admin::diagnosis;
use crate::lan::{eventually, seen_by};
use crate::{PATIENCE, Running};

const SECRET: &str = "c2VjcmV0LXNlY3JldC1zZWNyZXQtc2VjcmV0LXNlYw==";

/// The only client that may ask, so Pebble may not.
const CLIENT: u8 = 5;

const BY_UPDATE: &str =
    "names = ['dns.home.tld', '*.dns.home.tld']\nkey_file = 'tsig'\nserver = 'KNOT'";
const BY_COMMAND: &str =
    "names = ['dns.home.tld', 'alias.home.tld']\ncommand = 'hook'\npropagation = 0";
const BY_LISTENER: &str = "names = ['dns.home.tld']\nchallenge = 'tls-alpn-01'";

struct Process(Child);

impl Process {
    fn start(folder: &Path, command: &mut Command, ready_at: SocketAddr) -> Self {
        let child = command.current_dir(folder).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let process = Self(child.unwrap());
        eventually(|| TcpStream::connect(ready_at).is_ok());
        process
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

struct Outside {
    knot: SocketAddr,
    pebble: SocketAddr,
    doh: SocketAddr,
    processes: Vec<Process>,
    folder: TempDir,
}

impl Outside {
    /// Its certificates last for `seconds`.
    fn start(seconds: u32) -> Self {
        let listeners = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [knot, pebble, doh] = listeners.map(|listener| listener.local_addr().unwrap());
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path();
        let knot_config = format!(
            "server:\n listen: 127.0.0.1@{}\n rundir: {path:?}\ndatabase:\n storage: {path:?}
key:\n - id: acme\n   algorithm: hmac-sha256\n   secret: {SECRET}
acl:\n - id: update\n   key: acme\n   action: update
   update-owner: name\n   update-owner-name: [home.tld., other.tld.]
zone:\n - domain: .\n   storage: {path:?}\n   file: zone\n   acl: update\n",
            knot.port()
        );
        let zone = ". 60 SOA ns. admin. 1 60 60 60 1\n. 60 NS ns.\nns. 60 A 192.0.2.1
dns.home.tld. 60 A 127.0.0.1\n_acme-challenge.alias.home.tld. 60 CNAME tokens.other.tld.
*.dns.home.tld. 60 CNAME me.dynamic.tld.\nme.dynamic.tld. 60 A 127.0.0.1\n";
        let pebble_config = serde_json::json!({ "pebble": {
            "listenAddress": pebble, "certificate": "pebble.pem", "privateKey": "pebble.pem",
            "tlsPort": doh.port(), "certificateValidityPeriod": seconds,
            "profiles": { "default": { "validityPeriod": seconds } },
        }});
        for (name, text) in [
            ("knot.conf", knot_config),
            ("zone", zone.into()),
            ("pebble.json", pebble_config.to_string()),
        ] {
            fs::write(path.join(name), text).unwrap();
        }
        let issued =
            Issued::self_signed("ecdsa-p256".parse().unwrap(), &["127.0.0.1".parse().unwrap()]);
        let files = Files { certificate: path.join("pebble.pem"), key: path.join("pebble.pem") };
        issued.unwrap().write(&files).unwrap();
        let mut ca = Command::new("pebble");
        ca.args(["-config", "pebble.json", "-dnsserver", &knot.to_string()]);
        ca.envs([
            ("PEBBLE_VA_NOSLEEP", "1"),
            ("PEBBLE_WFE_NONCEREJECT", "0"),
            ("PEBBLE_AUTHZREUSE", "0"),
        ]);
        let processes = vec![
            Process::start(path, Command::new("/usr/sbin/knotd").args(["-c", "knot.conf"]), knot),
            Process::start(path, &mut ca, pebble),
        ];
        Self { knot, pebble, doh, processes, folder }
    }

    /// The certificate's name is a local one too, and so is all below it.
    fn resolver(&self, folder: TempDir, secret: &str, acme: &str) -> Running {
        let Self { knot, pebble, doh, .. } = *self;
        let config = format!(
            "server = {{ threads = 1, state_dir = 'state', allow = ['127.0.0.{CLIENT}'] }}
listen = {{ dns = ['127.0.0.1:0'], doh = ['{doh}'], admin = '127.0.0.1:0' }}
recursion.root_hints = 'hints'\ndnssec.validate = false
local = {{ domain = 'home.tld', records = ['dns.home.tld A 192.168.1.2'] }}
[acme]\nagree_to_terms = true\ndirectory = 'https://{pebble}/dir'\nca = {:?}\n{}",
            self.folder.path().join("pebble.pem"),
            acme.replace("KNOT", &knot.to_string()),
        );
        let hook = format!(
            "#!/bin/sh\n[ \"$1\" = present ] && verb=add || verb=delete
printf 'server 127.0.0.1 {}\\nzone .\\nupdate %s %s 60 TXT \"%s\"\\nsend\\n' $verb \"$2\" \"$3\" |
nsupdate -y hmac-sha256:acme:{secret}",
            knot.port()
        );
        let path = |name| folder.path().join(name);
        let key = format!("key acme {{ algorithm hmac-sha256; secret \"{secret}\"; }};");
        for (name, text) in [
            ("config", config),
            ("hook", hook),
            ("tsig", key),
            ("hints", ". NS ns.\nns. A 192.0.2.1".into()),
        ] {
            fs::write(path(name), text).unwrap();
        }
        fs::set_permissions(path("hook"), fs::Permissions::from_mode(0o755)).unwrap();
        let config = Config::load(Some(&path("config"))).unwrap();
        let server = Server::start_on_sockets(config, Arc::new(SystemClock), move |_| Some(knot));
        Running { server: server.unwrap(), folder }
    }

    async fn tokens_left(&self) -> usize {
        let mut count = 0;
        for name in ["_acme-challenge.dns.home.tld TXT", "tokens.other.tld TXT"] {
            let query =
                pqdns_wire::Message::query(pqdns_testkit::question(name), Flags::NONE, None);
            let reply =
                pqdns_transport::client::over_tcp(self.knot, query.to_bytes()).await.unwrap();
            let answer = pqdns_wire::Message::parse(&reply).unwrap().answer;
            count += answer.iter().filter(|record| record.rtype == RrType::TXT).count();
        }
        count
    }
}

/// The certificate that a client gets for `name`, if it takes keys of these `algorithms`.
async fn shown(outside: &Outside, name: &'static str, algorithms: &[&str]) -> Description {
    let algorithms = algorithms.iter().map(|name| name.parse().unwrap()).collect();
    let policy = Policy::new(Prefer, None, None).unwrap().accepting(algorithms);
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, CLIENT], 0).into()).unwrap();
    let connector =
        tokio_rustls::TlsConnector::from(ClientTls::new(&policy, None, "h2").unwrap().config());
    let stream =
        connector.connect(name.try_into().unwrap(), socket.connect(outside.doh).await.unwrap());
    Description::of(&stream.await.unwrap().get_ref().1.peer_certificates().unwrap()[0]).unwrap()
}

fn is_from_pebble(certificate: &Description) -> bool {
    certificate.to_string().contains("Pebble")
}

fn finding(running: &Running) -> String {
    diagnosis(running, "ACME")
}

async fn is_issued_and_renewed_while_queries_flow(acme: &str) {
    let mut outside = Outside::start(12);
    let running = outside.resolver(tempfile::tempdir().unwrap(), SECRET, acme);
    let began = Instant::now();
    let mut keys = HashSet::new();
    while keys.len() < 2 {
        assert!(began.elapsed() < 2 * PATIENCE, "{}", finding(&running));
        assert_eq!(seen_by(&running.server, CLIENT, "dns.home.tld"), "192.168.1.2");
        let certificate = shown(&outside, "dns.home.tld", &[]).await;
        assert!(is_from_pebble(&certificate) || keys.is_empty());
        keys.extend(is_from_pebble(&certificate).then(|| certificate.pin().to_string()));
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
    assert_eq!(outside.tokens_left().await, 0);
    let post_quantum = shown(&outside, "dns.home.tld", &["ml-dsa-44"]).await;
    assert!(
        post_quantum.to_string().contains("ML-DSA-44")
            && post_quantum.names.contains(&"dns.home.tld".into())
    );
    assert!(!is_from_pebble(&shown(&outside, "localhost", &[]).await));

    outside.processes.pop();
    running.server.stop();
    let running = outside.resolver(running.folder, SECRET, acme);
    eventually(|| finding(&running).contains("The last order failed"));
    assert!(is_from_pebble(&shown(&outside, "dns.home.tld", &[]).await));
}

#[tokio::test]
#[ignore = "needs Pebble and Knot DNS"]
async fn a_wildcard_by_signed_updates() {
    is_issued_and_renewed_while_queries_flow(BY_UPDATE).await;
}

#[tokio::test]
#[ignore = "needs Pebble, Knot DNS and nsupdate"]
async fn by_a_command_and_through_an_alias() {
    is_issued_and_renewed_while_queries_flow(BY_COMMAND).await;
}

#[tokio::test]
#[ignore = "needs Pebble and Knot DNS"]
async fn by_a_listener_that_serves_no_strangers() {
    is_issued_and_renewed_while_queries_flow(BY_LISTENER).await;
}

#[test]
#[ignore = "needs Pebble, Knot DNS and nsupdate"]
fn a_failure_is_named_and_a_restart_does_not_hasten_the_next_order() {
    let outside = Outside::start(3600);
    let wrong_secret = "d3Jvbmc=";
    for (acme, words) in [
        (BY_UPDATE, "it refuses the key: it has another secret"),
        (BY_COMMAND, "the command failed"),
        (&BY_LISTENER.replace("dns.home", "nowhere.home"), "nowhere.home.tld"),
    ] {
        let running = outside.resolver(tempfile::tempdir().unwrap(), wrong_secret, acme);
        eventually(|| finding(&running).contains("The last order failed"));
        assert!(finding(&running).contains(words), "{}", finding(&running));
        running.server.stop();
        let account = running.folder.path().join("state/acme/account.state");
        let before = fs::read(&account).unwrap();
        let running = outside.resolver(running.folder, wrong_secret, acme);
        eventually(|| finding(&running).contains(words));
        running.server.stop();
        assert_eq!(fs::read(&account).unwrap(), before);
    }
}
