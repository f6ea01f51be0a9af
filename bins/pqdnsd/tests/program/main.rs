//! The built program.
#![cfg(unix)]

mod downloads;
mod examples;
mod process;
mod reloads;
mod running;
mod service;

use std::fs;
use std::process::{Child, Command};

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
