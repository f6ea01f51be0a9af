//! Whether the store takes writes. A replica or a full store answers lookups and refuses them.

use std::io;
use std::time::Duration;

use tokio::time::Instant;

/// How long no write must have failed before the store counts as well. A cluster with one bad node
/// would otherwise be reported every second.
const QUIET: Duration = Duration::from_secs(5);

/// Between new connections to a store that refuses writes.
const RECONNECT_INTERVAL: Duration = Duration::from_secs(5);

/// How the writes since the last look went.
#[derive(Default)]
pub(crate) struct Writes {
    has_succeeded: bool,
    refusal: Option<io::Error>,
}

impl Writes {
    pub(crate) fn note(&mut self, result: io::Result<()>) {
        match result {
            Ok(()) => self.has_succeeded = true,
            // A slow store shows in the lookups.
            Err(error) if error.kind() == io::ErrorKind::TimedOut => {}
            Err(error) => self.refusal = Some(error),
        }
    }
}

/// Logs when refusals begin and end.
#[derive(Default)]
pub(crate) struct Refusals {
    /// `None` while the store takes writes.
    last: Option<Instant>,
    last_reconnect: Option<Instant>,
}

impl Refusals {
    pub(crate) fn go_on(&self) -> bool {
        self.last.is_some()
    }

    /// Returns whether to connect afresh. After a failover, the store's name leads to the new
    /// primary.
    pub(crate) fn review(&mut self, writes: Writes) -> bool {
        let Some(error) = writes.refusal else {
            if writes.has_succeeded && self.last.take_if(|last| last.elapsed() >= QUIET).is_some() {
                tracing::info!("the shared cache takes writes again");
            }
            return false;
        };
        if self.last.replace(Instant::now()).is_none() {
            tracing::warn!(
                %error,
                "the shared cache refuses writes, so this instance's answers are not shared"
            );
        }
        let is_due = self.last_reconnect.is_none_or(|last| last.elapsed() >= RECONNECT_INTERVAL);
        if is_due {
            self.last_reconnect = Some(Instant::now());
        }
        is_due
    }
}
