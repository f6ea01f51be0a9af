//! When a file is to be read again.

use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use tokio::time::Instant;

/// The least wait before a file that could not be read is tried again.
const MIN_RETRY: Duration = Duration::from_secs(2);

/// The wait is also this many times as long as the failed try, which may have read a gigabyte.
const RETRY_FACTOR: u32 = 20;

/// Changes when a file, or who may read it, does.
#[derive(PartialEq)]
struct Stamp {
    modified: Option<SystemTime>,
    len: u64,
    inode_changed: [i64; 2],
}

impl Stamp {
    /// `None` if the file is missing.
    fn of(path: &Path) -> Option<Self> {
        let found = std::fs::metadata(path).ok()?;
        #[cfg(unix)]
        let inode_changed = {
            use std::os::unix::fs::MetadataExt;
            [found.ctime(), found.ctime_nsec()]
        };
        #[cfg(not(unix))]
        let inode_changed = [0; 2];
        Some(Self { modified: found.modified().ok(), len: found.len(), inode_changed })
    }
}

/// Some files that are read together, and how that last went.
#[derive(Default)]
pub(crate) struct Watch {
    stamps: Vec<Option<Stamp>>,
    error: Option<String>,
    retry_at: Option<Instant>,
}

impl Watch {
    /// Calls `read` if one of the files has changed, or if a failure is due another try.
    /// The same error is not returned twice in a row.
    pub(crate) fn poll<T>(
        &mut self,
        paths: &[impl AsRef<Path>],
        read: impl FnOnce() -> io::Result<T>,
    ) -> Option<io::Result<T>> {
        let stamps: Vec<_> = paths.iter().map(|path| Stamp::of(path.as_ref())).collect();
        let start = Instant::now();
        if stamps == self.stamps && self.retry_at.is_none_or(|due| start < due) {
            return None;
        }
        let result = read();
        let error = result.as_ref().err();
        // The system's errors pass by themselves. One about the contents lasts until they change.
        let may_pass = error.is_some_and(|error| error.raw_os_error().is_some());
        let wait = MIN_RETRY.max(start.elapsed() * RETRY_FACTOR);
        let error = error.map(ToString::to_string);
        let is_new = error.is_none() || error != self.error;
        *self = Self { stamps, error, retry_at: may_pass.then(|| Instant::now() + wait) };
        is_new.then_some(result)
    }

    /// Why the last try failed.
    pub(crate) fn error(&self) -> Option<&str> {
        self.error.as_deref()
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    const PATHS: [&str; 1] = ["Cargo.toml"];

    fn no_descriptors() -> io::Result<()> {
        Err(io::Error::from_raw_os_error(24))
    }

    fn never() -> io::Result<()> {
        panic!("the file is read again")
    }

    #[tokio::test(start_paused = true)]
    async fn an_unchanged_file_that_could_not_be_read_is_tried_again_and_reported_once() {
        let mut watch = Watch::default();
        assert!(matches!(watch.poll(&PATHS, no_descriptors), Some(Err(_))));
        assert!(watch.poll(&PATHS, never).is_none());
        advance(MIN_RETRY).await;
        assert!(watch.poll(&PATHS, no_descriptors).is_none() && watch.error().is_some());
        advance(MIN_RETRY).await;
        assert!(matches!(watch.poll(&PATHS, || Ok(())), Some(Ok(()))) && watch.error().is_none());
        advance(MIN_RETRY).await;
        assert!(watch.poll(&PATHS, never).is_none());
    }

    #[tokio::test(start_paused = true)]
    async fn bad_contents_are_not_read_again_until_they_change() {
        let mut watch = Watch::default();
        watch.poll::<()>(&PATHS, || Err(io::Error::other("it is a web page")));
        advance(100 * MIN_RETRY).await;
        assert!(watch.poll(&PATHS, never).is_none());
    }
}
