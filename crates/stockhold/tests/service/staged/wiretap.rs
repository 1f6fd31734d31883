//! A proxy between a server and MySQL that records statements and can stop a round trip.

use std::sync::{Arc, Mutex};

use sqlx::{ConnectOptions, mysql::MySqlConnectOptions, mysql::MySqlSslMode};
use tokio::io::{self, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream, UnixStream};
use tokio::sync::watch;

use crate::support::*;

const COM_QUERY: u8 = 3;

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Armed,
    Reached,
    Resumed,
    Cut,
    ReplyLost,
}

#[derive(Default)]
struct Shared {
    statements: Vec<String>,
    stops: Vec<(String, watch::Sender<Stage>)>,
    rewrite: Option<(&'static str, &'static str)>,
}

#[derive(Clone, Default)]
pub struct Wiretap(Arc<Mutex<Shared>>);

/// Holds back every round trip that contains some text, until it is told what to do with them.
pub struct Stop(watch::Sender<Stage>);

impl Stop {
    pub async fn reached(&self) {
        in_time(
            "the stop is reached",
            self.0.subscribe().wait_for(|&stage| stage == Stage::Reached),
        )
        .await
        .unwrap();
    }

    pub fn resume(self) {
        self.0.send_replace(Stage::Resumed);
    }

    /// Closes the connection instead, so that MySQL rolls back.
    pub fn cut(self) {
        self.0.send_replace(Stage::Cut);
    }

    /// Lets MySQL run the statements, and closes the connection before the server hears of it.
    pub fn lose_reply(self) {
        self.0.send_replace(Stage::ReplyLost);
    }
}

impl Wiretap {
    /// Starts a server that reaches `db` through a new wiretap.
    pub async fn serve(db: &Database, flags: &[&str]) -> (Server, Self) {
        let (url, tap) = Self::before(db).await;
        (db.serve(&[flags, &["--database-url", &url]].concat()).await, tap)
    }

    /// A new wiretap, and the URL that leads through it to `db`.
    pub async fn before(db: &Database) -> (String, Self) {
        let direct: MySqlConnectOptions = db.url().parse().unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut url = direct.clone().ssl_mode(MySqlSslMode::Disabled).to_url_lossy();
        url.set_query(Some("ssl-mode=disabled"));
        url.set_host(Some("127.0.0.1")).unwrap();
        url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();

        let tap = Self::default();
        let accepting = tap.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                client.set_nodelay(true).unwrap();
                let (tap, direct) = (accepting.clone(), direct.clone());
                tokio::spawn(async move {
                    match direct.get_socket() {
                        Some(path) => tap.relay(client, UnixStream::connect(path).await?).await,
                        None => {
                            tap.relay(
                                client,
                                TcpStream::connect((direct.get_host(), direct.get_port())).await?,
                            )
                            .await
                        }
                    }
                });
            }
        });
        (url.into(), tap)
    }

    /// From now on MySQL gets `to`, which is as long, in place of `from`.
    pub fn rewrite(&self, from: &'static str, to: &'static str) {
        assert_eq!(from.len(), to.len());
        self.0.lock().unwrap().rewrite = Some((from, to));
    }

    pub fn stop_at(&self, text: &str) -> Stop {
        let stage = watch::Sender::new(Stage::Armed);
        self.0.lock().unwrap().stops.push((text.into(), stage.clone()));
        Stop(stage)
    }

    /// The statements sent since the last call.
    pub fn drain(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap().statements)
    }

    /// As [`Wiretap::drain`], without those of health checks and new connections.
    pub fn drain_work(&self) -> Vec<String> {
        let is_work = |sql: &String| {
            !["health", "connect"].iter().any(|tag| sql.starts_with(&format!("/* conn_tag:{tag} ")))
        };
        self.drain().into_iter().filter(is_work).collect()
    }

    async fn relay(
        &self,
        mut client: TcpStream,
        mysql: impl AsyncRead + AsyncWrite,
    ) -> io::Result<()> {
        let (mut from_client, mut to_client) = client.split();
        let (mut from_mysql, mut to_mysql) = io::split(mysql);
        let requests = async {
            loop {
                let mut packet = vec![0; 4];
                from_client.read_exact(&mut packet).await?;
                packet.resize(
                    4 + u32::from_le_bytes([packet[0], packet[1], packet[2], 0]) as usize,
                    0,
                );
                from_client.read_exact(&mut packet[4..]).await?;
                let is_query = packet[3] == 0 && packet.get(4) == Some(&COM_QUERY);
                if let Some((from, to)) = self.0.lock().unwrap().rewrite.filter(|_| is_query) {
                    let query = String::from_utf8_lossy(&packet[5..]).replace(from, to);
                    packet[5..].copy_from_slice(query.as_bytes());
                }
                match if is_query {
                    self.inspect(&String::from_utf8_lossy(&packet[5..])).await
                } else {
                    Stage::Resumed
                } {
                    Stage::Cut => return io::Result::Ok(None),
                    Stage::ReplyLost => return Ok(Some(packet)),
                    _ => to_mysql.write_all(&packet).await?,
                }
            }
        };
        let unanswered = tokio::select! {
            last = requests => last?,
            copied = io::copy(&mut from_mysql, &mut to_client) => copied.map(|_| None)?,
        };
        if let Some(packet) = unanswered {
            to_mysql.write_all(&packet).await?;
            to_mysql.shutdown().await?;
            io::copy(&mut from_mysql, &mut io::sink()).await?;
        }
        Ok(())
    }

    async fn inspect(&self, query: &str) -> Stage {
        let stop = {
            let mut shared = self.0.lock().unwrap();
            shared.statements.extend(query.split(';').map(String::from));
            shared
                .stops
                .retain(|(_, stage)| matches!(*stage.borrow(), Stage::Armed | Stage::Reached));
            shared
                .stops
                .iter()
                .find(|(text, _)| query.contains(text))
                .map(|(_, stage)| stage.clone())
        };
        let Some(stage) = stop else { return Stage::Resumed };
        stage.send_if_modified(|stage| {
            (*stage == Stage::Armed).then(|| *stage = Stage::Reached).is_some()
        });
        *stage.subscribe().wait_for(|&stage| stage != Stage::Reached).await.unwrap()
    }
}
