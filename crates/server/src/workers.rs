//! Threads with a single-threaded runtime each.

use std::io;
use std::thread::{self, JoinHandle};

use futures_util::future::BoxFuture;
use tokio::sync::watch;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    Serving,
    Draining,
    Stopped,
}

/// A listener's loop, not yet on a runtime.
pub(crate) type Task = BoxFuture<'static, io::Result<()>>;

/// Threads that each run some tasks on a runtime of their own, until this is dropped.
pub(crate) struct Workers {
    pub(crate) phase: watch::Sender<Phase>,
    threads: Vec<JoinHandle<()>>,
}

impl Workers {
    pub(crate) fn new() -> Self {
        Self { phase: watch::Sender::new(Phase::Serving), threads: Vec::new() }
    }

    pub(crate) fn spawn(&mut self, name: String, tasks: Vec<Task>) -> io::Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        for task in tasks {
            runtime.spawn(async {
                task.await.inspect_err(|error| tracing::error!(%error, "a listener failed"))
            });
        }
        let mut phase = self.phase.subscribe();
        let run = move || drop(runtime.block_on(phase.wait_for(|&phase| phase == Phase::Stopped)));
        self.threads.push(thread::Builder::new().name(name).spawn(run)?);
        Ok(())
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.phase.send_replace(Phase::Stopped);
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}
