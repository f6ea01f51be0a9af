//! Serves a tree's zones on real sockets.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use pqdns_metrics::Metrics;
use pqdns_tls::{Identity, Policy, ServerTls};
use pqdns_transport::{
    Client, Encryption, Handler, Outcome, Transport, bind_udp_and_tcp, serve_doq, serve_dot,
    serve_tcp, serve_udp,
};
use pqdns_wire::{Message, echo_case};
use tokio::sync::watch;
use tokio::time::Instant;

use crate::Tree;

impl Tree {
    /// Binds UDP and TCP on `socket`, to answer as the server that has `address` in the tree.
    /// Returns the socket with its real port, and the work of serving it.
    pub fn serve(
        self: Arc<Self>,
        address: IpAddr,
        socket: SocketAddr,
    ) -> io::Result<(SocketAddr, impl Future<Output = io::Result<()>>)> {
        self.serve_counting(address, socket, Arc::default())
    }

    /// The same, adding the length of each query and reply to `bytes`.
    pub fn serve_counting(
        self: Arc<Self>,
        address: IpAddr,
        socket: SocketAddr,
        bytes: Arc<AtomicU64>,
    ) -> io::Result<(SocketAddr, impl Future<Output = io::Result<()>>)> {
        let (socket, (mut udp, mut tcp)) = bind_udp_and_tcp(socket, 1, 1)?;
        let authority = |over_udp| {
            Arc::new(Authority { tree: self.clone(), address, over_udp, bytes: bytes.clone() })
        };
        let udp = serve_udp(udp.remove(0), authority(true));
        let tcp = serve_tcp(tcp.remove(0), authority(false));
        Ok((socket, async { tokio::try_join!(udp, tcp).map(drop) }))
    }

    /// As [`Self::serve`], for DoT and DoQ.
    pub fn serve_encrypted(
        self: Arc<Self>,
        address: IpAddr,
        socket: SocketAddr,
        policy: &Policy,
        identity: &Arc<Identity>,
    ) -> io::Result<(SocketAddr, impl Future<Output = io::Result<()>> + use<>)> {
        let (socket, (mut udp, mut tcp)) = bind_udp_and_tcp(socket, 1, 1)?;
        let open = watch::Sender::new(());
        let encryption = |transport: Transport| {
            let tls = ServerTls::new(policy, identity.clone(), transport.protocols());
            io::Result::Ok(Encryption {
                tls: tls.map_err(io::Error::other)?,
                handshakes: Metrics::default().handshakes(transport.label()),
                closing: open.subscribe(),
            })
        };
        let authority =
            Arc::new(Authority { tree: self, address, over_udp: false, bytes: Arc::default() });
        let doq = serve_doq(udp.remove(0), encryption(Transport::Doq)?, authority.clone());
        let dot = serve_dot(tcp.remove(0), encryption(Transport::Dot)?, authority);
        let work = async {
            let _open = open;
            tokio::try_join!(doq, dot).map(drop)
        };
        Ok((socket, work))
    }
}

struct Authority {
    tree: Arc<Tree>,
    address: IpAddr,
    over_udp: bool,
    bytes: Arc<AtomicU64>,
}

impl Handler for Authority {
    fn handle(&self, request: &[u8], _: Client, _: Instant, out: &mut Vec<u8>) -> Outcome {
        let Ok(query) = Message::parse(request) else { return Outcome::Ignored };
        let Some(reply) = self.tree.answer(self.address, &query) else { return Outcome::Ignored };
        let mut reply = if self.over_udp { reply.to_datagram(&query) } else { reply.to_bytes() };
        echo_case(request, &mut reply);
        self.bytes.fetch_add((request.len() + reply.len()) as u64, Relaxed);
        out.extend(reply);
        Outcome::Answered
    }
}
