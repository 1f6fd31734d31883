//! Which kind of database answers, and the session that each kind needs.

use sqlx::{Executor, MySqlConnection, Row};

use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    MySql,
    MariaDb,
    Vitess,
}

impl Dialect {
    /// Fails with [`Error::Unfit`] if the server is too old.
    pub async fn of(connection: &mut MySqlConnection) -> Result<Self> {
        // vtgate can be told to report any version, so its name there is no proof.
        match connection.execute("/* conn_tag:connect */ SHOW VITESS_TARGET").await {
            Ok(_) => return Ok(Self::Vitess),
            Err(error) => match error.into() {
                Error::Internal(_) => {}
                error => return Err(error),
            },
        }
        let row = connection.fetch_one("/* conn_tag:connect */ SELECT VERSION()").await?;
        Self::of_version(row.try_get_unchecked(0)?)
    }

    /// Admits the first versions with both `SKIP LOCKED` and enforced `CHECK` constraints.
    fn of_version(version: &str) -> Result<Self> {
        let numbers: Vec<u32> =
            version.split(['.', '-']).map_while(|part| part.parse().ok()).collect();
        let (dialect, least) = match version.contains("MariaDB") {
            true => (Self::MariaDb, [10, 6, 0]),
            false => (Self::MySql, [8, 0, 16]),
        };
        if numbers[..] >= least[..] {
            return Ok(dialect);
        }
        Err(Error::Unfit(format!(
            "the database is version {version}; use MySQL 8.0.16 or MariaDB 10.6, or later"
        )))
    }

    /// Each statement is sent alone, which is how proxies recognise it.
    pub(super) async fn start_session(self, connection: &mut MySqlConnection) -> Result<()> {
        // vtgate discards a setting that its first shard has anyway, though other shards may not.
        if self == Self::Vitess {
            connection
                .execute(
                    "/* conn_tag:connect */ SET SESSION TRANSACTION ISOLATION LEVEL SERIALIZABLE",
                )
                .await?;
        }
        // Gap locks on an empty pool would block its refill, and a read after a lock must be fresh.
        connection
            .execute(
                "/* conn_tag:connect */ SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
            )
            .await?;
        // Lock waits are as short as MySQL allows, since a batch waits as one. A session that is
        // silent for `wait_timeout` is ended, which frees the locks of a frozen server.
        macro_rules! timeouts {
            ($more:literal) => {
                concat!(
                    "/* conn_tag:connect */ SET SESSION innodb_lock_wait_timeout = 1, lock_wait_timeout = 2, \
                     wait_timeout = 5, net_read_timeout = 5, net_write_timeout = 5",
                    $more
                )
            };
        }
        let settings = match self {
            Self::MySql => timeouts!(""),
            // MariaDB would turn a long `IN` list into a join that locks more than the listed rows. It
            // also ignores index hints in a DELETE, but with `sql_safe_updates` it never prefers a scan.
            Self::MariaDb => {
                timeouts!(", in_predicate_conversion_threshold = 0, sql_safe_updates = 1")
            }
            // vtgate ignores `wait_timeout`, but a tablet ends a transaction that grows too old.
            Self::Vitess => timeouts!(", transaction_timeout = 5000, transaction_mode = 'single'"),
        };
        connection.execute(settings).await?;
        if self == Self::Vitess {
            let level = connection
                .fetch_one("/* conn_tag:connect */ SELECT @@transaction_isolation")
                .await?;
            if level.try_get_unchecked::<&str, _>(0)? != "READ-COMMITTED" {
                let cause =
                    "vtgate ignores session settings; start it with --enable-system-settings";
                return Err(Error::Unfit(cause.to_owned()));
            }
        }
        Ok(())
    }

    /// The parts of a statement that is sent outside a transaction.
    ///
    /// A Vitess tablet answers a SELECT with the rows of an equal one that is already running. Those
    /// may be older than the call, and a cart could be refused for them.
    pub(super) fn unshared(self, statement: &str) -> [&str; 3] {
        match statement.split_once("SELECT ") {
            Some((before @ ("" | "("), after)) if self == Self::Vitess => {
                [before, "SELECT /*vt+ CONSOLIDATOR=disabled */ ", after]
            }
            _ => [statement, "", ""],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_compared_as_numbers_within_their_own_family() {
        for (good, dialect) in [
            ("8.0.16", Dialect::MySql),
            ("9.6.0-log", Dialect::MySql),
            ("10.11.6-MariaDB-0+deb12u1", Dialect::MariaDb),
            ("11.0.2-MariaDB", Dialect::MariaDb),
        ] {
            assert_eq!(Dialect::of_version(good), Ok(dialect), "{good}");
        }
        for old in ["5.7.44-log", "8.0.9", "10.5.23-MariaDB", ""] {
            assert!(matches!(Dialect::of_version(old), Err(Error::Unfit(_))), "{old}");
        }
    }
}
