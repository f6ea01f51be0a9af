//! A finished answer, with what the resolver concluded about it.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use pqdns_wire::{
    Exposure, ExtendedError, FinishedAnswer, Flags, Grade, InfoCode, MAX_MESSAGE_LEN, Query,
    Question, Rcode, ReplyHead, Sections,
};
use tokio::time::Instant;

/// How far an answer can be trusted, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    /// Every record and denial in it is validated.
    Secure,
    /// Some part is outside DNSSEC.
    Insecure,
    /// Validation failed. Only a client that sets CD sees the records.
    Bogus,
    /// There are no records to give.
    Failed,
}

/// The reply to one question, for every client that asks it.
#[derive(Debug)]
pub struct Answer {
    records: FinishedAnswer,
    rcode: Rcode,
    status: Status,
    grade: Option<Grade>,
    exposure: Option<Exposure>,
    reason: Option<Box<ExtendedError>>,
    made: Instant,
    lifetime: u32,
    /// For how long its records had been expired when it was made.
    overdue: u32,
    failures: u8,
    compact_nxdomain: bool,
    is_being_renewed: AtomicBool,
    /// The version of the local policy that had nothing against it.
    cleared_by: AtomicU32,
}

impl Answer {
    /// An answer made at `now`, which lasts as long as its shortest TTL.
    pub fn new(
        question: &Question,
        rcode: Rcode,
        sections: &Sections,
        status: Status,
        now: Instant,
    ) -> Self {
        let lifetime = sections.sets().map(|set| set.ttl).min();
        let records = FinishedAnswer::new(question, sections);
        Self {
            records,
            rcode,
            status,
            grade: None,
            exposure: None,
            reason: None,
            made: now,
            lifetime: lifetime.unwrap_or(crate::MAX_NEGATIVE_TTL),
            overdue: 0,
            is_being_renewed: false.into(),
            cleared_by: 0.into(),
            failures: 0,
            compact_nxdomain: false,
        }
    }

    /// Answers that are kept and dropped together, with their records in one allocation.
    pub fn together(mut answers: Box<[Self]>) -> Box<[Self]> {
        FinishedAnswer::join(
            &mut answers.iter_mut().map(|answer| &mut answer.records).collect::<Vec<_>>(),
        );
        answers
    }

    /// Adds the Extended DNS Error that goes out with the answer.
    pub fn because(self, reason: Option<ExtendedError>) -> Self {
        Self { reason: reason.map(Box::new), ..self }
    }

    /// Adds how well it is protected.
    pub fn graded(self, grade: Option<Grade>) -> Self {
        Self { grade, ..self }
    }

    /// `None` for a local answer, and for one that could not be had.
    pub fn grade(&self) -> Option<Grade> {
        self.grade
    }

    /// Adds the weakest hop to other servers that was crossed to fetch it.
    pub fn exposed(self, exposure: Option<Exposure>) -> Self {
        Self { exposure, ..self }
    }

    /// `None` if no other server was asked for it.
    pub fn exposure(&self) -> Option<Exposure> {
        self.exposure
    }

    /// Marks a NODATA that means NXDOMAIN, which clients without DO are told (RFC 9824 section 5).
    pub fn with_compact_nxdomain(self, compact_nxdomain: bool) -> Self {
        Self { compact_nxdomain, ..self }
    }

    /// See [`Self::with_compact_nxdomain`].
    pub fn is_compact_nxdomain(&self) -> bool {
        self.compact_nxdomain
    }

    /// Keeps the answer for at most `seconds`.
    pub fn lasting_at_most(self, seconds: u32) -> Self {
        Self { lifetime: self.lifetime.min(seconds), ..self }
    }

    /// Keeps a bogus or failed answer for a time that grows with the `earlier` failures in a row.
    pub fn held_after(self, earlier: u8) -> Self {
        let lifetime = crate::failure_hold(earlier).as_secs() as u32;
        Self { lifetime, failures: earlier.saturating_add(1), ..self }
    }

    /// Keeps a bogus or failed answer for the least time, and starts the count of failures again.
    pub fn held_briefly(self) -> Self {
        Self { lifetime: crate::BRIEF_HOLD.as_secs() as u32, failures: 0, ..self }
    }

    /// When it was made, if it is bogus or failed.
    pub fn failed_at(&self) -> Option<Instant> {
        (self.status >= Status::Bogus).then_some(self.made)
    }

    /// Marks an answer whose records expired `seconds` before it was made.
    pub fn overdue_by(self, seconds: u32) -> Self {
        Self { overdue: seconds, ..self }
    }

    /// For how long its records have been expired at `now`.
    pub fn overdue(&self, now: Instant) -> u32 {
        match self.overdue {
            0 => self.age(now).saturating_sub(self.lifetime),
            before => before.saturating_add(self.age(now)),
        }
    }

    /// Whether it came with a TTL of 0, and so is for one use (RFC 8767 section 7).
    pub fn is_fleeting(&self) -> bool {
        self.lifetime == 0 && self.overdue == 0
    }

    /// Whether it was made from records that had expired.
    pub fn is_stale(&self) -> bool {
        self.overdue > 0
    }

    /// True for one caller, in the last tenth of a lifetime of ten seconds or more.
    #[inline]
    pub fn claim_renewal(&self, now: Instant) -> bool {
        let is_ending = self.lifetime >= 10 && self.age(now) >= self.lifetime - self.lifetime / 10;
        is_ending
            && self.status <= Status::Insecure
            && !self.is_being_renewed.load(Relaxed)
            && !self.is_being_renewed.swap(true, Relaxed)
    }

    /// Notes that the policy with this version, which is not 0, passes it for every client.
    pub fn clear_for(&self, version: u32) {
        self.cleared_by.store(version, Relaxed);
    }

    /// See [`Self::clear_for`].
    pub fn is_cleared_for(&self, version: u32) -> bool {
        self.cleared_by.load(Relaxed) == version
    }

    /// How many times in a row, this one included, the question has failed.
    pub fn failures(&self) -> u8 {
        self.failures
    }

    /// How far it can be trusted.
    pub fn status(&self) -> Status {
        self.status
    }

    /// The response code that belongs to the records.
    pub fn rcode(&self) -> Rcode {
        self.rcode
    }

    /// Its Extended DNS Error.
    pub fn reason(&self) -> Option<&ExtendedError> {
        self.reason.as_deref()
    }

    /// The seconds from its making until it expires.
    pub fn lifetime(&self) -> u32 {
        self.lifetime
    }

    /// When it must leave the cache.
    pub fn expires(&self) -> Instant {
        self.made + Duration::from_secs(self.lifetime.into())
    }

    /// The bytes that it takes behind a pointer.
    pub fn weight(&self) -> usize {
        let reason = self.reason().map_or(0, |reason| 64 + reason.text.capacity());
        size_of::<Self>() + self.records.weight() + reason
    }

    /// Its records, with the TTLs that they have left at `now`.
    pub fn sections(&self, question: &Question, now: Instant) -> Option<Sections> {
        self.records.sections(question, self.age(now))
    }

    /// Appends the reply to `query`, of at most `limit` bytes, and returns its code.
    pub fn write_reply(
        &self,
        query: &Query,
        now: Instant,
        limit: usize,
        out: &mut Vec<u8>,
    ) -> Rcode {
        let usable = match self.status {
            Status::Secure | Status::Insecure => true,
            Status::Bogus => query.flags().has(Flags::CD),
            Status::Failed => false,
        };
        if !usable {
            return write_failure(query, self.reason(), limit, out);
        }
        if limit == MAX_MESSAGE_LEN && self.records.reply_len(query) > limit {
            // On a stream, TC would leave the client nowhere to go.
            let text = format!("{}: the answer exceeds 65,535 bytes", query.to_question());
            return write_failure(
                query,
                Some(&ExtendedError::new(InfoCode::OTHER, text)),
                limit,
                out,
            );
        }
        let rcode =
            if self.compact_nxdomain && !query.dnssec_ok() { Rcode::NXDOMAIN } else { self.rcode };
        let head =
            ReplyHead { rcode, authentic: self.status == Status::Secure, error: self.reason() };
        self.records.write_reply(query, head, self.age(now), limit, out);
        rcode
    }

    fn age(&self, now: Instant) -> u32 {
        now.saturating_duration_since(self.made).as_secs() as u32
    }
}

fn write_failure(
    query: &Query,
    error: Option<&ExtendedError>,
    limit: usize,
    out: &mut Vec<u8>,
) -> Rcode {
    query.write_empty_reply(
        ReplyHead { rcode: Rcode::SERVFAIL, authentic: false, error },
        limit,
        out,
    );
    Rcode::SERVFAIL
}
