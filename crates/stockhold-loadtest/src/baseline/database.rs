//! A fixed number of MySQL connections, handed out in turn.
//!
//! sqlx's own pool pings a connection on release, which would cost each transaction a round trip.

use parking_lot::Mutex;
use sqlx::{
    AssertSqlSafe, ConnectOptions, MySqlConnection,
    mysql::{MySqlConnectOptions, MySqlRow},
};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::failure::Failure;

pub struct Database {
    options: MySqlConnectOptions,
    turns: Semaphore,
    idle: Mutex<Vec<MySqlConnection>>,
}

impl Database {
    /// Opens every connection now, so that no timed run pays for it.
    pub async fn connect(url: &str, connections: usize) -> Result<Self, Failure> {
        let options = url.parse::<MySqlConnectOptions>()?.disable_statement_logging();
        let database = Self { options, turns: Semaphore::new(connections), idle: Mutex::default() };
        for _ in 0..connections {
            let connection = database.open().await?;
            database.idle.lock().push(connection);
        }
        Ok(database)
    }

    async fn open(&self) -> sqlx::Result<MySqlConnection> {
        let mut connection = self.options.connect().await?;
        sqlx::raw_sql("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
            .execute(&mut connection)
            .await?;
        Ok(connection)
    }

    pub async fn lease(&self) -> Result<Lease<'_>, Failure> {
        let turn = self.turns.acquire().await.expect("the semaphore is never closed");
        let idle = self.idle.lock().pop();
        let connection = match idle {
            Some(connection) => connection,
            None => self.open().await?,
        };
        Ok(Lease { database: self, connection: Some(connection), clean: true, _turn: turn })
    }
}

/// A connection. Dropped in mid-transaction it is closed, which rolls back.
///
/// Each call is one round trip of any number of statements. Their text may hold only integers
/// and hex literals from outside.
pub struct Lease<'a> {
    database: &'a Database,
    connection: Option<MySqlConnection>,
    clean: bool,
    _turn: SemaphorePermit<'a>,
}

impl Lease<'_> {
    /// Runs statements that leave a transaction open. On an error it is rolled back.
    pub async fn begin(&mut self, sql: String) -> Result<Vec<MySqlRow>, Failure> {
        self.clean = false;
        let connection = self.connection.as_mut().expect("only drop takes the connection");
        let rows = sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(&mut *connection).await;
        if rows.is_err() {
            self.clean = sqlx::raw_sql("ROLLBACK").execute(connection).await.is_ok();
        }
        Ok(rows?)
    }

    /// Runs statements that leave no transaction open.
    pub async fn finish(&mut self, sql: String) -> Result<Vec<MySqlRow>, Failure> {
        let rows = self.begin(sql).await?;
        self.clean = true;
        Ok(rows)
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        if self.clean {
            self.database.idle.lock().extend(self.connection.take());
        }
    }
}

pub fn literal(text: &str) -> String {
    format!("x'{}'", const_hex::encode(text))
}
