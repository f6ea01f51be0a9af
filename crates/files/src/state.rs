//! The folder in which the daemon keeps its state. No fault here ever stops it.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::{Readers, write};

/// Reads and writes files for their owner alone, and logs each failure.
#[derive(Clone, Debug, Default)]
pub struct StateFolder(Option<PathBuf>);

impl StateFolder {
    /// Without a path, it keeps nothing.
    pub fn new(path: Option<PathBuf>) -> Self {
        Self(path)
    }

    /// Where it is.
    pub fn path(&self) -> Option<&Path> {
        self.0.as_deref()
    }

    /// Where the file or folder `name` is.
    pub fn join(&self, name: impl AsRef<Path>) -> Option<PathBuf> {
        Some(self.path()?.join(name))
    }

    /// The first `limit` bytes of a file. `None` if it is missing or cannot be read.
    pub fn read(&self, name: impl AsRef<Path>, limit: u64) -> Option<Vec<u8>> {
        let path = self.join(name)?;
        let mut bytes = Vec::new();
        match File::open(&path).and_then(|file| file.take(limit).read_to_end(&mut bytes)) {
            Ok(_) => return Some(bytes),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => tracing::warn!(file = %path.display(), %error, "cannot read saved state"),
        }
        None
    }

    /// Replaces a file in one step, and returns whether it is written.
    pub fn write(&self, name: impl AsRef<Path>, bytes: &[u8]) -> bool {
        let Some(path) = self.join(name) else { return false };
        let warn = |error: &_| tracing::warn!(file = %path.display(), %error, "cannot save state");
        write(&path, bytes, Readers::Owner).inspect_err(warn).is_ok()
    }

    /// Writes a small file and removes it.
    pub fn try_writing(&self) -> io::Result<()> {
        let Some(path) = self.join("write-test") else { return Ok(()) };
        write(&path, "test", Readers::Owner)?;
        fs::remove_file(path)
    }

    /// Removes the temporary files of writers that were killed, here and one level below.
    #[cfg(unix)]
    pub fn remove_leftovers(&self) {
        let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
        let top: Vec<_> = self.path().into_iter().flat_map(entries).collect();
        let folders = top.iter().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        let below: Vec<_> = folders.flat_map(|folder| entries(&folder.path())).collect();
        for path in top.iter().chain(&below).map(|entry| entry.path()) {
            if crate::writer_of(&path).is_some_and(has_ended) {
                let _ = fs::remove_file(path);
            }
        }
    }
}

#[cfg(unix)]
fn has_ended(process: u32) -> bool {
    use rustix::process::{Pid, test_kill_process};
    let id = process.try_into().ok().and_then(Pid::from_raw);
    id.is_some_and(|id| test_kill_process(id) == Err(rustix::io::Errno::SRCH))
}
