//! DoQ and what it shares with HTTP/3, seen by a plain quinn client.

use std::sync::Arc;

use pqdns_transport::Transport;
use pqdns_wire::Message;
use quinn::crypto::rustls::QuicClientConfig;
use quinn::{Connection, ConnectionError, Endpoint};
use rustls::crypto::aws_lc_rs::kx_group::{X25519, X25519MLKEM768};

use crate::handshakes::with_keepalive;
use crate::{Running, framed, query};

/// Its first key share is classical.
pub(crate) fn client(running: &Running, transport: Transport) -> Endpoint {
    let tls = running.client(transport.protocols()[0], &[X25519, X25519MLKEM768]);
    let mut endpoint = Endpoint::client("127.0.0.1:0".parse().unwrap()).unwrap();
    endpoint.set_default_client_config(quinn::ClientConfig::new(Arc::new(
        QuicClientConfig::try_from(tls).unwrap(),
    )));
    endpoint
}

pub(crate) async fn connect(
    endpoint: &Endpoint,
    running: &Running,
    transport: Transport,
) -> Connection {
    endpoint.connect(running.socket(transport), "localhost").unwrap().await.unwrap()
}

pub(crate) async fn exchange(connection: &Connection, name: &str) -> Vec<u8> {
    let (mut send, mut receive) = connection.open_bi().await.unwrap();
    send.write_all(&framed(&query(name))).await.unwrap();
    send.finish().unwrap();
    receive.read_to_end(usize::MAX).await.unwrap().split_off(2)
}

/// The code with which the server closes a connection on which `bytes` were sent.
pub(crate) async fn closing_code(running: &Running, bytes: &[u8], finish: bool) -> u64 {
    let connection = connect(&client(running, Transport::Doq), running, Transport::Doq).await;
    let (mut send, _receive) = connection.open_bi().await.unwrap();
    send.write_all(bytes).await.unwrap();
    finish.then(|| send.finish());
    let ConnectionError::ApplicationClosed(close) = connection.closed().await else {
        panic!("closed for another reason")
    };
    close.error_code.into()
}

#[tokio::test]
async fn a_classical_key_share_is_moved_to_the_post_quantum_group_and_the_session_resumes() {
    let running = Running::new("");
    for transport in [Transport::Doq, Transport::Doh3] {
        let endpoint = client(&running, transport);
        for _ in 0..3 {
            let connection = connect(&endpoint, &running, transport).await;
            // Either shows that the server has finished its handshake and sent its tickets.
            match transport {
                Transport::Doq => drop(exchange(&connection, "localhost").await),
                _ => drop(connection.accept_uni().await.unwrap()),
            }
        }
        let count = |resumed| {
            running.handshakes(
                transport.label(),
                &format!(r#"group="X25519MLKEM768",resumed="{resumed}""#),
            )
        };
        assert_eq!([count(false), count(true)], [1.0, 2.0], "{transport:?}");
    }
}

#[tokio::test]
async fn a_client_keeps_its_connection_when_its_port_changes() {
    let running = Running::new("");
    let endpoint = client(&running, Transport::Doq);
    let connection = connect(&endpoint, &running, Transport::Doq).await;
    for _ in 0..8 {
        let reply = exchange(&connection, "www.tld").await;
        assert_eq!((reply.len(), Message::parse(&reply).unwrap().answer.len()), (468, 1));
        endpoint.rebind(std::net::UdpSocket::bind("127.0.0.1:0").unwrap()).unwrap();
    }
    assert_eq!(running.handshakes("doq", ""), 1.0);
}

#[tokio::test]
async fn each_violation_closes_the_connection_with_a_protocol_error() {
    let running = Running::new("");
    let good = framed(&query("localhost"));
    for bytes in [
        [&good[..3], &[1], &good[4..]].concat(),
        good[..good.len() - 1].to_vec(),
        good.repeat(2),
        framed(&[0, 0, 0]),
        framed(&with_keepalive(query("localhost"))),
    ] {
        assert_eq!(closing_code(&running, &bytes, true).await, 2, "{bytes:02x?}");
    }
}

#[tokio::test]
async fn a_cancelled_query_leaves_the_connection_in_use() {
    let running = Running::new("");
    let connection = connect(&client(&running, Transport::Doq), &running, Transport::Doq).await;
    let (mut send, mut receive) = connection.open_bi().await.unwrap();
    send.write_all(&[0]).await.unwrap();
    send.reset(3_u32.into()).unwrap();
    assert_eq!(receive.received_reset().await, Ok(Some(3_u32.into())));
    assert_eq!(Message::parse(&exchange(&connection, "localhost").await).unwrap().answer.len(), 1);
}

#[tokio::test]
async fn a_stop_closes_each_connection() {
    for (transport, no_error) in [(Transport::Doq, 0_u32), (Transport::Doh3, 0x100)] {
        let running = Running::new("");
        let connection = connect(&client(&running, transport), &running, transport).await;
        while running.handshakes(transport.label(), "") == 0.0 {
            tokio::task::yield_now().await;
        }
        running.server.stop();
        let ConnectionError::ApplicationClosed(close) = connection.closed().await else {
            panic!("closed for another reason")
        };
        assert_eq!(close.error_code, no_error.into());
    }
}

#[tokio::test]
async fn an_endless_http3_frame_closes_the_connection() {
    let running = Running::new("");
    let endless = |kind| [kind, 0xc0, 0, 0, 1, 0, 0, 0, 0];
    for on_control_stream in [true, false] {
        let connection =
            connect(&client(&running, Transport::Doh3), &running, Transport::Doh3).await;
        let mut control = connection.open_uni().await.unwrap();
        control.write_all(&[0, 4, 0]).await.unwrap();
        let (mut request, _reply) = connection.open_bi().await.unwrap();
        let (stream, kind) =
            if on_control_stream { (&mut control, 0x21) } else { (&mut request, 1) };
        stream.write_all(&endless(kind)).await.unwrap();
        assert!(stream.write_all(&vec![0; 4 << 20]).await.is_err());
    }
}
