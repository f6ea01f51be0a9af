//! The program as a process: the demo, the log, `--check` and SIGTERM.
#![cfg(unix)]

use std::fs;
use std::io::{BufRead, BufReader};
use std::net::UdpSocket;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use pqdns_wire::{Flags, Message, Question, Rcode, RrType};

/// Ends the daemon even if the test fails.
struct Daemon(Child);

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn pqdnsd(folder: &tempfile::TempDir, config: &str, flag: &str) -> Command {
    fs::write(folder.path().join("config"), config).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_pqdnsd"));
    command.arg(flag).arg("--config").arg(folder.path().join("config"));
    command
}

#[test]
fn each_query_that_the_demo_prints_does_as_it_says_and_sigterm_stops_it_cleanly() {
    let folder = tempfile::tempdir().unwrap();
    let config = "server.state_dir = 'state'\nlisten.dns = ['127.0.0.1:0']\nlisten.dot = ['127.0.0.1:0']\nlog.format = 'json'";
    let mut daemon = Daemon(
        pqdnsd(&folder, config, "--demo")
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap(),
    );
    let lines = BufReader::new(daemon.0.stdout.take().unwrap()).lines().map(Result::unwrap);
    let suggestions: Vec<_> = lines
        .take_while(|line| !line.contains("Ctrl-C"))
        .filter(|line| line.contains("pqdns query") && line.contains('#'))
        .collect();
    assert_eq!(suggestions.len(), 7);

    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
    for line in &suggestions {
        let words: Vec<_> = line.split_whitespace().collect();
        let query = Message::query(
            Question::new(words[2].parse().unwrap(), RrType::A),
            Flags::RD | Flags::AD,
            None,
        );
        socket.send_to(&query.to_bytes(), &words[3][1..]).unwrap();
        let mut buffer = [0; 512];
        let len = socket.recv(&mut buffer).unwrap();
        let reply = Message::parse(&buffer[..len]).unwrap();
        let outcome = (reply.flags.has(Flags::AD), reply.rcode == Rcode::SERVFAIL);
        assert_eq!(outcome, (words[5] == "secure,", words[5] == "SERVFAIL:"), "{line}");
    }

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let resolver = suggestions[0].split_whitespace().nth(3).unwrap()[1..].parse().unwrap();
    runtime.block_on(pqdns_ebox::fetch_from(resolver, &"ebox.demo".parse().unwrap())).unwrap();

    assert!(
        Command::new("sh")
            .arg("-c")
            .arg(format!("kill -HUP {0}; kill -TERM {0}", daemon.0.id()))
            .status()
            .unwrap()
            .success()
    );
    let log = std::io::read_to_string(daemon.0.stderr.take().unwrap()).unwrap();
    assert!(daemon.0.wait().unwrap().success());
    assert!(
        log.lines().all(|line| line.starts_with('{')) && log.contains(r#""message":"stopping""#),
        "{log}"
    );
    assert!(folder.path().join("state").is_dir());
}

#[test]
fn check_tells_by_its_exit_status() {
    let folder = tempfile::tempdir().unwrap();
    assert!(pqdnsd(&folder, "cache.size = '8MiB'", "--check").output().unwrap().status.success());
    let bad = pqdnsd(&folder, "cache.sise = '8MiB'", "--check").output().unwrap();
    assert_eq!(bad.status.code(), Some(1));
    assert!(String::from_utf8(bad.stderr).unwrap().contains("config, line 1: unknown key `sise`"));
}
