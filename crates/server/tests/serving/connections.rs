//! Upstreams whose connections end or go silent, or that are silent on UDP.
#![cfg(target_os = "linux")]

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::thread;

use futures_util::future::join_all;
use pqdns_testkit::{Internet, records};
use pqdns_tls::PostQuantum::Prefer;
use pqdns_transport::{Transport, bind_udp_and_tcp};
use pqdns_wire::{Flags, Message, Rcode};

use crate::lan::{internet, seen, start};
use crate::{Running, ask, framed};

/// Gives 10.0.0.1 for every name, and closes each connection after `limit` replies.
fn serve_tcp(listener: TcpListener, limit: usize) {
    listener.set_nonblocking(false).unwrap();
    let converse = move |mut stream: TcpStream| {
        for _ in 0..limit {
            let mut len = [0; 2];
            stream.read_exact(&mut len).ok()?;
            let mut bytes = vec![0; u16::from_be_bytes(len).into()];
            stream.read_exact(&mut bytes).ok()?;
            let query = Message::parse(&bytes).unwrap();
            let answer = records(&format!("{} A 10.0.0.1", query.question.as_ref()?.name));
            let reply =
                Message { flags: Flags::QR | Flags::RA, answer, ..query.reply(Rcode::NOERROR) };
            stream.write_all(&framed(&reply.to_bytes())).ok()?;
        }
        Some(())
    };
    thread::spawn(move || {
        listener
            .incoming()
            .flatten()
            .for_each(|stream| drop(thread::spawn(move || converse(stream))))
    });
}

#[tokio::test]
async fn an_upstream_that_closes_after_so_many_queries_answers_them_all_and_is_not_down() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let config = format!(
        "[[forward]]\ninsecure = true\nupstreams = ['tcp://{}']",
        listener.local_addr().unwrap()
    );
    serve_tcp(listener, 10);
    let running = Running::new(&config);
    let client = running.remote(Transport::Tcp, Prefer, &[]);
    let ask_one = async |number| ask(&client, &format!("n{number}.example")).await.unwrap();
    let replies = join_all((0..100).map(ask_one)).await;
    assert!(replies.iter().all(|reply| reply.answer.len() == 1));
    assert_eq!(running.metric_if_any("pqdns_upstream_queries_total", &["no_reply".into()]), None);
}

#[test]
fn an_upstream_or_a_fragment_peer_that_is_silent_on_udp_is_asked_over_tcp() {
    for fragments in ["", "fragments.qbf = ['127.0.0.1']", "fragments.arrf = ['127.0.0.1']"] {
        let (address, (_silent, mut tcp)) =
            bind_udp_and_tcp("127.0.0.1:0".parse().unwrap(), 1, 1).unwrap();
        serve_tcp(tcp.remove(0), usize::MAX);
        let config =
            format!("{fragments}\n[[forward]]\ninsecure = true\nupstreams = ['{address}']");
        assert_eq!(seen(&start(&internet(), &[], &config), "www.example"), "10.0.0.1");
    }
}

/// Relays connections to `server`. Those from before the count is raised go silent, as behind a
/// NAT.
fn forgetful_relay(server: SocketAddr) -> (SocketAddr, Arc<AtomicU32>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let forgettings = Arc::new(AtomicU32::new(0));
    let count = forgettings.clone();
    thread::spawn(move || {
        for near in listener.incoming().flatten() {
            let far = TcpStream::connect(server).unwrap();
            let born = count.load(Relaxed);
            for (mut from, mut to) in
                [(near.try_clone().unwrap(), far.try_clone().unwrap()), (far, near)]
            {
                let count = count.clone();
                thread::spawn(move || {
                    let mut buffer = [0; 4096];
                    while let Ok(len @ 1..) = from.read(&mut buffer) {
                        if count.load(Relaxed) == born && to.write_all(&buffer[..len]).is_err() {
                            return;
                        }
                    }
                });
            }
        }
    });
    (address, forgettings)
}

#[tokio::test]
async fn a_connection_that_a_nat_has_forgotten_sends_no_name_to_a_plain_upstream() {
    let internet: Arc<Internet> = internet();
    let upstream = Running::on(&internet, "");
    let (relay, forgettings) = forgetful_relay(upstream.socket(Transport::Dot));
    let upstreams = [format!("tls://{relay}"), upstream.url(Transport::Udp)];
    let config =
        format!("[[forward]]\nupstreams = {upstreams:?}\nca = '{}'", upstream.ca(true).display());
    let running = Running::on(&internet, &config);
    let client = running.remote(Transport::Tcp, Prefer, &[]);
    let ask_one = async |number| ask(&client, &format!("n{number}.a.tld")).await.unwrap();
    ask_one(0).await;
    forgettings.fetch_add(1, Relaxed);
    assert!(join_all((1..10).map(ask_one)).await.iter().all(|reply| reply.answer.len() == 1));
    assert_eq!(upstream.metric("pqdns_queries_total", &["udp".into()]), 0.0);
}
