//! Takes the cache across a restart.

use std::collections::BTreeSet;

use pqdns_cache::Status;
use pqdns_crypto::{Algorithm, Digest};
use pqdns_wire::{Name, Question};
use tokio::time::Instant;

use crate::Resolver;
use crate::stored::{decode, encode, take_number};

/// After it come the hash of the settings, the time, the entries, and the SHA-256 of all before.
const FORMAT: &[u8] = b"pqdns cache, format 1\n";
const HASH_LEN: usize = 32;

/// Why a saved cache is not used.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum Unrestored {
    #[error("it is not in a format that this version knows")]
    UnknownFormat,
    #[error("it is damaged")]
    Damaged,
    #[error("the trust anchors, validation settings or upstreams have changed")]
    OtherSettings,
    #[error("it was saved at a time later than the clock shows")]
    FromTheFuture,
}

impl Resolver {
    /// What its answers rest on, by zone, in a build with that many `algorithms`.
    pub(crate) fn provenance(&self, algorithms: usize) -> BTreeSet<(Name, String)> {
        let bounds = (
            Name::root(),
            format!(
                "TTLs {:?}",
                (self.caching.min_ttl, self.caching.max_ttl, self.caching.max_negative_ttl)
            ),
        );
        self.validation
            .validator
            .load()
            .provenance_in_build_with(algorithms)
            .into_iter()
            .chain(self.recursor.provenance())
            .chain([bounds])
            .collect()
    }

    pub(crate) fn settings_hash(&self) -> Vec<u8> {
        self.settings_hash_in_build_with(Algorithm::all().count())
    }

    /// A build with fewer algorithms counts as the same, or an upgrade that adds one would empty
    /// the cache.
    fn has_settings(&self, hash: &[u8]) -> bool {
        let mut counts = (1..=Algorithm::all().count()).rev();
        counts.any(|algorithms| self.settings_hash_in_build_with(algorithms) == hash)
    }

    fn settings_hash_in_build_with(&self, algorithms: usize) -> Vec<u8> {
        let settings = self.provenance(algorithms);
        let text: String =
            settings.iter().map(|(name, setting)| format!("{name} {setting}\n")).collect();
        Digest::Sha256.of(&[text.as_bytes()]).as_ref().to_vec()
    }

    /// The answers that are still of use, as the contents of a file.
    pub fn save_cache(&self) -> Vec<u8> {
        let now = Instant::now();
        let mut file =
            [FORMAT, &self.settings_hash(), &self.clock.unix_time().to_be_bytes()].concat();
        self.caches.answers.for_each(|key, answer| {
            let is_of_use = answer.status() <= Status::Insecure
                && !answer.is_fleeting()
                && answer.overdue(now) <= self.caching.serve_stale;
            let entry = Question::from_key(key)
                .filter(|_| is_of_use)
                .and_then(|question| encode(question, answer, now));
            file.extend(entry.unwrap_or_default());
        });
        let checksum = Digest::Sha256.of(&[&file]);
        file.extend(checksum.as_ref());
        file
    }

    /// Fills the cache from [`Self::save_cache`], and returns the number of answers.
    pub fn restore_cache(&self, file: &[u8]) -> Result<usize, Unrestored> {
        let (body, checksum) = file.split_last_chunk::<HASH_LEN>().ok_or(Unrestored::Damaged)?;
        let rest = body.strip_prefix(FORMAT).ok_or(Unrestored::UnknownFormat)?;
        if Digest::Sha256.of(&[body]).as_ref() != checksum {
            return Err(Unrestored::Damaged);
        }
        let (settings, mut rest) = rest.split_at_checked(HASH_LEN).ok_or(Unrestored::Damaged)?;
        if !self.has_settings(settings) {
            return Err(Unrestored::OtherSettings);
        }
        let saved_at = take_number(&mut rest).ok_or(Unrestored::Damaged)?;
        let away = self.clock.unix_time().checked_sub(saved_at).ok_or(Unrestored::FromTheFuture)?;
        while !rest.is_empty() {
            let (question, answer) = decode(&mut rest, away).ok_or(Unrestored::Damaged)?;
            if answer.overdue(Instant::now()) <= self.caching.serve_stale {
                self.caches.store(&question, answer);
            }
        }
        self.caches.forget_answers(&|name| self.is_local(name));
        Ok(self.caches.answers.usage().entries)
    }
}
