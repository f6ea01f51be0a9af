//! The files and downloads that local names and blocking come from, kept current.

mod lists;
mod names;

use std::path::Path;
use std::time::SystemTime;

pub(crate) use lists::{ListSpec, ListStatus, Lists, Origin};
pub(crate) use names::NameFiles;

/// Changes when a file does. `None` if the file is missing.
type Stamp = Option<(SystemTime, u64)>;

fn stamp(path: &Path) -> Stamp {
    let found = std::fs::metadata(path).ok()?;
    Some((found.modified().ok()?, found.len()))
}
