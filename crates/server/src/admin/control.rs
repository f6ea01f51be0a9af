//! The control socket: the admin pages for whoever may open a file in the state folder.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::Admin;
use crate::workers::Task;

impl Admin {
    /// `None` if the socket cannot be made, which is no reason not to resolve.
    pub(crate) fn serve_control(self: Arc<Self>, path: PathBuf) -> Option<Task> {
        let listener = bind(&path).inspect_err(|error| tracing::warn!(socket = %path.display(), %error, "`pqdns ctl` will not work")).ok()?;
        Some(Box::pin(async move {
            let listener = tokio::net::UnixListener::from_std(listener)?;
            loop {
                let admin = self.clone();
                match listener.accept().await {
                    Ok((stream, _)) => {
                        drop(tokio::spawn(async move { admin.converse(stream, None).await }))
                    }
                    Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
                }
            }
        }))
    }
}

/// Replaces the socket of an earlier run, but not that of one which still runs.
fn bind(path: &Path) -> io::Result<UnixListener> {
    if UnixStream::connect(path).is_ok() {
        return Err(io::Error::other("another pqdnsd has this state folder"));
    }
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    let _ = fs::remove_file(path);
    let listener = UnixListener::bind(path)?;
    fs::set_permissions(path, Permissions::from_mode(0o600))?;
    listener.set_nonblocking(true).map(|()| listener)
}
