//! Runs the client commands, directly or over a connection that misbehaves.

use std::process::{Output, Stdio};

use serde_json::Value;
use tokio::{
    io::{self, AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    process::Child,
    task::JoinHandle,
};
use tokio_util::sync::CancellationToken;

use crate::support::{Server, in_time, stockhold};

/// The binary as a client of shop 1 at this address.
pub struct Cli(pub String);

impl Cli {
    pub fn of(server: &Server) -> Self {
        Self(server.address.clone())
    }

    /// Starts a command whose words are separated by single spaces.
    pub fn spawn(&self, words: &str) -> Child {
        let mut command = stockhold(&words.split(' ').collect::<Vec<_>>());
        command.env("STOCKHOLD_SERVER", &self.0).env("STOCKHOLD_SHOP", "1");
        command
            .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../stockhold-files/tests/samples"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    pub async fn run(&self, words: &str) -> Ran {
        Ran::from(self.spawn(words)).await
    }

    /// Starts an import of this text from standard input.
    pub async fn spawn_import(&self, text: &str, flags: &str) -> Child {
        let mut child = self.spawn(format!("stock import - {flags}").trim_end());
        // A command line that is refused leaves the input unread.
        let _ = child.stdin.take().unwrap().write_all(text.as_bytes()).await;
        child
    }

    pub async fn import(&self, text: &str, flags: &str) -> Ran {
        Ran::from(self.spawn_import(text, flags).await).await
    }
}

#[derive(Debug)]
pub struct Ran {
    code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub async fn from(child: Child) -> Self {
        let Output { status, stdout, stderr } =
            in_time("the command ends", child.wait_with_output()).await.unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: status.code(), stdout, stderr }
    }

    /// The output of a command that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{self:#?}");
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> Vec<Value> {
        self.ok().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[track_caller]
    pub fn exits(&self, code: i32, saying: &str) -> &Self {
        assert!(self.code == Some(code) && self.stderr.contains(saying), "{self:#?}");
        self
    }
}

/// A plain file of this many SKUs, from `S00000` on, with 10 units each.
pub fn many_levels(skus: usize) -> String {
    let rows: String = (0..skus).map(|n| format!("S{n:05},main,10\n")).collect();
    format!("sku,location,quantity\n{rows}")
}

/// Stands between a client and a server. Its first connection passes only so many bytes each way
/// and then stalls until it is cut; later ones are sound.
pub struct Relay {
    pub cli: Cli,
    cut: CancellationToken,
    task: JoinHandle<()>,
}

impl Relay {
    pub async fn to(server: &Server, request_bytes: u64, answer_bytes: u64) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let cli = Cli(listener.local_addr().unwrap().to_string());
        let (address, cut) = (server.address.clone(), CancellationToken::new());
        let is_cut = cut.clone();
        let task = tokio::spawn(async move {
            let accept = async || {
                (listener.accept().await.unwrap().0, TcpStream::connect(&address).await.unwrap())
            };
            {
                let (mut client, mut server) = accept().await;
                let ((requests, mut to_client), (answers, mut to_server)) =
                    (client.split(), server.split());
                let (mut requests, mut answers) =
                    (requests.take(request_bytes), answers.take(answer_bytes));
                is_cut
                    .run_until_cancelled(async {
                        let _ = tokio::join!(
                            io::copy(&mut requests, &mut to_server),
                            io::copy(&mut answers, &mut to_client)
                        );
                    })
                    .await;
                is_cut.cancelled().await;
            }
            loop {
                let (mut client, mut server) = accept().await;
                let _ = io::copy_bidirectional(&mut client, &mut server).await;
            }
        });
        Self { cli, cut, task }
    }

    pub fn cut(&self) {
        self.cut.cancel();
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.task.abort();
    }
}
