//! The secret that opens an admin port which is not on loopback.

use std::io;
use std::path::Path;

use pqdns_wire::text::TextError;

/// Guesses are not limited, so it must be too long to guess.
const MIN_LEN: usize = 16;

/// The first line that is not empty or a comment.
pub fn parse_token(text: &str) -> Result<String, TextError> {
    let mut lines = (1..).zip(text.lines().map(str::trim));
    let (line, token) =
        lines.find(|(_, line)| !line.is_empty() && !line.starts_with('#')).unwrap_or((1, ""));
    if token.len() >= MIN_LEN && token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Ok(token.into());
    }
    Err(TextError::new(
        line,
        format!("a token is {MIN_LEN} or more ASCII characters without spaces"),
    ))
}

/// The token in the file at `path`.
pub fn read_token(path: &Path) -> io::Result<String> {
    parse_token(&pqdns_files::read(path)?).map_err(io::Error::other)
}
