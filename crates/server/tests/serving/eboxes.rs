//! The listeners and the forwarder leave out a chain that is known.

use std::path::Path;
use std::sync::Arc;

use pqdns_ebox::{KnownChain, Packing};
use pqdns_testkit::{Internet, Pki, name, unsigned};
use pqdns_tls::PostQuantum::Prefer;
use pqdns_tls::{Certificate, Files};
use pqdns_transport::Transport;

use crate::{ENCRYPTED, Running, ask};

fn certificate(running: &Running) -> Certificate {
    let path = running.folder.path().join("state/tls/ml-dsa-44.pem");
    Certificate::load(&Files { certificate: path.clone(), key: path }).unwrap()
}

fn omitted(running: &Running, transport: &str) -> f64 {
    running.metric("pqdns_ebox_handshakes_total", &[format!("\"{transport}\"")])
}

#[tokio::test]
async fn every_listener_leaves_out_its_own_chain_and_no_other() {
    let running = Running::new("");
    let own = certificate(&running).certified().cert.clone();
    let stale = Pki::new("localhost").certified.cert;
    for transport in ENCRYPTED {
        let mut received = Vec::new();
        for chain in [&stale, &own] {
            let known = KnownChain::new(chain.clone());
            let remote =
                running.remote(transport, Prefer, &[]).knowing(move || Some(known.clone()));
            ask(&remote, "www.tld").await.unwrap();
            let handshake = remote.last_handshake().unwrap();
            assert_eq!(handshake.chain_omitted, *chain == own);
            received.push(handshake.bytes[1]);
        }
        assert!(received[1] + 4000 < received[0], "{transport:?}: {received:?}");
        assert_eq!(omitted(&running, transport.label()), 1.0);
    }
}

/// Forwards `tld`, and finds the box under `a.tld` by a rule of its own.
fn forwarder(internet: &Arc<Internet>, upstream: &str, ca: &Path, publisher: &Running) -> Running {
    let rules = format!(
        "dnssec.validate = false\n[[forward]]\nupstreams = ['{upstream}#a.tld']\nca = '{}'\n[[forward]]\nzone = 'a.tld'\nupstreams = ['{}']",
        ca.display(),
        publisher.url(Transport::Udp)
    );
    Running::on(internet, &rules)
}

#[tokio::test]
async fn the_forwarder_offers_a_box_that_is_held_and_fetches_none() {
    let upstream = Running::new("tls.names = ['a.tld']");
    let records =
        pqdns_ebox::pack(certificate(&upstream).certified(), &name("a.tld"), &Packing::default())
            .unwrap();
    let internet = Internet::new([unsigned(
        "a.tld",
        3,
        &records.iter().map(|record| format!("{record}\n")).collect::<String>(),
    )]);
    for (transport, is_held) in
        ENCRYPTED.into_iter().flat_map(|transport| [(transport, false), (transport, true)])
    {
        let publisher = Running::on(&internet, "");
        let running =
            forwarder(&internet, &upstream.url(transport), &upstream.ca(true), &publisher);
        if is_held {
            pqdns_ebox::fetch_from(running.socket(Transport::Udp), &name("a.tld")).await.unwrap();
        }
        assert_eq!(
            ask(&running.remote(Transport::Tcp, Prefer, &[]), "www.tld")
                .await
                .unwrap()
                .answer
                .len(),
            1
        );
        assert_eq!(omitted(&running, transport.upstream_label()), f64::from(u8::from(is_held)));
        assert_eq!(publisher.metric("pqdns_queries_total", &[]) > 0.0, is_held);
    }
}
