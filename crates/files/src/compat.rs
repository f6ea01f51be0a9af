//! Text that the decoder alone would misread. Version 0.1.0 reads it, so every later one must.

use std::borrow::Cow;

use encoding_rs::mem::decode_latin1;
use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};

/// Every file that we read begins with ASCII, which in UTF-16 has a zero byte beside it.
pub(crate) fn unmarked_utf16(start: &[u8]) -> Option<&'static Encoding> {
    match start {
        [1..=255, 0, ..] => Some(UTF_16LE),
        [0, 1..=255, ..] => Some(UTF_16BE),
        _ => None,
    }
}

/// A line feed that a Unix tool has appended to UTF-16 is half a character.
pub(crate) fn without_half_unit(line: &str) -> &str {
    line.strip_suffix(char::REPLACEMENT_CHARACTER).unwrap_or(line)
}

pub(crate) fn utf8_or_latin1(line: &[u8]) -> Cow<'_, str> {
    str::from_utf8(line).map_or_else(|_| decode_latin1(line), Cow::Borrowed)
}
