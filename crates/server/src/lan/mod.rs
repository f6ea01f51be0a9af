//! The files and downloads that local names and blocking come from, kept current.

mod lists;
mod names;

use std::path::Path;
use std::time::SystemTime;

pub(crate) use lists::{ListSpec, ListStatus, Lists, Origin};
pub(crate) use names::NameFiles;

/// Changes when a file, or who may read it, does. `None` if the file is missing.
type Stamp = Option<(SystemTime, u64, [i64; 2])>;

fn stamp(path: &Path) -> Stamp {
    let found = std::fs::metadata(path).ok()?;
    #[cfg(unix)]
    let changed =
        [std::os::unix::fs::MetadataExt::ctime, std::os::unix::fs::MetadataExt::ctime_nsec]
            .map(|part| part(&found));
    #[cfg(not(unix))]
    let changed = [0; 2];
    Some((found.modified().ok()?, found.len(), changed))
}
