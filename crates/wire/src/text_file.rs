//! Reads text files as editors really save them.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// A thousand times any real configuration. It stops a wrong path, such as `/dev/zero`.
const MAX_FILE_SIZE: u64 = 16 << 20;

/// The text of the file, with line feeds for line ends.
pub fn read(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_FILE_SIZE + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_SIZE {
        return Err(io::Error::other("it is larger than 16 MiB"));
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
