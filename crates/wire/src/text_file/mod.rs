//! Reads text files as editors really save them, and writes them whole or not at all.

mod draft;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

pub use draft::{Draft, Readers, write, writer_of};

/// A thousand times any real configuration. It stops a wrong path, such as `/dev/zero`.
const MAX_MEBIBYTES: u64 = 16;

/// The longest line that [`read_lines`] passes on.
const MAX_LINE_MEBIBYTES: u64 = 1;

const PIECE_LEN: usize = 64 << 10;

/// A line that was not held, because of its length.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("a line is longer than {mebibytes} MiB")]
pub struct LongLine {
    mebibytes: u64,
}

/// The text of the file, with line feeds for line ends.
pub fn read(path: &Path) -> io::Result<String> {
    read_up_to(path, MAX_MEBIBYTES)
}

/// The same, for a kind of file that can be larger.
pub fn read_up_to(path: &Path, mebibytes: u64) -> io::Result<String> {
    let file = File::open(path)?;
    if file.metadata()?.len() > mebibytes << 20 {
        return Err(too_large(mebibytes));
    }
    let mut text = String::new();
    read_in_pieces(file, mebibytes, |piece| text += piece)?;
    Ok(text)
}

/// Hands the text to `take` some whole lines at a time, so that it is never all in memory.
/// A line of more than 16 MiB is an error.
pub fn read_in_pieces(
    source: impl Read,
    mebibytes: u64,
    mut take: impl FnMut(&str),
) -> io::Result<()> {
    split(source, mebibytes, MAX_MEBIBYTES, |piece| piece.map(&mut take).map_err(io::Error::other))
}

/// Hands each line to `take`. One of more than 1 MiB is passed over, and `take` is told so.
pub fn read_lines(
    source: impl Read,
    mebibytes: u64,
    mut take: impl FnMut(Result<&str, LongLine>) -> io::Result<()>,
) -> io::Result<()> {
    split(source, mebibytes, MAX_LINE_MEBIBYTES, |piece| match piece {
        Ok(piece) => piece.lines().try_for_each(|line| take(Ok(line))),
        Err(long) => take(Err(long)),
    })
}

/// Cuts the text at line ends. It holds no more than the longest line allowed, and a few bytes.
fn split(
    source: impl Read,
    mebibytes: u64,
    line_mebibytes: u64,
    mut take: impl FnMut(Result<&str, LongLine>) -> io::Result<()>,
) -> io::Result<()> {
    // The longest line, and CRLF in UTF-16.
    let room = (line_mebibytes << 20) as usize + 4;
    let mut source = source.take((mebibytes << 20) + 1);
    let mut bytes = Vec::new();
    let mut encoding = None;
    let mut is_in_long_line = false;
    loop {
        // Reading as much again as is left over keeps the work on a very long line linear.
        let wanted = PIECE_LEN.max(bytes.len()).min(room - bytes.len());
        let is_last = source.by_ref().take(wanted as u64).read_to_end(&mut bytes)? < wanted;
        if source.limit() == 0 {
            return Err(too_large(mebibytes));
        }
        let encoding = *encoding.get_or_insert_with(|| Encoding::of(&bytes));
        let len = if is_last { bytes.len() } else { encoding.whole_lines(&bytes) };
        if len > 0 {
            let text = with_line_feeds(&encoding.decode(&bytes[..len]));
            let after_first = || text.split_once('\n').map_or("", |(_, rest)| rest);
            take(Ok(if is_in_long_line { after_first() } else { &text }))?;
            is_in_long_line = false;
            bytes.drain(..len);
        } else if bytes.len() == room {
            if !is_in_long_line {
                take(Err(LongLine { mebibytes: line_mebibytes }))?;
            }
            is_in_long_line = true;
            // The last character may be a CR that ends the line.
            bytes.drain(..room - 2);
        }
        if is_last {
            return Ok(());
        }
    }
}

/// Files that were joined with `cat` have a BOM at each seam.
fn with_line_feeds(text: &str) -> String {
    text.replace('\u{feff}', "").replace("\r\n", "\n").replace('\r', "\n")
}

fn too_large(mebibytes: u64) -> io::Error {
    io::Error::other(format!("it is larger than {mebibytes} MiB"))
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

    /// The length up to the last line end.
    fn whole_lines(self, bytes: &[u8]) -> usize {
        match self {
            Self::Bytes => last_line_end(bytes.iter().map(|&byte| byte.into())),
            Self::Utf16(unit) => 2 * last_line_end(bytes.as_chunks().0.iter().copied().map(unit)),
        }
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

/// A CR at the very end does not count yet, since an LF may follow it.
fn last_line_end(units: impl DoubleEndedIterator<Item = u16> + ExactSizeIterator) -> usize {
    let len = units.len();
    let mut ends = units.zip(1..len + 1);
    let last = ends.rfind(|&(unit, end)| unit == b'\n'.into() || unit == b'\r'.into() && end < len);
    last.map_or(0, |(_, end)| end)
}

/// The line, counted from 1, that holds the byte at `offset`.
pub fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}
