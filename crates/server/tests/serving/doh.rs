//! HTTP's side of DoH.

use data_encoding::BASE64URL_NOPAD;
use pqdns_transport::Transport;
use pqdns_wire::Message;
use rustls::crypto::aws_lc_rs::kx_group::X25519;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::{Running, query};

const TYPE: &str = "Content-Type: Application/DNS-Message; x=y\r\n";

/// The response's head, in lower case, and its body.
pub(crate) async fn http1(
    running: &Running,
    line: &str,
    headers: &str,
    body: &[u8],
) -> (String, Vec<u8>) {
    let mut stream =
        running.connect(Transport::Doh, &running.client("http/1.1", &[X25519])).await.unwrap();
    let head = format!("{line} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n{headers}\r\n");
    // The server may refuse and close before all is written.
    let _ = stream.write_all(&[head.as_bytes(), body].concat()).await.and(stream.flush().await);
    let mut response = Vec::new();
    let _ = stream.read_to_end(&mut response).await;
    let end = response.windows(4).position(|window| window == b"\r\n\r\n").unwrap() + 4;
    (String::from_utf8_lossy(&response[..end]).to_lowercase(), response[end..].to_vec())
}

#[tokio::test]
async fn get_and_post_carry_the_answers_lifetime_and_point_to_http3() {
    let running = Running::new("");
    let positive = query("localhost");
    let negative = query("gone.tld");
    let get = http1(
        &running,
        &format!("GET /dns-query?x=1&dns={}", BASE64URL_NOPAD.encode(&positive)),
        "",
        b"",
    )
    .await;
    let post = http1(
        &running,
        "POST /dns-query",
        &format!("{TYPE}Content-Length: {}\r\n", negative.len()),
        &negative,
    )
    .await;
    for (head, body) in [get, post] {
        let reply = Message::parse(&body).unwrap();
        for expected in [
            "http/1.1 200".into(),
            "content-type: application/dns-message".into(),
            format!("content-length: {}\r", body.len()),
            format!(
                "cache-control: max-age={}\r",
                reply.answer.iter().chain(&reply.authority).next().unwrap().ttl
            ),
            format!("alt-svc: h3=\":{}\"", running.socket(Transport::Doh3).port()),
        ] {
            assert!(head.contains(&expected), "{expected} is not in {head}");
        }
    }
}

#[tokio::test]
async fn each_wrong_request_has_its_status() {
    let running = Running::new("");
    let chunked = format!("10000\r\n{}\r\n", "x".repeat(0x10000));
    for (line, headers, body, expected) in [
        ("GET /", "", "", "404"),
        ("PUT /dns-query", "", "", "allow: get, post"),
        ("GET /dns-query", "", "", "400"),
        ("GET /dns-query?dns=a+b/", "", "", "400"),
        ("GET /dns-query?dns=AAAA", "", "", "400"),
        ("GET /dns-query?dns=AAAA", "Accept: application/dns-json\r\n", "", "406"),
        ("POST /dns-query", "Content-Type: text/plain\r\n", "", "415"),
        ("POST /dns-query", TYPE, "", "400"),
        ("POST /dns-query", &format!("{TYPE}Content-Length: 65536\r\n"), "", "413"),
        ("POST /dns-query", &format!("{TYPE}Transfer-Encoding: chunked\r\n"), &chunked, "413"),
    ] {
        let (head, _) = http1(&running, line, headers, body.as_bytes()).await;
        assert!(
            head[9..].starts_with(expected)
                || head.starts_with("http/1.1 405") && head.contains(expected),
            "{line} {headers}: {head}"
        );
    }
}

#[tokio::test]
async fn our_client_reports_a_status_over_http2_and_http3() {
    let running = Running::new("");
    for transport in [Transport::Doh, Transport::Doh3] {
        let policy = pqdns_tls::Policy::new(Default::default(), None, None).unwrap();
        let remote = pqdns_transport::Remote::new(
            (running.url(transport) + "/wrong").parse().unwrap(),
            &policy,
            None,
            None,
        )
        .unwrap();
        assert_eq!(
            crate::ask(&remote, "localhost").await.unwrap_err().to_string(),
            "HTTP status 404 Not Found"
        );
    }
}
