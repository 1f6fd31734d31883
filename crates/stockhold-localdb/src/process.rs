//! A child process that never outlives this one.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

pub(crate) const POLL_INTERVAL: Duration = Duration::from_millis(25);
const LOG_LINES_SHOWN: usize = 15;
/// Long enough to flush a full buffer pool.
const STOP_TIMEOUT: Duration = Duration::from_secs(120);

/// The child has a process group of its own, so a Ctrl-C at the terminal reaches only this process, which can
/// finish its work first. A watchdog leads that group and kills it when its input closes. That happens however
/// this process ends, even by SIGKILL or with the value held in a static.
#[derive(Debug)]
pub(crate) struct Process {
    child: Child,
    watchdog: Child,
}

impl Process {
    /// Starts `command` with its output appended to `log`.
    pub(crate) fn spawn(command: &mut Command, log: &Path) -> Result<Self> {
        let log = File::options().create(true).append(true).open(log)?;
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        let mut watchdog = Command::new("/bin/sh")
            .args(["-c", "read -r _; kill -s KILL 0"])
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .context("cannot run /bin/sh")?;
        match command.process_group(watchdog.id().cast_signed()).spawn() {
            Ok(child) => Ok(Self { child, watchdog }),
            Err(error) => {
                watchdog.wait()?;
                Err(error).context(format!("cannot run {}", command.get_program().display()))
            }
        }
    }

    pub(crate) fn pid(&self) -> u32 {
        self.child.id()
    }

    pub(crate) fn exit_status(&mut self) -> Result<Option<ExitStatus>> {
        Ok(self.child.try_wait()?)
    }

    pub(crate) async fn wait(&mut self) -> Result<ExitStatus> {
        loop {
            if let Some(status) = self.exit_status()? {
                return Ok(status);
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    pub(crate) async fn terminate(&mut self) -> Result<()> {
        self.end_with(Signal::SIGTERM).await
    }

    pub(crate) async fn kill(&mut self) -> Result<()> {
        self.end_with(Signal::SIGKILL).await
    }

    async fn end_with(&mut self, signal: Signal) -> Result<()> {
        // Once the child has been reaped, its id may belong to another process.
        if self.exit_status()?.is_none() {
            kill(Pid::from_raw(self.pid().cast_signed()), signal)?;
            tokio::time::timeout(STOP_TIMEOUT, self.wait()).await.with_context(|| {
                format!("MySQL was still running {STOP_TIMEOUT:?} after {signal}")
            })??;
        }
        Ok(())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        // `wait` closes the watchdog's input first.
        let _ = self.watchdog.wait();
    }
}

/// An error that says `what` happened and quotes the end of the server's log.
pub(crate) fn failure(what: &str, log: &Path) -> anyhow::Error {
    let text = std::fs::read(log).unwrap_or_default();
    let text = String::from_utf8_lossy(&text);
    let lines: Vec<_> = text.lines().collect();
    let tail = lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].join("\n");
    anyhow!("{what}. {} ends with:\n{tail}", log.display())
}
