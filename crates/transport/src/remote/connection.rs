//! An open channel, and what is known of its health.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::channel::Channel;

/// A NAT may have forgotten a connection that was quiet for longer, and only a timeout would tell.
const MAX_QUIET: Duration = Duration::from_secs(90);

pub(super) struct Connection {
    pub(super) channel: Channel,
    pub(super) opened: Instant,
    state: Mutex<State>,
}

struct State {
    last_heard: Instant,
    is_given_up: bool,
}

impl Connection {
    pub(super) fn new(channel: Channel) -> Self {
        let opened = Instant::now();
        Self {
            channel,
            opened,
            state: Mutex::new(State { last_heard: opened, is_given_up: false }),
        }
    }

    /// Whether new queries may go on it.
    pub(super) fn is_usable(&self) -> bool {
        let state = self.state.lock();
        !state.is_given_up && state.last_heard.elapsed() < MAX_QUIET
    }

    pub(super) fn has_heard_since(&self, time: Instant) -> bool {
        self.state.lock().last_heard > time
    }

    pub(super) fn note_reply(&self) {
        self.state.lock().last_heard = Instant::now();
    }

    /// The queries that are on it may still be answered.
    pub(super) fn give_up(&self) {
        self.state.lock().is_given_up = true;
    }
}
