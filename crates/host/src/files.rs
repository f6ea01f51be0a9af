//! The limit on open files.

#[cfg(unix)]
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// `None` if there is none.
pub fn file_limit() -> Option<u64> {
    #[cfg(unix)]
    return getrlimit(Resource::Nofile).current;
    #[cfg(not(unix))]
    None
}

/// Each upstream query has a socket of its own, and the usual soft limit is only 1024.
pub fn raise_file_limit() {
    #[cfg(unix)]
    {
        let limit = getrlimit(Resource::Nofile);
        let raised = Rlimit { current: limit.maximum, ..limit };
        if let Err(error) = setrlimit(Resource::Nofile, raised) {
            tracing::debug!(%error, "cannot raise the limit on open files");
        }
    }
}

/// `wanted`, or fewer, so that clients' connections leave file descriptors for other work.
pub fn connections_that_fit(wanted: usize) -> usize {
    let Some(files) = file_limit() else { return wanted };
    let most = usize::try_from(files / 4 * 3).unwrap_or(usize::MAX);
    if most < wanted {
        tracing::info!(connections = most, files, "the limit on open files bounds connections");
    }
    wanted.min(most)
}
