//! What MySQL says of itself: settings, counters, sessions and the account's rights.

use stockhold_core::ShopId;

use crate::db::{Keyword, Select, Sql, Write, from_row, sql};

/// Those of the settings `names` that exist.
pub fn variables(names: &[&'static str]) -> Select<(String, String)> {
    let names = names.iter().map(|&name| sql!("'{}'", Keyword(name)));
    Select::new([sql!("SHOW GLOBAL VARIABLES WHERE Variable_name IN ({})", Sql::join(",", names))])
}

/// `Threads_connected` and `Max_used_connections`.
pub fn connections() -> Select<(String, i64)> {
    Select::new([sql!(
        "SHOW GLOBAL STATUS WHERE Variable_name IN ('Threads_connected', 'Max_used_connections')"
    )])
}

/// InnoDB's history length, and the oldest transaction's age in seconds. Needs PROCESS.
pub fn purge_state() -> Select<(i64, i64)> {
    Select::new([sql!(
        "SELECT (SELECT COALESCE(MAX(`count`), 0) FROM information_schema.innodb_metrics WHERE name = 'trx_rseg_history_len'), \
         (SELECT COALESCE(MAX(TIMESTAMPDIFF(SECOND, trx_started, CONVERT_TZ(UTC_TIMESTAMP(), '+00:00', 'SYSTEM'))), 0) \
         FROM information_schema.innodb_trx)"
    )])
}

/// Fails on a server that is read-only. It takes no lock, and must not come inside a transaction.
/// vtgate passes it on only to the shard of a shop that is read, which is `shard`'s.
pub fn require_writable(shard: Option<ShopId>) -> Write {
    let read = shard.map(|shop| sql!("SELECT 1 FROM shops WHERE shop_id = {}", shop));
    Write::new(
        [Some(sql!("START TRANSACTION READ WRITE")), read, Some(sql!("ROLLBACK"))]
            .into_iter()
            .flatten(),
    )
}

pub fn grants() -> Select<String> {
    Select::new([sql!("SHOW GRANTS")])
}

/// Statements that need every right that Stockhold needs on `table`, and change nothing.
pub fn exercise_rights(table: &'static str) -> Write {
    let table = Keyword(table);
    Write::new([
        // IGNORE, because MySQL asks for the other columns even when there is no row.
        sql!("INSERT IGNORE INTO {0} (shop_id) SELECT shop_id FROM {0} WHERE FALSE", table),
        // No shop has this id. On MariaDB, `sql_safe_updates` wants a key in the condition.
        sql!("UPDATE {} SET shop_id = shop_id WHERE shop_id = -1", table),
        sql!("DELETE FROM {} WHERE shop_id = -1", table),
    ])
}

/// Whether `performance_schema` records statements and transactions.
pub fn is_instrumented() -> Select<bool> {
    Select::new([sql!(
        "SELECT  (SELECT COUNT(*) FROM performance_schema.setup_consumers WHERE enabled = 'YES' \
         AND name IN ('events_statements_current', 'events_transactions_current')) = 2 \
         AND EXISTS (SELECT 1 FROM performance_schema.setup_instruments WHERE name = 'transaction' AND enabled = 'YES')"
    )])
}

/// Another connection that is running a statement or has a transaction open.
pub struct Session {
    pub user: Vec<u8>,
    /// What follows `conn_tag:`. No other part of a statement leaves the database.
    pub after_tag: Vec<u8>,
    pub idle: bool,
    pub transaction_micros: i64,
}

from_row! {
    Session => |row| Self { user: row.get()?, after_tag: row.get()?, idle: row.get()?, transaction_micros: row.get()? };
}

pub fn busy_sessions(tag_bytes: usize) -> Select<Session> {
    let tag = |table, only: &'static str| {
        sql!(
            "(SELECT SUBSTRING(s.sql_text, LOCATE('conn_tag:', s.sql_text) + 9, {}) FROM performance_schema.{} s \
             WHERE s.thread_id = t.thread_id AND LOCATE('conn_tag:', s.sql_text) > 0 {} ORDER BY s.event_id DESC LIMIT 1)",
            tag_bytes,
            Keyword(table),
            Keyword(only)
        )
    };
    Select::new([sql!(
        "SELECT COALESCE(t.processlist_user, ''), COALESCE({}, {}, ''), t.processlist_command = 'Sleep', \
         COALESCE(x.timer_wait DIV 1000000, 0) FROM performance_schema.threads t \
         LEFT JOIN performance_schema.events_transactions_current x ON x.thread_id = t.thread_id AND x.state = 'ACTIVE' \
         WHERE t.processlist_id <> CONNECTION_ID() AND (t.processlist_command IN ('Query', 'Execute') \
         OR (t.processlist_command = 'Sleep' AND x.thread_id IS NOT NULL))",
        tag("events_statements_current", ""),
        // From the statement that began the transaction on.
        tag("events_statements_history", "AND s.end_event_id >= x.event_id")
    )])
}
