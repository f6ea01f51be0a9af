//! A real Valkey or Redis server on loopback.
#![cfg(target_os = "linux")]

use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use redis::{Connection, FromRedisValue};
use rustix::process::{Pid, Signal, kill_process};

use crate::lan::eventually;

/// Debian's redis-tools has the server under the last name, and unlike redis-server, starts no
/// service.
const PROGRAMS: [&str; 3] = ["valkey-server", "redis-server", "redis-check-rdb"];

pub(crate) const PASSWORD: &str = "open/ses@me";

pub(crate) struct Store {
    process: Child,
    folder: tempfile::TempDir,
    pub(crate) port: u16,
    /// For TLS, or for the cluster's own traffic.
    pub(crate) second_port: u16,
    options: String,
}

impl Store {
    /// `options` are lines of its configuration, in which `SECOND` stands for the second port.
    pub(crate) fn start(options: &str) -> Self {
        let held = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [port, second_port] = held.map(|listener| listener.local_addr().unwrap().port());
        let options = format!(
            "bind 127.0.0.1\nport {port}\nsave ''\nrequirepass {PASSWORD}\n{}",
            options.replace("SECOND", &second_port.to_string())
        );
        let folder = tempfile::tempdir().unwrap();
        let store = Self { process: spawn(&folder, &options), folder, port, second_port, options };
        eventually(|| store.connect().is_ok());
        store
    }

    /// Three of them, with a third of the slots each.
    pub(crate) fn cluster() -> [Self; 3] {
        let nodes = [(); 3].map(|()| Self::start("cluster-enabled yes\ncluster-port SECOND"));
        for (node, slots) in nodes.iter().zip(["0 5000", "5001 10000", "10001 16383"]) {
            node.ask::<()>(&format!("CLUSTER ADDSLOTSRANGE {slots}"));
            node.ask::<()>(&format!(
                "CLUSTER MEET 127.0.0.1 {} {}",
                nodes[0].port, nodes[0].second_port
            ));
        }
        let is_ready =
            |node: &Self| node.ask::<String>("CLUSTER INFO").contains("cluster_state:ok");
        eventually(|| nodes.iter().all(is_ready));
        nodes
    }

    pub(crate) fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    pub(crate) fn connect(&self) -> redis::RedisResult<Connection> {
        let mut connection = redis::Client::open(self.url())?.get_connection()?;
        redis::cmd("AUTH").arg(PASSWORD).exec(&mut connection).map(|()| connection)
    }

    pub(crate) fn ask<T: FromRedisValue>(&self, command: &str) -> T {
        let words: Vec<_> = command.split(' ').collect();
        redis::Cmd::new().arg(words).query(&mut self.connect().unwrap()).unwrap()
    }

    pub(crate) fn keys(&self) -> Vec<String> {
        self.ask("KEYS *")
    }

    /// It keeps its connections, and answers nothing.
    pub(crate) fn freeze(&self) {
        kill_process(Pid::from_child(&self.process), Signal::STOP).unwrap();
    }

    pub(crate) fn kill(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }

    /// It comes back empty.
    pub(crate) fn restart(&mut self) {
        self.kill();
        self.process = spawn(&self.folder, &self.options);
        eventually(|| self.connect().is_ok());
    }
}

fn spawn(folder: &tempfile::TempDir, options: &str) -> Child {
    std::fs::write(folder.path().join("config"), options).unwrap();
    let start = |program| {
        let mut command = Command::new(program);
        command.arg0("redis-server").arg("config").current_dir(folder).stdout(Stdio::null());
        command.spawn().ok()
    };
    PROGRAMS
        .into_iter()
        .find_map(start)
        .expect("this needs Valkey or Redis, which scripts/test installs")
}

impl Drop for Store {
    fn drop(&mut self) {
        self.kill();
    }
}
