use std::io;
use std::sync::Arc;

use pqdns_ebox::{KnownChain, Packing};
use pqdns_testkit::Pki;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, ServerConfig};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use crate::{DOMAIN, fetch, location};

async fn chain_of(pki: &Pki) -> KnownChain {
    fetch(&pki.pack(DOMAIN, &Packing::default()), &location()).await.unwrap().chain().clone()
}

/// Whether the chain was left out.
async fn handshake(client: ClientConfig, server: ServerConfig) -> io::Result<bool> {
    let (near, far) = tokio::io::duplex(1 << 16);
    let connecting = TlsConnector::from(Arc::new(client)).connect(DOMAIN.try_into().unwrap(), near);
    let (stream, _server) =
        tokio::join!(connecting, TlsAcceptor::from(Arc::new(server)).accept(far));
    Ok(stream?.get_ref().1.peer_certificates().unwrap()[0].len() == 32)
}

#[tokio::test]
async fn a_current_box_replaces_the_whole_chain() {
    let pki = Pki::with(DOMAIN, &rcgen::PKCS_ML_DSA_44, 3);
    assert!(handshake(pki.client(Some(&chain_of(&pki).await)), pki.server()).await.unwrap());
    assert!(!handshake(pki.client(None), pki.server()).await.unwrap());
}

#[tokio::test]
async fn a_box_that_is_out_of_date_or_for_another_name_leads_to_an_ordinary_handshake() {
    let pki = Pki::new(DOMAIN);
    for chain in [
        chain_of(&Pki::new(DOMAIN)).await,
        chain_of(&Pki::new("other.example")).await,
        KnownChain::new(Vec::new()),
    ] {
        assert!(!handshake(pki.client(Some(&chain)), pki.server()).await.unwrap());
    }
}

#[tokio::test]
async fn an_ordinary_server_or_a_client_without_alpn_has_an_ordinary_handshake() {
    let pki = Pki::new(DOMAIN);
    let chain = chain_of(&pki).await;
    let mut ordinary = pki.server();
    ordinary.cert_resolver = Arc::new(SingleCertAndKey::from(pki.certified.clone()));
    assert!(!handshake(pki.client(Some(&chain)), ordinary).await.unwrap());

    let mut client = pki.client(None);
    client.alpn_protocols.clear();
    chain.offer(&mut client, pki.verifier());
    assert!(!handshake(client, pki.server()).await.unwrap());
}

#[tokio::test]
async fn a_box_earns_no_trust() {
    let honest = Pki::new(DOMAIN);
    let stranger = Pki::new(DOMAIN);
    let misnamed = Pki::new("other.example");
    let mut thief = Pki::new(DOMAIN);
    thief.certified = CertifiedKey::new(honest.certified.cert.clone(), thief.certified.key);
    for (trusted, boxed, server, fault) in [
        (&honest, &stranger, &stranger, "BadSignature"),
        (&misnamed, &misnamed, &misnamed, "not valid for name"),
        (&honest, &honest, &thief, "BadSignature"),
    ] {
        let error = handshake(trusted.client(Some(&chain_of(boxed).await)), server.server())
            .await
            .unwrap_err();
        assert!(error.to_string().contains(fault), "{error}");
    }
}
