//! The server's process, and what Linux says that a process uses.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::Duration;
use std::{env, fmt, fs};

use super::{MIB, wait_until};
use crate::Failure;

/// `testbed server`, until this is dropped.
pub(super) struct Server {
    child: Child,
    pub address: SocketAddr,
}

impl Server {
    pub(super) fn start(adapter: &str) -> Result<Self, Failure> {
        Self::start_after("true", adapter)
    }

    /// `setup` is a shell command, such as `ulimit`.
    pub(super) fn start_after(setup: &str, adapter: &str) -> Result<Self, Failure> {
        let script = format!(r#"{setup} && exec "$0" server --adapter "$1" --port 0"#);
        let child = Command::new("sh").args(["-c", &script]).arg(env::current_exe()?).arg(adapter).spawn()?;
        let mut server = Self { child, address: (Ipv4Addr::LOCALHOST, 0).into() };
        wait_until("the server listens", || {
            server.address.set_port(server.process().port()?.unwrap_or(0));
            Ok(server.address.port() != 0)
        })?;
        Ok(server)
    }

    pub(super) fn process(&self) -> Process {
        Process(self.child.id())
    }

    /// Waits until it holds no more than it did `before` its clients came.
    pub(super) fn wait_for_release(&self, before: Usage) -> Result<(), Failure> {
        // The blocking adapter's own tasks may have been starting.
        const SLACK: u64 = 2;
        wait_until("the server gives back its threads and descriptors", || {
            let now = self.process().usage()?;
            Ok(now.threads <= before.threads + SLACK && now.descriptors <= before.descriptors + SLACK)
        })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

#[derive(Clone, Copy)]
pub(super) struct Process(u32);

#[derive(Clone, Copy)]
pub(super) struct Usage {
    /// Resident, in bytes.
    pub memory: u64,
    pub threads: u64,
    pub descriptors: u64,
}

impl fmt::Display for Usage {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { memory, threads, descriptors } = self;
        write!(out, "{:.1} MiB, {threads} threads, {descriptors} descriptors", *memory as f64 / MIB as f64)
    }
}

impl Process {
    pub(super) fn this() -> Self {
        Self(std::process::id())
    }

    pub(super) fn usage(self) -> Result<Usage, Failure> {
        let descriptors = fs::read_dir(self.path("fd"))?.count() as u64;
        Ok(Usage { memory: self.status("VmRSS:")? << 10, threads: self.status("Threads:")?, descriptors })
    }

    /// The most memory that it has ever had resident.
    pub(super) fn peak(self) -> Result<u64, Failure> {
        Ok(self.status("VmHWM:")? << 10)
    }

    pub(super) fn cpu(self) -> Result<Duration, Failure> {
        let stat = fs::read_to_string(self.path("stat"))?;
        // `utime` and `stime`, in hundredths of a second. The name before them may hold spaces.
        let ticks = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(2);
        Ok(Duration::from_millis(ticks.map(str::parse::<u64>).sum::<Result<u64, _>>()? * 10))
    }

    /// The port that it listens on. Letting the server choose leaves nobody a moment to take it.
    fn port(self) -> Result<Option<u16>, Failure> {
        const LISTENING: &str = "0A";
        let own: Vec<_> =
            fs::read_dir(self.path("fd"))?.filter_map(|fd| fs::read_link(fd.ok()?.path()).ok()).collect();
        Ok(fs::read_to_string(self.path("net/tcp"))?.lines().find_map(|line| {
            let fields: Vec<_> = line.split_whitespace().collect();
            let is_ours = fields[3] == LISTENING && own.contains(&format!("socket:[{}]", fields[9]).into());
            u16::from_str_radix(fields[1].split_once(':')?.1, 16).ok().filter(|_| is_ours)
        }))
    }

    fn status(self, field: &str) -> Result<u64, Failure> {
        let status = fs::read_to_string(self.path("status"))?;
        let value = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next());
        Ok(value.ok_or("the process has ended")?.parse()?)
    }

    fn path(self, file: &str) -> PathBuf {
        format!("/proc/{}/{file}", self.0).into()
    }
}
