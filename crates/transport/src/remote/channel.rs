//! One open connection to a resolver.

use std::error::Error;
use std::io;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytes::Bytes;
use data_encoding::BASE64URL_NOPAD;
use http_body_util::Full;
use hyper::client::conn::http2;
use hyper::header::{ACCEPT, CACHE_CONTROL, CONTENT_LENGTH, CONTENT_TYPE};
use hyper::{Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo};
use pqdns_metrics::Handshake;
use pqdns_tls::ClientTls;
use pqdns_wire::{MAX_MESSAGE_LEN, is_reply_to};
use tokio::runtime::Handle;
use tokio::task::{AbortHandle, JoinSet};

use super::pipeline::Pipeline;
use super::{Address, Transport};
use crate::doh::{HTTP3, read_body};
use crate::doq::DOQ;
use crate::http::{MAX_HEAD_LEN, MEDIA_TYPE, Refusal, append, is_dns_message};
use crate::metered::Metered;
use crate::overload::Allowance;
use crate::stream::{first_frame, framed};
use crate::{client, quic, tls};

type Http3 = h3::client::SendRequest<Metered<h3_quinn::OpenStreams>, Bytes>;

pub(super) struct Channel {
    sender: Sender,
    /// The task that drives the connection. It ends with the channel.
    driver: AbortHandle,
}

enum Sender {
    Stream(Pipeline),
    Http2(Http2),
    Http3(Http3),
    Quic(Quic),
}

impl Channel {
    pub(super) async fn open(
        server: SocketAddr,
        address: &Address,
        tls: Option<&ClientTls>,
    ) -> io::Result<(Self, Option<Handshake>)> {
        let name = &address.server_name;
        let (channel, handshake) = match (address.transport, tls) {
            (Transport::Udp | Transport::Tcp, _) | (_, None) => {
                let (pipeline, work) = Pipeline::new(client::connect_tcp(server).await?);
                return Ok((Self::driven(Sender::Stream(pipeline), work), None));
            }
            (Transport::Dot, Some(tls)) => {
                let (stream, handshake) = tls::connect(server, name.clone(), tls).await?;
                let (pipeline, work) = Pipeline::new(stream);
                (Self::driven(Sender::Stream(pipeline), work), handshake)
            }
            (Transport::Doh, Some(tls)) => {
                let (stream, handshake) = tls::connect(server, name.clone(), tls).await?;
                if stream.get_ref().1.alpn_protocol().is_none() {
                    return Err(io::Error::other("the server does not offer HTTP/2"));
                }
                let connecting = http2::Builder::new(TokioExecutor::new())
                    .max_header_list_size(MAX_HEAD_LEN)
                    .handshake(TokioIo::new(stream));
                let (sender, work) = connecting.await.map_err(io::Error::other)?;
                (Self::driven(Sender::Http2(Http2::new(sender)), work), handshake)
            }
            (Transport::Doh3, Some(tls)) => {
                let (connection, handshake) =
                    quic::connect(server, &name.to_str(), tls, HTTP3).await?;
                let mut builder = h3::client::builder();
                builder.max_field_section_size(MAX_HEAD_LEN.into()).send_grease(false);
                let (mut driver, sender) = builder
                    .build(Metered::new(connection, Allowance::unlimited()))
                    .await
                    .map_err(io::Error::other)?;
                (
                    Self::driven(Sender::Http3(sender), async move { driver.wait_idle().await }),
                    handshake,
                )
            }
            (Transport::Doq, Some(tls)) => {
                let (connection, handshake) =
                    quic::connect(server, &name.to_str(), tls, DOQ).await?;
                // quinn drives its own connections.
                (
                    Self::driven(
                        Sender::Quic(Quic { connection, home: Handle::current() }),
                        async {},
                    ),
                    handshake,
                )
            }
        };
        Ok((channel, Some(handshake)))
    }

    fn driven(sender: Sender, work: impl Future<Output: Send> + Send + 'static) -> Self {
        Self { sender, driver: tokio::spawn(work).abort_handle() }
    }

    /// An error of the kind `InvalidData` is about this reply, and any other about the connection.
    pub(super) async fn exchange(&self, address: &Address, query: &[u8]) -> io::Result<Vec<u8>> {
        // Where streams pair replies with queries, the ID is zero (RFC 8484 and RFC 9250).
        let anonymous = [&[0, 0], &query[2..]].concat();
        let reply = match &self.sender {
            Sender::Stream(pipeline) => return pipeline.exchange(query).await,
            Sender::Http2(sender) => sender.exchange(address, &anonymous).await?,
            Sender::Http3(sender) => over_http3(sender.clone(), address, &anonymous).await?,
            Sender::Quic(quic) => quic.exchange(&anonymous).await?,
        };
        if is_reply_to(&reply, &anonymous) {
            Ok(reply)
        } else {
            Err(bad_reply("the reply is to another query"))
        }
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        self.driver.abort();
    }
}

struct Quic {
    connection: quinn::Connection,
    /// The runtime that sends its packets.
    home: Handle,
}

impl Quic {
    async fn exchange(&self, query: &[u8]) -> io::Result<Vec<u8>> {
        let (mut send, mut receive) = self.connection.open_bi().await?;
        let frame = framed(query);
        let write = async move {
            send.write_all(&frame).await?;
            Ok::<_, io::Error>(send.finish()?)
        };
        // From another thread, the query could leave before its FIN is set. Knot DNS 3.4 drops a
        // connection on which a FIN comes alone.
        let mut writing = JoinSet::new();
        writing.spawn_on(write, &self.home);
        writing.join_next().await.transpose()?.transpose()?;
        let bytes = receive.read_to_end(2 + MAX_MESSAGE_LEN).await.map_err(io::Error::other)?;
        Ok(first_frame(&bytes).ok_or_else(|| bad_reply("the reply ends early"))?.to_vec())
    }
}

struct Http2 {
    sender: http2::SendRequest<Full<Bytes>>,
    /// Knot Resolver 5 refuses a POST that starts before the body of the last one has come.
    refuses_post: AtomicBool,
}

impl Http2 {
    fn new(sender: http2::SendRequest<Full<Bytes>>) -> Self {
        Self { sender, refuses_post: false.into() }
    }

    async fn exchange(&self, address: &Address, query: &[u8]) -> io::Result<Vec<u8>> {
        let response = loop {
            let is_post = !self.refuses_post.load(Relaxed);
            let request = match is_post {
                true => post(address, query)?.map(|()| Full::from(query.to_vec())),
                false => get(address, query)?.map(|()| Full::default()),
            };
            match self.sender.clone().send_request(request).await {
                Err(error) if is_post && is_refusal(&error) => {
                    self.refuses_post.store(true, Relaxed)
                }
                result => break result.map_err(io::Error::other)?,
            }
        };
        check(&response)?;
        read_body(response.into_body(), &mut Allowance::unlimited().start()).await.map_err(bad_body)
    }
}

/// Such a request was not processed, and may be sent again (RFC 9113 section 8.7).
fn is_refusal(error: &hyper::Error) -> bool {
    let reason = error.source().and_then(|cause| cause.downcast_ref::<h2::Error>()?.reason());
    reason == Some(h2::Reason::REFUSED_STREAM)
}

async fn over_http3(mut sender: Http3, address: &Address, query: &[u8]) -> io::Result<Vec<u8>> {
    let mut stream = sender.send_request(post(address, query)?).await.map_err(io::Error::other)?;
    // A server that refuses the request may stop it early, and its status says more than this
    // error.
    if stream.send_data(query.to_vec().into()).await.is_ok() {
        let _ = stream.finish().await;
    }
    check(&stream.recv_response().await.map_err(io::Error::other)?)?;
    let mut body = Vec::new();
    while let Some(piece) = stream.recv_data().await.map_err(io::Error::other)? {
        append(&mut body, piece).map_err(bad_body)?;
    }
    Ok(body)
}

/// POST, so that no HTTP cache on the way can age the reply.
fn post(address: &Address, query: &[u8]) -> io::Result<Request<()>> {
    let request = Request::post(address.uri.clone())
        .header(CONTENT_TYPE, MEDIA_TYPE)
        .header(ACCEPT, MEDIA_TYPE);
    request.header(CONTENT_LENGTH, query.len()).body(()).map_err(io::Error::other)
}

fn get(address: &Address, query: &[u8]) -> io::Result<Request<()>> {
    let separator = if address.uri.query().is_some() { '&' } else { '?' };
    let uri = format!("{}{separator}dns={}", address.uri, BASE64URL_NOPAD.encode(query));
    let request = Request::get(uri).header(ACCEPT, MEDIA_TYPE).header(CACHE_CONTROL, "no-cache");
    request.body(()).map_err(io::Error::other)
}

fn check<B>(response: &Response<B>) -> io::Result<()> {
    match response.status() {
        status if !status.is_success() => Err(bad_reply(&format!("HTTP status {status}"))),
        _ if !is_dns_message(response.headers()) => {
            Err(bad_reply("the HTTP reply is not application/dns-message"))
        }
        _ => Ok(()),
    }
}

fn bad_body((_, text): Refusal) -> io::Error {
    bad_reply(text.trim_end())
}

fn bad_reply(text: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, text)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use futures_util::FutureExt;
    use pqdns_tls::{Identity, Origin, Policy, ServerTls};
    use quinn::crypto::rustls::QuicServerConfig;

    use super::*;

    #[tokio::test]
    async fn a_query_from_another_thread_comes_with_its_fin() {
        const QUERIES: usize = 300;
        let policy = Policy::new(Default::default(), None, None).unwrap();
        let identity = Identity::new(Origin::temporary().unwrap(), &["ns".parse().unwrap()]);
        let tls = ServerTls::new(&policy, identity.unwrap(), &["doq"]).unwrap();
        let crypto = Arc::new(QuicServerConfig::try_from(tls.config()).unwrap());
        let config = quinn::ServerConfig::with_crypto(crypto);
        let server = quinn::Endpoint::server(config, ([127, 0, 0, 1], 0).into()).unwrap();
        let socket = server.local_addr().unwrap();
        let address: Address = format!("quic://{socket}").parse().unwrap();
        let tls = ClientTls::new(&policy, None, "doq").unwrap();
        let accept = async { server.accept().await.unwrap().await.unwrap() };
        let (opened, accepted) = tokio::join!(Channel::open(socket, &address, Some(&tls)), accept);
        let (channel, _) = opened.unwrap();
        std::thread::spawn(move || {
            let other = tokio::runtime::Builder::new_current_thread().build().unwrap();
            for _ in 0..=QUERIES {
                drop(other.block_on(channel.exchange(&address, &[0; 12])));
            }
        });
        for _ in 0..QUERIES {
            let (_reply, mut query) = accepted.accept_bi().await.unwrap();
            assert!(query.read_to_end(100).now_or_never().is_some());
        }
    }

    #[tokio::test]
    async fn after_a_refused_post_the_connection_uses_get() {
        let (near, far) = tokio::io::duplex(4096);
        let server = tokio::spawn(async {
            let mut connection = h2::server::handshake(far).await.unwrap();
            let mut seen = Vec::new();
            while let Some(Ok((request, mut reply))) = connection.accept().await {
                seen.push(format!("{} {}", request.method(), request.uri().query().unwrap_or("")));
                if request.method() == "POST" {
                    reply.send_reset(h2::Reason::REFUSED_STREAM);
                } else {
                    let head = Response::builder().header(CONTENT_TYPE, MEDIA_TYPE).body(());
                    let mut body = reply.send_response(head.unwrap(), false).unwrap();
                    body.send_data("reply".into(), true).unwrap();
                }
            }
            seen
        });
        let (sender, work) =
            http2::handshake(TokioExecutor::new(), TokioIo::new(near)).await.unwrap();
        tokio::spawn(work);
        let sender = Http2::new(sender);
        let address = "https://127.0.0.1".parse().unwrap();
        for _ in 0..2 {
            assert_eq!(sender.exchange(&address, &[0; 3]).await.unwrap(), b"reply");
        }
        drop(sender);
        assert_eq!(server.await.unwrap(), ["POST ", "GET dns=AAAA", "GET dns=AAAA"]);
    }
}
