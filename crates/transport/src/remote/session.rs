//! One encrypted connection to a name server, for a caller that decides when to open another.

use std::io;
use std::net::SocketAddr;

use pqdns_metrics::Handshake;
use pqdns_tls::ClientTls;
use pqdns_wire::{HEADER_LEN, pad_query};

use super::channel::Channel;
use super::{Address, Transport};

/// Many queries may use it at once. Dropping it closes it.
pub struct Session {
    channel: Channel,
    address: Address,
    handshake: Handshake,
}

impl Session {
    /// Its hello has no server name, which would be in the clear (RFC 9539 section 4.6.3.3).
    /// `transport` must be encrypted, and the caller sets the time limit.
    pub async fn open(
        server: SocketAddr,
        transport: Transport,
        tls: &ClientTls,
    ) -> io::Result<Self> {
        let address = format!("{}://{server}", transport.scheme());
        let address = address.parse().map_err(io::Error::other)?;
        let (channel, handshake) = Channel::open(server, &address, Some(tls)).await?;
        Ok(Self { channel, address, handshake: handshake.ok_or(io::ErrorKind::InvalidInput)? })
    }

    /// How it began.
    pub fn handshake(&self) -> &Handshake {
        &self.handshake
    }

    /// Pads and sends `query`, and waits without limit for its reply.
    pub async fn exchange(&self, mut query: Vec<u8>) -> io::Result<Vec<u8>> {
        if query.len() < HEADER_LEN {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        pad_query(&mut query);
        self.channel.exchange(&self.address, &query).await
    }
}
