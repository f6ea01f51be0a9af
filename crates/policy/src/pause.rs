//! A time in which no list blocks anything.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// It runs on the runtime's clock, so a change of the time of day does not lengthen it.
#[derive(Debug, Default)]
pub struct Pause {
    end: Mutex<Option<Instant>>,
}

impl Pause {
    /// Replaces any earlier one. Zero ends it.
    pub fn set(&self, time: Duration) {
        *self.end.lock() = (!time.is_zero()).then(|| Instant::now() + time);
    }

    /// Zero if blocking is on.
    pub fn left(&self) -> Duration {
        self.end.lock().map_or(Duration::ZERO, |end| end.saturating_duration_since(Instant::now()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_pause_ends_when_its_time_has_passed() {
        let pause = Pause::default();
        pause.set(Duration::from_secs(300));
        tokio::time::advance(Duration::from_secs(299)).await;
        assert_eq!(pause.left(), Duration::from_secs(1));
        tokio::time::advance(Duration::from_secs(1)).await;
        assert_eq!(pause.left(), Duration::ZERO);
    }
}
