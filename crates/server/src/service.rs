//! Tells systemd how the resolver is. Without systemd, it does nothing.

use std::time::Duration;

/// A step in the life of the process.
#[derive(Clone, Copy)]
pub(crate) enum News {
    Ready,
    Reloading,
    Stopping,
    /// Every worker still takes work.
    Alive,
}

#[cfg(unix)]
pub(crate) fn tell(news: News) {
    use sd_notify::{NotifyState, notify};
    let result = match news {
        News::Ready => notify(&[NotifyState::Ready]),
        News::Reloading => {
            NotifyState::monotonic_usec_now().and_then(|now| notify(&[NotifyState::Reloading, now]))
        }
        News::Stopping => notify(&[NotifyState::Stopping]),
        News::Alive => notify(&[NotifyState::Watchdog]),
    };
    if let Err(error) = result {
        tracing::warn!(%error, "cannot notify the service manager");
    }
}

/// How often [`News::Alive`] is due, if at all. Two in a row may then be late.
#[cfg(unix)]
pub(crate) fn watchdog_interval() -> Option<Duration> {
    sd_notify::watchdog_enabled().filter(|limit| !limit.is_zero()).map(|limit| limit / 3)
}

#[cfg(not(unix))]
pub(crate) fn tell(_: News) {}

#[cfg(not(unix))]
pub(crate) fn watchdog_interval() -> Option<Duration> {
    None
}
