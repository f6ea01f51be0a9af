//! The CPU time of one thread.

use std::time::Duration;

/// Runs `work` and returns the CPU time that it took. Where the system cannot tell, elapsed time.
pub fn cpu_time_of<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    #[cfg(unix)]
    let clock = || {
        let time = rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime);
        Duration::try_from(time).unwrap_or_default()
    };
    #[cfg(not(unix))]
    let clock = {
        let origin = std::time::Instant::now();
        move || origin.elapsed()
    };
    let start = clock();
    (work(), clock().saturating_sub(start))
}
