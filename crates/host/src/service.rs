//! Tells systemd how the resolver is, as sd_notify(3) describes. Without systemd, it does nothing.

use std::env;
use std::time::Duration;

/// A step in the life of the process.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Status {
    /// It answers queries.
    Ready,
    /// It applies its configuration again.
    Reloading,
    /// It is about to end.
    Stopping,
    /// Every worker still takes work.
    Alive,
}

/// A failure is only logged.
#[cfg(target_os = "linux")]
pub fn notify(status: Status) {
    use std::os::linux::net::SocketAddrExt;
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::net::{SocketAddr, UnixDatagram};

    let Some(name) = env::var_os("NOTIFY_SOCKET") else { return };
    let text = match status {
        Status::Ready => "READY=1".into(),
        Status::Reloading => {
            let now = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
            format!(
                "RELOADING=1\nMONOTONIC_USEC={}",
                Duration::try_from(now).unwrap_or_default().as_micros()
            )
        }
        Status::Stopping => "STOPPING=1".into(),
        Status::Alive => "WATCHDOG=1".into(),
    };
    let send = || {
        let address = match name.as_bytes().strip_prefix(b"@") {
            Some(name) => SocketAddr::from_abstract_name(name)?,
            None => SocketAddr::from_pathname(&name)?,
        };
        let socket = UnixDatagram::unbound()?;
        socket.set_write_timeout(Some(Duration::from_secs(1)))?;
        socket.send_to_addr(text.as_bytes(), &address)
    };
    if let Err(error) = send() {
        tracing::warn!(%error, "cannot notify the service manager");
    }
}

/// Only Linux has systemd.
#[cfg(not(target_os = "linux"))]
pub fn notify(_: Status) {}

/// How often [`Status::Alive`] is due, if at all: three times within the watchdog's limit.
pub fn watchdog_interval() -> Option<Duration> {
    let number = |name| env::var(name).ok()?.parse::<u64>().ok();
    let is_ours = number("WATCHDOG_PID").is_none_or(|id| id == u64::from(std::process::id()));
    number("WATCHDOG_USEC")
        .filter(|&limit| is_ours && limit > 0)
        .map(|limit| Duration::from_micros(limit) / 3)
}
