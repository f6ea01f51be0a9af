//! UDP, TCP and the admin port.

use std::io::{Read, Write};
use std::net::{TcpStream, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use hickory_proto::op::{Message as TheirMessage, ResponseCode};
use pqdns_server::{Server, StartError};
use pqdns_testkit::{Internet, question, signed};
use pqdns_wire::{Flags, Message};

const PATIENCE: Option<Duration> = Some(Duration::from_secs(30));

fn start(internet: &Arc<Internet>, server: &str, dns: &str) -> Result<Server, StartError> {
    let config = format!("{server}\nlisten = {{ dns = [{dns:?}], admin = '127.0.0.1:0' }}");
    crate::start_in(tempfile::tempdir().unwrap().path(), internet, &config)
}

fn send(server: &Server, asked: &str) -> UdpSocket {
    let address = server.address("dns").unwrap();
    let socket = UdpSocket::bind((address.ip(), 0)).unwrap();
    socket.set_read_timeout(PATIENCE).unwrap();
    socket.send_to(&Message::query(question(asked), Flags::RD, None).to_bytes(), address).unwrap();
    socket
}

fn receive(socket: &UdpSocket) -> TheirMessage {
    let mut buffer = [0; 2048];
    let len = socket.recv(&mut buffer).unwrap();
    TheirMessage::from_vec(&buffer[..len]).unwrap()
}

/// Sends `request` on a new connection and returns all that comes back.
pub(crate) fn converse(server: &Server, listener: &str, request: &[u8]) -> Vec<u8> {
    let mut stream = TcpStream::connect(server.address(listener).unwrap()).unwrap();
    stream.set_read_timeout(PATIENCE).unwrap();
    stream.write_all(request).unwrap();
    if listener == "dns" {
        stream.shutdown(std::net::Shutdown::Write).unwrap();
    }
    let mut reply = Vec::new();
    stream.read_to_end(&mut reply).unwrap();
    reply
}

fn over_tcp(server: &Server, asked: &str) -> TheirMessage {
    let query = Message::query(question(asked), Flags::RD, None).to_bytes();
    TheirMessage::from_vec(
        &converse(server, "dns", &[&[0, query.len() as u8], &query[..]].concat())[2..],
    )
    .unwrap()
}

#[test]
fn one_name_asked_from_64_ports_of_four_workers_causes_one_upstream_query() {
    let internet = Internet::new([signed("a.tld", 3, "")]);
    internet.set_latency(3, Duration::from_millis(50));
    let server = start(&internet, "", "127.0.0.1:0").unwrap();
    let sockets: Vec<_> = (0..64).map(|_| send(&server, "www.a.tld")).collect();
    for socket in &sockets {
        assert_eq!(receive(socket).answers[0].data.to_string(), "10.0.0.1");
    }
    assert_eq!(internet.take_sent().iter().filter(|sent| sent.asks("www.a.tld")).count(), 1);
}

#[test]
fn a_large_answer_is_truncated_over_udp_and_whole_over_tcp_in_both_families() {
    let internet = Internet::new([signed("a.tld", 3, &format!("big TXT {}", "x ".repeat(400)))]);
    for address in
        ["127.0.0.1:0", "[::1]:0"].into_iter().filter(|address| UdpSocket::bind(address).is_ok())
    {
        let server = start(&internet, "", address).unwrap();
        let datagram = receive(&send(&server, "big.a.tld TXT"));
        assert!(datagram.metadata.truncation && datagram.answers.is_empty());
        assert_eq!(over_tcp(&server, "big.a.tld TXT").answers.len(), 1);
    }
}

#[test]
fn a_client_outside_the_allow_list_is_refused_and_causes_no_work() {
    let internet = Internet::new([]);
    let server = start(&internet, "server.allow = ['10.0.0.0/8']", "127.0.0.1:0").unwrap();
    for reply in [receive(&send(&server, "www.tld")), over_tcp(&server, "www.tld")] {
        assert_eq!(reply.metadata.response_code, ResponseCode::Refused);
    }
    assert!(internet.take_sent().is_empty());
}

#[test]
fn a_busy_port_says_what_to_do() {
    let internet = Internet::new([]);
    let first = start(&internet, "", "127.0.0.1:0").unwrap();
    let address = first.address("dns").unwrap().to_string();
    let error = start(&internet, "", &address).err().unwrap().to_string();
    assert!(error.contains(&address) && error.contains("choose another port"), "{error}");
}

#[test]
fn a_stop_lets_a_waiting_query_finish() {
    let internet = Internet::new([]);
    let server = start(&internet, "", "127.0.0.1:0").unwrap();
    let socket = send(&server, "www.tld");
    while internet.take_sent().is_empty() {
        std::thread::yield_now();
    }
    server.stop();
    assert_eq!(receive(&socket).answers.len(), 1);
}

#[test]
fn the_admin_port_shows_health_and_metrics() {
    let server = start(&Internet::new([]), "", "127.0.0.1:0").unwrap();
    receive(&send(&server, "www.tld"));
    over_tcp(&server, "www.tld");
    for (request, expected) in [
        ("GET /healthz", "200 OK"),
        ("GET /readyz", "200 OK"),
        ("GET /other", "404 Not Found"),
        ("POST /metrics", "405 Method Not Allowed"),
        ("GET /metrics", r#"pqdns_queries_total{rcode="NOERROR",transport="udp"} 1"#),
        ("GET /metrics", r#"pqdns_query_duration_seconds_count{source="cache",transport="tcp"} 1"#),
        (
            "GET /metrics",
            r#"pqdns_dnssec_verifications_total{algorithm="ed25519",result="valid"} 4"#,
        ),
    ] {
        let page = String::from_utf8(converse(
            &server,
            "admin",
            format!("{request} HTTP/1.1\r\nHost: localhost\r\n\r\n").as_bytes(),
        ))
        .unwrap();
        assert!(page.contains(expected), "{request}: {page}");
    }
}

#[test]
fn no_datagram_is_lost_once_the_tcp_port_is_open() {
    let internet = Internet::new([]);
    // No other test uses this address, so its port stays free between the rounds.
    let host = if cfg!(target_os = "linux") { "127.0.0.44:0" } else { "127.0.0.1:0" };
    let address = start(&internet, "", host).unwrap().address("dns").unwrap();
    for _ in 0..20 {
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        socket.set_read_timeout(PATIENCE).unwrap();
        std::thread::scope(|scope| {
            let server = scope.spawn(|| start(&internet, "", &address.to_string()).unwrap());
            while TcpStream::connect(address).is_err() && !server.is_finished() {}
            socket
                .send_to(
                    &Message::query(question("localhost"), Flags::RD, None).to_bytes(),
                    address,
                )
                .unwrap();
            assert_eq!(receive(&socket).answers.len(), 1);
            drop(server.join());
        });
    }
}
