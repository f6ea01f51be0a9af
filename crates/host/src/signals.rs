//! What the system tells the process.

use std::io;

#[cfg(unix)]
use tokio::signal::unix::{self, SignalKind};

/// What the process is asked to do.
#[derive(PartialEq, Eq)]
#[non_exhaustive]
pub enum Signal {
    /// SIGTERM or Ctrl-C.
    Stop,
    /// SIGHUP.
    Reload,
}

/// The handlers of those signals.
#[cfg(unix)]
pub struct Signals([unix::Signal; 3]);

#[cfg(unix)]
impl Signals {
    /// It must be called in a runtime.
    pub fn listen() -> io::Result<Self> {
        let [terminate, interrupt, hangup] =
            [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()]
                .map(unix::signal);
        Ok(Self([terminate?, interrupt?, hangup?]))
    }

    /// Waits for one.
    pub async fn next(&mut self) -> Signal {
        let [terminate, interrupt, hangup] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => Signal::Stop,
            _ = interrupt.recv() => Signal::Stop,
            _ = hangup.recv() => Signal::Reload,
        }
    }
}

/// The handlers of those signals.
#[cfg(not(unix))]
pub struct Signals;

#[cfg(not(unix))]
impl Signals {
    /// It must be called in a runtime.
    pub fn listen() -> io::Result<Self> {
        Ok(Self)
    }

    /// Waits for one.
    pub async fn next(&mut self) -> Signal {
        let _ = tokio::signal::ctrl_c().await;
        Signal::Stop
    }
}
