//! What the workers share: stores bounded in bytes, work in flight, and quotas.

mod answer;
mod in_flight;
mod quota;
mod shared_store;
mod store;

use std::time::Duration;

pub use answer::{Answer, Status};
pub use in_flight::InFlight;
pub use quota::{Limit, Quota, Share};
pub use shared_store::SharedStore;
pub use store::Store;

/// No record is kept longer, so a withdrawn domain cannot live on in the cache.
pub const MAX_TTL: u32 = 86_400;

/// No denial is kept longer, so a new name is soon seen.
pub const MAX_NEGATIVE_TTL: u32 = 3_600;

/// How long a failure is remembered that may be this host's own: the least that RFC 9520 allows.
pub const BRIEF_HOLD: Duration = Duration::from_secs(1);

/// How long a failure is remembered when `earlier` others came just before it: 5 s, doubling to
/// 60 s. RFC 9520 allows 300 s, but a home's link comes back and its people are waiting.
pub fn failure_hold(earlier: u8) -> Duration {
    Duration::from_secs((5 << earlier.min(4)).min(60))
}

/// The shares of the whole cache, in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Capacities {
    /// Finished answers.
    pub answers: usize,
    /// Validated NSEC and NSEC3 ranges.
    pub denials: usize,
    /// Validated zone keys.
    pub zone_keys: usize,
    /// Delegations, with the DS records that came in them.
    pub delegations: usize,
    /// Each of the four small stores: name-server addresses, server health, answer sizes, and
    /// names that are known not to be zone cuts.
    pub minor: usize,
}

impl Capacities {
    /// Divides `total` bytes.
    pub fn of(total: usize) -> Self {
        let percent = total / 100;
        Self {
            answers: 60 * percent,
            denials: 4 * percent,
            zone_keys: 12 * percent,
            delegations: 14 * percent,
            minor: 5 * percent / 2,
        }
    }
}
