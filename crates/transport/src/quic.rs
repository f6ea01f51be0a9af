//! QUIC endpoints, for DoQ and HTTP/3.

use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;

use pqdns_metrics::Handshake;
use pqdns_tls::ClientTls;
use quinn::crypto::rustls::{QuicClientConfig, QuicServerConfig};
use quinn::{Connection, Endpoint, EndpointConfig, TokioRuntime, TransportConfig};

use crate::allowance::Allowance;
use crate::observed::{Observed, handshake_of};
use crate::quic_socket::endpoint_for;
use crate::{
    Client, ENCRYPTED_IDLE_TIMEOUT, Encryption, Handler, MAX_CONNECTIONS, MAX_PENDING,
    STALL_TIMEOUT, unless_stalled,
};

/// The unread bytes of one connection, and likewise its unacknowledged ones.
const WINDOW: u32 = 1 << 20;

/// Room for a chain of ML-DSA-87 certificates.
const CRYPTO_BUFFER: usize = 64 * 1024;

/// Handshakes that wait to be looked at. Each may hold a few packets.
const MAX_INCOMING: usize = 1024;

/// What differs between DoQ and HTTP/3 at the level of QUIC.
#[derive(Clone, Copy)]
pub(crate) struct Dialect {
    /// How many the peer may open.
    pub(crate) unidirectional_streams: u32,
    /// The code of an orderly close.
    pub(crate) no_error: u32,
}

/// A client's connection.
#[derive(Clone)]
pub(crate) struct Peer {
    pub(crate) connection: Connection,
    post_quantum: bool,
}

impl Peer {
    /// As it is now: its address may change.
    pub(crate) fn client(&self) -> Client {
        Client { address: self.connection.remote_address(), post_quantum: self.post_quantum }
    }
}

/// Runs `serve` for each connection. One endpoint has them all, so a client can change its address.
pub(crate) async fn listen<H: Handler, F: Future + Send + 'static>(
    socket: UdpSocket,
    encryption: Encryption,
    handler: Arc<H>,
    dialect: Dialect,
    serve: fn(Peer, Arc<H>, Allowance) -> F,
) -> io::Result<()> {
    let crypto = QuicServerConfig::try_from(encryption.tls.config()).map_err(io::Error::other)?;
    let mut config = quinn::ServerConfig::with_crypto(Arc::new(Observed(Arc::new(crypto))));
    config.transport_config(transport(MAX_PENDING as u32, dialect.unidirectional_streams));
    config
        .max_incoming(MAX_INCOMING)
        .incoming_buffer_size(CRYPTO_BUFFER as u64)
        .incoming_buffer_size_total(8 << 20);
    let endpoint =
        Endpoint::new(EndpointConfig::default(), Some(config), socket, Arc::new(TokioRuntime))?;

    let (allowance, mut closing) = (Allowance::for_listener(), encryption.closing.clone());
    while let Some(incoming) = tokio::select! {
        incoming = endpoint.accept() => incoming,
        _ = closing.changed() => None,
    } {
        if !handler.admits(incoming.remote_address().ip())
            || endpoint.open_connections() >= MAX_CONNECTIONS
        {
            incoming.refuse();
            continue;
        }
        let (connecting, encryption) = (incoming.accept(), encryption.clone());
        let (handler, allowance) = (handler.clone(), allowance.clone());
        tokio::spawn(async move {
            let result =
                unless_stalled(async { established(connecting?.await?) }, STALL_TIMEOUT).await;
            encryption.record(result.as_ref().map(|&(_, handshake)| handshake));
            if let Ok((connection, handshake)) = result {
                serve(
                    Peer { connection, post_quantum: handshake.post_quantum },
                    handler,
                    allowance,
                )
                .await;
            }
        });
    }
    endpoint.close(dialect.no_error.into(), b"stopping");
    Ok(())
}

pub(crate) async fn connect(
    server: SocketAddr,
    name: &str,
    tls: &ClientTls,
    dialect: Dialect,
) -> io::Result<(Connection, Handshake)> {
    let crypto = QuicClientConfig::try_from(tls.config()).map_err(io::Error::other)?;
    let mut config = quinn::ClientConfig::new(Arc::new(Observed(Arc::new(crypto))));
    config.transport_config(transport(0, dialect.unidirectional_streams));
    let connecting =
        endpoint_for(server).await?.connect_with(config, server, name).map_err(io::Error::other)?;
    established(connecting.await?)
}

fn established(connection: Connection) -> io::Result<(Connection, Handshake)> {
    let handshake = handshake_of(&connection).ok_or(io::ErrorKind::NotConnected)?;
    Ok((connection, handshake))
}

/// The streams are those that the peer may open.
fn transport(bidirectional_streams: u32, unidirectional_streams: u32) -> Arc<TransportConfig> {
    let mut transport = TransportConfig::default();
    transport
        .max_concurrent_bidi_streams(bidirectional_streams.into())
        .max_concurrent_uni_streams(unidirectional_streams.into())
        .max_idle_timeout(ENCRYPTED_IDLE_TIMEOUT.try_into().ok())
        .receive_window(WINDOW.into())
        .send_window(WINDOW.into())
        .crypto_buffer_size(CRYPTO_BUFFER)
        .datagram_receive_buffer_size(None);
    Arc::new(transport)
}
