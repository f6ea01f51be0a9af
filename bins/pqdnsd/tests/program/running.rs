//! The demo as a process whose log is read as it comes.

use std::fs;
use std::io::{BufRead, BufReader, Lines};
use std::process::{ChildStderr, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::{Daemon, pqdnsd};

pub(crate) const BASE: &str = "server.state_dir = 'state'\nlisten.dns = ['127.0.0.1:0']\n";

pub(crate) struct Running {
    daemon: Daemon,
    log: Lines<BufReader<ChildStderr>>,
    folder: tempfile::TempDir,
}

impl Running {
    pub(crate) fn start(folder: tempfile::TempDir, config: &str) -> Self {
        Self::spawn(pqdnsd(&folder, config, "--demo"), folder)
    }

    pub(crate) fn spawn(mut command: Command, folder: tempfile::TempDir) -> Self {
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let log = BufReader::new(child.stderr.take().unwrap()).lines();
        let mut running = Self { daemon: Daemon(child), log, folder };
        running.log_until(" ready ");
        running
    }

    /// The lines up to and with the next one that has `words`.
    pub(crate) fn log_until(&mut self, words: &str) -> String {
        let mut text = String::new();
        while !text.contains(words) {
            text += &(self.log.next().expect(&text).unwrap() + "\n");
        }
        text
    }

    pub(crate) fn reload(&mut self, config: &str, last_words: &str) -> String {
        fs::write(self.folder.path().join("config"), config).unwrap();
        kill_process(Pid::from_child(&self.daemon.0), Signal::HUP).unwrap();
        self.log_until(last_words)
    }
}
