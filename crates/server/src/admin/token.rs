//! The secret that opens an admin port which is not on loopback.

use std::io;
use std::path::Path;

use data_encoding::HEXLOWER;
use pqdns_wire::text::TextError;
use pqdns_wire::text_file::{self, Readers};

/// Guesses are not limited, so it must be too long to guess.
const MIN_LEN: usize = 16;
const FORMAT: &str = "# pqdns admin token, format 1";

/// The first line that is not empty or a comment.
pub(crate) fn parse_token(text: &str) -> Result<String, TextError> {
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
    parse_token(&text_file::read(path)?).map_err(io::Error::other)
}

/// Makes the file if it is missing. If it cannot be used, the token is one that nobody knows.
pub(super) fn saved_or_new(path: Option<&Path>) -> String {
    let new = HEXLOWER.encode(&rand::random::<[u8; 16]>());
    let Some(path) = path else {
        tracing::warn!("the status page is locked: set [admin] token_file or [server] state_dir");
        return new;
    };
    let saved = read_token(path).or_else(|error| match error.kind() {
        io::ErrorKind::NotFound => {
            text_file::write(path, format!("{FORMAT}\n{new}\n"), Readers::Owner)
                .map(|()| new.clone())
        }
        _ => Err(error),
    });
    let file = path.display();
    match &saved {
        Ok(_) => {
            tracing::info!(%file, "the status page needs the token in this file as its password")
        }
        Err(error) => {
            tracing::warn!(%file, %error, "the status page is locked, since its token cannot be used")
        }
    }
    saved.unwrap_or(new)
}
