//! Notices when the time of day jumps.

use tokio::time::Instant;

/// In seconds. NTP's everyday corrections are far smaller.
const MIN_JUMP: u64 = 60;

/// The last look at both clocks.
pub struct ClockWatch {
    unix_time: u32,
    instant: Instant,
}

impl ClockWatch {
    /// `unix_time` is the time of day now.
    pub fn new(unix_time: u32) -> Self {
        Self { unix_time, instant: Instant::now() }
    }

    /// By how many seconds the wall clock has jumped since the last look.
    pub fn jump(&mut self, unix_time: u32) -> Option<i64> {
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
