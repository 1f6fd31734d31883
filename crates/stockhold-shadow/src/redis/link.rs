//! One pipelined connection, made again whenever it breaks or falls silent.
//!
//! The crate's own manager must reach Redis before it exists, and keeps a connection that has
//! timed out. A server has to start without Redis, and to follow a failover.

use std::sync::Arc;
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client, ErrorKind, RedisError, RedisResult};
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::{Error, Result};

const TIMEOUT: Duration = Duration::from_secs(2);
/// For this long after a failure to connect, calls fail at once.
const RECONNECT_AFTER: Duration = Duration::from_millis(200);

enum State {
    Closed,
    Open(Arc<MultiplexedConnection>),
    Failed(Instant, Error),
}

pub struct Link {
    client: Client,
    state: Mutex<State>,
}

fn failed(error: &RedisError) -> Error {
    Error::Redis(error.to_string())
}

impl Link {
    pub fn new(url: &str) -> Result<Self> {
        // The cause may quote part of the URL, and so of its password.
        let client = Client::open(url).map_err(|_| {
            Error::Refused(
                "the Redis URL is not valid; expected redis://[[USER]:PASSWORD@]HOST[:PORT][/DB], \
                 rediss:// for TLS, or redis+unix:///PATH"
                    .to_owned(),
            )
        })?;
        Ok(Self { client, state: Mutex::new(State::Closed) })
    }

    pub async fn call<T, F: Future<Output = RedisResult<T>>>(
        &self,
        send: impl FnOnce(MultiplexedConnection) -> F,
    ) -> Result<T> {
        let connection = self.connection().await?;
        let error = match send(MultiplexedConnection::clone(&connection)).await {
            Ok(answer) => return Ok(answer),
            Err(error) => error,
        };
        // After a failover the address leads elsewhere, while this connection has a replica.
        if error.is_io_error()
            || error.is_unrecoverable_error()
            || error.kind() == ErrorKind::ReadOnly
        {
            let mut state = self.state.lock().await;
            if matches!(&*state, State::Open(open) if Arc::ptr_eq(open, &connection)) {
                *state = State::Closed;
            }
        }
        Err(failed(&error))
    }

    async fn connection(&self) -> Result<Arc<MultiplexedConnection>> {
        let mut state = self.state.lock().await;
        match &*state {
            State::Open(connection) => return Ok(Arc::clone(connection)),
            State::Failed(at, error) if at.elapsed() < RECONNECT_AFTER => return Err(error.clone()),
            State::Closed | State::Failed(..) => {}
        }
        let connection = self.connect().await.map(Arc::new);
        *state = match &connection {
            Ok(connection) => State::Open(Arc::clone(connection)),
            Err(error) => State::Failed(Instant::now(), error.clone()),
        };
        connection
    }

    async fn connect(&self) -> Result<MultiplexedConnection> {
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(TIMEOUT)
            .set_response_timeout(TIMEOUT);
        let connecting = self.client.get_multiplexed_async_connection_with_config(&config);
        let mut connection = connecting.await.map_err(|error| failed(&error))?;
        let info = redis::cmd("INFO").arg("cluster").query_async::<String>(&mut connection).await;
        if info.map_err(|error| failed(&error))?.contains("cluster_enabled:1") {
            return Err(Error::Redis(
                "Redis Cluster is not supported: a cart's counters must be on one node".to_owned(),
            ));
        }
        Ok(connection)
    }
}
