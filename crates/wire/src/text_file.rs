//! Reads text files as editors really save them, and writes them whole or not at all.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Write};
use std::path::Path;

/// A thousand times any real configuration. It stops a wrong path, such as `/dev/zero`.
const MAX_MEBIBYTES: u64 = 16;

/// The text of the file, with line feeds for line ends.
pub fn read(path: &Path) -> io::Result<String> {
    read_up_to(path, MAX_MEBIBYTES)
}

/// The same, for a kind of file that can be larger.
pub fn read_up_to(path: &Path, mebibytes: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take((mebibytes << 20) + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > mebibytes << 20 {
        return Err(io::Error::other(format!("it is larger than {mebibytes} MiB")));
    }
    Ok(decode(&bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

fn decode(bytes: &[u8]) -> String {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&bytes.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
    };
    match bytes {
        [0xff, 0xfe, ..] | [1..=255, 0, ..] => utf16(u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..=255, ..] => utf16(u16::from_be_bytes),
        // What is not UTF-8 is most likely Latin-1, in a comment.
        _ => str::from_utf8(bytes)
            .map_or_else(|_| bytes.iter().copied().map(char::from).collect(), str::to_owned),
    }
}

/// The line, counted from 1, that holds the byte at `offset`.
pub fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}

/// Who may read a file.
#[derive(Clone, Copy)]
pub enum Readers {
    /// Its owner alone.
    Owner,
    /// Whoever the umask allows.
    All,
}

/// Replaces the file at `path` in one step, and makes its folder if need be.
pub fn write(path: &Path, text: &str, readers: Readers) -> io::Result<()> {
    let temporary = path.with_added_extension(format!("{}.new", std::process::id()));
    let write = || {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        let mut options = OpenOptions::new();
        if let Readers::Owner = readers {
            #[cfg(unix)]
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        }
        let _ = fs::remove_file(&temporary);
        let mut file = options.write(true).create_new(true).open(&temporary)?;
        file.write_all(text.as_bytes())?;
        file.sync_all()?;
        fs::rename(&temporary, path)
    };
    write().inspect_err(|_| drop(fs::remove_file(&temporary)))
}
