//! The `[shared_cache]` table.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use pqdns_fleet::Secret;
use pqdns_tls::{ClientTls, Policy, PostQuantum};
use pqdns_wire::text::TextError;
use pqdns_wire::text_file;
use redis::{ConnectionInfo, IntoConnectionInfo};
use rustls::ClientConfig;
use rustls::sign::SingleCertAndKey;
use serde::Deserialize;
use toml::Spanned;
use url::Url;

use super::{ConfigError, Source};
use crate::valkey::Endpoint;

const DEFAULT_TIMEOUT_MS: i64 = 50;
const MAX_TIMEOUT_MS: i64 = 2000;

/// It stops a wrong path, such as `/dev/urandom` itself.
const MAX_SECRET_LEN: usize = 64 << 10;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Table {
    url: Option<Spanned<Urls>>,
    secret_file: Option<Spanned<PathBuf>>,
    password_file: Option<Spanned<PathBuf>>,
    cluster: bool,
    timeout_ms: Option<Spanned<i64>>,
    ca: Option<Spanned<PathBuf>>,
    certificate: Option<Spanned<PathBuf>>,
    key: Option<Spanned<PathBuf>>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "`url` is text in quotes, or for a cluster, a list of them")]
enum Urls {
    One(String),
    Many(Vec<String>),
}

/// Its `Debug` text shows no secret, and differs if any setting does.
#[derive(Clone, Debug)]
pub(crate) struct SharedCache {
    pub(crate) endpoint: Endpoint,
    pub(crate) secret: Arc<Secret>,
    pub(crate) timeout: Duration,
    #[expect(dead_code, reason = "a reload compares the text, to tell that a restart is needed")]
    fingerprint: [u8; 16],
}

impl Source<'_> {
    pub(super) fn shared_cache(&self, table: Spanned<Table>) -> Result<SharedCache, ConfigError> {
        let start = table.span().start;
        let table = table.into_inner();
        let (Some(url), Some(secret_file)) = (&table.url, &table.secret_file) else {
            return Err(self.invalid_at(start, "[shared_cache] needs a `url` and a `secret_file`"));
        };
        let password =
            table.password_file.as_ref().map(|path| self.read(path, parse_password)).transpose()?;
        let invalid_url = |cause: String| self.invalid_at(url.span().start, cause);
        let (nodes, is_tls) =
            nodes(url.get_ref(), table.cluster, password.as_deref()).map_err(invalid_url)?;
        if !is_tls && (table.ca.is_some() || table.certificate.is_some() || table.key.is_some()) {
            return Err(invalid_url("`ca`, `certificate` and `key` need a rediss:// URL".into()));
        }
        let tls = is_tls.then(|| self.store_tls(&table, start)).transpose()?;
        let login = nodes[0].redis_settings();
        let files = [&table.ca, &table.certificate].map(|path| path.as_ref().map(Spanned::get_ref));
        let access = format!(
            "{:?}",
            (login.username(), login.password(), login.db(), table.cluster, is_tls, files)
        );
        let timeout = table.timeout_ms.unwrap_or(Spanned::new(0..0, DEFAULT_TIMEOUT_MS));
        if !(1..=MAX_TIMEOUT_MS).contains(timeout.get_ref()) {
            let cause = format!("`timeout_ms` must be from 1 to {MAX_TIMEOUT_MS}");
            return Err(self.invalid_at(timeout.span().start, cause));
        }
        let path = self.resolve(secret_file.get_ref());
        let secret = read_secret(&path).map_err(|source| {
            self.invalid_at(
                secret_file.span().start,
                format!("cannot use {}: {source}", path.display()),
            )
        })?;
        Ok(SharedCache {
            fingerprint: secret.derive(&access),
            endpoint: Endpoint::new(nodes, table.cluster, tls)
                .map_err(|error| invalid_url(error.to_string()))?,
            secret: Arc::new(secret),
            timeout: Duration::from_millis(timeout.into_inner().unsigned_abs()),
        })
    }

    fn store_tls(&self, table: &Table, start: usize) -> Result<ClientConfig, ConfigError> {
        let invalid = |error| self.invalid_at(start, error);
        let roots = self.roots(table.ca.as_ref(), start)?;
        let policy = Policy::new(PostQuantum::Prefer, None, None).map_err(invalid)?;
        let mut config = Arc::unwrap_or_clone(
            ClientTls::new(&policy, Some(&roots), "").map_err(invalid)?.config(),
        );
        config.alpn_protocols.clear();
        if let Some((_, certificate)) =
            self.certificate(table.certificate.clone(), table.key.clone())?
        {
            config.client_auth_cert_resolver =
                Arc::new(SingleCertAndKey::from(certificate.certified().clone()));
        }
        Ok(config)
    }
}

/// The nodes, and whether they speak TLS. An error never repeats a URL, which may hold a password.
fn nodes(
    urls: &Urls,
    is_cluster: bool,
    password: Option<&str>,
) -> Result<(Vec<ConnectionInfo>, bool), String> {
    let urls = match urls {
        Urls::One(url) => std::slice::from_ref(url),
        Urls::Many(urls) => urls,
    };
    if urls.is_empty() || urls.len() > 1 && !is_cluster {
        return Err("give one URL, or with `cluster = true`, one or more".into());
    }
    let (nodes, are_tls): (Vec<_>, Vec<bool>) =
        urls.iter().map(|url| node(url, password)).collect::<Result<_, _>>()?;
    if are_tls.contains(&!are_tls[0]) {
        return Err("either every node has TLS, or none".into());
    }
    Ok((nodes, are_tls[0]))
}

fn node(url: &str, password: Option<&str>) -> Result<(ConnectionInfo, bool), String> {
    let not_a_url = |cause: &dyn Display| {
        format!(
            "this is not a URL such as \"redis://192.0.2.1:6379\", \"rediss://cache.example\" or \"unix:///run/valkey.sock\": {cause}"
        )
    };
    let mut url = Url::parse(url.trim()).map_err(|error| not_a_url(&error))?;
    if url.fragment().is_some() {
        return Err(
            "this URL takes no `#`: write it as %23 in a password, and name a private CA with `ca`"
                .into(),
        );
    }
    // TLS is ours to add, so the client is not told of it.
    let is_tls = matches!(url.scheme(), "rediss" | "valkeys") && url.set_scheme("redis").is_ok();
    let node = url.into_connection_info().map_err(|error| not_a_url(&error))?;
    let login = node.redis_settings().clone();
    match (password, login.password()) {
        (Some(_), Some(_)) => Err("the URL has a password, and so has `password_file`".into()),
        (Some(password), None) => {
            Ok((node.set_redis_settings(login.set_password(password)), is_tls))
        }
        (None, _) => Ok((node, is_tls)),
    }
}

fn parse_password(text: &str) -> Result<String, TextError> {
    let password = Some(text.trim()).filter(|text| !text.is_empty() && !text.contains('\n'));
    password
        .map(Into::into)
        .ok_or_else(|| TextError::new(1, "the file must hold the password alone, on one line"))
}

/// Printable text counts as its words, so that a copy still matches after an editor has saved it.
fn read_secret(path: &Path) -> io::Result<Secret> {
    let mut bytes = Vec::new();
    let mut text = String::new();
    if File::open(path)?.take(MAX_SECRET_LEN as u64 + 1).read_to_end(&mut bytes)? > MAX_SECRET_LEN {
        return Err(io::Error::other("it is larger than 64 KiB"));
    }
    text_file::read_in_pieces(&bytes[..], 1, |piece| text += piece)?;
    if text.bytes().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace()) {
        bytes = text.trim().into();
    }
    Secret::new(&bytes).ok_or_else(|| {
        io::Error::other(format!(
            "it has {} bytes, and a secret needs {}, as from `openssl rand -hex 32`",
            bytes.len(),
            Secret::MIN_LEN
        ))
    })
}
