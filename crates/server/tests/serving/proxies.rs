//! PROXY headers and forwarded-for headers, from proxies that are listed and from others.
#![cfg(target_os = "linux")]

use std::sync::Arc;
use std::time::Duration;

use data_encoding::BASE64URL_NOPAD;
use pqdns_tls::PostQuantum::Prefer;
use pqdns_transport::Transport;
use pqdns_wire::{Message, Rcode};
use rustls::crypto::aws_lc_rs::kx_group::X25519;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpStream, UdpSocket};

use crate::doh::http1;
use crate::lan::eventually;
use crate::{PATIENCE, Running, ask, framed, query, quic};

const ALLOWED: [u8; 4] = [10, 1, 0, 1];
const CHILD: [u8; 4] = [10, 2, 0, 1];
const STRANGER: [u8; 4] = [198, 51, 100, 1];

/// The proxy itself, on loopback, may not ask.
const CLIENTS: &str = "server.allow = ['10.0.0.0/8']\nblock.group = [{ clients = ['10.2.0.0/16'], deny = ['www.tld'] }]";

/// With one optional field.
pub(crate) fn header(client: [u8; 4]) -> Vec<u8> {
    [&b"\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x10"[..], &client, b"\x7f\0\0\x01\x30\x39\0\x35\x04\0\x01\0"]
        .concat()
}

pub(crate) async fn over_udp(
    running: &Running,
    header: &[u8],
    patience: Duration,
) -> Option<Rcode> {
    let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
    let mut buffer = [0; 512];
    socket
        .send_to(&[header, &query("www.tld")].concat(), running.socket(Transport::Udp))
        .await
        .unwrap();
    let len = tokio::time::timeout(patience, socket.recv(&mut buffer)).await.ok()?.unwrap();
    Some(Message::parse(&buffer[..len]).unwrap().rcode)
}

async fn exchange(mut stream: impl AsyncRead + AsyncWrite + Unpin) -> Option<Rcode> {
    stream.write_all(&framed(&query("www.tld"))).await.ok()?;
    let mut reply = vec![0; stream.read_u16().await.ok()?.into()];
    stream.read_exact(&mut reply).await.ok()?;
    Some(Message::parse(&reply).unwrap().rcode)
}

async fn over_stream(running: &Running, transport: Transport, header: &[u8]) -> Option<Rcode> {
    let mut stream = TcpStream::connect(running.socket(transport)).await.unwrap();
    stream.set_nodelay(true).unwrap();
    for byte in header {
        stream.write_all(&[*byte]).await.ok()?;
    }
    if transport == Transport::Tcp {
        return exchange(stream).await;
    }
    let connector = tokio_rustls::TlsConnector::from(Arc::new(running.client("dot", &[X25519])));
    exchange(connector.connect("localhost".try_into().unwrap(), stream).await.ok()?).await
}

#[tokio::test]
async fn the_client_in_a_proxy_header_is_the_one_that_is_allowed_and_grouped() {
    let running = Running::new(&format!("{CLIENTS}\nproxy.protocol = ['127.0.0.1']"));
    let health_check = b"\r\n\r\n\0\r\nQUIT\n\x20\x11\0\0".to_vec();
    for (header, expected) in [
        (header(ALLOWED), Rcode::NOERROR),
        (header(CHILD), Rcode::NXDOMAIN),
        (header(STRANGER), Rcode::REFUSED),
        (health_check, Rcode::REFUSED),
    ] {
        assert_eq!(over_udp(&running, &header, PATIENCE).await, Some(expected));
        assert_eq!(over_stream(&running, Transport::Tcp, &header).await, Some(expected));
        let over_tls = Some(expected).filter(|&rcode| rcode != Rcode::REFUSED);
        assert_eq!(over_stream(&running, Transport::Dot, &header).await, over_tls);
    }
}

#[tokio::test]
async fn a_listed_proxy_gets_nothing_without_a_header_on_any_transport() {
    let running = Running::new("proxy.protocol = ['127.0.0.0/8']");
    for header in [&b""[..], b"PROXY TCP4 10.1.0.1 127.0.0.1 1 53\r\n"] {
        assert_eq!(over_udp(&running, header, Duration::from_millis(100)).await, None);
        assert_eq!(over_stream(&running, Transport::Tcp, header).await, None);
    }
    eventually(|| running.metric("pqdns_shed_total", &["proxy_header".into()]) == 4.0);
    for transport in crate::ENCRYPTED {
        assert!(ask(&running.remote(transport, Prefer, &[]), "www.tld").await.is_err());
    }
}

#[tokio::test]
async fn nobody_else_can_speak_for_a_client() {
    let running = Running::new(&format!("{CLIENTS}\nproxy.protocol = ['192.0.2.1']"));
    assert_eq!(over_udp(&running, &header(ALLOWED), Duration::from_millis(100)).await, None);
    assert_eq!(over_stream(&running, Transport::Dot, &header(ALLOWED)).await, None);
    assert_eq!(over_udp(&running, b"", PATIENCE).await, Some(Rcode::REFUSED));

    let running = Running::new(
        "block.group = [{ clients = ['127.0.0.1'], deny = ['www.tld'] }]\nproxy.forwarded_for = ['192.0.2.1']",
    );
    assert_eq!(over_https(&running, "X-Forwarded-For: 10.1.0.1\r\n").await, Some(Rcode::NXDOMAIN));
}

async fn over_https(running: &Running, headers: &str) -> Option<Rcode> {
    let line = format!("GET /dns-query?dns={}", BASE64URL_NOPAD.encode(&query("www.tld")));
    let (head, body) = http1(running, &line, headers, b"").await;
    head.starts_with("http/1.1 200").then(|| Message::parse(&body).unwrap().rcode)
}

#[tokio::test]
async fn a_listed_proxy_names_the_client_of_each_request() {
    let running = Running::new(&format!("{CLIENTS}\nproxy.forwarded_for = ['127.0.0.1']"));
    for (headers, expected) in [
        ("X-Forwarded-For: 10.1.0.1\r\n", Some(Rcode::NOERROR)),
        ("X-Forwarded-For: 10.1.0.1, 10.2.0.1\r\n", Some(Rcode::NXDOMAIN)),
        ("X-Forwarded-For: 10.1.0.1\r\nX-Forwarded-For: 198.51.100.1\r\n", Some(Rcode::REFUSED)),
        ("Forwarded: for=10.1.0.1\r\n", Some(Rcode::REFUSED)),
        ("X-Forwarded-For: 10.1.0.1, unknown\r\n", None),
    ] {
        assert_eq!(over_https(&running, headers).await, expected, "{headers}");
    }
}

#[tokio::test]
async fn it_does_so_over_http3_too() {
    let running = Running::new(&format!(
        "{CLIENTS}\nproxy = {{ forwarded_for = ['127.0.0.1'], header = 'Forwarded' }}"
    ));
    let connection =
        quic::connect(&quic::client(&running, Transport::Doh3), &running, Transport::Doh3).await;
    let (_driver, mut sender) =
        h3::client::new(h3_quinn::Connection::new(connection)).await.unwrap();
    for (client, expected) in
        [("for=10.1.0.1", Rcode::NOERROR), ("for=198.51.100.1", Rcode::REFUSED)]
    {
        let url = format!(
            "https://localhost/dns-query?dns={}",
            BASE64URL_NOPAD.encode(&query("www.tld"))
        );
        let request = hyper::Request::get(url).header("forwarded", client).body(()).unwrap();
        let mut stream = sender.send_request(request).await.unwrap();
        stream.recv_response().await.unwrap();
        let body = stream.recv_data().await.unwrap().unwrap();
        assert_eq!(Message::parse(bytes::Buf::chunk(&body)).unwrap().rcode, expected);
    }
}
