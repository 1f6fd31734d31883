//! Child processes, and what Linux knows of them.

use std::{
    path::Path,
    process::Stdio,
    time::{Duration, Instant},
};

use anyhow::{Context, bail, ensure};
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

const START_TIMEOUT: Duration = Duration::from_secs(120);
const MEMORY_POLL: Duration = Duration::from_millis(20);

/// A server, killed when this is dropped.
pub struct Daemon {
    child: Child,
    pub pid: u32,
}

impl Daemon {
    /// Waits for a line of output that holds `ready`, and returns the rest of that line.
    pub async fn start(command: &mut Command, ready: &str) -> anyhow::Result<(Self, String)> {
        let mut child = spawn(command.stdout(Stdio::piped()))?;
        let pid = child.id().context("the process has ended")?;
        let mut lines = BufReader::new(child.stdout.take().context("no output")?).lines();
        let program = command.as_std().get_program().display();
        loop {
            let Ok(Ok(Some(line))) = tokio::time::timeout(START_TIMEOUT, lines.next_line()).await
            else {
                bail!("{program} did not start");
            };
            if let Some((_, rest)) = line.split_once(ready) {
                tokio::spawn(async move {
                    tokio::io::copy(lines.get_mut(), &mut tokio::io::sink()).await
                });
                return Ok((Self { child, pid }, rest.to_owned()));
            }
        }
    }

    /// Starts a gRPC server on a free port, and returns its address.
    pub async fn serve(command: &mut Command) -> anyhow::Result<(Self, String)> {
        Self::start(command.args(["--listen", "127.0.0.1:0"]), "listening on ").await
    }

    pub async fn kill(&mut self) -> anyhow::Result<()> {
        Ok(self.child.kill().await?)
    }
}

/// A Redis that keeps nothing on disk and listens only on a private socket.
pub struct Redis {
    pub daemon: Daemon,
    pub url: String,
    _dir: TempDir,
}

impl Redis {
    pub async fn start(program: &Path) -> anyhow::Result<Self> {
        let dir = tempfile::tempdir()?;
        let socket = dir.path().join("redis.sock");
        let mut command = Command::new(program);
        command.args(["--port", "0", "--save", "", "--dir"]).arg(dir.path());
        command.args(["--unixsocketperm", "700", "--unixsocket"]).arg(&socket);
        let (daemon, _) = Daemon::start(&mut command, "to accept connections").await?;
        Ok(Self { daemon, url: format!("redis+unix://{}", socket.display()), _dir: dir })
    }
}

fn spawn(command: &mut Command) -> anyhow::Result<Child> {
    let spawned = command.stdin(Stdio::null()).kill_on_drop(true).spawn();
    spawned.with_context(|| format!("cannot run {}", command.as_std().get_program().display()))
}

pub struct Finished {
    pub seconds: f64,
    pub peak_mb: f64,
}

/// Runs a command that must succeed.
pub async fn run(command: &mut Command) -> anyhow::Result<Finished> {
    let start = Instant::now();
    let child = spawn(command.stdout(Stdio::piped()).stderr(Stdio::piped()))?;
    let pid = child.id().context("the process has ended")?;
    let mut ended = std::pin::pin!(child.wait_with_output());
    let mut peak_mb = 0.0;
    let output = loop {
        tokio::select! {
            output = &mut ended => break output?,
            // The reading fails once the process has exited.
            () = tokio::time::sleep(MEMORY_POLL) => peak_mb = peak_memory_mb(pid).unwrap_or(peak_mb),
        }
    };
    ensure!(
        output.status.success(),
        "{:?} failed ({}):\n{}{}",
        command.as_std(),
        output.status,
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(Finished { seconds: start.elapsed().as_secs_f64(), peak_mb })
}

/// User and system time of all of a process's threads, living or not.
pub fn cpu_seconds(pid: u32) -> anyhow::Result<f64> {
    let stat = procfs::process::Process::new(pid.cast_signed())?.stat()?;
    Ok((stat.utime + stat.stime) as f64 / procfs::ticks_per_second() as f64)
}

/// The most resident memory that a process has ever had.
pub fn peak_memory_mb(pid: u32) -> anyhow::Result<f64> {
    status_mb(pid, |status| status.vmhwm)
}

/// The resident memory that a process has now.
pub fn memory_mb(pid: u32) -> anyhow::Result<f64> {
    status_mb(pid, |status| status.vmrss)
}

fn status_mb(pid: u32, kib: fn(&procfs::process::Status) -> Option<u64>) -> anyhow::Result<f64> {
    let status = procfs::process::Process::new(pid.cast_signed())?.status()?;
    Ok(kib(&status).context("the process has ended")? as f64 * 1024.0 / 1e6)
}
