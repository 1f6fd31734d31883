//! Accepts a bounded number of connections.

use std::io;
use std::net::SocketAddr;

use std::sync::Arc;

use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use futures::{Stream, StreamExt, stream};

use tokio::net::TcpStream;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::sleep;
use tonic::transport::server::TcpIncoming;

use super::connection::Connection;
use crate::server::access::Tls;

/// Open files that are neither clients nor database connections: probes, telemetry, logs.
const OTHER_FILES: usize = 256;
/// The pause after a failed accept, whose cause is seldom gone at once.
const ACCEPT_PAUSE: Duration = Duration::from_millis(20);
const WARNING_INTERVAL: Duration = Duration::from_secs(10);

/// Raises the limit on open files to fit `wanted` clients, and returns how many do fit. Clients must
/// never use up the files that the database's connections need.
pub fn room_for_clients(wanted: usize, database_connections: usize) -> anyhow::Result<usize> {
    let reserved = database_connections + OTHER_FILES;
    let files = rlimit::increase_nofile_limit((wanted + reserved) as u64)?;
    let room = usize::try_from(files).unwrap_or(usize::MAX).saturating_sub(reserved).min(wanted);
    ensure!(room > 0, "a limit of {files} open files leaves none for clients; raise `ulimit -n`");
    if room < wanted {
        tracing::warn!("a limit of {files} open files allows {room} clients, not {wanted}");
    }
    Ok(room)
}

pub struct Listener {
    incoming: TcpIncoming,
    slots: Arc<Semaphore>,
    warned: Option<Instant>,
    lifetime: Option<Duration>,
    pub address: SocketAddr,
}

impl Listener {
    pub fn bind(address: SocketAddr, most: usize) -> anyhow::Result<Self> {
        let incoming =
            TcpIncoming::bind(address).with_context(|| format!("cannot listen on {address}"))?;
        Ok(Self {
            address: incoming.local_addr()?,
            incoming: incoming.with_nodelay(Some(true)),
            slots: Arc::new(Semaphore::new(most)),
            warned: None,
            lifetime: None,
        })
    }

    /// Cuts each connection at this age, whatever it is doing. tonic's `max_connection_age` starts
    /// by asking the client to leave, and axum has no such setting.
    pub fn with_lifetime(self, lifetime: Duration) -> Self {
        Self { lifetime: Some(lifetime), ..self }
    }

    /// Handshakes run side by side, so a slow one holds up no other.
    pub fn connections(self, tls: Option<Tls>) -> impl Stream<Item = io::Result<Connection>> {
        let lifetime = self.lifetime;
        stream::unfold(self, |mut listener| async { Some((listener.admit().await?, listener)) })
            .map(move |(socket, slot)| {
                tokio::spawn(Connection::open(socket, slot, tls.clone(), lifetime))
            })
            .buffer_unordered(usize::MAX)
            .map(|opened| {
                opened?.inspect_err(|error| tracing::debug!(%error, "a TLS handshake failed"))
            })
    }

    async fn admit(&mut self) -> Option<(TcpStream, OwnedSemaphorePermit)> {
        loop {
            match self.incoming.next().await? {
                Ok(socket) => match Arc::clone(&self.slots).try_acquire_owned() {
                    Ok(slot) => return Some((socket, slot)),
                    Err(_) => self.warn(&"too many are open"),
                },
                Err(error) => {
                    self.warn(&error);
                    sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    }

    fn warn(&mut self, cause: &dyn std::fmt::Display) {
        if self.warned.is_none_or(|time| time.elapsed() > WARNING_INTERVAL) {
            self.warned = Some(Instant::now());
            tracing::warn!("refusing connections to {}: {cause}", self.address);
        }
    }
}

/// Plaintext HTTP/1, where a request's first bytes stand in for the preface.
impl axum::serve::Listener for Listener {
    type Io = Connection;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Connection, SocketAddr) {
        loop {
            if let Some((socket, slot)) = self.admit().await
                && let Ok(peer) = socket.peer_addr()
                && let Ok(connection) = Connection::open(socket, slot, None, self.lifetime).await
            {
                return (connection, peer);
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        Ok(self.address)
    }
}
