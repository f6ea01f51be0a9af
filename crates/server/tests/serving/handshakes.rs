//! What is negotiated, on every transport, and DoT.

use pqdns_testkit::Internet;
use pqdns_tls::PostQuantum::{Prefer, Require};
use pqdns_transport::Transport;
use pqdns_wire::{Flags, Message, pad_query};
use rustls::crypto::aws_lc_rs::kx_group::{SECP256R1, SECP384R1, X25519, X25519MLKEM768};
use rustls::crypto::aws_lc_rs::{cipher_suite, default_provider};
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::{HandshakeKind, NamedGroup, SignatureScheme};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::{ENCRYPTED, Running, ask, framed, query};

async fn read_reply(stream: &mut (impl AsyncRead + Unpin)) -> Vec<u8> {
    let mut reply = vec![0; stream.read_u16().await.unwrap().into()];
    stream.read_exact(&mut reply).await.unwrap();
    reply
}

async fn exchange(stream: &mut (impl AsyncRead + AsyncWrite + Unpin), request: &[u8]) -> Vec<u8> {
    stream.write_all(&framed(request)).await.unwrap();
    read_reply(stream).await
}

#[tokio::test]
async fn every_transport_is_post_quantum_by_default_in_key_exchange_and_signature() {
    let running = Running::new("");
    for transport in ENCRYPTED {
        let remote = running.remote(transport, Prefer, &[]);
        for _ in 0..3 {
            assert!(ask(&remote, "www.tld").await.unwrap().flags.has(Flags::AD));
        }
        let seen = remote.last_handshake().unwrap();
        assert_eq!((seen.group, seen.signature), ("X25519MLKEM768", "mldsa44"));
        assert!(seen.bytes[0] > 1_184 && seen.bytes[1] > 1_088 + 2_420);
        let labels = format!(
            r#"cipher="{}",group="X25519MLKEM768",resumed="false",signature="mldsa44""#,
            seen.cipher
        );
        assert_eq!(running.handshakes(transport.label(), &labels), 1.0, "{transport:?}");
        assert!(
            running.metric(
                "pqdns_tls_handshake_cpu_seconds_total",
                &[format!("\"{}\"", transport.label())]
            ) > 0.0
        );
    }
}

#[tokio::test]
async fn every_group_works_and_require_refuses_the_classical_ones() {
    let [prefer, require] =
        ["prefer", "require"].map(|policy| Running::new(&format!("tls.post_quantum = '{policy}'")));
    for group in pqdns_tls::names::groups() {
        for transport in ENCRYPTED {
            // A QUIC client with P-384 alone does not exist, since TLS 1.3 makes P-256 mandatory.
            if group.name != "secp384r1" || matches!(transport, Transport::Dot | Transport::Doh) {
                let remote = prefer.remote(transport, Prefer, &[group.name]);
                ask(&remote, "localhost").await.unwrap();
                assert_eq!(remote.last_handshake().unwrap().group, group.name);
            }
            let result = ask(&require.remote(transport, Prefer, &[group.name]), "localhost").await;
            assert_eq!(
                result.is_ok(),
                group.is_post_quantum(),
                "{} over {transport:?}",
                group.name
            );
        }
    }
}

#[tokio::test]
async fn a_client_that_requires_post_quantum_refuses_a_classical_server() {
    let running = Running::new("tls.groups = ['X25519']");
    for transport in ENCRYPTED {
        assert!(ask(&running.remote(transport, Prefer, &[]), "localhost").await.is_ok());
        assert!(ask(&running.remote(transport, Require, &[]), "localhost").await.is_err());
    }
}

#[tokio::test]
async fn a_hello_retry_request_works_on_every_transport() {
    // Our client's only key share is for X25519MLKEM768.
    let running = Running::new("tls.groups = ['SecP384r1MLKEM1024']");
    for transport in ENCRYPTED {
        let remote = running.remote(transport, Require, &[]);
        assert_eq!(ask(&remote, "www.tld").await.unwrap().answer.len(), 1);
        assert_eq!(remote.last_handshake().unwrap().group, "SecP384r1MLKEM1024");
        assert_eq!(running.handshakes(transport.label(), "SecP384r1MLKEM1024"), 1.0);
    }
}

#[tokio::test]
async fn a_client_is_asked_to_retry_for_a_post_quantum_group_and_for_no_other() {
    let running = Running::new("");
    for (transport, protocol) in [(Transport::Dot, "dot"), (Transport::Doh, "h2")] {
        for (groups, kind, group) in [
            (
                &[X25519, X25519MLKEM768][..],
                HandshakeKind::FullWithHelloRetryRequest,
                NamedGroup::X25519MLKEM768,
            ),
            (&[X25519, SECP256R1, SECP384R1], HandshakeKind::Full, NamedGroup::X25519),
        ] {
            let stream =
                running.connect(transport, &running.client(protocol, groups)).await.unwrap();
            let state = stream.get_ref().1;
            assert_eq!(
                (state.handshake_kind(), state.negotiated_key_exchange_group().unwrap().name()),
                (Some(kind), group)
            );
        }
    }
}

#[tokio::test]
async fn a_session_resumes_at_any_worker() {
    let running = Running::new("");
    for (transport, request) in [
        (Transport::Dot, framed(&query("localhost"))),
        (Transport::Doh, b"GET / HTTP/1.1\r\n\r\n".to_vec()),
    ] {
        let client = running.client("", &[X25519]);
        for _ in 0..16 {
            let mut stream = running.connect(transport, &client).await.unwrap();
            stream.write_all(&request).await.unwrap();
            stream.read_u8().await.unwrap();
        }
        assert_eq!(
            running.handshakes(transport.label(), r#"resumed="true",signature="none""#),
            15.0
        );
    }
}

#[tokio::test]
async fn a_classical_session_is_not_resumed_once_post_quantum_is_required() {
    let mut running = Running::new("tls.groups = ['X25519']");
    let client = running.client("dot", &[X25519MLKEM768, X25519]);
    for _ in 0..2 {
        exchange(&mut running.connect(Transport::Dot, &client).await.unwrap(), &query("localhost"))
            .await;
    }
    assert_eq!(running.handshakes("dot", r#"group="X25519",resumed="true""#), 1.0);
    let config = "listen.dot = ['127.0.0.1:0']\ntls.post_quantum = 'require'";
    running.server = crate::start_in(running.folder.path(), &Internet::new([]), config).unwrap();
    let stream = running.connect(Transport::Dot, &client).await.unwrap();
    assert_eq!(stream.get_ref().1.handshake_kind(), Some(HandshakeKind::Full));
}

#[tokio::test]
async fn an_old_client_gets_tls_1_2_and_the_classical_certificate_unless_post_quantum_is_required()
{
    let all = default_provider().signature_verification_algorithms;
    let mapping = all
        .mapping
        .iter()
        .copied()
        .filter(|(scheme, _)| *scheme == SignatureScheme::ECDSA_NISTP256_SHA256);
    let algorithms =
        WebPkiSupportedAlgorithms { mapping: mapping.collect::<Vec<_>>().leak(), ..all };
    let provider =
        CryptoProvider { signature_verification_algorithms: algorithms, ..default_provider() };
    let [prefer, require] =
        ["prefer", "require"].map(|policy| Running::new(&format!("tls.post_quantum = '{policy}'")));
    for version in rustls::ALL_VERSIONS {
        let client = |running: &Running| running.client_with(provider.clone(), &[version], "");
        exchange(
            &mut prefer.connect(Transport::Dot, &client(&prefer)).await.unwrap(),
            &query("localhost"),
        )
        .await;
        let result = require.connect(Transport::Dot, &client(&require)).await;
        assert_eq!(result.is_ok(), *version == &rustls::version::TLS13);
    }
    assert_eq!(prefer.handshakes("dot", "ecdsa_secp256r1_sha256"), 2.0);
}

#[tokio::test]
async fn the_clients_cipher_wins_unless_the_configuration_has_a_list() {
    let cipher_suites =
        vec![cipher_suite::TLS13_CHACHA20_POLY1305_SHA256, cipher_suite::TLS13_AES_256_GCM_SHA384];
    let listed = "tls.cipher_suites = ['tls_aes_256_gcm_sha384', 'TLS_CHACHA20_POLY1305_SHA256', 'TLS_AES_128_GCM_SHA256']";
    for (config, expected) in [("", cipher_suites[0]), (listed, cipher_suites[1])] {
        let running = Running::new(config);
        let provider =
            CryptoProvider { cipher_suites: cipher_suites.clone(), ..default_provider() };
        let stream = running
            .connect(Transport::Dot, &running.client_with(provider, rustls::ALL_VERSIONS, "dot"))
            .await
            .unwrap();
        assert_eq!(stream.get_ref().1.negotiated_cipher_suite(), Some(expected));
        ask(&running.remote(Transport::Doq, Prefer, &[]), "localhost").await.unwrap();
    }
}

#[tokio::test]
async fn dot_answers_out_of_order_pads_for_those_who_pad_and_tells_its_idle_time() {
    let running = Running::new("");
    let mut stream =
        running.connect(Transport::Dot, &running.client("dot", &[X25519])).await.unwrap();
    stream
        .write_all(&["www.tld", "localhost"].map(|name| framed(&query(name))).concat())
        .await
        .unwrap();
    for expected in ["localhost. A", "www.tld. A"] {
        assert_eq!(
            Message::parse(&read_reply(&mut stream).await).unwrap().question.unwrap().to_string(),
            expected
        );
    }
    for name in ["www.tld", "ns.tld", "localhost"] {
        let mut padded = query(name);
        pad_query(&mut padded);
        assert_eq!(exchange(&mut stream, &padded).await.len(), 468);
    }
    assert!(
        exchange(&mut stream, &with_keepalive(query("www.tld")))
            .await
            .ends_with(&[0, 11, 0, 2, 0x04, 0xb0])
    );
}

pub(crate) fn with_keepalive(mut query: Vec<u8>) -> Vec<u8> {
    query.pop();
    [query, vec![4, 0, 11, 0, 0]].concat()
}

#[tokio::test]
async fn a_client_outside_the_allow_list_gets_no_handshake() {
    let running = Running::new("server.allow = ['10.0.0.0/8']");
    for transport in ENCRYPTED {
        let remote = running.remote(transport, Prefer, &[]);
        assert!(ask(&remote, "localhost").await.is_err() && remote.last_handshake().is_none());
    }
}

#[tokio::test]
async fn a_stalled_handshake_body_or_stream_is_ended() {
    let running = Running::new("");
    let handshake = async {
        let mut stream =
            tokio::net::TcpStream::connect(running.socket(Transport::Dot)).await.unwrap();
        stream.write_all(&[22, 3, 1, 2, 0, 1]).await.unwrap();
        stream.read(&mut [0]).await.unwrap()
    };
    let body = crate::doh::http1(
        &running,
        "POST /dns-query",
        "Content-Type: application/dns-message\r\nContent-Length: 9\r\n",
        b"",
    );
    let (read, (head, _), code) =
        tokio::join!(handshake, body, crate::quic::closing_code(&running, &[0], false));
    assert_eq!((read, &head[9..12], code), (0, "408", 2));
    assert_eq!(running.metric("pqdns_tls_handshake_failures_total", &["\"dot\"".into()]), 1.0);
}

#[tokio::test]
async fn encrypted_listeners_are_advertised_only_with_a_certificate_for_the_plain_address() {
    let folder = tempfile::tempdir().unwrap();
    let files = pqdns_tls::Files {
        certificate: folder.path().join("both.pem"),
        key: folder.path().join("both.pem"),
    };
    for (names, count) in [
        (&["dns.lan", "127.0.0.1"][..], 3),
        (&["dns.lan"], 0),
        (&["127.0.0.1"], 0),
        (&["dns.lan", "127.0.0.2"], 0),
    ] {
        let names: Vec<_> = names.iter().map(|name| name.parse().unwrap()).collect();
        pqdns_tls::LocalCa::open_or_create(folder.path())
            .unwrap()
            .issue("ed25519".parse().unwrap(), &names)
            .and_then(|issued| issued.write(&files))
            .unwrap();
        let running = Running::new(&format!("tls.certificate = '{}'", files.key.display()));
        let reply = crate::plain::converse(
            &running.server,
            "dns",
            &framed(&query("_dns.resolver.arpa SVCB")),
        );
        let records = hickory_proto::op::Message::from_vec(&reply[2..]).unwrap().answers;
        assert_eq!(records.len(), count, "{names:?}");
        if let Some(doh) = records.get(1).map(|record| record.data.to_string()) {
            let port = format!("port={}", running.socket(Transport::Doh).port());
            assert!(
                ["2 dns.lan.", "h2,h3", &port, "127.0.0.1", "/dns-query{?dns}"]
                    .iter()
                    .all(|part| doh.contains(part)),
                "{doh}"
            );
        }
    }
}
