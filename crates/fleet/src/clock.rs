//! The time by which flushes are numbered and forgotten.

use std::time::Duration;

use tokio::time::Instant;

use crate::flushes::MEMORY;

/// In seconds. A smaller change to the wall clock is a correction, and is followed at once.
const MIN_JUMP: u32 = 60;

/// After the wall clock has jumped, either it or the time before the jump may be the right one.
/// This keeps both, until they agree again or every flush from before the jump is forgotten.
#[derive(Default)]
pub(crate) struct Clock {
    last_agreed: Option<(u32, Instant)>,
}

/// Seconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Now {
    /// To forget flushes by, so that none goes early.
    pub(crate) earliest: u32,
    /// To number flushes by, so that no other member takes one for old.
    pub(crate) latest: u32,
}

impl Clock {
    pub(crate) fn read(&mut self, wall: u32) -> Now {
        let steady = self.last_agreed.and_then(|(time, instant)| {
            let passed = instant.elapsed();
            let is_recent = passed < Duration::from_secs(MEMORY.into());
            is_recent.then(|| time.saturating_add(passed.as_secs() as u32))
        });
        match steady {
            Some(steady) if steady.abs_diff(wall) >= MIN_JUMP => {
                Now { earliest: steady.min(wall), latest: steady.max(wall) }
            }
            _ => {
                self.last_agreed = Some((wall, Instant::now()));
                Now { earliest: wall, latest: wall }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use pqdns_wire::Name;

    use super::*;
    use crate::flushes::Flushes;

    const NOW: u32 = 1_800_000_000;

    #[tokio::test(start_paused = true)]
    async fn no_flush_is_lost_to_a_clock_that_jumps() {
        for wrong in [100, NOW + 900_000_000] {
            let mut clock = Clock::default();
            clock.read(NOW);
            let mut own = Flushes::default();
            own.add(Name::root(), clock.read(wrong).latest);
            let mut another = Flushes::default();
            another.merge(&own, NOW);
            assert_eq!(another, own);

            let mut earlier = Flushes::default();
            earlier.add(Name::root(), NOW);
            earlier.merge(&Flushes::default(), clock.read(wrong).earliest);
            assert_ne!(earlier, Flushes::default());
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_jump_that_lasts_is_followed() {
        let mut clock = Clock::default();
        clock.read(100);
        assert_eq!(clock.read(NOW), Now { earliest: 100, latest: NOW });
        tokio::time::advance(Duration::from_secs(MEMORY.into())).await;
        assert_eq!(clock.read(NOW + MEMORY).earliest, NOW + MEMORY);
    }
}
