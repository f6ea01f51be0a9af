//! Gets the zone's records by transfer, from the web or from a file.

use std::io::{self, Read};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};
use std::{fmt, fs};

use pqdns_resolver::Resolver;
use pqdns_transport::primary::{self, PrimaryError};
use pqdns_transport::{Downloader, Validators, client};
use pqdns_wire::text::{TextError, parse_records_up_to};
use pqdns_wire::{Flags, Message, Name, Question, Record, RrType};
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use url::Url;

use crate::MAX_MEBIBYTES;
use crate::copy::{Rejection, Soa};

const SOA_PATIENCE: Duration = Duration::from_secs(5);

/// Enough for the public zone at 100 kbit/s.
const TRANSFER_PATIENCE: Duration = Duration::from_secs(180);

/// Where copies come from. None needs to be trusted.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Source {
    /// A server that allows AXFR.
    Transfer(SocketAddr),
    /// A zone file on the web.
    Url(Url),
    /// A zone file that something else keeps current.
    File(PathBuf),
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum FetchError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Transfer(#[from] PrimaryError),
    #[error(transparent)]
    Text(#[from] TextError),
    #[error("it does not serve the root")]
    NoSoa,
    #[error(transparent)]
    Rejected(#[from] Rejection),
}

/// What a source knows a version by.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Version {
    Serial,
    Web(Validators),
    /// When the file was written, in seconds since 1970.
    Written(u32),
}

/// What a source has.
pub(crate) struct Fetched {
    /// `None` if it is the copy that is in use.
    pub(crate) records: Option<Vec<Record>>,
    pub(crate) version: Version,
}

/// The copy that is in use.
#[derive(Clone, Copy)]
pub(crate) struct InUse<'a> {
    pub(crate) soa: Soa,
    /// If it came from the source that is asked.
    pub(crate) version: Option<&'a Version>,
}

impl Source {
    pub(crate) async fn fetch(
        &self,
        in_use: Option<InUse<'_>>,
        resolver: &Arc<Resolver>,
        downloader: &Downloader,
    ) -> Result<Fetched, FetchError> {
        let known = in_use.and_then(|in_use| in_use.version);
        match self {
            Self::Transfer(server) => transfer(*server, in_use.map(|in_use| in_use.soa)).await,
            Self::Url(url) => download(url, known, resolver, downloader).await,
            Self::File(path) => {
                let path = path.clone();
                let known = known.cloned();
                blocking(move || read(&path, known)).await
            }
        }
    }
}

/// A URL's query may hold a secret.
impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Transfer(server) => server.fmt(f),
            Self::Url(url) => f.write_str(&url[..url::Position::AfterPath]),
            Self::File(path) => path.display().fmt(f),
        }
    }
}

pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, FetchError> + Send + 'static,
) -> Result<T, FetchError> {
    spawn_blocking(work).await.map_err(io::Error::from)?
}

async fn transfer(server: SocketAddr, in_use: Option<Soa>) -> Result<Fetched, FetchError> {
    let query = Message::query(Question::new(Name::root(), RrType::SOA), Flags::NONE, None);
    let reply = timeout(SOA_PATIENCE, client::over_tcp(server, query.to_bytes())).await;
    let reply = Message::parse_reply(&reply.map_err(io::Error::from)??).ok();
    let offered = reply.and_then(|reply| Soa::among(&reply.answer)).ok_or(FetchError::NoSoa)?;
    let records = match in_use {
        Some(in_use) if offered.is_older_than(in_use) => Err(Rejection::Older(offered.serial))?,
        Some(in_use) if offered.serial == in_use.serial => None,
        _ => {
            let root = Name::root();
            let records =
                timeout(TRANSFER_PATIENCE, primary::transfer(server, &root, MAX_MEBIBYTES));
            Some(records.await.map_err(io::Error::from)??)
        }
    };
    Ok(Fetched { records, version: Version::Serial })
}

async fn download(
    url: &Url,
    known: Option<&Version>,
    resolver: &Arc<Resolver>,
    downloader: &Downloader,
) -> Result<Fetched, FetchError> {
    let known = match known {
        Some(Version::Web(validators)) => validators.clone(),
        _ => Validators::default(),
    };
    let resolve = |name| resolver.clone().addresses(name);
    let Some(download) = downloader.get(url, &known, resolve).await? else {
        return Ok(Fetched { records: None, version: Version::Web(known) });
    };
    blocking(|| {
        let version = Version::Web(download.validators().clone());
        let mut text = String::new();
        download.into_reader()?.read_to_string(&mut text)?;
        Ok(Fetched { records: Some(parse(&text)?), version })
    })
    .await
}

fn read(path: &Path, known: Option<Version>) -> Result<Fetched, FetchError> {
    let written = fs::metadata(path)?.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();
    let version = Version::Written(written.as_secs() as u32);
    if known.as_ref() == Some(&version) {
        return Ok(Fetched { records: None, version });
    }
    let records = parse(&pqdns_files::read_up_to(path, MAX_MEBIBYTES as u64)?)?;
    Ok(Fetched { records: Some(records), version })
}

fn parse(text: &str) -> Result<Vec<Record>, TextError> {
    let records = parse_records_up_to(text, &Name::root(), MAX_MEBIBYTES)?;
    Ok(records.into_iter().map(|(_, record)| record).collect())
}
