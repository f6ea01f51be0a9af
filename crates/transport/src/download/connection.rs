//! One request on a connection of its own, straight to the server or through a proxy.

use std::io;
use std::net::IpAddr;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::client::conn::http1;
use hyper::header::{HOST, HeaderMap, PROXY_AUTHORIZATION, USER_AGENT};
use hyper::{Method, Request, Response};
use hyper_util::client::proxy::matcher::Intercept;
use hyper_util::rt::TokioIo;
use pqdns_tls::{ClientTls, Policy, PostQuantum, Roots};
use pqdns_wire::Name;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use url::{Host, Position, Url};

use super::SILENCE_TIMEOUT;
use crate::{client, unless_stalled};

const MAX_ADDRESSES: usize = 4;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

/// What is sent to a URL.
#[derive(Default)]
pub(super) struct Call {
    pub(super) method: Method,
    pub(super) headers: HeaderMap,
    pub(super) body: Bytes,
}

/// Without `roots`, the server's certificate must lead to one of the system's.
pub(super) async fn call<F>(
    url: &Url,
    mut call: Call,
    roots: Option<&Roots>,
    proxy: Option<Intercept>,
    resolve: &impl Fn(Name) -> F,
) -> io::Result<Response<Incoming>>
where
    F: Future<Output = io::Result<Vec<IpAddr>>>,
{
    let host = &url[Position::BeforeHost..Position::AfterPort];
    let path = &url[Position::BeforePath..Position::AfterQuery];
    let Some(proxy) = proxy else {
        return send(connect(url, roots, resolve).await?, path, host, call).await;
    };
    // This address has no credentials, so errors may show it.
    let address = Url::parse(&proxy.uri().to_string()).map_err(io::Error::other)?;
    let at_proxy = |error: io::Error| {
        let name = &address[Position::BeforeHost..Position::AfterPort];
        io::Error::new(error.kind(), format!("the proxy {name}: {error}"))
    };
    let stream = connect(&address, None, resolve).await.map_err(at_proxy)?;
    let login = proxy.basic_auth().map(|value| (PROXY_AUTHORIZATION, value.clone()));
    if url.scheme() == "https" {
        let tunnel = tunnel(stream, url, login.into_iter().collect()).await.map_err(at_proxy)?;
        let stream = unless_stalled(encrypt(tunnel, url, roots), CONNECT_TIMEOUT).await?;
        send(stream, path, host, call).await
    } else {
        call.headers.extend(login);
        send(stream, &format!("http://{host}{path}"), host, call).await
    }
}

/// To the first address of the URL's host that works, with TLS if its scheme has that.
async fn connect<F>(
    url: &Url,
    roots: Option<&Roots>,
    resolve: &impl Fn(Name) -> F,
) -> io::Result<Box<dyn Stream>>
where
    F: Future<Output = io::Result<Vec<IpAddr>>>,
{
    let addresses = match url.host().ok_or(io::ErrorKind::InvalidInput)? {
        Host::Domain(name) => resolve(name.parse().map_err(io::Error::other)?).await?,
        Host::Ipv4(address) => vec![address.into()],
        Host::Ipv6(address) => vec![address.into()],
    };
    let mut failure = io::Error::other("its host has no address");
    for &address in addresses.iter().take(MAX_ADDRESSES) {
        let attempt = async {
            let stream = Box::new(client::connect_tcp((address, port_of(url)).into()).await?);
            if url.scheme() == "https" {
                encrypt(stream, url, roots).await
            } else {
                Ok(stream as _)
            }
        };
        match unless_stalled(attempt, CONNECT_TIMEOUT).await {
            Ok(stream) => return Ok(stream),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

async fn encrypt(
    stream: Box<dyn Stream>,
    url: &Url,
    roots: Option<&Roots>,
) -> io::Result<Box<dyn Stream>> {
    let name: ServerName = match url.host().ok_or(io::ErrorKind::InvalidInput)? {
        Host::Domain(name) => name.to_owned().try_into().map_err(io::Error::other)?,
        Host::Ipv4(address) => address.into(),
        Host::Ipv6(address) => address.into(),
    };
    let policy = Policy::new(PostQuantum::Prefer, None, None).map_err(io::Error::other)?;
    let roots = roots.cloned().map_or_else(|| Roots::system(""), Ok).map_err(io::Error::other)?;
    let tls = ClientTls::new(&policy, Some(&roots), "http/1.1").map_err(io::Error::other)?;
    Ok(Box::new(TlsConnector::from(tls.config()).connect(name, stream).await?))
}

/// Has the proxy at the other end of `stream` connect it to the URL's host.
async fn tunnel(
    stream: Box<dyn Stream>,
    url: &Url,
    headers: HeaderMap,
) -> io::Result<Box<dyn Stream>> {
    let server = format!("{}:{}", url.host_str().unwrap_or_default(), port_of(url));
    let call = Call { method: Method::CONNECT, headers, ..Call::default() };
    let response = send(stream, &server, &server, call).await?;
    if !response.status().is_success() {
        return Err(io::Error::other(format!("it replied {}", response.status())));
    }
    let upgraded = hyper::upgrade::on(response).await.map_err(io::Error::other)?;
    Ok(Box::new(TokioIo::new(upgraded)))
}

async fn send(
    stream: Box<dyn Stream>,
    target: &str,
    host: &str,
    Call { method, headers, body }: Call,
) -> io::Result<Response<Incoming>> {
    let mut request = Request::builder()
        .method(method)
        .uri(target)
        .header(HOST, host)
        .header(USER_AGENT, concat!("pqdns/", env!("CARGO_PKG_VERSION")))
        .body(Full::new(body))
        .map_err(io::Error::other)?;
    request.headers_mut().extend(headers);
    let (mut sender, connection) =
        http1::handshake(TokioIo::new(stream)).await.map_err(io::Error::other)?;
    // It ends when the sender and the body are dropped.
    tokio::spawn(connection.with_upgrades());
    timeout(SILENCE_TIMEOUT, sender.send_request(request)).await?.map_err(io::Error::other)
}

fn port_of(url: &Url) -> u16 {
    url.port_or_known_default().unwrap_or_default()
}
