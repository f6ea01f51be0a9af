//! The way to the CA, through our own resolver and any web proxy.

use std::sync::Arc;
use std::time::UNIX_EPOCH;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http_body_util::{BodyExt, Full};
use hyper::header::RETRY_AFTER;
use hyper::{Request, Response, StatusCode};
use instant_acme::{BodyWrapper, BytesResponse, Error, HttpClient};
use parking_lot::Mutex;
use pqdns_tls::Roots;
use pqdns_transport::{Downloader, WebProxy};

use crate::{CurrentResolver, now};

/// Well above a chain of post-quantum certificates.
const MAX_RESPONSE_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub(crate) struct Client {
    pub(crate) resolver: CurrentResolver,
    downloader: Downloader,
    roots: Option<Roots>,
    heard: Arc<Mutex<Heard>>,
}

/// What the CA has said beside its bodies.
#[derive(Default)]
pub(crate) struct Heard {
    /// Whether any request reached it, and so may count against its limits.
    pub(crate) anything: bool,
    /// Until when it wants to be left alone, in seconds since 1970.
    pub(crate) not_before: i64,
}

impl Client {
    pub(crate) fn new(resolver: CurrentResolver, roots: Option<Roots>) -> Self {
        let downloader = Downloader::new(MAX_RESPONSE_BYTES, WebProxy::from_environment());
        Self { resolver, downloader, roots, heard: Arc::default() }
    }

    /// Since the last call.
    pub(crate) fn take_heard(&self) -> Heard {
        std::mem::take(&mut self.heard.lock())
    }

    fn note(&self, response: &Response<Bytes>) {
        let mut heard = self.heard.lock();
        heard.anything = true;
        let limits = [StatusCode::TOO_MANY_REQUESTS, StatusCode::SERVICE_UNAVAILABLE];
        if limits.contains(&response.status()) {
            heard.not_before = retry_after(response).unwrap_or(0);
        }
    }
}

fn retry_after(response: &Response<Bytes>) -> Option<i64> {
    let value = response.headers().get(RETRY_AFTER)?.to_str().ok()?;
    if let Ok(seconds) = value.parse::<u32>() {
        return Some(now() + i64::from(seconds));
    }
    let date = httpdate::parse_http_date(value).ok()?;
    date.duration_since(UNIX_EPOCH).ok()?.as_secs().try_into().ok()
}

impl HttpClient for Client {
    fn request(
        &self,
        request: Request<BodyWrapper<Bytes>>,
    ) -> BoxFuture<'static, Result<BytesResponse, Error>> {
        let client = self.clone();
        Box::pin(async move {
            let (head, body) = request.into_parts();
            let Ok(body) = body.collect().await;
            let request = Request::from_parts(head, body.to_bytes());
            let resolve = |name| (client.resolver)().addresses(name);
            let response = client.downloader.call(request, client.roots.as_ref(), resolve).await;
            let mut response = response.map_err(|error| Error::Other(error.into()))?;
            client.note(&response);
            // The library adds the value to the time unchecked.
            let is_absurd =
                response.headers().contains_key(RETRY_AFTER) && retry_after(&response).is_none();
            if is_absurd {
                response.headers_mut().remove(RETRY_AFTER);
            }
            Ok(response.map(Full::new).into())
        })
    }
}
