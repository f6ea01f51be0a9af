//! Keeps the running resolver current: reloads, changed files, downloads, anchors and the saved cache.

mod clock;
mod downloads;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use pqdns_fleet::{Fleet, Member};
use pqdns_journal::Journal;
use pqdns_metrics::Metrics;
use pqdns_policy::CookieSecret;
use pqdns_resolver::Resolver;
use pqdns_transport::Gate;
use pqdns_wire::Name;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use crate::lan::{Lists, NameFiles, UnreadFile};
use crate::network::Wiring;
use crate::screen::Screen;
use crate::shared::{Generation, Shared};
use crate::state::{Credentials, StateFolder};
use crate::{Config, ConfigError, StartError};

/// How often files are looked at.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// For a stop that is not clean. More often would wear a memory card.
const SAVE_INTERVAL: Duration = Duration::from_secs(3600);

/// Why the old configuration stays in use.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum ReloadError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Tls(#[from] pqdns_tls::TlsError),
}

/// Its plain methods read files and may take seconds, so they must not run on a worker.
pub(crate) struct Keeper {
    pub(crate) shared: Arc<Shared>,
    pub(crate) fleet: Option<Arc<Fleet>>,
    wiring: Wiring,
    pub(crate) folder: StateFolder,
    started_with: Vec<(&'static str, String)>,
    credentials: Credentials,
    sources: Mutex<Sources>,
    /// Apart from the sources, whose lock is held while lists are read.
    unread_files: Arc<Mutex<Vec<UnreadFile>>>,
    /// Held while a new resolver takes over the cache, where a flush of the old one would be lost.
    handover: Mutex<()>,
    /// What the rollover has learned, which must outlast a reload even on a full disk.
    anchors: Arc<Mutex<String>>,
    /// The background work of a new resolver, until it is started.
    duties: Mutex<Option<BoxFuture<'static, ()>>>,
    has_new_duties: Notify,
}

/// What a generation is made from.
struct Sources {
    config: Config,
    lists: Lists,
    names: NameFiles,
    unread_files: Arc<Mutex<Vec<UnreadFile>>>,
    own_cookies: CookieSecret,
    version: u32,
}

impl Sources {
    /// Returns whether anything has changed.
    fn refresh(&mut self, resolver: &Resolver, is_new: bool) -> bool {
        let Config { local, block, .. } = &self.config;
        let now = resolver.unix_time().into();
        let has_new_names = self.names.refresh(local, now) || is_new;
        *self.unread_files.lock() = self.names.unread();
        if has_new_names {
            resolver.set_local_names(self.names.names(local, now));
        }
        self.lists.refresh(block) || has_new_names
    }

    fn generation(&mut self, resolver: Arc<Resolver>) -> Generation {
        let Config { access, block, dns64, cookie_secret, .. } = &self.config;
        self.version = self.version.wrapping_add(1).max(1);
        let screen = Screen {
            version: self.version,
            blocker: self.lists.blocker(block),
            answer: block.answer,
            rebinding: block.rebinding.clone(),
            dns64: dns64.clone(),
        };
        Generation {
            resolver,
            access: access.clone(),
            cookies: cookie_secret.unwrap_or(self.own_cookies),
            screen,
            lists: self.lists.statuses(),
            warnings: self.config.warnings().collect(),
        }
    }
}

impl Keeper {
    /// Reads the lists and the saved state. Nothing runs until [`Self::run`].
    pub(crate) fn new(
        config: Config,
        wiring: Wiring,
        gate: Gate,
        metrics: Metrics,
    ) -> Result<Arc<Self>, StartError> {
        let folder = StateFolder(config.state_dir.clone());
        let journal = Journal::start(config.journal.clone())?;
        let resolver = wiring.resolver(&config, &metrics)?;
        let anchors = Arc::new(Mutex::new(folder.anchors()));
        let duties = Mutex::new(Some(duties(&resolver, &config, &anchors, &folder)));
        let fleet = config.shared_cache.as_ref().map(|shared| {
            Fleet::new(shared.secret.clone(), shared.timeout, metrics.shared_cache().clone())
        });
        fleet
            .iter()
            .for_each(|fleet| resolver.share_through(fleet.clone(), config.sharing_scope()));
        let mut sources = Sources {
            lists: Lists::new(folder.0.clone()),
            config,
            names: NameFiles::default(),
            unread_files: Arc::default(),
            own_cookies: CookieSecret(rand::random()),
            version: 0,
        };
        #[cfg(unix)]
        folder.remove_leftovers();
        sources.refresh(&resolver, true);
        if sources.config.persists_cache {
            folder.restore_cache(&resolver, fleet.as_deref(), sources.config.resolver.cache_size);
        }
        let shared = Shared::new(sources.generation(resolver), gate, metrics, journal);
        let started_with = sources.config.fixed_settings();
        Ok(Arc::new(Self {
            shared,
            fleet,
            wiring,
            folder,
            started_with,
            credentials: Credentials::read(&sources.config),
            unread_files: sources.unread_files.clone(),
            sources: Mutex::new(sources),
            handover: Mutex::default(),
            anchors,
            duties,
            has_new_duties: Notify::new(),
        }))
    }

    /// Applies the configuration file again, logs the outcome, and returns remarks on it.
    pub(crate) fn reload(&self) -> Result<Vec<String>, ReloadError> {
        let result = self.try_reload();
        match &result {
            Ok(remarks) => {
                remarks.iter().for_each(|remark| tracing::warn!("{remark}"));
                tracing::info!("reloaded");
            }
            Err(error) => {
                tracing::error!(%error, "cannot reload, so the old configuration stays in use")
            }
        }
        result
    }

    fn try_reload(&self) -> Result<Vec<String>, ReloadError> {
        let mut sources = self.sources.lock();
        let config = sources.config.reloaded()?;
        let resolver = self.wiring.resolver(&config, &self.shared.metrics)?;
        let fixed = config
            .fixed_settings()
            .into_iter()
            .filter(|setting| !self.started_with.contains(setting));
        let mut remarks: Vec<_> =
            fixed.map(|(name, _)| format!("the change to {name} needs a restart")).collect();
        remarks.extend(config.warnings());
        let duties = duties(&resolver, &config, &self.anchors, &self.folder);
        sources.config = config;
        sources.refresh(&resolver, true);
        self.fleet.iter().for_each(|fleet| {
            resolver.share_through(fleet.clone(), sources.config.sharing_scope())
        });
        let _handover = self.handover.lock();
        let flushed = resolver.adopt(&self.shared.resolver());
        remarks.extend(flushed.iter().map(|zone| {
            format!(
                "the settings for {zone} have changed, so its names were dropped from the cache"
            )
        }));
        self.shared.current.store(Arc::new(sources.generation(resolver)));
        *self.duties.lock() = Some(duties);
        self.has_new_duties.notify_one();
        Ok(remarks)
    }

    /// Drops all at and below `zone`, in the whole fleet. Returns the number of answers dropped here.
    pub(crate) fn flush(&self, zone: &Name) -> usize {
        match &self.fleet {
            Some(fleet) => fleet.flush(zone, self),
            None => self.forget(std::slice::from_ref(zone)),
        }
    }

    /// Has every list with a URL fetched again.
    pub(crate) fn refresh_lists(&self) {
        self.sources.lock().lists.make_all_due();
    }

    /// The hosts and lease files that did not load at their last try. It may run on a worker.
    pub(crate) fn unread_files(&self) -> Vec<UnreadFile> {
        self.unread_files.lock().clone()
    }

    /// Puts back what a deleted state folder held. The cache follows at its next save.
    #[cfg(unix)]
    pub(crate) fn restore_state(&self) {
        self.credentials.write_missing();
        self.folder.keep_anchors(&self.anchors.lock());
        self.sources.lock().lists.make_unsaved_due();
    }

    /// Also saves the anchors, if that failed when they changed.
    pub(crate) fn save_cache(&self) {
        self.folder.keep_anchors(&self.anchors.lock());
        if self.sources.lock().config.persists_cache {
            // Taken first, so that the cache has been through all of them.
            let flushes = self.fleet.as_deref().and_then(Fleet::save_flushes);
            self.folder.save_cache(&self.shared.resolver(), flushes);
        }
    }

    /// Runs `work` on a thread that may block. `None` if the runtime is stopping.
    pub(crate) async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> Option<T> {
        let keeper = self.clone();
        tokio::task::spawn_blocking(move || work(&keeper)).await.ok()
    }

    /// Lets `change` alter the sources, and puts them in use if it returns `true`.
    fn update(&self, change: impl FnOnce(&mut Sources, &Resolver) -> bool) {
        let mut sources = self.sources.lock();
        let resolver = self.shared.resolver();
        if change(&mut sources, &resolver) {
            self.shared.current.store(Arc::new(sources.generation(resolver)));
        }
    }

    /// It never ends.
    pub(crate) async fn run(self: Arc<Self>) -> io::Result<()> {
        tokio::join!(
            self.do_duties(),
            self.watch_files(),
            self.watch_clock(),
            self.download_lists()
        );
        Ok(())
    }

    async fn do_duties(&self) {
        loop {
            let duties = self.duties.lock().take();
            tokio::select! {
                () = duties.unwrap_or(Box::pin(std::future::pending())) => {}
                () = self.has_new_duties.notified() => {}
            }
        }
    }

    async fn watch_files(self: &Arc<Self>) {
        let mut last_save = Instant::now();
        loop {
            sleep(POLL_INTERVAL).await;
            self.blocking(|keeper| {
                keeper.update(|sources, resolver| sources.refresh(resolver, false))
            })
            .await;
            if last_save.elapsed() >= SAVE_INTERVAL {
                last_save = Instant::now();
                self.blocking(Self::save_cache).await;
            }
        }
    }
}

impl Member for Keeper {
    fn unix_time(&self) -> u32 {
        self.shared.resolver().unix_time()
    }

    fn forget(&self, zones: &[Name]) -> usize {
        let _handover = self.handover.lock();
        self.shared.resolver().flush_all(zones)
    }
}

/// Gives `resolver` the anchors that were learned earlier, and returns its background work.
fn duties(
    resolver: &Arc<Resolver>,
    config: &Config,
    anchors: &Arc<Mutex<String>>,
    folder: &StateFolder,
) -> BoxFuture<'static, ()> {
    let anchors = anchors.clone();
    let folder = folder.clone();
    let rollover = config.follows_anchors.then(|| resolver.restore_anchors(&anchors.lock()));
    let save = move |text: String| {
        let mut anchors = anchors.lock();
        folder.save_anchors(&text);
        *anchors = text;
    };
    let following = futures_util::future::OptionFuture::from(
        rollover.map(|rollover| resolver.clone().follow_anchors(rollover, save)),
    );
    let warming = resolver.clone().keep_boxes_warm(config.warm_boxes.clone());
    Box::pin(async {
        tokio::join!(following, warming);
    })
}
