//! Borrows answers from the shared cache, and lends ours to it.
//!
//! An entry is the time at which it was made, and then its answers. Its subject has the hash of our
//! settings, so only instances that would have judged it alike find it.

use std::sync::Arc;
use std::time::Duration;

use pqdns_cache::{Answer, Status};
use pqdns_crypto::Digest;
use pqdns_dnssec::records::signatures_last;
use pqdns_fleet::{Entry, Epoch, Fleet};
use pqdns_wire::{Name, Question};
use tokio::time::Instant;

use crate::Resolver;
use crate::stored::{decode, encode, take_number};

/// Times are in whole seconds, so our own entry may seem to end this much later than our answer.
pub(crate) const ROUNDING: Duration = Duration::from_secs(2);

/// By how many seconds another instance's clock may be ahead, and its entries be used at once.
const CLOCK_TOLERANCE: u32 = 5;

pub(crate) struct Membership {
    fleet: Arc<Fleet>,
    scope: String,
    settings_hash: Vec<u8>,
}

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Answer = 0,
    /// All the records of an E-Box, which have passed its checks.
    Box = 1,
}

/// The shared cache as it stood at the start of one piece of work.
pub(crate) struct Sharing<'a> {
    resolver: &'a Resolver,
    membership: Arc<Membership>,
    epoch: Epoch,
}

impl Resolver {
    /// From now on, looks in `fleet` on a miss, and puts what it finds elsewhere there. It shares
    /// only with resolvers that have the same settings and the same `scope`.
    pub fn share_through(&self, fleet: Arc<Fleet>, scope: String) {
        let settings_hash =
            Digest::Sha256.of(&[&self.settings_hash(), scope.as_bytes()]).as_ref().into();
        let membership = Membership { fleet, scope, settings_hash };
        self.membership.store(Some(Arc::new(membership)));
    }

    /// Undoes [`Self::share_through`].
    pub fn stop_sharing(&self) {
        self.membership.store(None);
    }

    /// After the anchors have changed.
    pub(crate) fn renew_membership(&self) {
        if let Some(membership) = self.membership.load_full() {
            self.share_through(membership.fleet.clone(), membership.scope.clone());
        }
    }

    pub(crate) fn sharing(&self) -> Option<Sharing<'_>> {
        let membership = self.membership.load_full()?;
        Some(Sharing { resolver: self, epoch: membership.fleet.epoch(), membership })
    }
}

impl Sharing<'_> {
    /// An answer that lasts beyond `until`.
    pub(crate) async fn borrow(&self, question: &Question, until: Instant) -> Option<Answer> {
        Some(self.borrow_all(Kind::Answer, question, until).await?.pop()?.1)
    }

    pub(crate) fn lend(&self, question: &Question, answer: &Answer) {
        self.lend_all(Kind::Answer, &[(question, answer)]);
    }

    /// Answers with one lifetime, of which the first is for `question`.
    pub(crate) async fn borrow_all(
        &self,
        kind: Kind,
        question: &Question,
        until: Instant,
    ) -> Option<Vec<(Question, Answer)>> {
        if self.resolver.is_local(&question.name) {
            return None;
        }
        self.membership
            .fleet
            .get(&self.subject(kind, question), |entry| self.read(entry, until))
            .await
    }

    fn read(&self, mut entry: &[u8], until: Instant) -> Option<Entry<Vec<(Question, Answer)>>> {
        let made = take_number(&mut entry)?;
        let time = self.resolver.unix_time();
        let age =
            time.saturating_add(CLOCK_TOLERANCE).checked_sub(made)?.saturating_sub(CLOCK_TOLERANCE);
        let mut answers = Vec::new();
        let mut names = Vec::new();
        let mut lifetime = u32::MAX;
        while !entry.is_empty() {
            let (question, answer) = decode(&mut entry, age)?;
            let sections = answer.sections(&question, Instant::now())?;
            if answer.status() == Status::Secure {
                // By our own clock, whatever the writer's said.
                lifetime = lifetime.min(signatures_last(sections.sets(), time));
            }
            lifetime = lifetime.min(answer.lifetime());
            names.extend(sections.targets().chain([question.name.clone()]));
            answers.push((question, answer));
        }
        let value: Vec<_> = answers
            .into_iter()
            .map(|(question, answer)| (question, answer.lasting_at_most(lifetime)))
            .collect();
        let is_of_use = lifetime > 0
            && value.first()?.1.expires() > until
            && !names.iter().any(|name| self.resolver.is_local(name));
        is_of_use.then_some(Entry { value, names })
    }

    /// Failures, and answers with local data or a remark, are left to each instance.
    pub(crate) fn lend_all(&self, kind: Kind, answers: &[(&Question, &Answer)]) {
        if let Some((question, first)) = answers.first()
            && let Some(entry) = self.entry(answers)
        {
            self.membership.fleet.put(
                &self.subject(kind, question),
                entry,
                first.lifetime(),
                &self.epoch,
            );
        }
    }

    fn entry(&self, answers: &[(&Question, &Answer)]) -> Option<Entry<Vec<u8>>> {
        let mut value = self.resolver.unix_time().to_be_bytes().to_vec();
        let now = Instant::now();
        let mut names: Vec<Name> = Vec::new();
        for &(question, answer) in answers {
            // A lifetime is rounded down on the way, so one second would arrive as none.
            if answer.status() > Status::Insecure || answer.lifetime() <= 1 {
                return None;
            }
            value.extend(encode(question.clone(), answer, now)?);
            names.extend(answer.sections(question, now)?.targets().chain([question.name.clone()]));
        }
        Some(Entry { value, names })
    }

    fn subject(&self, kind: Kind, question: &Question) -> Vec<u8> {
        [&self.membership.settings_hash[..], &[kind as u8], &question.key()].concat()
    }
}
