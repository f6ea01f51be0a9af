//! One pqdnsd forwarding to others, over real connections.

use std::sync::Arc;

use futures_util::future::join_all;
use pqdns_testkit::{Internet, key, signed};
use pqdns_tls::PostQuantum::Prefer;
use pqdns_transport::{Remote, Transport};
use pqdns_wire::{Flags, Rcode};
use pqdns_zone::ZoneSpec;

use crate::{ENCRYPTED, Running, ask};

fn internet() -> Arc<Internet> {
    let names: String = (0..60).map(|number| format!("n{number} A 10.0.0.1\n")).collect();
    Internet::new([ZoneSpec {
        keys: vec![key("ml-dsa-44")],
        ..signed("a.tld", 3, &(names + "dns A 127.0.0.1"))
    }])
}

fn forwarder(
    internet: &Arc<Internet>,
    upstreams: &[String],
    ca: &std::path::Path,
) -> (Running, Remote) {
    let running = Running::on(
        internet,
        &format!("[[forward]]\nupstreams = {upstreams:?}\nca = '{}'", ca.display()),
    );
    let remote = running.remote(Transport::Tcp, Prefer, &[]);
    (running, remote)
}

async fn assert_secure(remote: &Remote, numbers: std::ops::Range<u32>) {
    for reply in join_all(
        numbers
            .map(|number| async move { ask(remote, &format!("n{number}.a.tld")).await.unwrap() }),
    )
    .await
    {
        assert!(reply.flags.has(Flags::AD) && reply.answer.len() == 1, "{reply:?}");
    }
}

#[tokio::test]
async fn questions_share_one_connection_and_ml_dsa_is_validated_on_every_transport() {
    let internet = internet();
    let upstream = Running::on(&internet, "");
    for transport in [Transport::Udp, Transport::Tcp].into_iter().chain(ENCRYPTED) {
        let (running, remote) =
            forwarder(&internet, &[upstream.url(transport)], &upstream.ca(true));
        assert_secure(&remote, 0..40).await;
        assert_eq!(running.metric("pqdns_dnssec_verifications_total", &["ml-dsa-44".into()]), 41.0);
        let expected = f64::from(transport.is_encrypted());
        assert_eq!(
            running.handshakes(
                transport.upstream_label(),
                r#"X25519MLKEM768",resumed="false",signature="mldsa44"#
            ),
            expected
        );
        assert_eq!(upstream.handshakes(transport.label(), ""), expected);
    }
}

#[tokio::test]
async fn a_wrong_name_or_ca_fails_with_the_reason_and_nothing_goes_in_plain_text() {
    let internet = internet();
    let stranger = Running::new("");
    let upstream = Running::on(&internet, "");
    for transport in ENCRYPTED {
        for (name, ca, reason) in [
            ("#other.example", upstream.ca(false), "not valid for name"),
            ("", stranger.ca(false), "UnknownIssuer"),
        ] {
            let (_running, remote) = forwarder(&internet, &[upstream.url(transport) + name], &ca);
            let reply = ask(&remote, "n1.a.tld").await.unwrap();
            let text = &reply.edns.unwrap().errors[0].text;
            assert!(
                reply.rcode == Rcode::SERVFAIL
                    && text.contains(reason)
                    && text.contains(&upstream.url(transport)),
                "{text}"
            );
        }
    }
    assert!(internet.take_sent().is_empty());
    assert_eq!(upstream.metric("pqdns_queries_total", &[]), 0.0);
}

#[tokio::test]
async fn an_upstream_given_by_name_is_looked_up_and_checked_against_that_name() {
    let internet = internet();
    let upstream = Running::on(&internet, "tls.names = ['dns.a.tld']");
    let (_running, remote) = forwarder(
        &internet,
        &[upstream.url(Transport::Doh).replace("127.0.0.1", "dns.a.tld")],
        &upstream.ca(false),
    );
    assert_secure(&remote, 0..5).await;
}

#[tokio::test]
async fn answers_go_on_whichever_of_two_upstreams_stops() {
    let internet = internet();
    for (transport, stopped) in
        ENCRYPTED.into_iter().flat_map(|transport| [(transport, 0), (transport, 1)])
    {
        let mut upstreams = vec![Running::on(&internet, ""), Running::on(&internet, "")];
        let both = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(
            &both,
            upstreams
                .iter()
                .flat_map(|upstream| std::fs::read(upstream.ca(false)).unwrap())
                .collect::<Vec<_>>(),
        )
        .unwrap();
        let (_running, remote) = forwarder(
            &internet,
            &upstreams.iter().map(|upstream| upstream.url(transport)).collect::<Vec<_>>(),
            both.path(),
        );
        assert_secure(&remote, 0..20).await;
        tokio::join!(assert_secure(&remote, 20..40), async { drop(upstreams.remove(stopped)) });
        assert_secure(&remote, 40..60).await;
    }
}

#[tokio::test]
async fn a_slow_name_is_told_from_a_dead_channel() {
    let internet = internet();
    internet.silence(|sent| sent.to(3));
    let upstream = Running::on(&internet, "");
    let checks = ENCRYPTED.map(async |transport| {
        let remote = upstream.remote(transport, Prefer, &[]);
        let hosts = [[127, 0, 0, 1].into()];
        ask(&remote, ". SOA").await.unwrap();
        let result = remote
            .exchange(&hosts, crate::query("www.a.tld"), std::time::Duration::from_secs(2))
            .await;
        assert_eq!(result.unwrap_err().kind(), std::io::ErrorKind::ResourceBusy);
    });
    join_all(checks).await;
}
