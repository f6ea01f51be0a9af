//! Gives up the right to bind low ports, and root with it, before any query is read.

use std::io;
use std::path::Path;

/// A user of the system.
#[derive(Clone, Debug)]
pub struct Account {
    name: String,
    uid: u32,
    gid: u32,
}

/// A name that leads to no [`Account`].
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
#[non_exhaustive]
pub enum UnknownUser {
    #[error("there is no user {0:?} on this system")]
    Missing(String),
    #[error("cannot look up the user {0:?}: {1}")]
    Lookup(String, io::Error),
    #[error("`user` works only on Unix")]
    Unsupported,
}

/// Becomes `user`, if there is one, and drops what else it can. Capabilities belong to a thread, so
/// this must come before the workers start. `setting` is where the operator names a user.
pub fn drop_privileges(user: Option<&Account>, setting: &str) -> io::Result<()> {
    user.map_or(Ok(()), Account::assume)?;
    #[cfg(unix)]
    if rustix::process::geteuid().is_root() {
        tracing::warn!("running as root; set {setting} to give that up once the ports are open");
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

/// Makes the state folder, for `user` if there is one.
pub fn prepare_folder(dir: &Path, user: Option<&Account>) -> io::Result<()> {
    let is_new = !dir.exists();
    std::fs::create_dir_all(dir)?;
    user.map_or(Ok(()), |user| user.claim(dir, is_new))
}

impl Account {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }
}

#[cfg(unix)]
impl Account {
    /// Asks the system for the user of this name.
    pub fn find(name: &str) -> Result<Self, UnknownUser> {
        match nix::unistd::User::from_name(name) {
            Ok(Some(user)) => {
                Ok(Self { name: user.name, uid: user.uid.into(), gid: user.gid.into() })
            }
            Ok(None) => Err(UnknownUser::Missing(name.into())),
            Err(error) => Err(UnknownUser::Lookup(name.into(), error.into())),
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
    /// There is none on this system.
    pub fn find(_: &str) -> Result<Self, UnknownUser> {
        Err(UnknownUser::Unsupported)
    }

    fn claim(&self, _: &Path, _: bool) -> io::Result<()> {
        Ok(())
    }

    fn assume(&self) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
