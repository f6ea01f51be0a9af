//! When to order. All times are in seconds since 1970.

use std::ops::Range;

use serde::{Deserialize, Serialize};

const MINUTE: i64 = 60;
const HOUR: i64 = 60 * MINUTE;

/// After each failure in a row. That makes four tries in the first hour, and Let's Encrypt allows
/// five.
const WAITS: [i64; 6] = [2 * MINUTE, 10 * MINUTE, 30 * MINUTE, 2 * HOUR, 6 * HOUR, 12 * HOUR];

/// While the CA cannot be reached, none of its limits is at stake.
const WAIT_WHILE_UNREACHED: i64 = MINUTE;

/// The most that a CA's Retry-After counts for, and that a wrong clock can hold an order back.
const MAX_WAIT: i64 = 7 * 24 * HOUR;

/// What holds the next order back. It is saved, so that restarts do not hasten it.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub(crate) struct BackOff {
    failures: usize,
    /// Our own wait.
    not_before: i64,
    /// The one that the CA has asked for.
    retry_after: i64,
}

impl BackOff {
    pub(crate) fn allows_order(&self, now: i64) -> bool {
        let holds = |until: i64| now < until && until - now <= MAX_WAIT;
        !holds(self.not_before) && !holds(self.retry_after)
    }

    pub(crate) fn until(&self) -> i64 {
        self.not_before.max(self.retry_after)
    }

    /// An order counts as failed from its start, since the process may not live to see its end.
    pub(crate) fn begin(&mut self, now: i64) {
        self.failures = self.failures.saturating_add(1);
        self.fail(now, 0);
    }

    pub(crate) fn fail(&mut self, now: i64, retry_after: i64) {
        self.not_before = now + WAITS[self.failures.clamp(1, WAITS.len()) - 1];
        self.retry_after = retry_after.min(now + MAX_WAIT);
    }

    pub(crate) fn fail_unreached(&mut self, now: i64) {
        self.failures = self.failures.saturating_sub(1);
        self.not_before = now + WAIT_WHILE_UNREACHED;
    }

    /// Even a CA that calls each new certificate due gets no stream of orders.
    pub(crate) fn succeed(&mut self, now: i64, validity: Range<i64>) {
        let pause = ((validity.end - now) / 4).min(6 * HOUR);
        *self = Self { not_before: now + pause, ..Self::default() };
    }

    /// For new settings, which may have cured the fault. The CA's own word still holds.
    pub(crate) fn start_afresh(&mut self) {
        *self = Self { retry_after: self.retry_after, ..Self::default() };
    }
}

/// When a certificate is due. That is a `fraction` into the window that the CA suggests (RFC 9773),
/// or else after two thirds of its life.
pub(crate) fn renewal_time(
    validity: Range<i64>,
    suggested: Option<Range<i64>>,
    fraction: f64,
) -> i64 {
    let life = validity.end - validity.start;
    match suggested.filter(|window| !window.is_empty()) {
        Some(window) => {
            let chosen = window.start + ((window.end - window.start) as f64 * fraction) as i64;
            chosen.min(validity.end - life / 10)
        }
        None => validity.start + life * 2 / 3,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn orders_within(span: i64, mut outcome: impl FnMut(&mut BackOff, i64)) -> usize {
        let mut back_off = BackOff::default();
        let order_at = |&now: &i64| {
            let is_allowed = back_off.allows_order(now);
            if is_allowed {
                back_off.begin(now);
                outcome(&mut back_off, now);
            }
            is_allowed
        };
        (0..span).step_by(10).filter(order_at).count()
    }

    #[test]
    fn failures_and_crashes_stay_within_the_limits_of_the_ca() {
        assert_eq!(orders_within(HOUR, |back_off, now| back_off.fail(now, 0)), 4);
        assert_eq!(orders_within(HOUR, |_, _| {}), 4);
        assert_eq!(orders_within(48 * HOUR, |back_off, now| back_off.fail(now, 0)), 9);
        assert_eq!(orders_within(HOUR, BackOff::fail_unreached), 60);
        assert_eq!(orders_within(24 * HOUR, |back_off, now| back_off.succeed(now, 0..MAX_WAIT)), 4);
    }

    #[test]
    fn retry_after_outlasts_new_settings_but_not_a_week() {
        let mut back_off = BackOff::default();
        back_off.fail(0, i64::MAX);
        back_off.start_afresh();
        assert!(!back_off.allows_order(MAX_WAIT - 1) && back_off.allows_order(MAX_WAIT));
    }

    #[test]
    fn the_suggested_window_counts_unless_it_is_empty_or_too_late() {
        let due = |window| renewal_time(0..900, window, 0.5);
        assert_eq!(
            [None, Some(100..200), Some(7..7), Some(2000..3000)].map(due),
            [600, 150, 600, 810]
        );
    }
}
