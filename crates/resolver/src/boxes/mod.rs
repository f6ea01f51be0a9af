//! The E-Box cache. The answers for one box are stored, replaced and evicted together, and take
//! precedence over ordinary ones, so the records that it serves are always of one version.

mod gather;

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use futures_util::future::join_all;
use pqdns_cache::{Answer, SharedStore};
use pqdns_ebox::{EBox, Fragment, Header, Location, sole_record};
use pqdns_metrics::{EBoxCounters, State};
use pqdns_wire::{Name, Question, Rdata};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep, sleep_until};

use crate::Resolver;

/// Boxes that are being fetched. Each may have 47 queries out.
const MAX_GATHERING: usize = 256;

/// A box whose header is hit this often in its lifetime is fetched again before it ends.
const POPULAR_HITS: u8 = 2;

/// How soon a box that could not be held is tried again, if it is still wanted.
const RETRY_SECONDS: u32 = 60;

pub(crate) struct Boxes {
    held: SharedStore<Arc<Held>>,
    gathering: Arc<Semaphore>,
    pub(crate) counters: EBoxCounters,
}

struct Held {
    /// Those for TXT records, and then those for TLSA.
    answers: Box<[Answer]>,
    texts: usize,
    refresh_at: Instant,
    hits: AtomicU8,
    refresh: OnceLock<AbortHandle>,
}

impl Drop for Held {
    fn drop(&mut self) {
        self.refresh.get().inspect(|task| task.abort());
    }
}

impl Boxes {
    pub(crate) fn new(capacity: usize, counters: EBoxCounters) -> Self {
        Self {
            held: SharedStore::new(capacity),
            gathering: Arc::new(Semaphore::new(MAX_GATHERING)),
            counters,
        }
    }

    /// The answers must all have one lifetime.
    fn insert(&self, header: &Question, answers: Box<[Answer]>, texts: usize) {
        let now = Instant::now();
        let expires = answers[0].expires();
        let bytes: usize = answers.iter().map(Answer::weight).sum();
        let refresh_at = now + expires.saturating_duration_since(now).mul_f32(0.9);
        let held = Held { answers, texts, refresh_at, hits: 0.into(), refresh: OnceLock::new() };
        if let Some(fragment) = Fragment::of(&header.key()) {
            self.held.insert(
                &fragment.box_key(),
                Arc::new(held),
                bytes + size_of::<Held>(),
                expires,
            );
        }
    }

    fn read<R>(&self, header: &Question, read: impl FnOnce(&Held) -> R) -> Option<R> {
        self.held.read(&Fragment::of(&header.key())?.box_key(), Instant::now(), |held| read(held))
    }

    pub(crate) fn share(&self) -> Self {
        Self {
            held: self.held.share(),
            gathering: self.gathering.clone(),
            counters: self.counters.clone(),
        }
    }

    pub(crate) fn shut_out_others(&self) {
        self.held.shut_out_others();
    }

    pub(crate) fn set_capacity(&self, capacity: usize) {
        self.held.set_capacity(capacity);
    }

    pub(crate) fn adopt(&self, earlier: &Self) {
        self.held.adopt(&earlier.held);
    }

    /// By the name of a box's domain, or of its first record.
    pub(crate) fn forget(&self, is_unwanted: &dyn Fn(&Name) -> bool) {
        self.held.remove_names(|domain| {
            is_unwanted(domain)
                || Location::all(domain)
                    .flat_map(|location| location.header())
                    .any(|header| is_unwanted(&header.name))
        });
    }

    pub(crate) fn report(&self, state: &State) {
        state.set_cache("eboxes", self.held.usage());
        let (boxes, bytes) = self.held.census(Instant::now());
        self.counters.set_held(boxes, bytes);
    }
}

impl Resolver {
    /// Calls `read` on the answer for `key` if a box that is held has it.
    pub(crate) fn boxed<R>(
        self: &Arc<Self>,
        key: &[u8],
        now: Instant,
        read: impl FnOnce(&Answer) -> R,
    ) -> Option<R> {
        let fragment = Fragment::of(key)?;
        self.caches.boxes.held.read(&fragment.box_key(), now, |held| {
            if fragment.is_header() {
                self.note_hit(held, key);
            }
            held.answers.get(fragment.position(held.texts)?).map(read)
        })?
    }

    /// Writes to the box only until it is popular, and allocates only at that moment.
    fn note_hit(self: &Arc<Self>, held: &Held, key: &[u8]) {
        self.caches.boxes.counters.hit();
        if held.hits.load(Relaxed) < POPULAR_HITS
            && held.hits.fetch_add(1, Relaxed) + 1 == POPULAR_HITS
            && let Some((name, _)) = Name::split_from(key)
            && let Ok(runtime) = Handle::try_current()
        {
            let header = Question::new(name, pqdns_wire::RrType::TXT);
            let task = runtime.spawn(refresh_later(Arc::downgrade(self), header, held.refresh_at));
            let _ = held.refresh.set(task.abort_handle());
        }
    }

    /// The box of `domain`, under either kind of name, if one is held. Nothing is fetched.
    pub fn held_box(&self, domain: &Name) -> Option<EBox> {
        Location::all(domain).find_map(|location| {
            let question = location.header().ok()?;
            let now = Instant::now();
            self.caches.boxes.read(&question, |held| {
                let header = Header::parse(
                    &record_of(&held.answers[0], &question, now)?,
                    self.clock.unix_time().into(),
                )
                .ok()?;
                let questions = header.questions(&location).ok()?;
                let records = held
                    .answers
                    .iter()
                    .zip(&questions)
                    .map(|(answer, question)| record_of(answer, question, now));
                EBox::open(header, &records.collect::<Option<Vec<_>>>()?).ok()
            })?
        })
    }

    /// Keeps the boxes of `domains` held, whether or not they are asked for. It never ends.
    pub async fn keep_boxes_warm(self: Arc<Self>, domains: Vec<Name>) {
        let headers = domains.into_iter().filter_map(|domain| Location::new(domain).header().ok());
        join_all(headers.map(|header| self.keep_warm(header))).await;
        std::future::pending().await
    }

    async fn keep_warm(self: &Arc<Self>, header: Question) {
        // Looking also marks the box as in use, and shows if it was evicted all the same.
        let time_left = || {
            self.caches
                .boxes
                .read(&header, |held| held.refresh_at.saturating_duration_since(Instant::now()))
                .filter(|left| !left.is_zero())
        };
        let interval = Duration::from_secs(RETRY_SECONDS.into());
        loop {
            if time_left().is_none() {
                self.refetch_box(&header).await;
            }
            sleep(time_left().map_or(interval, |left| left.min(interval))).await;
        }
    }
}

async fn refresh_later(resolver: Weak<Resolver>, header: Question, at: Instant) {
    sleep_until(at).await;
    if let Some(resolver) = resolver.upgrade() {
        // Boxed, so that a task which only waits is small.
        Box::pin(resolver.refetch_box(&header)).await;
    }
}

fn record_of(answer: &Answer, question: &Question, now: Instant) -> Option<Rdata> {
    sole_record(
        answer.sections(question, now)?.answer.iter().flat_map(|set| set.records(false)),
        question,
    )
    .ok()?
}
