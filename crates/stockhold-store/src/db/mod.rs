//! Talking to MySQL: connections, transactions and SQL text. It knows no table.

mod conn;
mod dialect;
mod pool;
mod script;
mod shards;
mod sql;
mod tag;
mod url;

pub use conn::{ATTEMPTS, Conn, Patience, retrying};
pub use dialect::Dialect;
pub use pool::Db;
pub(crate) use script::from_row;
pub use script::{FromRow, Row, Script, Select, Write, pack, unpack_next};
pub use shards::Shard;
pub(crate) use sql::sql;
pub use sql::{Cell, Keyword, Lit, Literal, NOW, Sql, matching, shares_of, values};
pub use tag::Tag;
pub use url::{connect_options, is_loopback};
