//! A loopback TCP proxy between one server and MySQL, which breaks connections on request.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use tokio::io::{self, AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

const BUFFER_BYTES: usize = 64 << 10;
/// Under load any statement that a trap waits for comes well within this.
const TRAP_TIMEOUT: Duration = Duration::from_secs(3);

/// What happens to the query that springs a trap. MySQL gets it in either case.
pub enum Spring {
    /// The connection is closed in place of MySQL's reply.
    LoseReply,
    /// This is run before MySQL gets it.
    Run(Box<dyn FnOnce() + Send>),
}

struct Trap {
    words: Vec<String>,
    spring: Spring,
    sprung: oneshot::Sender<()>,
}

#[derive(Default)]
struct Switches {
    mysql_port: u16,
    cut: CancellationToken,
    black_hole: CancellationToken,
    trap: Option<Trap>,
}

pub struct Proxy {
    pub port: u16,
    switches: Arc<Mutex<Switches>>,
    _listener: AbortOnDropHandle<()>,
}

impl Proxy {
    pub async fn start(mysql_port: u16) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let (port, switches) = (listener.local_addr()?.port(), Arc::<Mutex<Switches>>::default());
        switches.lock().mysql_port = mysql_port;
        let shared = Arc::clone(&switches);
        let accept = tokio::spawn(async move {
            while let Ok((server, _)) = listener.accept().await {
                let cut = shared.lock().cut.clone();
                tokio::spawn(cut.run_until_cancelled_owned(carry(server, shared.clone())));
            }
        });
        Ok(Self { port, switches, _listener: AbortOnDropHandle::new(accept) })
    }

    /// Connections that are open stay where they are.
    pub fn point_at(&self, mysql_port: u16) {
        self.switches.lock().mysql_port = mysql_port;
    }

    /// Closes every connection at both ends.
    pub fn cut(&self) {
        std::mem::take(&mut self.switches.lock().cut).cancel();
    }

    /// Every connection that is open now, or is opened within `time`, goes silent for good.
    pub async fn black_hole(&self, time: Duration) {
        self.switches.lock().black_hole.cancel();
        tokio::time::sleep(time).await;
        self.switches.lock().black_hole = CancellationToken::new();
    }

    /// Waits for a query that has all of `words`, and returns whether one came.
    pub async fn trap(&self, words: Vec<String>, spring: Spring) -> bool {
        let (sprung, waiting) = oneshot::channel();
        self.switches.lock().trap = Some(Trap { words, spring, sprung });
        let _ = tokio::time::timeout(TRAP_TIMEOUT, waiting).await;
        self.switches.lock().trap.take().is_none()
    }
}

async fn carry(mut server: TcpStream, switches: Arc<Mutex<Switches>>) -> io::Result<()> {
    let black_hole = switches.lock().black_hole.clone();
    let mysql_port = switches.lock().mysql_port;
    let mut mysql = TcpStream::connect((Ipv4Addr::LOCALHOST, mysql_port)).await?;
    server.set_nodelay(true)?;
    mysql.set_nodelay(true)?;
    match black_hole.run_until_cancelled(relay(&mut server, &mut mysql, &switches)).await {
        Some(ended) => ended,
        // Neither end learns that the other has hung up.
        None => tokio::join!(discard(&mut server), discard(&mut mysql)).0,
    }
}

async fn relay(
    server: &mut TcpStream,
    mysql: &mut TcpStream,
    switches: &Mutex<Switches>,
) -> io::Result<()> {
    let (mut query, mut reply) = (vec![0; BUFFER_BYTES], vec![0; BUFFER_BYTES]);
    loop {
        tokio::select! {
            read = mysql.read(&mut reply) => match read? {
                0 => return Ok(()),
                read => server.write_all(&reply[..read]).await?,
            },
            read = server.read(&mut query) => {
                let query = &query[..read?];
                let lose_reply = spring_trap(query, switches);
                mysql.write_all(query).await?;
                if lose_reply || query.is_empty() {
                    // MySQL finishes what it was sent before it notices.
                    mysql.shutdown().await?;
                    return discard(mysql).await;
                }
            }
        }
    }
}

/// Returns whether the query's reply is to be lost.
fn spring_trap(query: &[u8], switches: &Mutex<Switches>) -> bool {
    let mut switches = switches.lock();
    let trap = switches.trap.take_if(|trap| {
        let query = String::from_utf8_lossy(query);
        trap.words.iter().all(|word| query.contains(word))
    });
    let Some(Trap { spring, sprung, .. }) = trap else { return false };
    let _ = sprung.send(());
    match spring {
        Spring::LoseReply => true,
        Spring::Run(action) => {
            action();
            false
        }
    }
}

async fn discard(socket: &mut TcpStream) -> io::Result<()> {
    io::copy(socket, &mut io::sink()).await.map(drop)
}
