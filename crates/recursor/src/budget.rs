//! What one question may make the network do.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// The longest chain of CNAME and DNAME records. Real names need more than 8.
pub const MAX_ALIASES: usize = 12;

/// Against amplification (CAMP). Retries and the validator's queries count.
const MAX_QUERIES: u32 = 100;
const MAX_TIME: Duration = Duration::from_secs(7);
const MAX_BYTES: usize = 512 * 1024;

/// Against referrals that list many servers without glue (NXNS, NRDelegation).
const MAX_ADDRESS_LOOKUPS: u32 = 16;
const MAX_FAILED_LOOKUPS: u32 = 5;

/// The limit that a question reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum Limit {
    #[error("gave up after {MAX_QUERIES} queries")]
    Queries,
    #[error("gave up after {} seconds", MAX_TIME.as_secs())]
    Time,
    #[error("gave up after receiving {} KiB", MAX_BYTES / 1024)]
    Bytes,
    #[error("gave up after {MAX_ADDRESS_LOOKUPS} lookups of name server addresses")]
    AddressLookups,
    #[error("gave up after {MAX_FAILED_LOOKUPS} name servers whose address could not be found")]
    FailedLookups,
}

/// Work that has been done.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub(crate) queries: u32,
    pub(crate) bytes: usize,
    pub(crate) lookups: u32,
    pub(crate) failed_lookups: u32,
}

/// The allowance of one client question, or of one shared job.
#[derive(Debug)]
pub struct Budget {
    deadline: Instant,
    used: Mutex<Usage>,
}

impl Budget {
    /// A full budget, whose time starts now.
    pub fn start() -> Self {
        Self { deadline: Instant::now() + MAX_TIME, used: Mutex::default() }
    }

    /// What has been used so far.
    pub fn usage(&self) -> Usage {
        *self.used.lock()
    }

    pub(crate) fn deadline(&self) -> Instant {
        self.deadline
    }

    /// Whether any query has been charged.
    pub fn has_sent(&self) -> bool {
        self.usage().queries > 0
    }

    /// Charges for work that is already done, such as a shared job's.
    pub fn absorb(&self, work: Usage) {
        let mut used = self.used.lock();
        used.queries += work.queries;
        used.bytes += work.bytes;
        used.lookups += work.lookups;
        used.failed_lookups += work.failed_lookups;
    }

    /// Whether more work may start.
    pub fn check(&self) -> Result<(), Limit> {
        match self.usage() {
            used if used.queries >= MAX_QUERIES => Err(Limit::Queries),
            used if used.bytes >= MAX_BYTES => Err(Limit::Bytes),
            _ if Instant::now() >= self.deadline => Err(Limit::Time),
            _ => Ok(()),
        }
    }

    /// Waits for a shared job, but not past the deadline.
    pub async fn wait<T, E>(&self, job: impl Future<Output = Result<T, E>>) -> Result<T, Limit> {
        // A job is lost only when its worker stops, which to the waiter is the same as a late one.
        tokio::time::timeout_at(self.deadline, job)
            .await
            .ok()
            .and_then(Result::ok)
            .ok_or(Limit::Time)
    }

    pub(crate) fn begin_address_lookup(&self) -> Result<(), Limit> {
        let mut used = self.used.lock();
        if used.failed_lookups >= MAX_FAILED_LOOKUPS {
            return Err(Limit::FailedLookups);
        }
        if used.lookups >= MAX_ADDRESS_LOOKUPS {
            return Err(Limit::AddressLookups);
        }
        used.lookups += 1;
        Ok(())
    }
}
