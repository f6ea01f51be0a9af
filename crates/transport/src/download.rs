//! Fetches a file over HTTP or HTTPS.

use std::io;
use std::net::IpAddr;
use std::time::Duration;

use http_body_util::BodyExt;
use hyper::Request;
use hyper::header::{HOST, LOCATION, USER_AGENT};
use hyper_util::rt::TokioIo;
use pqdns_tls::{ClientTls, Policy, PostQuantum, Roots};
use pqdns_wire::Name;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::{Instant, timeout, timeout_at};
use url::{Host, Position, Url};

use crate::{client, tls, unless_stalled};

const MAX_REDIRECTS: usize = 5;
const MAX_ADDRESSES: usize = 4;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const SILENCE_TIMEOUT: Duration = Duration::from_secs(60);
const TOTAL_TIMEOUT: Duration = Duration::from_secs(900);

enum Reply {
    Body(Vec<u8>),
    Moved(String),
}

/// The whole body, of at most `limit` bytes. `resolve` gives the addresses of a name.
pub async fn download<F>(
    url: &Url,
    limit: usize,
    resolve: impl Fn(Name) -> F,
) -> io::Result<Vec<u8>>
where
    F: Future<Output = io::Result<Vec<IpAddr>>>,
{
    let (mut url, deadline) = (url.clone(), Instant::now() + TOTAL_TIMEOUT);
    for _ in 0..=MAX_REDIRECTS {
        let (addresses, name): (_, ServerName) =
            match url.host().ok_or(io::ErrorKind::InvalidInput)? {
                Host::Domain(name) => (
                    resolve(name.parse().map_err(io::Error::other)?).await?,
                    name.to_owned().try_into().map_err(io::Error::other)?,
                ),
                Host::Ipv4(address) => (vec![address.into()], address.into()),
                Host::Ipv6(address) => (vec![address.into()], address.into()),
            };
        let location =
            match timeout_at(deadline, get_from_any(&url, &addresses, name, limit)).await?? {
                Reply::Body(body) => return Ok(body),
                Reply::Moved(location) => url.join(&location).map_err(io::Error::other)?,
            };
        if location.scheme() != "https" && location.scheme() != url.scheme() {
            return Err(io::Error::other("it redirects to a URL that is not HTTPS"));
        }
        url = location;
    }
    Err(io::Error::other(format!("it redirects more than {MAX_REDIRECTS} times")))
}

async fn get_from_any(
    url: &Url,
    addresses: &[IpAddr],
    name: ServerName<'static>,
    limit: usize,
) -> io::Result<Reply> {
    let set_up = || {
        ClientTls::new(
            &Policy::new(PostQuantum::Prefer, None, None)?,
            Some(&Roots::system("")?),
            "http/1.1",
        )
    };
    let encryption =
        (url.scheme() == "https").then(set_up).transpose().map_err(io::Error::other)?;
    let mut failure = io::Error::other("its host has no address");
    for &address in addresses.iter().take(MAX_ADDRESSES) {
        let server = (address, url.port_or_known_default().unwrap_or_default()).into();
        failure = match &encryption {
            Some(encryption) => match unless_stalled(
                tls::connect(server, name.clone(), encryption),
                CONNECT_TIMEOUT,
            )
            .await
            {
                Ok((stream, _)) => return get(stream, url, limit).await,
                Err(error) => error,
            },
            None => match unless_stalled(client::connect_tcp(server), CONNECT_TIMEOUT).await {
                Ok(stream) => return get(stream, url, limit).await,
                Err(error) => error,
            },
        };
    }
    Err(failure)
}

async fn get(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    url: &Url,
    limit: usize,
) -> io::Result<Reply> {
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream))
        .await
        .map_err(io::Error::other)?;
    // It ends when the sender and the body are dropped.
    tokio::spawn(connection);
    let request = Request::get(&url[Position::BeforePath..Position::AfterQuery])
        .header(HOST, &url[Position::BeforeHost..Position::AfterPort])
        .header(USER_AGENT, concat!("pqdns/", env!("CARGO_PKG_VERSION")))
        .body(String::new());
    let response =
        timeout(SILENCE_TIMEOUT, sender.send_request(request.map_err(io::Error::other)?)).await?;
    let (head, mut body) = response.map_err(io::Error::other)?.into_parts();
    match head.headers.get(LOCATION).and_then(|location| location.to_str().ok()) {
        Some(location) if head.status.is_redirection() => return Ok(Reply::Moved(location.into())),
        _ if head.status != 200 => {
            return Err(io::Error::other(format!("the server replied {}", head.status)));
        }
        _ => {}
    }
    let mut bytes = Vec::new();
    while let Some(frame) = timeout(SILENCE_TIMEOUT, body.frame()).await? {
        bytes.extend_from_slice(&frame.map_err(io::Error::other)?.into_data().unwrap_or_default());
        if bytes.len() > limit {
            return Err(io::Error::other(format!("it is larger than {} MiB", limit >> 20)));
        }
    }
    Ok(Reply::Body(bytes))
}
