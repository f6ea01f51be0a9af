//! A log file of bounded size.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::PathBuf;

/// When a file is set aside, and how many are kept.
#[derive(Clone, Copy, Debug)]
pub struct Rotation {
    /// The bytes of one file.
    pub size: u64,
    /// The number of older ones, from `NAME.1` up.
    pub keep: u8,
}

impl Default for Rotation {
    fn default() -> Self {
        Self { size: 64 << 20, keep: 3 }
    }
}

/// What starts and ends each file. A file that has them cannot be appended to later.
#[derive(Default)]
pub(crate) struct Brackets {
    pub(crate) start: Vec<u8>,
    pub(crate) end: Vec<u8>,
}

pub(crate) struct RotatingFile {
    path: PathBuf,
    rotation: Rotation,
    brackets: Brackets,
    open: Option<File>,
}

impl RotatingFile {
    pub(crate) fn new(path: PathBuf, rotation: Rotation, brackets: Brackets) -> Self {
        Self { path, rotation, brackets, open: None }
    }

    /// Writes all of `bytes` or, as on a full disk, none.
    pub(crate) fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        // Links are followed, except those such as /dev/stdout. Only a plain file is ever renamed.
        if !self.path.starts_with("/dev")
            && !self.path.starts_with("/proc")
            && self.path.is_symlink()
        {
            self.path = fs::canonicalize(&self.path).unwrap_or(self.path.clone());
        }
        if !self.is_still_at_its_path() {
            self.close();
        }
        let len = fs::symlink_metadata(&self.path)
            .ok()
            .filter(fs::Metadata::is_file)
            .map_or(0, |found| found.len());
        let is_closed_for_good = self.open.is_none() && !self.brackets.start.is_empty();
        if len > 0 && (is_closed_for_good || len + bytes.len() as u64 > self.rotation.size) {
            self.close();
            self.rotate()?;
        }
        let file = match self.open.take() {
            Some(file) => file,
            None => self.create()?,
        };
        append(self.open.insert(file), bytes)
    }

    /// logrotate or an operator may have moved or removed it.
    fn is_still_at_its_path(&self) -> bool {
        #[cfg(unix)]
        let identity = |found: fs::Metadata| {
            use std::os::unix::fs::MetadataExt;
            (found.dev(), found.ino())
        };
        #[cfg(not(unix))]
        let identity = |found: fs::Metadata| found.created().ok();
        self.open.as_ref().and_then(|file| file.metadata().ok()).map(identity)
            == fs::metadata(&self.path).ok().map(identity)
    }

    fn create(&self) -> io::Result<File> {
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o640);
        let mut file = options.append(true).create(true).open(&self.path)?;
        append(&mut file, &self.brackets.start).map(|()| file)
    }

    fn rotate(&self) -> io::Result<()> {
        let numbered = |number: u8| self.path.with_added_extension(number.to_string());
        for number in (1..self.rotation.keep).rev() {
            let _ = fs::rename(numbered(number), numbered(number + 1));
        }
        if self.rotation.keep == 0 {
            fs::remove_file(&self.path)
        } else {
            fs::rename(&self.path, numbered(1))
        }
    }

    fn close(&mut self) {
        if let Some(mut file) = self.open.take() {
            let _ = append(&mut file, &self.brackets.end);
        }
    }
}

impl Drop for RotatingFile {
    fn drop(&mut self) {
        self.close();
    }
}

fn append(file: &mut File, bytes: &[u8]) -> io::Result<()> {
    let len = file.metadata()?.len();
    file.write_all(bytes).inspect_err(|_| drop(file.set_len(len)))
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_was_replaced_is_opened_again_and_a_link_is_followed() {
        let folder = tempfile::tempdir().unwrap();
        let [link, log, moved, older] =
            ["link", "log", "moved", "log.1"].map(|name| folder.path().join(name));
        std::os::unix::fs::symlink(&log, &link).unwrap();
        let mut file =
            RotatingFile::new(link.clone(), Rotation { size: 3, keep: 1 }, Brackets::default());
        file.write(b"a").unwrap();
        fs::rename(&log, &moved).and_then(|()| fs::write(&log, "")).unwrap();
        file.write(b"bb").and_then(|()| file.write(b"cc")).unwrap();
        assert_eq!(
            [moved, older, link].map(|path| fs::read_to_string(path).unwrap()),
            ["a", "bb", "cc"]
        );
    }
}
