//! Why a start fails, and what to do about it.

use std::io;
use std::net::SocketAddr;

/// Why the daemon could not start.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum StartError {
    #[error("cannot listen on {address} for {setting}: {source}{}", advice(source, *address))]
    Bind { setting: String, address: SocketAddr, source: io::Error },
    #[error(
        "cannot become the user {user}: {source}. Start as root, or leave out [server] user or the \
         shim's --user"
    )]
    User { user: String, source: io::Error },
    #[error("cannot start: {0}")]
    System(#[from] io::Error),
    #[error(transparent)]
    Tls(#[from] pqdns_tls::TlsError),
    #[error("cannot build the demo's zones: {0}")]
    Demo(Box<dyn std::error::Error + Send + Sync>),
}

fn advice(error: &io::Error, address: SocketAddr) -> String {
    match error.kind() {
        io::ErrorKind::AddrInUse if address.port() == 53 => {
            ". Stop the program that has the port (`ss -lntup 'sport = :53'` shows it). If that is \
             systemd-resolved, set DNSStubListener=no for it, or list this host's own addresses in \
             [listen]"
                .into()
        }
        io::ErrorKind::AddrInUse => format!(
            ". Stop the program that has the port (`ss -lntup 'sport = :{}'` shows it), or choose \
             another port",
            address.port()
        ),
        io::ErrorKind::PermissionDenied => ". A port below 1024 needs root or the capability for \
                                            it (`sudo setcap cap_net_bind_service=+ep` on this \
                                            program). Or choose a port such as 5335"
            .into(),
        io::ErrorKind::AddrNotAvailable => {
            ". No interface has that address: use one that does, or 0.0.0.0 for all".into()
        }
        #[cfg(unix)]
        _ if rustix::io::Errno::from_io_error(error) == Some(rustix::io::Errno::AFNOSUPPORT) => {
            ". This host has no IPv6, so leave such addresses out".into()
        }
        _ => String::new(),
    }
}
