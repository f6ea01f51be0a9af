//! Asks pqdnsd's admin port.

use std::error::Error;
use std::time::Duration;

use http_body_util::{BodyExt, Limited};
use hyper::Request;
use hyper::body::Bytes;
use hyper::header::{AUTHORIZATION, HOST};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

/// A little more than the port's own limit.
const PATIENCE: Duration = Duration::from_secs(12);
const MAX_REPLY_BYTES: usize = 16 << 20;

/// The body of the reply. Any other status than success is an error.
pub(crate) async fn post(
    stream: TcpStream,
    token: Option<&str>,
    target: &str,
) -> Result<Bytes, Box<dyn Error>> {
    let mut request = Request::post(target).header(HOST, stream.peer_addr()?.to_string());
    if let Some(token) = token {
        request = request.header(AUTHORIZATION, format!("Bearer {token}"));
    }
    let exchange = async {
        let (mut sender, connection) =
            hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        let (head, body) = sender.send_request(request.body(String::new())?).await?.into_parts();
        let body = Limited::new(body, MAX_REPLY_BYTES)
            .collect()
            .await
            .map_err(|error| error.to_string())?
            .to_bytes();
        match head.status.as_u16() {
            200 => Ok(body),
            401 => Err("it needs its token: give --token-file, or the resolver's --config".into()),
            _ => Err(format!(
                "{}: {:.200}",
                head.status,
                body.trim_ascii().escape_ascii().to_string()
            )
            .into()),
        }
    };
    tokio::time::timeout(PATIENCE, exchange).await?
}
