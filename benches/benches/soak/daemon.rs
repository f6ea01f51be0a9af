//! pqdnsd with its default limits, in a process of its own.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4, TcpStream, UdpSocket};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use pqdns_server::Config;
use pqdns_tls::{ClientTls, LocalCa, Policy, Roots};
use pqdns_wire::{Flags, Message};

use crate::{Zones, query};

const CONFIG_VARIABLE: &str = "PQDNS_SOAK_CONFIG";

const fn on_loopback(port: u16) -> SocketAddr {
    SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::LOCALHOST, port))
}

pub(crate) const DNS: SocketAddr = on_loopback(5335);
pub(crate) const DOT_AND_DOQ: SocketAddr = on_loopback(8853);
pub(crate) const DOH: SocketAddr = on_loopback(8443);
const ADMIN: SocketAddr = on_loopback(9153);

/// Does what `pqdnsd --config` does.
pub(crate) fn become_one_if_told() {
    if let Some(path) = std::env::var_os(CONFIG_VARIABLE) {
        pqdns_server::run(Config::load(Some(path.as_ref())).unwrap()).unwrap();
        std::process::exit(0);
    }
}

/// A folder with a configuration.
pub(crate) fn prepare(Zones(tree): &Zones) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let config = "server.state_dir = 'state'\nrecursion.root_hints = 'hints'\ndnssec.trust_anchors = 'anchors'";
    for (name, text) in [("config", config), ("hints", tree.hints()), ("anchors", tree.anchors())] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    folder
}

/// Adds a line to its configuration.
pub(crate) fn add_settings(folder: &Path, line: &str) {
    let mut file = File::options().append(true).open(folder.join("config")).unwrap();
    write!(file, "\n{line}").unwrap();
}

/// Dropping it sends SIGKILL.
pub(crate) struct Daemon {
    pub(crate) process: Child,
    folder: PathBuf,
}

impl Daemon {
    pub(crate) fn spawn(folder: &Path) -> Self {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command
            .env(CONFIG_VARIABLE, folder.join("config"))
            .stderr(File::create(folder.join("log")).unwrap());
        Self { process: command.spawn().unwrap(), folder: folder.into() }
    }

    /// Returns once it has given a validated answer.
    pub(crate) fn start(folder: &Path) -> Self {
        let daemon = Self::spawn(folder);
        let start = Instant::now();
        let socket = UdpSocket::bind(on_loopback(0)).unwrap();
        let mut reply = [0; 512];
        socket.set_read_timeout(Some(Duration::from_millis(20))).unwrap();
        while start.elapsed() < Duration::from_secs(10) {
            let len =
                socket.send_to(&query("www.good.tld"), DNS).and_then(|_| socket.recv(&mut reply));
            if len.is_ok_and(|len| Message::parse(&reply[..len]).unwrap().flags.has(Flags::AD)) {
                return daemon;
            }
        }
        panic!("pqdnsd did not start:\n{}", daemon.log());
    }

    pub(crate) fn log(&self) -> String {
        fs::read_to_string(self.folder.join("log")).unwrap()
    }

    pub(crate) fn roots(&self) -> Roots {
        let authority = LocalCa::open(&self.folder.join("state/tls")).unwrap();
        let path = self.folder.join("ca");
        fs::write(&path, authority.root(true)).unwrap();
        Roots::load(&path).unwrap()
    }

    /// For clients that get X25519MLKEM768 and the ML-DSA-44 certificate, and never resume.
    pub(crate) fn client_config(&self, protocol: &str) -> std::sync::Arc<rustls::ClientConfig> {
        let tls = ClientTls::new(&policy(), Some(&self.roots()), protocol).unwrap();
        let mut config = (*tls.config()).clone();
        config.resumption = rustls::client::Resumption::disabled();
        config.into()
    }

    /// `field` is `VmRSS` or `VmHWM`.
    pub(crate) fn mebibytes(&self, field: &str) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id())).unwrap();
        let line = status.lines().find(|line| line.starts_with(field)).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() / 1024.0
    }

    /// The sum of the series that start with `series`.
    pub(crate) fn metric(&self, series: &str) -> f64 {
        let mut stream = TcpStream::connect(ADMIN).unwrap();
        let mut page = String::new();
        stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
        stream.read_to_string(&mut page).unwrap();
        let lines = page.lines().filter(|line| line.starts_with(series));
        lines.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    }
}

pub(crate) fn policy() -> Policy {
    Policy::new(Default::default(), None, None).unwrap()
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
