//! What is kept in the state folder. No fault here ever stops the resolver.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use pqdns_fleet::Fleet;
use pqdns_resolver::Resolver;
use pqdns_tls::LocalCa;
use pqdns_wire::text_file::{self, Readers};

use crate::Config;

const CACHE: &str = "cache";
const FLUSHES: &str = "cache.flushes";
const ANCHORS: &str = "anchors.state";

#[derive(Clone)]
pub(crate) struct StateFolder(pub(crate) Option<PathBuf>);

impl StateFolder {
    /// Writes a small file and removes it.
    pub(crate) fn try_writing(&self) -> io::Result<()> {
        let Some(path) = self.0.as_ref().map(|folder| folder.join("write-test")) else {
            return Ok(());
        };
        text_file::write(&path, "test", Readers::Owner)?;
        std::fs::remove_file(path)
    }

    /// `size` is that of the cache, which bounds what is read.
    pub(crate) fn restore_cache(&self, resolver: &Resolver, fleet: Option<&Fleet>, size: usize) {
        if let Some(fleet) = fleet
            && self.read(FLUSHES, 1 << 20).is_some_and(|file| !fleet.restore_flushes(&file))
        {
            tracing::warn!(
                "the saved flushes are not used: they are damaged, or of another secret or format"
            );
        }
        match self.read(CACHE, 4 * size as u64).map(|file| resolver.restore_cache(&file)) {
            Some(Ok(answers)) => tracing::info!(answers, "restored the cache"),
            Some(Err(cause)) => tracing::warn!(%cause, "the saved cache is not used"),
            None => {}
        }
    }

    /// `flushes` are written only after the cache, or an older one would escape them at a start.
    pub(crate) fn save_cache(&self, resolver: &Resolver, flushes: Option<Vec<u8>>) {
        if self.write(CACHE, &resolver.save_cache())
            && let Some(flushes) = flushes
        {
            self.write(FLUSHES, &flushes);
        }
    }

    pub(crate) fn anchors(&self) -> String {
        self.read(ANCHORS, 16 << 20)
            .map(|bytes| String::from_utf8_lossy(&bytes).into())
            .unwrap_or_default()
    }

    pub(crate) fn save_anchors(&self, text: &str) {
        self.write(ANCHORS, text.as_bytes());
    }

    /// Saves what has been learned, unless that is nothing or the file has it.
    pub(crate) fn keep_anchors(&self, text: &str) {
        if !text.is_empty() && self.anchors() != text {
            self.save_anchors(text);
        }
    }

    /// Removes the temporary files of writers that were killed.
    #[cfg(unix)]
    pub(crate) fn remove_leftovers(&self) {
        use rustix::process::{Pid, test_kill_process};
        let entries = |folder: &Path| std::fs::read_dir(folder).into_iter().flatten().flatten();
        let top: Vec<_> = self.0.iter().flat_map(|folder| entries(folder)).collect();
        let folders = top.iter().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        let below: Vec<_> = folders.flat_map(|folder| entries(&folder.path())).collect();
        for path in top.iter().chain(&below).map(|entry| entry.path()) {
            let writer =
                text_file::writer_of(&path).and_then(|id| Pid::from_raw(id.try_into().ok()?));
            if writer
                .is_some_and(|writer| test_kill_process(writer) == Err(rustix::io::Errno::SRCH))
            {
                let _ = std::fs::remove_file(path);
            }
        }
    }

    fn read(&self, name: &str, limit: u64) -> Option<Vec<u8>> {
        let path = self.0.as_ref()?.join(name);
        let mut bytes = Vec::new();
        match File::open(&path).and_then(|file| file.take(limit).read_to_end(&mut bytes)) {
            Ok(_) => return Some(bytes),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => tracing::warn!(file = %path.display(), %error, "cannot read saved state"),
        }
        None
    }

    /// Returns whether it is written.
    fn write(&self, name: &str, bytes: &[u8]) -> bool {
        self.0.as_ref().is_some_and(|folder| save(&folder.join(name), bytes))
    }
}

/// The admin token and the local CA, as they were at the start. Devices and people rely on them,
/// so they must outlast a deleted state folder.
pub(crate) struct Credentials(Vec<(PathBuf, String)>);

impl Credentials {
    pub(crate) fn read(config: &Config) -> Self {
        let authority = config.tls_folder().into_iter().flat_map(|folder| LocalCa::files(&folder));
        let paths = authority.chain(config.token_path());
        Self(
            paths.filter_map(|path| text_file::read(&path).ok().map(|text| (path, text))).collect(),
        )
    }

    #[cfg(unix)]
    pub(crate) fn write_missing(&self) {
        for (path, text) in self.0.iter().filter(|(path, _)| !path.exists()) {
            save(path, text.as_bytes());
        }
    }
}

/// Returns whether it is written.
fn save(path: &Path, bytes: &[u8]) -> bool {
    text_file::write(path, bytes, Readers::Owner)
        .inspect_err(|error| tracing::warn!(file = %path.display(), %error, "cannot save state"))
        .is_ok()
}
