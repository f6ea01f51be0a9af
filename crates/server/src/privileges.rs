//! Gives up the right to bind low ports, and root with it, before any query is read.

use std::io;
use std::path::Path;

use crate::{Config, StartError};

/// A user of the system.
#[derive(Clone, Debug)]
pub(crate) struct Account {
    name: String,
    uid: u32,
    gid: u32,
}

/// Makes the state folder, for the user if there is one, and then drops what it can. Capabilities
/// belong to a thread, so this must come before the workers start.
pub(crate) fn settle(config: &Config) -> Result<(), StartError> {
    if let Some(dir) = &config.state_dir
        && let Err(error) = prepare_folder(dir, config.user.as_ref())
    {
        tracing::warn!(path = %dir.display(), %error, "cannot prepare the state folder");
    }
    if let Some(user) = &config.user {
        user.assume().map_err(|source| StartError::User { user: user.name.clone(), source })?;
    }
    #[cfg(unix)]
    if rustix::process::geteuid().is_root() {
        tracing::warn!(
            "running as root; set [server] user to give that up once the ports are open"
        );
        return Ok(());
    }
    #[cfg(target_os = "linux")]
    {
        use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities, set_no_new_privs};
        let none = CapabilitySet::empty();
        let sets = CapabilitySets { effective: none, permitted: none, inheritable: none };
        if let Err(error) = set_capabilities(None, sets).and_then(|()| set_no_new_privs(true)) {
            tracing::warn!(%error, "cannot drop capabilities");
        }
    }
    Ok(())
}

fn prepare_folder(dir: &Path, user: Option<&Account>) -> io::Result<()> {
    let is_new = !dir.exists();
    std::fs::create_dir_all(dir)?;
    user.map_or(Ok(()), |user| user.claim(dir, is_new))
}

#[cfg(unix)]
impl Account {
    pub(crate) fn find(name: &str) -> Result<Self, String> {
        match nix::unistd::User::from_name(name) {
            Ok(Some(user)) => {
                Ok(Self { name: user.name, uid: user.uid.into(), gid: user.gid.into() })
            }
            Ok(None) => Err(format!("there is no user {name:?} on this system")),
            Err(error) => Err(format!("cannot look up the user {name:?}: {error}")),
        }
    }

    /// A folder that was there already may be anyone's, and is not given away.
    fn claim(&self, dir: &Path, is_new: bool) -> io::Result<()> {
        use std::os::unix::fs::{MetadataExt, lchown};
        if is_new {
            lchown(dir, Some(self.uid), Some(self.gid))
        } else if dir.metadata()?.uid() != self.uid {
            Err(io::Error::other(format!("it is not {0}'s: run `chown -R {0}` on it", self.name)))
        } else {
            Ok(())
        }
    }

    fn assume(&self) -> io::Result<()> {
        use nix::unistd::{geteuid, setgid, setuid};
        if geteuid().as_raw() != self.uid {
            #[cfg(target_vendor = "apple")]
            return Err(io::ErrorKind::Unsupported.into());
            #[cfg(not(target_vendor = "apple"))]
            nix::unistd::initgroups(&std::ffi::CString::new(&*self.name)?, self.gid.into())?;
            setgid(self.gid.into())?;
            setuid(self.uid.into())?;
        }
        Ok(())
    }
}

#[cfg(not(unix))]
impl Account {
    pub(crate) fn find(_: &str) -> Result<Self, String> {
        Err("`user` works only on Unix".into())
    }

    fn claim(&self, _: &Path, _: bool) -> io::Result<()> {
        Ok(())
    }

    fn assume(&self) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
