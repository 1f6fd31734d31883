//! Statements that travel together, and their typed results.

use std::ops::Range;

use itertools::Itertools;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::Row as _;
use sqlx::mysql::MySqlRow;
use stockhold_core::{BatchId, ItemId, LevelKey, LocationId, ShopId, Time};

use super::{Sql, sql};
use crate::{Error, Result};

/// One logical read, which may take no statement or several.
pub struct Select<T> {
    statements: Vec<Sql>,
    decode: fn(&mut Row) -> Result<T>,
}

impl<T: FromRow> Select<T> {
    pub fn new(statements: impl IntoIterator<Item = Sql>) -> Self {
        Self { statements: statements.into_iter().collect(), decode: T::read }
    }
}

/// One logical write, which may take no statement or several.
pub struct Write(Vec<Sql>);

impl Write {
    pub fn new(statements: impl IntoIterator<Item = Sql>) -> Self {
        Self(statements.into_iter().collect())
    }

    pub fn and(mut self, then: Self) -> Self {
        self.0.extend(then.0);
        self
    }

    /// Fails unless each statement changes exactly its number of `rows`. The database does the
    /// checking, with a sum that overflows, so that a COMMIT can follow in the same round trip.
    pub fn expecting(self, rows: impl IntoIterator<Item = usize>) -> Self {
        let checked = |(statement, rows)| {
            [statement, sql!("SELECT {} + (ROW_COUNT() <> {})", i64::MAX, rows)]
        };
        Self::new(self.0.into_iter().zip_eq(rows).flat_map(checked))
    }
}

#[derive(Default)]
pub struct Script {
    pub(super) statements: Vec<Sql>,
}

/// Where a [`Select`]'s rows will be.
pub struct Pending<T> {
    statements: Range<usize>,
    decode: fn(&mut Row) -> Result<T>,
}

impl Script {
    pub fn select<T>(&mut self, select: Select<T>) -> Pending<T> {
        Pending { statements: self.add(select.statements), decode: select.decode }
    }

    pub fn write(&mut self, write: Write) {
        self.add(write.0);
    }

    fn add(&mut self, statements: Vec<Sql>) -> Range<usize> {
        let start = self.statements.len();
        self.statements.extend(statements);
        start..self.statements.len()
    }
}

impl<const N: usize> From<[Write; N]> for Script {
    fn from(writes: [Write; N]) -> Self {
        let mut script = Self::default();
        writes.into_iter().for_each(|write| script.write(write));
        script
    }
}

/// The rows of each statement.
pub struct Answers(pub(super) Vec<Vec<MySqlRow>>);

impl Answers {
    pub fn rows<T, C: FromIterator<T>>(&self, pending: Pending<T>) -> Result<C> {
        let rows = self.0[pending.statements].iter().flatten();
        rows.map(|row| (pending.decode)(&mut Row { row, column: 0 })).collect()
    }

    pub fn one<T>(&self, pending: Pending<T>) -> Result<T> {
        self.rows::<T, Vec<T>>(pending)?
            .pop()
            .ok_or_else(|| Error::Internal("a statement returned no row".into()))
    }
}

/// A row that is read from left to right.
pub struct Row<'a> {
    row: &'a MySqlRow,
    column: usize,
}

impl<'a> Row<'a> {
    pub fn get<T: FromRow>(&mut self) -> Result<T> {
        T::read(self)
    }

    // Unchecked, because MySQL types SUM as DECIMAL and names as binary. Both arrive as text.
    fn next<T: sqlx::Decode<'a, sqlx::MySql>>(&mut self) -> Result<T> {
        self.column += 1;
        Ok(self.row.try_get_unchecked(self.column - 1)?)
    }

    /// Reads a blob that [`pack`] made.
    pub fn unpack<T: DeserializeOwned>(&mut self) -> Result<T> {
        rmp_serde::from_slice(self.next()?).map_err(unreadable)
    }
}

pub fn pack<T: Serialize + ?Sized>(value: &T) -> Vec<u8> {
    rmp_serde::to_vec(value).expect("plain values can be encoded")
}

/// Reads one value off the front of `bytes`.
pub fn unpack_next<T: DeserializeOwned>(bytes: &mut &[u8]) -> Result<T> {
    rmp_serde::from_read(bytes).map_err(unreadable)
}

fn unreadable(error: rmp_serde::decode::Error) -> Error {
    Error::Internal(format!("a stored value is unreadable: {error}"))
}

/// A value that takes up one or more columns.
pub trait FromRow: Sized {
    fn read(row: &mut Row) -> Result<Self>;
}

macro_rules! from_row {
    ($($($type:ty),+ => |$row:ident| $read:expr;)*) => {$($(
        impl $crate::db::FromRow for $type {
            fn read($row: &mut $crate::db::Row) -> $crate::Result<Self> {
                Ok($read)
            }
        }
    )+)*};
}
pub(crate) use from_row;

from_row! {
    i32, i64, Option<i64>, bool, String, Vec<u8> => |row| row.next()?;
    usize => |row| row.next::<u64>()? as usize;
    ShopId, ItemId, LocationId, BatchId, Time => |row| Self(row.next()?);
    LevelKey => |row| Self { shop: row.get()?, item: row.get()?, location: row.get()? };
}

macro_rules! tuples {
    ($first:ident) => {};
    ($first:ident $($rest:ident)+) => {
        impl<$first: FromRow, $($rest: FromRow),+> FromRow for ($first, $($rest),+) {
            fn read(row: &mut Row) -> Result<Self> {
                Ok((row.get::<$first>()?, $(row.get::<$rest>()?),+))
            }
        }
        tuples!($($rest)+);
    };
}
tuples!(A B C D E);
