//! Large answers over real sockets: from a name server through the shim, and between two pqdnsd.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use pqdns_crypto::Algorithm;
use pqdns_fragment::Method;
use pqdns_server::{Server, Shim, ShimSettings};
use pqdns_testkit::{Internet, ROOT, TLD, host, key, signed};
use pqdns_tls::PostQuantum::Prefer;
use pqdns_transport::{Fetcher, Peers, Transport, bind_udp_and_tcp, client};
use pqdns_wire::{Edns, Flags, Message, Rcode};
use pqdns_zone::{ZoneKey, ZoneSpec};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream, UdpSocket};

use crate::{PATIENCE, Running, ask, configure, framed, query};

const METHODS: [Method; 2] = [Method::Qbf, Method::Arrf];
const LEAVES: u8 = 3;

/// SLH-DSA-128s and its older form are left out: they sign too slowly, and differ only in size.
fn algorithms() -> impl Iterator<Item = &'static str> {
    let is_quick =
        |algorithm: &&Algorithm| algorithm.oid().is_some() && !algorithm.name().ends_with("128s");
    Algorithm::all().filter(is_quick).map(Algorithm::name)
}

/// A zone for each algorithm, and one with a classical key and two post-quantum ones.
static INTERNET: LazyLock<Arc<Internet>> = LazyLock::new(|| {
    let zone = |label: &str, keys| ZoneSpec { keys, ..signed(&format!("{label}.tld"), LEAVES, "") };
    let several = zone("several", ["ecdsa-p256", "ml-dsa-44", "ml-dsa-44"].map(key).into());
    let sidn = zone(
        "sidn",
        vec![ZoneKey::generate_as(Algorithm::by_name("falcon-512").unwrap(), 251).unwrap()],
    );
    Internet::new(algorithms().map(|name| zone(name, vec![key(name)])).chain([several, sidn]))
});

fn any_port() -> SocketAddr {
    ([127, 0, 0, 1], 0).into()
}

fn name_server(number: u8) -> SocketAddr {
    let (address, work) = INTERNET.tree().serve(host(number), any_port()).unwrap();
    tokio::spawn(work);
    address
}

fn shim(server: SocketAddr, peers: Peers) -> Shim {
    Shim::start(&ShimSettings { listen: vec![any_port()], server, peers, threads: 2 }).unwrap()
}

/// Relays to `server`, passing each datagram through `link`. Also counts TCP connections.
fn relay(
    server: SocketAddr,
    link: impl FnMut(&mut Vec<u8>) -> bool + Send + 'static,
) -> (SocketAddr, Arc<AtomicUsize>) {
    let (address, (mut udp, mut tcp)) = bind_udp_and_tcp(any_port(), 1, 1).unwrap();
    let front = Arc::new(UdpSocket::from_std(udp.remove(0)).unwrap());
    let listener = TcpListener::from_std(tcp.remove(0)).unwrap();
    let link = Arc::new(parking_lot::Mutex::new(link));
    let connections = Arc::<AtomicUsize>::default();
    tokio::spawn(async move {
        let mut backs = HashMap::new();
        loop {
            let mut request = Vec::with_capacity(2048);
            let (_, client) = front.recv_buf_from(&mut request).await.unwrap();
            if let Entry::Vacant(slot) = backs.entry(client) {
                let back = Arc::new(UdpSocket::bind(any_port()).await.unwrap());
                slot.insert(back.clone());
                let front = front.clone();
                let link = link.clone();
                let mut reply = Vec::with_capacity(4096);
                tokio::spawn(async move {
                    while back.recv_buf(&mut reply).await.is_ok() {
                        assert!(reply.len() <= 1232);
                        if link.lock()(&mut reply) {
                            front.send_to(&reply, client).await.unwrap();
                        }
                        reply.clear();
                    }
                });
            }
            if link.lock()(&mut request) {
                backs[&client].send_to(&request, server).await.unwrap();
            }
        }
    });
    let count = connections.clone();
    tokio::spawn(async move {
        while let Ok((mut near, _)) = listener.accept().await {
            count.fetch_add(1, Relaxed);
            let mut far = TcpStream::connect(server).await.unwrap();
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut near, &mut far).await });
        }
    });
    (address, connections)
}

/// A recursive resolver that finds the leaf zones' server at `leaves`.
fn resolver(leaves: SocketAddr, config: &str) -> Running {
    let folder = tempfile::tempdir().unwrap();
    let listen = "listen.dns = ['127.0.0.1:0']\nlisten.admin = '127.0.0.1:0'\n";
    let config = configure(folder.path(), &INTERNET, &format!("{listen}{config}"));
    let sockets = HashMap::from([
        (host(ROOT), name_server(ROOT)),
        (host(TLD), name_server(TLD)),
        (host(LEAVES), leaves),
    ]);
    let server = Server::start_on_sockets(config, INTERNET.clone(), move |server| {
        sockets.get(&server).copied()
    });
    Running { server: server.unwrap(), folder }
}

fn peer(method: Method) -> String {
    format!("fragments.{} = ['127.0.0.1']\n", method.name())
}

/// Asks over TCP for an address and a denial in each zone.
async fn assert_secure(running: &Running, zones: impl IntoIterator<Item = &str>) {
    let address = running.url(Transport::Tcp).parse().unwrap();
    let policy = pqdns_tls::Policy::new(Prefer, None, None).unwrap();
    let remote = pqdns_transport::Remote::new(address, &policy, None, None).unwrap();
    for zone in zones {
        for (label, rcode) in [("www", Rcode::NOERROR), ("other", Rcode::NXDOMAIN)] {
            let reply = ask(&remote, &format!("{label}.{zone}.tld")).await.unwrap();
            assert!(reply.flags.has(Flags::AD) && reply.rcode == rcode, "{reply:?}");
        }
    }
}

fn counted(running: &Running, method: &str, result: &str) -> f64 {
    running
        .metric("pqdns_large_answers_total", &[format!(r#"method="{method}",result="{result}""#)])
}

#[tokio::test]
async fn every_algorithm_validates_through_the_shim_with_loss_and_without_tcp() {
    for method in METHODS {
        let shim = shim(name_server(LEAVES), Peers::everyone(method));
        let mut rng = StdRng::seed_from_u64(1);
        let (address, connections) = relay(shim.addresses()[0], move |_| rng.random_ratio(95, 100));
        let running =
            resolver(address, &(peer(method) + "dnssec.numbering.tld.251 = 'falcon-512'"));
        assert_secure(&running, algorithms().chain(["several", "sidn"])).await;
        assert_eq!(connections.load(Relaxed), 0);
        assert!(counted(&running, method.name(), "ok") >= 20.0);
    }
}

#[tokio::test]
async fn a_resolver_that_knows_neither_method_goes_through_the_shim_on_one_connection() {
    for peers in [Peers::everyone(Method::Qbf), Peers::default()] {
        let shim = shim(name_server(LEAVES), peers);
        let (address, connections) = relay(shim.addresses()[0], |_| true);
        let running = resolver(address, "");
        assert_secure(&running, ["ml-dsa-44", "several"]).await;
        assert_eq!((connections.load(Relaxed), counted(&running, "tcp", "ok")), (1, 6.0));
    }
}

#[tokio::test]
async fn a_peer_whose_fragments_are_wrong_or_lost_is_asked_over_tcp_from_then_on() {
    for (method, result) in
        METHODS.into_iter().flat_map(|method| [(method, "inconsistent"), (method, "lost")])
    {
        let shim = shim(name_server(LEAVES), Peers::everyone(method));
        let (address, _) = relay(shim.addresses()[0], move |datagram| {
            let is_later =
                Flags::of(datagram).has(Flags::QR) && (datagram[5] == 0 || datagram[13] == b'?');
            datagram.truncate(if is_later { 100 } else { usize::MAX });
            !is_later || result != "lost"
        });
        let running = resolver(address, &peer(method));
        assert_secure(&running, ["ml-dsa-44", "several"]).await;
        // The first answer and the keys are asked for together.
        assert!((1.0..=2.0).contains(&counted(&running, method.name(), result)));
        assert!(counted(&running, method.name(), "avoided") >= 4.0);
    }
}

#[tokio::test]
async fn an_ordinary_server_that_is_listed_as_a_peer_still_resolves() {
    for method in METHODS {
        assert_secure(&resolver(name_server(LEAVES), &peer(method)), ["ml-dsa-44"]).await;
    }
}

#[tokio::test]
async fn one_pqdnsd_forwards_to_another_in_every_mode() {
    for (method, &(mode, _)) in
        METHODS.into_iter().flat_map(|method| method.modes().iter().map(move |mode| (method, mode)))
    {
        let upstream = Running::on(&INTERNET, &peer(method));
        let config = format!(
            "{}fragments.{}_mode = '{mode}'\n[[forward]]\nupstreams = ['{}']",
            peer(method),
            method.name(),
            upstream.url(Transport::Udp)
        );
        let running = Running::on(&INTERNET, &config);
        assert_secure(&running, ["several"]).await;
        assert_eq!(upstream.metric("pqdns_queries_total", &["\"tcp\"".into()]), 0.0);
        assert!(
            counted(&running, method.name(), "ok") >= 3.0
                && counted(&upstream, method.name(), "served") >= 3.0
        );
    }
}

#[tokio::test]
async fn the_shim_refuses_transfers_and_reports_a_server_that_is_down() {
    let holder = UdpSocket::bind(any_port()).await.unwrap();
    holder.connect(holder.local_addr().unwrap()).await.unwrap();
    let shim = shim(holder.local_addr().unwrap(), Peers::default());
    for (question, rcode) in
        [("tld AXFR", Rcode::REFUSED), ("tld IXFR", Rcode::REFUSED), ("tld", Rcode::SERVFAIL)]
    {
        let reply = client::over_udp(shim.addresses()[0], query(question)).await.unwrap();
        let reply = Message::parse(&reply).unwrap();
        assert_eq!((reply.rcode, reply.edns.unwrap().errors.len()), (rcode, 1));
    }
}

#[tokio::test]
async fn the_shim_asks_for_no_recursion_and_sends_a_dropped_query_to_tcp() {
    let server = UdpSocket::bind(any_port()).await.unwrap();
    let shim = shim(server.local_addr().unwrap(), Peers::default());
    let reply = client::over_udp(shim.addresses()[0], query("tld")).await.unwrap();
    assert!(Flags::of(&reply).has(Flags::TC | Flags::RD));
    let mut relayed = [0; 512];
    server.recv(&mut relayed).await.unwrap();
    assert!(!Flags::of(&relayed).has(Flags::RD));
}

#[tokio::test]
async fn a_server_that_answers_once_on_each_connection_answers_every_query() {
    let listener = TcpListener::bind(any_port()).await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            let mut bytes = vec![0; stream.read_u16().await.unwrap().into()];
            stream.read_exact(&mut bytes).await.unwrap();
            let reply = Message {
                edns: Some(Edns::new(true)),
                ..Message::parse(&bytes).unwrap().reply(Rcode::NOERROR)
            };
            stream.write_all(&framed(&reply.to_bytes())).await.unwrap();
        }
    });
    let fetcher = Fetcher::default();
    let query = query("www.tld");
    let replies =
        futures_util::future::join_all((0..8).map(|_| fetcher.over_tcp(address, &query, PATIENCE)))
            .await;
    assert!(replies.iter().all(Result::is_ok), "{replies:?}");
}
