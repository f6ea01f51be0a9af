//! The UDP listener.

use std::io;
use std::net::UdpSocket;
use std::sync::Arc;

use pqdns_udp::{BATCH_LEN, Batch};
use tokio::io::Interest;
use tokio::runtime::Handle;
use tokio::time::Instant;

use crate::{Client, Gate, Handler, Outcome, Splitter, proxy};

/// Full batches before other work gets a turn. A turn may take milliseconds, and with fewer the
/// socket overflows in a flood of misses, which loses hits too.
const BATCHES_IN_A_ROW: usize = 8;

/// Answers the datagrams of `socket`, a batch at a time. Returns only if the runtime fails.
pub async fn serve_udp(socket: UdpSocket, handler: Arc<impl Handler>) -> io::Result<()> {
    serve_udp_splitting(socket, handler, None).await
}

/// The same, except that `splitter` answers its peers.
pub async fn serve_udp_splitting(
    socket: UdpSocket,
    handler: Arc<impl Handler>,
    splitter: Option<Arc<Splitter>>,
) -> io::Result<()> {
    let readiness = tokio::net::UdpSocket::from_std(socket.try_clone()?)?;
    let socket = Arc::new(socket);
    let mut batch = Batch::new();
    let mut in_a_row = 0;
    let gate = handler.gate();
    loop {
        readiness.readable().await?;
        let mut received = 0;
        // A short batch has emptied the socket. Saying so saves a call that would find nothing.
        let _ = readiness.try_io(Interest::READABLE, || {
            received = batch.receive(&socket)?;
            let emptied = received < BATCH_LEN && cfg!(target_os = "linux");
            if emptied { Err(io::ErrorKind::WouldBlock.into()) } else { Ok(()) }
        });
        if received > 0 {
            answer_batch(&mut batch, &socket, &*handler, &gate, splitter.as_ref());
        }
        in_a_row = if received == BATCH_LEN { in_a_row + 1 } else { 0 };
        if in_a_row == BATCHES_IN_A_ROW {
            in_a_row = 0;
            tokio::task::yield_now().await;
        }
    }
}

fn answer_batch(
    batch: &mut Batch,
    socket: &Arc<UdpSocket>,
    handler: &impl Handler,
    gate: &Arc<Gate>,
    splitter: Option<&Arc<Splitter>>,
) {
    let now = Instant::now();
    let mut hits = 0;
    let proxies = gate.proxies();
    let splitter = splitter.filter(|splitter| splitter.has_peers());
    for (mut request, route, out) in batch.requests() {
        let mut client = route.peer;
        if proxies.sends_protocol(client.ip()) {
            match proxy::strip_header(request, client) {
                Ok(inner) => (client, request) = inner,
                Err(error) => {
                    gate.note_bad_header(client.ip(), &error);
                    continue;
                }
            }
        }
        if let Some(replies) = splitter.and_then(|splitter| splitter.take(request, client)) {
            let socket = Arc::downgrade(socket);
            let gate = gate.clone();
            let request = request.to_vec();
            tokio::spawn(async move {
                let replies = replies.await;
                let Some(socket) = socket.upgrade() else { return };
                // A peer's address can be forged like any other.
                let limit = |reply| gate.limit_reply(&request, client.ip(), reply);
                for reply in replies.into_iter().map_while(limit) {
                    pqdns_udp::send(&socket, route, &reply);
                }
            });
            continue;
        }
        match handler.handle(request, Client::plain(client), now, out) {
            Outcome::Hit => hits += 1,
            Outcome::Answered | Outcome::Refused | Outcome::Ignored => {}
            Outcome::Pending(reply, runtime) => {
                // A slow query must not keep the port of a closed listener busy.
                let socket = Arc::downgrade(socket);
                runtime.unwrap_or_else(Handle::current).spawn(async move {
                    if let Some(reply) = reply.await
                        && let Some(socket) = socket.upgrade()
                    {
                        pqdns_udp::send(&socket, route, &reply);
                    }
                });
            }
        }
    }
    batch.send_replies(socket);
    handler.hits_sent(now, hits);
}
