//! `stockhold dev`, as a newcomer runs it.

use std::{path::Path, process::Stdio};

use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};
use tokio::{
    io::{AsyncBufReadExt, BufReader, Lines},
    process::{Child, ChildStderr, Command},
};
use tonic::transport::Endpoint;

use crate::support::*;

struct Dev {
    process: Child,
    log: Lines<BufReader<ChildStderr>>,
    /// The grpcurl command that it printed.
    suggestion: String,
}

fn command(dir: &Path) -> Command {
    let mut command = stockhold(&["dev", "--listen", "127.0.0.1:0"]);
    command.current_dir(dir).process_group(0).stdout(Stdio::null()).stderr(Stdio::piped());
    command
}

impl Dev {
    async fn start(dir: &Path) -> Self {
        let mut process = command(dir).spawn().unwrap();
        let mut log = BufReader::new(process.stderr.take().unwrap()).lines();
        while let Some(line) = in_time("dev prints a line", log.next_line()).await.unwrap() {
            eprintln!("{line}");
            if line.trim().starts_with("grpcurl ") {
                return Self { process, log, suggestion: line };
            }
        }
        panic!("dev ended without suggesting a command");
    }

    fn shop(&self) -> Shop {
        let address =
            self.suggestion.split(' ').find(|word| word.starts_with("127.0.0.1:")).unwrap();
        Shop {
            id: 1,
            channel: Endpoint::from_shared(format!("http://{address}")).unwrap().connect_lazy(),
        }
    }

    /// Signals the whole process group, as a terminal does for Ctrl-C, and expects a clean exit.
    async fn stop(mut self, signal: Signal) {
        killpg(Pid::from_raw(self.process.id().unwrap().cast_signed()), signal).unwrap();
        while let Some(line) = in_time("dev ends", self.log.next_line()).await.unwrap() {
            eprintln!("{line}");
        }
        assert!(self.process.wait().await.unwrap().success());
    }
}

#[tokio::test]
async fn dev_sells_stock_stops_its_mysql_and_keeps_the_data_for_the_next_run() {
    let dir = tempfile::tempdir().unwrap();
    let dev = Dev::start(dir.path()).await;
    let shop = dev.shop();
    shop.set("mug@x=5").await;
    shop.reserve("r1", "mug:2").await.unwrap();

    let second = in_time("a second dev gives up", command(dir.path()).output()).await.unwrap();
    assert!(!second.status.success());
    assert!(
        String::from_utf8_lossy(&second.stderr).contains("in use by another process"),
        "{second:?}"
    );

    dev.stop(Signal::SIGINT).await;
    let mysql_log =
        std::fs::read_to_string(dir.path().join(".stockhold/localdb/mysqld.log")).unwrap();
    assert!(mysql_log.contains("Shutdown complete"), "{mysql_log}");

    let dev = Dev::start(dir.path()).await;
    dev.shop().claim("r1").await.unwrap();
    let tried = Command::new("sh").args(["-c", &dev.suggestion]).output().await.unwrap();
    assert!(String::from_utf8_lossy(&tried.stdout).contains(r#""unsold": "3""#), "{tried:?}");
    dev.stop(Signal::SIGTERM).await;
}
