//! Making the schema, and checking that it fits.

use std::sync::atomic::Ordering;

use sqlx::migrate::{MigrateError, Migrator};
use sqlx::{ConnectOptions, Connection};

use crate::db::{Dialect, Script, Select, Tag, connect_options, sql};
use crate::tables::{NO_SHOP, server};
use crate::{Error, Result, Store};

static MIGRATIONS: Migrator = sqlx::migrate!("./migrations");

/// Brings an existing database's schema up to date. Several may run at once.
pub async fn migrate(database_url: &str) -> Result<()> {
    let mut connection = connect_options(database_url)?.connect().await?;
    Dialect::of(&mut connection).await?;
    let outcome = MIGRATIONS.run_direct(None, &mut connection, false).await;
    // MySQL may hang up first, which sqlx reports as a broken pipe.
    let _ = connection.close().await;
    match outcome {
        Ok(()) => Ok(()),
        Err(MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _)) => {
            Err(error.into())
        }
        Err(error) => Err(Error::Unfit(error.to_string())),
    }
}

/// The tables that the migrations create.
pub fn tables() -> impl Iterator<Item = &'static str> {
    let lines = MIGRATIONS.iter().flat_map(|migration| migration.sql.as_str().lines());
    lines.filter_map(|line| line.strip_prefix("CREATE TABLE IF NOT EXISTS ")?.split(' ').next())
}

impl Store {
    /// Makes checks fail until one has proved that the database locks rows. That proof writes.
    pub fn require_locking(&self) {
        self.must_probe.store(true, Ordering::Relaxed);
    }

    /// Whether the database answers, takes writes and has this version's schema. After [`Error::Unfit`] all other
    /// work is refused until a check passes.
    pub async fn check(&self) -> Result<()> {
        let mut outcome = self.check_schema().await;
        if outcome.is_ok() {
            outcome = self.check_writable().await;
        }
        if outcome.is_ok() && self.must_probe.load(Ordering::Relaxed) {
            outcome = self.probe_locking().await.map(drop);
            self.must_probe.store(outcome.is_err(), Ordering::Relaxed);
        }
        match &outcome {
            Ok(()) => self.db.set_unfit(None),
            Err(Error::Unfit(reason)) => self.db.set_unfit(Some(reason.clone())),
            Err(_) => {}
        }
        outcome
    }

    async fn check_writable(&self) -> Result<()> {
        let check = Script::from([server::require_writable(None)]);
        self.db.conn(Tag::Health).await?.run(check).await.map(drop)
    }

    pub(crate) async fn check_schema(&self) -> Result<()> {
        let mut conn = self.db.conn(Tag::Health).await?;
        // The question goes to every shard, and one that fails over must not stop the others' shops.
        if conn.dialect() == Dialect::Vitess && self.has_schema.load(Ordering::Relaxed) {
            return Ok(());
        }
        conn.learn_shards([NO_SHOP]).await?;
        let applied = Select::new([sql!(
            "SELECT version, checksum FROM _sqlx_migrations WHERE success ORDER BY version"
        )]);
        let applied: Vec<(i64, Vec<u8>)> = conn.fetch(applied).await?;
        let known: Vec<_> =
            MIGRATIONS.iter().map(|known| (known.version, known.checksum.to_vec())).collect();
        if applied == known {
            self.has_schema.store(true, Ordering::Relaxed);
            Ok(())
        } else if known.starts_with(&applied) {
            Err(Error::Unfit("the schema is out of date; run `stockhold migrate`".to_owned()))
        } else {
            Err(Error::Unfit("the schema was made by another version of Stockhold".to_owned()))
        }
    }
}
