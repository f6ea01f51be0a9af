//! Fetches all the records of a box when its header is asked for.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use pqdns_cache::Answer;
use pqdns_ebox::{EBox, Header, Location, Unusable};
use pqdns_wire::{Question, RrType};
use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tokio::time::{Instant, timeout};

use super::RETRY_SECONDS;
use crate::job::{Job, Links};
use crate::sharing::{Kind, ROUNDING, Sharing};
use crate::{Chain, Resolver};

/// How long a header waits for the rest of its box, so that the client's second round is all hits.
const MAX_HOLD: Duration = Duration::from_secs(1);

impl Resolver {
    /// Answers the question for the header at `location`.
    pub(crate) async fn resolve_box(
        self: &Arc<Self>,
        location: Location,
        question: &Question,
    ) -> Arc<Answer> {
        let header = match self.caches.boxes.gathering.clone().try_acquire_owned() {
            Ok(place) => {
                let (sender, mut answers) = mpsc::unbounded_channel();
                tokio::spawn(self.clone().gather(location, question.clone(), sender, place));
                let Some(early) = answers.recv().await else { return Self::abandoned(question) };
                match timeout(MAX_HOLD, answers.recv()).await {
                    Ok(held) => return Arc::new(held.unwrap_or(early)),
                    Err(_) => early,
                }
            }
            Err(_) => {
                self.caches.boxes.counters.count("busy");
                Job::start(self).follow(question).await.finish(question)
            }
        };
        self.store_outcome(question, header.lasting_at_most(RETRY_SECONDS))
    }

    /// Fetches a box again. If that fails, the one that is held lasts its time.
    pub(super) async fn refetch_box(self: &Arc<Self>, header: &Question) {
        let (Some(location), Ok(place)) = (
            Location::of_header(header),
            self.caches.boxes.gathering.clone().acquire_owned().await,
        ) else {
            return;
        };
        self.clone().gather(location, header.clone(), mpsc::unbounded_channel().0, place).await;
    }

    /// Sends the header's answer as soon as it is known, and once more with the TTL that it ends up
    /// with.
    async fn gather(
        self: Arc<Self>,
        location: Location,
        question: Question,
        answers: mpsc::UnboundedSender<Answer>,
        _place: OwnedSemaphorePermit,
    ) {
        let sharing = self.sharing();
        if let Some(sharing) = &sharing
            && let Some(header) = self.borrow_box(sharing, &question).await
        {
            self.caches.boxes.counters.count("shared");
            let _ = answers.send(header);
            return;
        }
        // Cached records may be of an older version.
        let job = Job::start(&self).using(Links::None);
        let mut chains = vec![(question.clone(), job.follow(&question).await)];
        let _ = answers.send(chains[0].1.finish(&question));
        match self.complete(&job, &location, &mut chains, sharing).await {
            Ok(held) => {
                self.caches.boxes.counters.count("fetched");
                let _ = answers.send(held);
            }
            Err(fault) => {
                self.caches.boxes.counters.count(fault.label());
                tracing::debug!(%question, %fault, "no E-Box is held");
                let ttl = if matches!(fault, Unusable::Absent) { u32::MAX } else { RETRY_SECONDS };
                for (index, (question, chain)) in chains.iter_mut().enumerate() {
                    chain.cap_ttls(ttl);
                    if index == 0 {
                        let _ = answers.send(chain.finish(question));
                    }
                    // A failure of the others may come from the budget that they shared.
                    if index == 0 || chain.is_usable() {
                        self.store_outcome(question, chain.finish(question));
                    }
                }
            }
        }
    }

    /// Holds the box that another instance has checked, if that outlasts ours. Returns its header.
    async fn borrow_box(&self, sharing: &Sharing<'_>, header: &Question) -> Option<Answer> {
        let held_until =
            self.caches.boxes.read(header, |held| held.answers[0].expires() + ROUNDING);
        let until = held_until.unwrap_or_else(Instant::now);
        let (questions, answers): (Vec<_>, Vec<_>) =
            sharing.borrow_all(Kind::Box, header, until).await?.into_iter().unzip();
        let texts = questions.iter().filter(|question| question.rtype == RrType::TXT).count();
        let first = Chain::cached(header, answers.first()?, Instant::now())?.finish(header);
        self.caches.boxes.insert(header, Answer::together(answers.into()), texts);
        Some(first)
    }

    /// Adds the rest to `chains`, which has the header, and holds and shares the box if it passes
    /// its checks.
    async fn complete(
        &self,
        job: &Job<'_>,
        location: &Location,
        chains: &mut Vec<(Question, Chain)>,
        sharing: Option<Sharing<'_>>,
    ) -> Result<Answer, Unusable> {
        let first = chains[0].1.box_record(&chains[0].0)?.ok_or(Unusable::Absent)?;
        let header = Header::parse(&first, self.clock.unix_time().into())?;
        let start = Instant::now();
        let rest = header.questions(location)?.into_iter().skip(1);
        chains.extend(
            join_all(
                rest.map(|question| async move { (question.clone(), job.follow(&question).await) }),
            )
            .await,
        );

        let record = |(question, chain): &(Question, Chain)| {
            chain.box_record(question)?.ok_or_else(|| {
                Unusable::Incomplete(question.clone(), "there is no such record".into())
            })
        };
        let records = chains.iter().map(record).collect::<Result<Vec<_>, _>>()?;
        let texts = header.texts;
        let end = header.validity.end().unix_timestamp();
        let is_slow = header.algorithm.is_slow();
        self.validation
            .verifier
            .run(is_slow, move || EBox::open(header, &records))
            .await
            .unwrap_or(Err(Unusable::Forged))?;

        let shortest_ttl = chains.iter().map(|(_, chain)| chain.lifetime()).min().unwrap_or(0);
        let valid_for = (end - i64::from(self.clock.unix_time())).clamp(0, u32::MAX.into()) as u32;
        let lifetime = shortest_ttl.saturating_sub(start.elapsed().as_secs() as u32).min(valid_for);
        chains.iter_mut().for_each(|(_, chain)| chain.cap_ttls(lifetime));
        let finish = |(question, chain): &(Question, Chain)| chain.finish(question);
        let answers = Answer::together(chains.iter().map(finish).collect());
        if let Some(sharing) = sharing {
            let questions = chains.iter().map(|(question, _)| question);
            sharing.lend_all(Kind::Box, &questions.zip(&answers).collect::<Vec<_>>());
        }
        self.caches.boxes.insert(&chains[0].0, answers, texts);
        Ok(finish(&chains[0]))
    }
}
