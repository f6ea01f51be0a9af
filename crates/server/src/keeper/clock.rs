//! Notices when the wall clock jumps.

use std::sync::Arc;

use tokio::time::{Instant, sleep};

use super::{Keeper, POLL_INTERVAL};

/// In seconds. NTP's everyday corrections are far smaller.
const MIN_JUMP: u64 = 60;

impl Keeper {
    /// It never ends.
    pub(super) async fn watch_clock(self: &Arc<Self>) {
        let mut watch = ClockWatch::new(self.shared.resolver().unix_time());
        loop {
            sleep(POLL_INTERVAL).await;
            let Some(seconds) = watch.jump(self.shared.resolver().unix_time()) else { continue };
            tracing::warn!(
                seconds,
                "the clock has jumped; while it is wrong, signatures, certificates and leases may be misjudged"
            );
            // The wrong time may be why a server's certificate was refused.
            let keeper = self.clone();
            tokio::task::spawn_blocking(move || keeper.sources.lock().lists.make_failed_due());
        }
    }
}

/// The last look at both clocks.
struct ClockWatch {
    unix_time: u32,
    instant: Instant,
}

impl ClockWatch {
    fn new(unix_time: u32) -> Self {
        Self { unix_time, instant: Instant::now() }
    }

    /// By how many seconds the wall clock has jumped since the last look.
    fn jump(&mut self, unix_time: u32) -> Option<i64> {
        let expected = i64::from(self.unix_time) + self.instant.elapsed().as_secs().cast_signed();
        *self = Self::new(unix_time);
        Some(i64::from(unix_time) - expected).filter(|jump| jump.unsigned_abs() >= MIN_JUMP)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn each_jump_is_reported_once_and_time_that_passes_is_none() {
        let mut watch = ClockWatch::new(1000);
        tokio::time::advance(Duration::from_secs(500)).await;
        let jumps = [1501, 9501, 9501, 1501, 1501].map(|time| watch.jump(time));
        assert_eq!(jumps, [None, Some(8000), None, Some(-8000), None]);
    }
}
