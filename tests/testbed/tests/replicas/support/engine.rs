//! A Valkey or Redis that lasts for one test.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicU32, Ordering};

use redis::FromRedisValue;

use super::wait_until;

/// Dropping it kills it.
pub(crate) struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// It is below those that the system hands out, so it stays free while its owner restarts.
pub(crate) fn free_port() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let next = || {
        10_000 + ((std::process::id() % 100 * 200 + TAKEN.fetch_add(1, Ordering::Relaxed)) % 20_000) as u16
    };
    std::iter::repeat_with(next).find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap()
}

pub(crate) struct Engine {
    pub port: u16,
    pub folder: PathBuf,
    process: Option<Process>,
}

impl Engine {
    pub(crate) fn new() -> Self {
        Self::stopped().with("")
    }

    pub(crate) fn stopped() -> Self {
        let port = free_port();
        let folder =
            PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(format!("store-{}-{port}", std::process::id()));
        fs::create_dir_all(&folder).unwrap();
        Self { port, folder, process: None }
    }

    pub(crate) fn with(mut self, options: &str) -> Self {
        self.start(options);
        self
    }

    pub(crate) fn cluster() -> Vec<Self> {
        let buses = [(); 3].map(|()| free_port());
        let nodes =
            buses.map(|bus| Self::stopped().with(&format!("--cluster-enabled yes --cluster-port {bus}")));
        for (index, (node, slots)) in nodes.iter().zip(["0 5000", "5001 11000", "11001 16383"]).enumerate() {
            node.ask::<()>(&format!("CLUSTER ADDSLOTSRANGE {slots}"));
            node.ask::<()>(&format!("CLUSTER SET-CONFIG-EPOCH {}", index + 1));
        }
        for (node, next) in nodes.iter().zip([1, 2, 0]) {
            node.ask::<()>(&format!("CLUSTER MEET 127.0.0.1 {} {}", nodes[next].port, buses[next]));
        }
        wait_until(|| {
            nodes.iter().all(|node| node.ask::<String>("CLUSTER INFO").contains("cluster_state:ok"))
        });
        nodes.into()
    }

    /// It has the data that it had when it was killed.
    pub(crate) fn start(&mut self, options: &str) {
        let log = self.folder.join("log");
        let options =
            format!("--bind 127.0.0.1 --port {} --appendonly yes --appendfsync no {options}", self.port);
        let spawn = |name| {
            let mut command = Command::new(name);
            command
                .args(options.split_whitespace())
                .current_dir(&self.folder)
                .stdout(File::create(&log)?)
                .spawn()
        };
        let child =
            spawn("valkey-server").or_else(|_| spawn("redis-server")).expect("no store is on the PATH");
        let Process(child) = self.process.insert(Process(child));
        wait_until(|| {
            let (has_ended, said) = (child.try_wait().unwrap().is_some(), fs::read_to_string(&log).unwrap());
            assert!(!has_ended, "{said}");
            said.contains("Ready to accept connections")
        });
    }

    pub(crate) fn kill(&mut self) {
        self.process = None;
    }

    pub(crate) fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    pub(crate) fn ask<T: FromRedisValue>(&self, command: &str) -> T {
        let mut connection = redis::Client::open(self.url()).unwrap().get_connection().unwrap();
        redis::Cmd::new().arg(Vec::from_iter(command.split(' '))).query(&mut connection).unwrap()
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.kill();
        let _ = fs::remove_dir_all(&self.folder);
    }
}
