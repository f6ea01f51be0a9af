//! The `[shared_cache]` table.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use pqdns_crypto::Digest;
use pqdns_fleet::Secret;
use pqdns_tls::Roots;
use pqdns_wire::text::TextError;
use pqdns_wire::text_file;
use redis::{ClientTlsConfig, ConnectionAddr, ConnectionInfo, IntoConnectionInfo, TlsCertificates};
use serde::Deserialize;
use toml::Spanned;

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

/// Its `Debug` text shows no secret, and differs if anything that matters does.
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
        let (start, table) = (table.span().start, table.into_inner());
        let (Some(url), Some(secret_file)) = (&table.url, &table.secret_file) else {
            return Err(self.invalid_at(start, "[shared_cache] needs a `url` and a `secret_file`"));
        };
        let password =
            table.password_file.as_ref().map(|path| self.read(path, parse_password)).transpose()?;
        let invalid_url = |cause: String| self.invalid_at(url.span().start, cause);
        let nodes =
            nodes(url.get_ref(), table.cluster, password.as_deref()).map_err(invalid_url)?;
        let tls = self.store_tls(&table)?;
        if tls.is_some() && !matches!(nodes[0].addr(), ConnectionAddr::TcpTls { .. }) {
            return Err(invalid_url("`ca` and `certificate` need a rediss:// URL".into()));
        }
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
            fingerprint: secret.derive(&describe_login(&nodes[0], table.cluster, tls.as_ref())),
            endpoint: Endpoint::new(nodes, table.cluster, tls)
                .map_err(|error| invalid_url(error.to_string()))?,
            secret: Arc::new(secret),
            timeout: Duration::from_millis(timeout.into_inner().unsigned_abs()),
        })
    }

    fn store_tls(&self, table: &Table) -> Result<Option<TlsCertificates>, ConfigError> {
        let pem = |path| self.read(path, |text| Ok(text.as_bytes().to_vec()));
        // Our own readers say what is wrong with a file. The client would only fail to connect.
        self.certificate(table.certificate.clone(), table.key.clone())?;
        if let Some(ca) = &table.ca {
            Roots::load(&self.resolve(ca.get_ref()))
                .map_err(|error| self.invalid_at(ca.span().start, error))?;
        }
        let client_tls = match &table.certificate {
            Some(chain) => Some(ClientTlsConfig {
                client_cert: pem(chain)?,
                client_key: pem(table.key.as_ref().unwrap_or(chain))?,
            }),
            None => None,
        };
        let root_cert = table.ca.as_ref().map(pem).transpose()?;
        Ok((client_tls.is_some() || root_cert.is_some())
            .then_some(TlsCertificates { client_tls, root_cert }))
    }
}

/// An error never repeats a URL, which may hold a password.
fn nodes(
    urls: &Urls,
    is_cluster: bool,
    password: Option<&str>,
) -> Result<Vec<ConnectionInfo>, String> {
    let urls = match urls {
        Urls::One(url) => std::slice::from_ref(url),
        Urls::Many(urls) => urls,
    };
    if urls.is_empty() || urls.len() > 1 && !is_cluster {
        return Err("give one URL, or with `cluster = true`, one or more".into());
    }
    let node = |url: &String| {
        let node = url.trim().into_connection_info().map_err(|error| {
            format!("this is not a URL such as \"redis://192.0.2.1:6379\", \"rediss://cache.example\" or \"unix:///run/valkey.sock\": {error}")
        })?;
        let login = node.redis_settings().clone();
        match (password, login.password()) {
            _ if matches!(node.addr(), ConnectionAddr::TcpTls { insecure: true, .. }) => {
                Err("the store's certificate is always checked: name its CA with `ca`".into())
            }
            (Some(_), Some(_)) => Err("the URL has a password, and so has `password_file`".into()),
            (Some(password), None) => Ok(node.set_redis_settings(login.set_password(password))),
            (None, _) => Ok(node),
        }
    };
    urls.iter().map(node).collect()
}

fn describe_login(
    node: &ConnectionInfo,
    is_cluster: bool,
    tls: Option<&TlsCertificates>,
) -> String {
    let login = node.redis_settings();
    let chain = tls.and_then(|tls| tls.client_tls.as_ref()).map(|client| &client.client_cert[..]);
    let files =
        [chain, tls.and_then(|tls| tls.root_cert.as_deref())].map(Option::unwrap_or_default);
    let is_tls = matches!(node.addr(), ConnectionAddr::TcpTls { .. });
    format!(
        "{:?}",
        (
            login.username(),
            login.password(),
            login.db(),
            is_cluster,
            is_tls,
            Digest::Sha256.of(&files).as_ref()
        )
    )
}

fn parse_password(text: &str) -> Result<String, TextError> {
    let password = Some(text.trim()).filter(|text| !text.is_empty() && !text.contains('\n'));
    password
        .map(Into::into)
        .ok_or_else(|| TextError::new(1, "the file must hold the password alone, on one line"))
}

/// Printable text counts as its words, so that a copy still matches after an editor has saved it.
fn read_secret(path: &Path) -> io::Result<Secret> {
    let (mut bytes, mut text) = (Vec::new(), String::new());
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
