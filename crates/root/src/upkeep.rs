//! Asks the sources when the SOA says so.

use std::sync::Arc;
use std::time::Duration;

use pqdns_resolver::Resolver;
use pqdns_transport::Downloader;
use tokio::time::timeout;

use crate::copy::{Held, Rejection, ZoneCopy};
use crate::source::{FetchError, Fetched, InUse, Version, blocking};
use crate::{RootZone, saved};

/// The bounds on the seconds between two rounds, whatever the SOA says.
const MIN_INTERVAL: u32 = 10;
const MAX_INTERVAL: u32 = 86_400;

/// Without a copy, the wait doubles from the least up to this.
const MAX_INTERVAL_WITHOUT_COPY: u32 = 3600;

struct Keeper {
    root: Arc<RootZone>,
    resolver: Arc<Resolver>,
    downloader: Downloader,
    /// The source that last worked, by its place, and the version that it had.
    last: Option<(usize, Version)>,
}

impl RootZone {
    /// Runs for ever. `resolver` has the anchors and the clock, and finds the host of a URL.
    pub async fn keep_current(self: Arc<Self>, resolver: Arc<Resolver>, downloader: Downloader) {
        // A restored copy has the time of the file that it came from, which need not be read again.
        let last = self.usable().map(|held| (0, Version::Written(held.confirmed)));
        let mut keeper = Keeper { root: self.clone(), resolver, downloader, last };
        let mut without_copy = MIN_INTERVAL;
        loop {
            let trouble = keeper.round().await.err();
            let seconds = match self.usable() {
                Some(held) => {
                    without_copy = MIN_INTERVAL;
                    let soa = held.copy.soa;
                    let left = held.expiry.saturating_sub(keeper.resolver.unix_time());
                    left.min(if trouble.is_none() { soa.refresh } else { soa.retry })
                }
                None => {
                    self.held.store(None);
                    let next = (2 * without_copy).min(MAX_INTERVAL_WITHOUT_COPY);
                    std::mem::replace(&mut without_copy, next)
                }
            };
            self.note(trouble);
            let wait = Duration::from_secs(seconds.clamp(MIN_INTERVAL, MAX_INTERVAL).into());
            let _ = timeout(wait, self.hurry.notified()).await;
        }
    }

    fn note(&self, trouble: Option<String>) {
        let meanwhile = match self.usable() {
            Some(_) => "the last copy stays in use",
            None => "the root servers are asked",
        };
        let trouble = trouble.map(|cause| format!("{cause}; {meanwhile}"));
        let mut last = self.trouble.lock();
        if let Some(cause) = trouble.as_ref().filter(|_| trouble != *last) {
            tracing::warn!(cause, "no source gave a good root zone");
        }
        *last = trouble;
    }
}

impl Keeper {
    /// Begins with the source that last worked. The error tells of the most telling failure.
    async fn round(&mut self) -> Result<(), String> {
        let count = self.root.sources.len();
        let first = self.last.as_ref().map_or(0, |(place, _)| *place);
        let mut failures = Vec::new();
        for place in (first..count).chain(0..first) {
            match self.ask(place).await {
                Ok(()) => return Ok(()),
                Err(error) => failures.push((place, error)),
            }
        }
        let worst = failures.iter().min_by_key(|(_, error)| matches!(error, FetchError::Io(_)));
        worst
            .map_or(Ok(()), |(place, error)| Err(format!("{}: {error}", self.root.sources[*place])))
    }

    async fn ask(&mut self, place: usize) -> Result<(), FetchError> {
        let source = &self.root.sources[place];
        let old = self.root.usable();
        let version =
            self.last.as_ref().filter(|(last, _)| *last == place).map(|(_, version)| version);
        let in_use = old.as_ref().map(|old| InUse { soa: old.copy.soa, version });
        let Fetched { records, version } =
            source.fetch(in_use, &self.resolver, &self.downloader).await?;
        let now = self.resolver.unix_time();
        // A file that nobody renews grows old.
        let confirmed = if let Version::Written(time) = version { time } else { now };
        let held = match (records, old) {
            (None, Some(old)) => Held::new(old.copy.clone(), confirmed.max(old.confirmed), now)?,
            (records, old) => {
                let root = self.root.clone();
                let validator = self.resolver.validator();
                let take_up = move || {
                    let records = records.unwrap_or_default();
                    let file = saved::encode(&records, confirmed);
                    let copy = ZoneCopy::verify(records, &validator, now)?;
                    if old.is_some_and(|old| copy.soa.is_older_than(old.copy.soa)) {
                        return Err(Rejection::Older(copy.soa.serial).into());
                    }
                    let held = Held::new(copy, confirmed, now)?;
                    root.save(&file);
                    Ok(held)
                };
                let held = blocking(take_up).await?;
                tracing::info!(serial = held.copy.soa.serial, %source, "a root zone is in use");
                held
            }
        };
        self.root.held.store(Some(held.into()));
        self.last = Some((place, version));
        Ok(())
    }
}
