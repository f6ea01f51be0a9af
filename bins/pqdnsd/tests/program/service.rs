//! The program under a service manager: notifications, the watchdog and passed sockets.
#![cfg(target_os = "linux")]

use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::os::fd::OwnedFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::process::Command;
use std::time::Duration;

use pqdns_wire::{Flags, Message, Question, RrType};
use rustix::process::{Pid, Signal, kill_process};

use crate::{Daemon, pqdnsd};

const PATIENCE: Option<Duration> = Some(Duration::from_secs(60));

#[test]
fn it_serves_the_sockets_that_it_is_given_and_reports_each_step() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("notify").display().to_string();
    live(&UnixDatagram::bind(&path).unwrap(), &path);
    let unnamed = SocketAddr::from_abstract_name(&path).unwrap();
    live(&UnixDatagram::bind_addr(&unnamed).unwrap(), &format!("@{path}"));
}

fn live(manager: &UnixDatagram, its_name: &str) {
    let folder = tempfile::tempdir().unwrap();
    manager.set_read_timeout(PATIENCE).unwrap();
    let both = |tcp: TcpListener| Some((UdpSocket::bind(tcp.local_addr().ok()?).ok()?, tcp));
    let (udp, tcp) = (0..10).find_map(|_| both(TcpListener::bind("127.0.0.1:0").ok()?)).unwrap();
    let address = tcp.local_addr().unwrap();

    // Both arrive before it runs, as those that cause an activation do.
    let query =
        Message::query(Question::new("localhost".parse().unwrap(), RrType::A), Flags::RD, None)
            .to_bytes();
    let client = UdpSocket::bind("127.0.0.1:0").unwrap();
    let mut stream = TcpStream::connect(address).unwrap();
    client.set_read_timeout(PATIENCE).and(stream.set_read_timeout(PATIENCE)).unwrap();
    client.send_to(&query, address).unwrap();
    stream.write_all(&[&[0, query.len() as u8], &query[..]].concat()).unwrap();

    let config =
        format!("server = {{ state_dir = 'state', threads = 2 }}\nlisten.dns = ['{address}']");
    let program = pqdnsd(&folder, &config, "--demo");
    let mut command = Command::new("sh");
    command
        .args([
            "-c",
            r#"LISTEN_FDS=2 LISTEN_PID=$$ exec "$@" 3<&0 4<&1 </dev/null >/dev/null"#,
            "sh",
        ])
        .arg(program.get_program())
        .args(program.get_args())
        .env("NOTIFY_SOCKET", its_name)
        .env("WATCHDOG_USEC", "300000")
        .stdin(OwnedFd::from(tcp))
        .stdout(OwnedFd::from(udp))
        .stderr(fs::File::create(folder.path().join("log")).unwrap());
    let mut daemon = Daemon(command.spawn().unwrap());
    let id = Pid::from_child(&daemon.0);
    let next = || {
        let mut buffer = [0; 256];
        let len = manager.recv(&mut buffer).unwrap();
        String::from_utf8_lossy(&buffer[..len]).lines().next().unwrap().to_owned()
    };
    let next_step =
        || std::iter::repeat_with(next).take(1000).find(|news| news != "WATCHDOG=1").unwrap();

    assert_eq!([next_step(), next(), next()], ["READY=1", "WATCHDOG=1", "WATCHDOG=1"]);
    let mut buffer = [0; 512];
    let len = client.recv(&mut buffer).unwrap();
    assert_eq!(Message::parse(&buffer[..len]).unwrap().answer.len(), 1);
    let len = stream.read(&mut buffer).unwrap();
    assert_eq!(Message::parse(&buffer[2..len]).unwrap().answer.len(), 1);
    kill_process(id, Signal::HUP).unwrap();
    assert_eq!([next_step(), next_step()], ["RELOADING=1", "READY=1"]);
    kill_process(id, Signal::TERM).unwrap();
    assert_eq!(next_step(), "STOPPING=1");
    assert!(daemon.0.wait().unwrap().success());
}
