//! Many queries on one TCP or TLS stream, answered in any order (RFC 7766 section 6.2.1.1).

use std::collections::HashMap;
use std::io;

use parking_lot::Mutex;
use pqdns_wire::is_reply_to;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::{mpsc, oneshot};

use crate::stream::{first_frame, framed};

/// A quarter of the IDs, so that a free one is found at once.
const MAX_OUTSTANDING: usize = 16_384;
const QUEUE_LEN: usize = 256;

type Request = (Vec<u8>, oneshot::Sender<Vec<u8>>);
type Outstanding = Mutex<HashMap<[u8; 2], Request>>;

pub(super) struct Pipeline(mpsc::Sender<Request>);

impl Pipeline {
    /// Returns the handle, and the work that carries its queries.
    pub(super) fn new(
        stream: impl AsyncRead + AsyncWrite,
    ) -> (Self, impl Future<Output = io::Result<()>>) {
        let (sender, requests) = mpsc::channel(QUEUE_LEN);
        let work = async move {
            let (reader, writer) = tokio::io::split(stream);
            let outstanding = Outstanding::default();
            // A server that has stopped reading may have replies on their way, so only reading ends
            // it.
            let writing = async {
                let _ = write_queries(writer, requests, &outstanding).await;
                std::future::pending().await
            };
            // Both at once, or a server that writes before it reads could block us for good.
            tokio::select! {
                never = writing => never,
                result = read_replies(reader, &outstanding) => result,
            }
        };
        (Self(sender), work)
    }

    pub(super) async fn exchange(&self, query: &[u8]) -> io::Result<Vec<u8>> {
        let (sender, reply) = oneshot::channel();
        let _ = self.0.send((query.to_vec(), sender)).await;
        reply.await.map_err(|_| {
            io::Error::new(io::ErrorKind::ConnectionAborted, "the connection was closed")
        })
    }
}

async fn write_queries(
    mut writer: impl AsyncWrite + Unpin,
    mut requests: mpsc::Receiver<Request>,
    outstanding: &Outstanding,
) -> io::Result<()> {
    let mut batch = Vec::new();
    while requests.recv_many(&mut batch, QUEUE_LEN).await > 0 {
        // A write each, since NSD reads only the first query of a TLS record until more data comes.
        for request in batch.drain(..) {
            writer.write_all(&register(request, outstanding)?).await?;
        }
        writer.flush().await?;
    }
    Ok(())
}

/// Gives the query a free ID, and returns its frame.
fn register((mut query, sender): Request, outstanding: &Outstanding) -> io::Result<Vec<u8>> {
    let mut outstanding = outstanding.lock();
    // Mostly queries that the server dropped. A new connection clears them.
    if outstanding.len() >= MAX_OUTSTANDING {
        return Err(io::ErrorKind::QuotaExceeded.into());
    }
    let id = std::iter::repeat_with(rand::random::<[u8; 2]>)
        .find(|id| !outstanding.contains_key(id))
        .unwrap_or_default();
    query[..2].copy_from_slice(&id);
    let frame = framed(&query);
    outstanding.insert(id, (query, sender));
    Ok(frame)
}

async fn read_replies(
    mut reader: impl AsyncRead + Unpin,
    outstanding: &Outstanding,
) -> io::Result<()> {
    let mut input = Vec::with_capacity(4096);
    while reader.read_buf(&mut input).await? > 0 {
        let mut used = 0;
        while let Some(reply) = first_frame(&input[used..]) {
            used += 2 + reply.len();
            match reply.first_chunk().and_then(|id| outstanding.lock().remove(id)) {
                Some((query, sender)) if is_reply_to(reply, &query) => {
                    drop(sender.send(reply.to_vec()))
                }
                _ => return Err(io::ErrorKind::InvalidData.into()),
            }
        }
        input.drain(..used);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::pin::Pin;
    use std::task::{Context, Poll};

    use super::*;

    #[derive(Default)]
    struct Lengths(Vec<usize>);

    impl AsyncWrite for Lengths {
        fn poll_write(
            mut self: Pin<&mut Self>,
            _: &mut Context,
            bytes: &[u8],
        ) -> Poll<io::Result<usize>> {
            self.0.push(bytes.len());
            Poll::Ready(Ok(bytes.len()))
        }

        fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
            Poll::Ready(Ok(()))
        }

        fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
            Poll::Ready(Ok(()))
        }
    }

    #[tokio::test]
    async fn queries_that_wait_together_do_not_share_a_tls_record() {
        let (sender, requests) = mpsc::channel(2);
        for len in [20, 30] {
            sender.try_send((vec![0; len], oneshot::channel().0)).unwrap();
        }
        drop(sender);
        let mut written = Lengths::default();
        write_queries(&mut written, requests, &Outstanding::default()).await.unwrap();
        assert_eq!(written.0, [22, 32]);
    }
}
