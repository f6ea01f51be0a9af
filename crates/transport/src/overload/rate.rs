//! Response rate limiting, so that forged queries cannot aim our replies at a victim.

use std::hash::{BuildHasher, RandomState};
use std::net::IpAddr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// Networks that hash alike share a limit, and none can push another out.
const SLOTS: usize = 16_384;

/// A reply counts once for each of these that it starts.
const UNIT_BYTES: usize = 256;

const SECOND_NANOS: u64 = 1_000_000_000;

/// What may be sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permission {
    /// The reply.
    Send,
    /// One without records, which moves a real client to TCP or gives it a cookie.
    Truncate,
    /// Nothing.
    Drop,
}

/// A token bucket that holds one second's worth, kept as the time at which it is full again.
#[derive(Default)]
pub(super) struct Pace(AtomicU64);

impl Pace {
    pub(super) fn take(&self, units: u64, each_second: u32, now: Duration) -> bool {
        let now = now.as_nanos() as u64;
        let cost = units * SECOND_NANOS / u64::from(each_second);
        let pay = |full_at: u64| (full_at < now + SECOND_NANOS).then(|| full_at.max(now) + cost);
        self.0.try_update(Relaxed, Relaxed, pay).is_ok()
    }
}

pub(super) struct ReplyRate {
    each_second: AtomicU32,
    /// For whole replies and for truncated ones. Most resolvers never need it.
    slots: OnceLock<Box<[[Pace; 2]]>>,
    hasher: RandomState,
}

impl ReplyRate {
    pub(super) fn new(each_second: u32) -> Self {
        Self { each_second: each_second.into(), slots: OnceLock::new(), hasher: RandomState::new() }
    }

    pub(super) fn set(&self, each_second: u32) {
        self.each_second.store(each_second, Relaxed);
    }

    pub(super) fn is_on(&self) -> bool {
        self.each_second.load(Relaxed) > 0
    }

    pub(super) fn permit(&self, client: IpAddr, len: usize, now: Duration) -> Permission {
        // One site has a /24 or a /56.
        let network = match client {
            IpAddr::V4(v4) => (4, u128::from(v4.to_bits() >> 8)),
            IpAddr::V6(v6) => (6, v6.to_bits() >> 72),
        };
        let slots = self.slots.get_or_init(|| (0..SLOTS).map(|_| Default::default()).collect());
        let [whole, truncated] = &slots[self.hasher.hash_one(network) as usize % SLOTS];
        let each_second = self.each_second.load(Relaxed);
        if each_second == 0 || whole.take(len.div_ceil(UNIT_BYTES) as u64, each_second, now) {
            Permission::Send
        } else if truncated.take(1, each_second, now) {
            Permission::Truncate
        } else {
            Permission::Drop
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_network_gets_its_bytes_each_second_and_then_truncated_replies_and_then_none() {
        let rate = ReplyRate::new(100);
        for (second, len, whole) in [(0, 100, 100), (1, 1232, 20), (9, 256, 100)] {
            let now = Duration::from_secs(second);
            let all: Vec<_> =
                (0..=255).map(|host| rate.permit([192, 0, 2, host].into(), len, now)).collect();
            let count = |kind| all.iter().filter(|&&found| found == kind).count();
            assert_eq!([Permission::Send, Permission::Truncate].map(count), [whole, 100]);
        }
    }
}
