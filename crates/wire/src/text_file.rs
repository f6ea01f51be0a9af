//! Reads text files as editors really save them, and writes them whole or not at all.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Write};
use std::path::Path;

/// A thousand times any real configuration. It stops a wrong path, such as `/dev/zero`.
const MAX_MEBIBYTES: u64 = 16;

const PIECE_LEN: usize = 64 << 10;

/// The text of the file, with line feeds for line ends.
pub fn read(path: &Path) -> io::Result<String> {
    read_up_to(path, MAX_MEBIBYTES)
}

/// The same, for a kind of file that can be larger.
pub fn read_up_to(path: &Path, mebibytes: u64) -> io::Result<String> {
    let mut text = String::new();
    read_in_pieces(File::open(path)?, mebibytes, |piece| text += piece)?;
    Ok(text)
}

/// Hands the text to `take` some whole lines at a time, so that it is never all in memory.
pub fn read_in_pieces(
    source: impl Read,
    mebibytes: u64,
    mut take: impl FnMut(&str),
) -> io::Result<()> {
    let mut source = source.take((mebibytes << 20) + 1);
    let (mut bytes, mut encoding) = (Vec::new(), None);
    loop {
        // Reading as much again as is left over keeps the work on a very long line linear.
        let wanted = PIECE_LEN.max(bytes.len());
        let is_last = source.by_ref().take(wanted as u64).read_to_end(&mut bytes)? < wanted;
        if source.limit() == 0 {
            return Err(io::Error::other(format!("it is larger than {mebibytes} MiB")));
        }
        let encoding = *encoding.get_or_insert_with(|| Encoding::of(&bytes));
        let len = if is_last { bytes.len() } else { encoding.whole_lines(&bytes) };
        // Files that were joined with `cat` have a BOM at each seam.
        take(
            &encoding
                .decode(&bytes[..len])
                .replace('\u{feff}', "")
                .replace("\r\n", "\n")
                .replace('\r', "\n"),
        );
        if is_last {
            return Ok(());
        }
        bytes.drain(..len);
    }
}

#[derive(Clone, Copy)]
enum Encoding {
    Bytes,
    Utf16(fn([u8; 2]) -> u16),
}

impl Encoding {
    fn of(start: &[u8]) -> Self {
        match start {
            [0xff, 0xfe, ..] | [1..=255, 0, ..] => Self::Utf16(u16::from_le_bytes),
            [0xfe, 0xff, ..] | [0, 1..=255, ..] => Self::Utf16(u16::from_be_bytes),
            _ => Self::Bytes,
        }
    }

    /// The length up to the last line feed.
    fn whole_lines(self, bytes: &[u8]) -> usize {
        let end = match self {
            Self::Bytes => bytes.iter().rposition(|&byte| byte == b'\n').map(|at| at + 1),
            Self::Utf16(unit) => {
                bytes.as_chunks().0.iter().rposition(|&pair| unit(pair) == 10).map(|at| 2 * at + 2)
            }
        };
        end.unwrap_or(0)
    }

    fn decode(self, bytes: &[u8]) -> String {
        // What is not UTF-8 is most likely Latin-1.
        let line = |line: &[u8]| {
            str::from_utf8(line)
                .map_or_else(|_| line.iter().copied().map(char::from).collect(), str::to_owned)
        };
        match self {
            Self::Bytes => str::from_utf8(bytes).map_or_else(
                |_| bytes.split_inclusive(|&byte| byte == b'\n').map(line).collect(),
                str::to_owned,
            ),
            Self::Utf16(unit) => String::from_utf16_lossy(
                &bytes.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>(),
            ),
        }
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
pub fn write(path: &Path, contents: impl AsRef<[u8]>, readers: Readers) -> io::Result<()> {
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
        file.write_all(contents.as_ref())?;
        file.sync_all()?;
        fs::rename(&temporary, path)
    };
    write().inspect_err(|_| drop(fs::remove_file(&temporary)))
}

/// The process that began the file at `path`, if it is a temporary one of [`write`].
pub fn writer_of(path: &Path) -> Option<u32> {
    let (_, id) = path.file_name()?.to_str()?.strip_suffix(".new")?.rsplit_once('.')?;
    id.parse().ok()
}
