//! The validator's share of a question's budget.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::Cause;

/// Against KeyTrap (CVE-2023-50387). Twelve aliases through twelve cold zones need under half.
const MAX_CHECK_UNITS: u32 = 128;

/// Honest zones fail few checks, so a failed one costs more: at most 32 fit in a budget.
const FAILURE_FACTOR: u32 = 4;

/// NSEC3 hashes and DS digests, against CVE-2023-50868.
const MAX_HASHES: u32 = 600;

/// The signature checks and hashes that one question or one shared job has used.
#[derive(Debug, Default)]
pub struct Effort {
    check_units: AtomicU32,
    hashes: AtomicU32,
}

/// A reading of an [`Effort`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Spent {
    check_units: u32,
    hashes: u32,
}

impl Effort {
    /// What has been used so far.
    pub fn spent(&self) -> Spent {
        Spent { check_units: self.check_units.load(Relaxed), hashes: self.hashes.load(Relaxed) }
    }

    /// Charges a waiter for the work of a shared job.
    pub fn absorb(&self, spent: Spent) {
        self.check_units.fetch_add(spent.check_units, Relaxed);
        self.hashes.fetch_add(spent.hashes, Relaxed);
    }

    /// Whether more work may start.
    pub fn check(&self) -> Result<(), Cause> {
        match self.spent() {
            spent if spent.check_units + FAILURE_FACTOR > MAX_CHECK_UNITS => {
                Err(Cause::TooManyChecks)
            }
            spent if spent.hashes >= MAX_HASHES => Err(Cause::TooManyHashes),
            _ => Ok(()),
        }
    }

    /// Pays for a check as if it will fail.
    pub(crate) fn begin_check(&self, cost: u32) -> Result<(), Cause> {
        charge(&self.check_units, cost * FAILURE_FACTOR, MAX_CHECK_UNITS)
            .ok_or(Cause::TooManyChecks)
    }

    pub(crate) fn check_passed(&self, cost: u32) {
        self.check_units.fetch_sub(cost * (FAILURE_FACTOR - 1), Relaxed);
    }

    pub(crate) fn begin_hash(&self) -> Result<(), Cause> {
        charge(&self.hashes, 1, MAX_HASHES).ok_or(Cause::TooManyHashes)
    }
}

fn charge(used: &AtomicU32, amount: u32, limit: u32) -> Option<()> {
    used.try_update(Relaxed, Relaxed, |used| Some(used + amount).filter(|&total| total <= limit))
        .ok()
        .map(drop)
}
