//! Takes the cache across a reload or a restart, and drops parts of it.

use std::collections::BTreeSet;
use std::sync::Arc;

use pqdns_cache::{Answer, Status};
use pqdns_crypto::Digest;
use pqdns_wire::{Flags, Grade, Message, Name, Question, RrSet, Sections};
use tokio::time::Instant;

use crate::Resolver;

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
    /// Forgets all that it has learned at and below `zone`. Returns the number of answers.
    pub fn flush(&self, zone: &Name) -> usize {
        // The ranges of a zone above may deny its names.
        self.denials.by_zone.remove_names(|name| name.is_within(zone) || zone.is_within(name));
        self.forget(&|name| name.is_within(zone))
    }

    fn forget(&self, is_unwanted: &dyn Fn(&Name) -> bool) -> usize {
        self.recursor.forget(is_unwanted);
        self.trusts.remove_names(is_unwanted);
        self.boxes.forget(is_unwanted);
        self.forget_answers(is_unwanted)
    }

    /// Those for the names that `is_unwanted` picks, and those whose aliases lead to one.
    fn forget_answers(&self, is_unwanted: &dyn Fn(&Name) -> bool) -> usize {
        let now = Instant::now();
        self.answers.remove_if(|key, answer| {
            Question::from_key(key).is_none_or(|question| {
                is_unwanted(&question.name)
                    || answer
                        .sections(&question, now)
                        .is_some_and(|sections| sections.targets().any(|name| is_unwanted(&name)))
            })
        })
    }

    /// Takes over the cache of the resolver that it replaces, except for the zones whose anchors or
    /// upstreams differ. Returns those.
    pub fn adopt(&self, earlier: &Self) -> Vec<Name> {
        self.answers.adopt(&earlier.answers);
        self.trusts.adopt(&earlier.trusts);
        self.boxes.adopt(&earlier.boxes);
        self.recursor.adopt(&earlier.recursor);
        let changed: BTreeSet<_> = self
            .provenance()
            .symmetric_difference(&earlier.provenance())
            .map(|(zone, _)| zone.clone())
            .collect();
        if !changed.is_empty() {
            self.forget(&|name| changed.iter().any(|zone| name.is_within(zone)));
        }
        // Failures and local data have no grade. The new settings may well change them.
        self.answers.remove_if(|_, answer| answer.grade().is_none());
        self.forget_answers(&|name| self.is_local(name));
        changed.into_iter().collect()
    }

    fn provenance(&self) -> BTreeSet<(Name, String)> {
        let bounds = (
            Name::root(),
            format!(
                "TTLs {:?}",
                (self.caching.min_ttl, self.caching.max_ttl, self.caching.max_negative_ttl)
            ),
        );
        self.validator
            .load()
            .provenance()
            .into_iter()
            .chain(self.recursor.provenance())
            .chain([bounds])
            .collect()
    }

    fn settings_hash(&self) -> Vec<u8> {
        let text: String =
            self.provenance().iter().map(|(name, setting)| format!("{name} {setting}\n")).collect();
        Digest::Sha256.of(&[text.as_bytes()]).as_ref().to_vec()
    }

    /// The answers that are still of use, as the contents of a file.
    pub fn save_cache(&self) -> Vec<u8> {
        let (now, mut file) = (
            Instant::now(),
            [FORMAT, &self.settings_hash(), &self.clock.unix_time().to_be_bytes()].concat(),
        );
        self.answers.for_each(|key, answer| {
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
        let mut rest =
            rest.strip_prefix(&self.settings_hash()[..]).ok_or(Unrestored::OtherSettings)?;
        let saved_at = take_number(&mut rest).ok_or(Unrestored::Damaged)?;
        let away = self.clock.unix_time().checked_sub(saved_at).ok_or(Unrestored::FromTheFuture)?;
        while !rest.is_empty() {
            let (question, answer) = decode(&mut rest, away).ok_or(Unrestored::Damaged)?;
            if answer.overdue(Instant::now()) <= self.caching.serve_stale {
                self.answers.insert(
                    &question.key(),
                    answer.clone(),
                    answer.weight(),
                    answer.expires(),
                );
            }
        }
        self.forget_answers(&|name| self.is_local(name));
        Ok(self.answers.usage().entries)
    }
}

/// Four numbers, and then a DNS message. Answers with local data or a remark are made afresh.
fn encode(question: Question, answer: &Answer, now: Instant) -> Option<Vec<u8>> {
    let grade = answer.grade().filter(|_| answer.reason().is_none() || answer.is_stale())?;
    let sections = answer.sections(&question, now)?;
    let records = |sets: &[RrSet]| sets.iter().flat_map(|set| set.records(true)).collect();
    let message = Message {
        rcode: answer.rcode(),
        answer: records(&sections.answer),
        authority: records(&sections.authority),
        ..Message::query(question, Flags::QR, None)
    }
    .to_bytes();
    let left = if answer.is_stale() {
        0
    } else {
        answer.expires().saturating_duration_since(now).as_secs() as u32
    };
    let kind = u32::from_be_bytes([0, 0, answer.is_compact_nxdomain().into(), grade as u8]);
    let numbers = [kind, left, answer.overdue(now), u16::try_from(message.len()).ok()?.into()]
        .map(u32::to_be_bytes);
    Some([numbers.as_flattened(), &message].concat())
}

/// `away` is the seconds since it was saved.
fn decode(rest: &mut &[u8], away: u32) -> Option<(Question, Arc<Answer>)> {
    let [kind, left, overdue, len] = [(); 4].map(|()| take_number(rest));
    let ([.., compact, grade], left) = (kind?.to_be_bytes(), left?);
    let (grade, message) = (
        *Grade::ALL.get(usize::from(grade))?,
        Message::parse(rest.split_off(..len? as usize)?).ok()?,
    );
    let mut sections = Sections {
        answer: RrSet::group(&message.answer),
        authority: RrSet::group(&message.authority),
    };
    sections.sets_mut().for_each(|set| set.ttl = set.ttl.saturating_sub(away));
    let (question, status) = (
        message.question?,
        if grade > Grade::Insecure { Status::Secure } else { Status::Insecure },
    );
    let answer = Answer::new(&question, message.rcode, &sections, status, Instant::now())
        .graded(Some(grade))
        .with_compact_nxdomain(compact != 0)
        .lasting_at_most(left.saturating_sub(away))
        .overdue_by(overdue?.saturating_add(away.saturating_sub(left)));
    Some((question, Arc::new(answer)))
}

fn take_number(rest: &mut &[u8]) -> Option<u32> {
    rest.split_off(..4)?.try_into().ok().map(u32::from_be_bytes)
}
