//! Encryption to name servers on real sockets, with `pqdns shim` before them.

use std::fs;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use pqdns_host::Workers;
use pqdns_server::Server;
use pqdns_shim::{Bound, Settings, Shim};
use pqdns_testkit::{Internet, ROOT, TLD, host, key, question, signed};
use pqdns_tls::{ClientTls, Description, Files, Issued, Policy, PostQuantum::Prefer};
use pqdns_transport::{Session, Transport};
use pqdns_wire::{Edns, Flags, Message};
use pqdns_zone::ZoneSpec;
use tempfile::TempDir;

use crate::admin::{api, http};
use crate::lan::{eventually, seen};
use crate::{Running, ask, configure};

const SERVERS: [u8; 3] = [ROOT, TLD, 3];
const SECURE: &str = "AD 10.0.0.1";

fn any_port() -> SocketAddr {
    ([127, 0, 0, 1], 0).into()
}

/// Each server has a shim with `transport`, under an ML-DSA certificate for ns.example.
struct Tree {
    internet: Arc<Internet>,
    transport: Transport,
    plain: Vec<SocketAddr>,
    shims: Vec<Shim>,
    certificate: Files,
    _servers: Workers,
    _folder: TempDir,
}

impl Tree {
    fn start(transport: Transport) -> Self {
        let leaf = ZoneSpec { keys: vec![key("ml-dsa-44")], ..signed("a.tld", 3, "* A 10.0.0.1") };
        let internet = Internet::new([leaf]);
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("ns.pem");
        let certificate = Files { certificate: path.clone(), key: path };
        let issued =
            Issued::self_signed("ml-dsa-44".parse().unwrap(), &["ns.example".parse().unwrap()]);
        issued.unwrap().write(&certificate).unwrap();
        let mut servers = Workers::default();
        let serve = |server| {
            let (address, work) = internet.tree().serve(host(server), any_port()).unwrap();
            servers.spawn("name-server".into(), vec![Box::pin(work)]).unwrap();
            address
        };
        let plain: Vec<_> = SERVERS.map(serve).into();
        let shim = |&server| {
            let mut settings = Settings::new(server);
            let listeners =
                if transport == Transport::Dot { &mut settings.dot } else { &mut settings.doq };
            listeners.push(any_port());
            settings.metrics = Some(any_port());
            settings.certificates.push(certificate.clone());
            Bound::new(settings).unwrap().start().unwrap()
        };
        let shims = plain.iter().map(shim).collect();
        Self { internet, transport, plain, shims, certificate, _servers: servers, _folder: folder }
    }

    fn resolver(&self, folder: TempDir, config: &str) -> Running {
        let plain = self.plain.clone();
        let encrypted: Vec<_> = self.shims.iter().map(|shim| shim.addresses()[0].1).collect();
        let locate = move |address, port| {
            let place = SERVERS.iter().position(|&server| host(server) == address)?;
            Some(if port == 53 { plain[place] } else { encrypted[place] })
        };
        let listeners =
            "listen = { dns = ['127.0.0.1:0'], doq = ['127.0.0.1:0'], admin = '127.0.0.1:0' }";
        let config = configure(folder.path(), &self.internet, &format!("{listeners}\n{config}"));
        Running {
            server: Server::start_on_ports(config, self.internet.clone(), locate).unwrap(),
            folder,
        }
    }

    fn pin(&self) -> String {
        Description::read(&self.certificate.certificate).unwrap()[0].pin().to_string()
    }

    fn file(&self) -> &Path {
        &self.certificate.certificate
    }
}

fn sent(running: &Running, hop: &str) -> f64 {
    running.metric("pqdns_upstream_exposure_total", &[format!("hop=\"{hop}\"")])
}

#[tokio::test]
async fn after_a_restart_a_name_is_post_quantum_on_every_hop_and_every_report_says_so() {
    for transport in [Transport::Dot, Transport::Doq] {
        let tree = Tree::start(transport);
        let config = "cache.persist = false\nquery_log.file = 'log'";
        let first = tree.resolver(tempfile::tempdir().unwrap(), config);
        assert_eq!(seen(&first, "www.a.tld"), SECURE);
        let known = [format!("encryption=\"{}\"", tree.transport.label())];
        eventually(|| first.metric("pqdns_name_servers", &known) == 3.0);
        assert!(first.metric("pqdns_clear_zone_queries", &[r#"zone="a.tld.""#.into()]) > 0.0);
        first.server.stop();

        let running = tree.resolver(first.folder, config);
        ask(&running.remote(Transport::Doq, Prefer, &[]), "www.a.tld").await.unwrap();
        assert_eq!(seen(&running, "www.a.tld"), SECURE);
        assert!(sent(&running, "clear") == 0.0 && sent(&running, "post_quantum") >= 6.0);
        // In the clear, the large answer takes a second query.
        for (client_hop, queries) in [("clear", 2.0), ("post_quantum", 1.0)] {
            let labels =
                [format!("client_hop=\"{client_hop}\""), r#"server_hop="post_quantum""#.into()];
            assert_eq!(running.metric("pqdns_exposure_total", &labels), queries);
        }
        let label = format!("authoritative_{}", transport.label());
        assert_eq!(running.handshakes(&label, r#"group="X25519MLKEM768""#), 3.0);
        assert_eq!(running.handshakes(&label, r#"signature="mldsa44""#), 3.0);
        let log = || fs::read_to_string(running.folder.path().join("log")).unwrap();
        eventually(|| log().contains(r#""client_hop":"post_quantum","server_hop":"post_quantum""#));
        assert_eq!(api(&running, "POST /api/trace?name=www.a.tld")["server_hop"], "post_quantum");
        let (_, of_shim) = http(tree.shims[2].addresses()[1].1, "GET /metrics").unwrap();
        assert!(of_shim.contains(r#"pqdns_exposure_total{client_hop="post_quantum""#), "{of_shim}");
    }
}

#[tokio::test]
async fn a_demand_takes_only_a_server_that_proves_what_it_asks_for() {
    for transport in [Transport::Dot, Transport::Doq] {
        let tree = Tree::start(transport);
        let wrong_pin = format!("pins = ['{}=']", "A".repeat(43));
        let right_name = format!("names = ['other.example', 'ns.example']\nca = {:?}", tree.file());
        for (terms, expected) in [
            (format!("pins = ['{}']\npost_quantum = 'require'", tree.pin()), SECURE.into()),
            (right_name.clone(), SECURE.into()),
            (format!("{right_name}\n{wrong_pin}"), format!("its key has the pin {}", tree.pin())),
            (
                format!("names = ['other.example']\nca = {:?}", tree.file()),
                "not valid for name".into(),
            ),
        ] {
            let config = format!(
                "recursion.encryption = 'off'\n[[encrypted_zone]]\nzone = 'a.tld'\n{terms}"
            );
            let running = tree.resolver(tempfile::tempdir().unwrap(), &config);
            let outcome = seen(&running, "www.a.tld");
            assert!(outcome.contains(&expected), "{terms}: {outcome}");
            let in_the_clear = [r#"zone="a.tld.""#.into()];
            assert_eq!(running.metric_if_any("pqdns_clear_zone_queries", &in_the_clear), None);
        }
    }
}

#[tokio::test]
async fn a_session_with_the_shim_is_padded_and_resumed() {
    for transport in [Transport::Dot, Transport::Doq] {
        let tree = Tree::start(transport);
        let policy = Policy::new(Prefer, None, None).unwrap();
        let tls =
            ClientTls::new(&policy, None, transport.protocols()[0]).unwrap().keeping_one_ticket();
        let query = Message::query(question("www.a.tld"), Flags::NONE, Some(Edns::new(true)));
        for is_resumed in [false, true, true] {
            let session =
                Session::open(tree.shims[2].addresses()[0].1, transport, &tls).await.unwrap();
            // The ticket may follow the first reply.
            for _ in 0..2 {
                let reply = session.exchange(query.to_bytes()).await.unwrap();
                assert_eq!(
                    (reply.len() % 468, Message::parse(&reply).unwrap().answer.len()),
                    (0, 2)
                );
            }
            assert_eq!(session.handshake().resumed, is_resumed);
        }
    }
}

#[test]
fn the_names_of_zones_are_only_for_those_who_may_see_queries() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("token"), "0123456789abcdef").unwrap();
    let running = Running::within(folder, &Internet::new([]), "admin.token_file = 'token'");
    seen(&running, "www.tld");
    for (header, is_shown) in [("", false), ("Authorization: Bearer 0123456789abcdef\r\n", true)] {
        let request = format!("GET /metrics HTTP/1.0\r\n{header}\r\n");
        let page =
            String::from_utf8(crate::plain::converse(&running.server, "admin", request.as_bytes()));
        let page = page.unwrap();
        assert!(page.contains("pqdns_exposure_total"));
        assert_eq!(page.contains("zone=\"tld.\""), is_shown);
    }
}
