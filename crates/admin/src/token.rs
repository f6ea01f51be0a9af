//! The token that pqdnsd makes for itself.

use std::io;
use std::path::Path;

use data_encoding::HEXLOWER;
use pqdns_api::read_token;
use pqdns_files::Readers;

const FORMAT: &str = "# pqdns admin token, format 1";

/// Makes the file if it is missing. If it cannot be used, the token is one that nobody knows.
pub(crate) fn saved_or_new(path: Option<&Path>) -> String {
    let new = HEXLOWER.encode(&rand::random::<[u8; 16]>());
    let Some(path) = path else {
        tracing::warn!("the status page is locked: set [admin] token_file or [server] state_dir");
        return new;
    };
    let saved = read_token(path).or_else(|error| match error.kind() {
        io::ErrorKind::NotFound => {
            pqdns_files::write(path, format!("{FORMAT}\n{new}\n"), Readers::Owner)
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
            tracing::warn!(
                %file,
                %error,
                "the status page is locked, since its token cannot be used"
            )
        }
    }
    saved.unwrap_or(new)
}
