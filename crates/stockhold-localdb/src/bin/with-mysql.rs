//! Runs a command beside a throwaway MySQL.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::Parser;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use stockhold_localdb::{LocalMysql, Options};
use tokio::process::Command;
use tokio::signal::unix::{SignalKind, signal};

/// Starts a throwaway MySQL, runs a command with STOCKHOLD_TEST_DATABASE_URL set to a root URL of an empty
/// database on it, deletes the MySQL, and exits with the command's status.
#[derive(Parser)]
#[command(name = "with-mysql")]
struct Args {
    /// Reach it over a loopback port, which any user of the machine can log in to
    #[arg(long)]
    tcp: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode> {
    let Args { tcp, command } = Args::parse();
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let mut stop_signal = async || {
        tokio::select! {
            _ = interrupt.recv() => Signal::SIGINT,
            _ = terminate.recv() => Signal::SIGTERM,
        }
    };

    let dir = tempfile::Builder::new().prefix("with-mysql-").tempdir()?;
    let mysql = tokio::select! {
        started = LocalMysql::start(Options { dir: dir.path().into(), tcp, ..Options::default() }) => started?,
        signal = stop_signal() => bail!("stopped by {signal} while MySQL was starting"),
    };
    let url = mysql.create_database("stockhold").await?;
    let mut child = Command::new(&command[0])
        .args(&command[1..])
        .env("STOCKHOLD_TEST_DATABASE_URL", mysql.tcp_url("stockhold").unwrap_or(url))
        .spawn()
        .with_context(|| format!("cannot run {}", command[0].display()))?;
    let status = loop {
        tokio::select! {
            status = child.wait() => break status?,
            signal = stop_signal() => {
                if let Some(pid) = child.id() {
                    kill(Pid::from_raw(pid.cast_signed()), signal)?;
                }
            }
        }
    };
    // As in a shell, death by a signal is 128 plus its number.
    let code = status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1);
    Ok(ExitCode::from(u8::try_from(code)?))
}
