//! Talking to MySQL: connections, transactions and SQL text. It knows no table.

mod conn;
mod pool;
mod script;
mod sql;
mod tag;
mod url;

pub use conn::{ATTEMPTS, Conn, Patience, retrying};
pub use pool::Db;
pub(crate) use script::from_row;
pub use script::{FromRow, Row, Script, Select, Write, pack, unpack_next};
pub(crate) use sql::sql;
pub use sql::{Cell, Keyword, Lit, Literal, NOW, Sql, matching, values};
pub use tag::Tag;
pub use url::connect_options;
