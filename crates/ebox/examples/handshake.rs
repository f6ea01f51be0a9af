//! Publishes a certificate, fetches it, and leaves it out of a TLS handshake, all on loopback.
//!
//! `cargo run -p pqdns-ebox --example handshake`

use std::error::Error;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use pqdns_ebox::{Name, OmitKnownChain, Packing};
use pqdns_zone::{Tree, Validity, ZoneSpec};
use rustls::client::WebPkiServerVerifier;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::{TlsAcceptor, TlsConnector};

const HOST: &str = "www.example.org";
const PROTOCOL: &[u8] = b"http/1.1";

type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ML_DSA_44)?;
    let certificate =
        rcgen::CertificateParams::new([HOST.into()])?.self_signed(&key)?.der().clone();
    let certified =
        CertifiedKey::from_der(vec![certificate.clone()], key.into(), &default_provider())?;
    let resolver = publish(&certified)?;
    let server = serve(certified).await?;

    // The client is set up as always. It must name a protocol.
    let mut roots = RootCertStore::empty();
    roots.add(certificate)?;
    let verifier =
        WebPkiServerVerifier::builder_with_provider(roots.into(), default_provider().into())
            .build()?;
    let mut config = ClientConfig::builder_with_provider(default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_webpki_verifier(verifier.clone())
        .with_no_client_auth();
    config.alpn_protocols = vec![PROTOCOL.into()];
    println!("without the box: {} bytes of certificates", connect(server, config.clone()).await?);

    match pqdns_ebox::fetch_from(resolver, &HOST.parse()?).await {
        Ok(ebox) => ebox.chain().offer(&mut config, verifier),
        Err(fault) => println!("an ordinary handshake follows, since {fault}"),
    }
    println!("with the box: {} bytes of certificates", connect(server, config).await?);
    Ok(())
}

/// Stands in for `pqdns ebox pack`, the zone's server and the client's resolver.
fn publish(certified: &CertifiedKey) -> Result<SocketAddr> {
    let records = pqdns_ebox::pack(certified, &HOST.parse()?, &Packing::default())?;
    let lines: String = records.iter().map(|record| format!("{record}\n")).collect();
    let host = Ipv4Addr::LOCALHOST.into();
    let tree = Tree::build(&[ZoneSpec::new(Name::root(), host, &lines)], Validity::around(0))?;
    let (address, work) = Arc::new(tree).serve(host, (host, 0).into())?;
    tokio::spawn(work);
    Ok(address)
}

/// The server's only change is the wrapper around its certificate resolver.
async fn serve(certified: CertifiedKey) -> Result<SocketAddr> {
    let resolver = OmitKnownChain(Arc::new(SingleCertAndKey::from(certified)));
    let mut config = ServerConfig::builder_with_provider(default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_cert_resolver(Arc::new(resolver));
    config.alpn_protocols = vec![PROTOCOL.into()];
    let acceptor = TlsAcceptor::from(Arc::new(config));
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let address = listener.local_addr()?;
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(acceptor.accept(stream));
        }
    });
    Ok(address)
}

async fn connect(server: SocketAddr, config: ClientConfig) -> Result<usize> {
    let stream = TlsConnector::from(Arc::new(config))
        .connect(HOST.try_into()?, TcpStream::connect(server).await?)
        .await?;
    Ok(stream.get_ref().1.peer_certificates().unwrap_or_default().iter().map(|der| der.len()).sum())
}
