//! Who may see the admin pages, which show every name that the network asks for.

use std::net::{IpAddr, SocketAddr};
use std::path::Path;

use axum::http::HeaderMap;
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::uri::Authority;
use data_encoding::BASE64;
use pqdns_crypto::Digest;
use pqdns_wire::Name;

use crate::refusal::Refusal;
use crate::token;

/// The rules of one admin port.
pub struct Guard {
    /// Hashed, so that the time of a comparison tells nothing about the token.
    token: Option<Vec<u8>>,
    hosts: Vec<Name>,
    is_on_loopback: bool,
}

impl Guard {
    /// `hosts` are the names under which the port may be reached. A port that is not on loopback
    /// needs a token: without a `configured` one, that in the file at `saved`, which is made if
    /// missing.
    pub fn new(
        address: SocketAddr,
        hosts: Vec<Name>,
        configured: Option<String>,
        saved: Option<&Path>,
    ) -> Self {
        let is_on_loopback = address.ip().to_canonical().is_loopback();
        let token = configured.or_else(|| (!is_on_loopback).then(|| token::saved_or_new(saved)));
        Self { token: token.map(|token| hash(token.as_bytes())), hosts, is_on_loopback }
    }

    /// An open page needs no token, and off loopback may be asked for under any name, as scrapers
    /// do.
    pub(crate) fn check(&self, headers: &HeaderMap, is_open: bool) -> Result<(), Refusal> {
        if is_open && !self.is_on_loopback {
            return Ok(());
        }
        let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        // A site that points its own name at us would otherwise count as our origin (DNS
        // rebinding).
        if text(HOST).is_some_and(|host| !self.is_ours(host)) {
            return Err(Refusal::UnknownHost);
        }
        if text(ORIGIN).is_some_and(|origin| {
            origin.split_once("://").is_none_or(|(_, host)| Some(host) != text(HOST))
        }) {
            return Err(Refusal::OtherSite);
        }
        if is_open
            || self.token.is_none()
            || text(AUTHORIZATION).and_then(offered_token).map(|token| hash(&token)) == self.token
        {
            return Ok(());
        }
        Err(Refusal::NoToken)
    }

    fn is_ours(&self, host: &str) -> bool {
        host.parse::<Authority>().is_ok_and(|authority| {
            let host = authority.host();
            host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
                || host.parse().is_ok_and(|name| self.hosts.contains(&name))
        })
    }
}

fn offered_token(authorization: &str) -> Option<Vec<u8>> {
    let (scheme, value) = authorization.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("bearer") {
        return Some(value.trim().into());
    }
    let pair = BASE64
        .decode(value.trim().as_bytes())
        .ok()
        .filter(|_| scheme.eq_ignore_ascii_case("basic"))?;
    pair.splitn(2, |&byte| byte == b':').nth(1).map(Into::into)
}

fn hash(token: &[u8]) -> Vec<u8> {
    Digest::Sha256.of(&[token]).as_ref().to_vec()
}
