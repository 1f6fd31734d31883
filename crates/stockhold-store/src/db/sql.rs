//! The one writer of SQL text.
//!
//! Statements are sent as text, several to a round trip, so a value must never be able to end its
//! statement. Only integers and hex literals get in: [`sql!`] takes nothing but [`Literal`]s.

use std::fmt::{self, Display, Formatter, Write};

use itertools::Itertools;
use stockhold_core::{BatchId, HoldKey, ItemId, LevelKey, LocationId, ShopId, Time};

/// `format!` for SQL. `concat!` keeps the template from capturing variables, which would skip [`Lit`].
macro_rules! sql {
    ($template:literal $(, $value:expr)* $(,)?) => {
        $crate::db::Sql::from_macro(format_args!(concat!($template) $(, $crate::db::Lit(&$value))*))
    };
}
pub(crate) use sql;

/// Rows or keys in one statement. Far longer lists overrun the range optimizer's memory, and
/// MySQL then scans, and locks, the whole table.
const ROWS_PER_STATEMENT: usize = 2_000;
/// A statement is closed once it is this long. MariaDB's default packet limit is 16 MiB.
const STATEMENT_BYTES: usize = 1 << 20;

/// The database's clock as of the start of the statement.
pub const NOW: Keyword = Keyword("TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))");

/// A statement or a part of one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sql(String);

impl Sql {
    #[doc(hidden)]
    pub fn from_macro(text: fmt::Arguments) -> Self {
        Self(fmt::format(text))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn join<T: Literal>(separator: &'static str, parts: impl IntoIterator<Item = T>) -> Self {
        let mut joined = Self::default();
        for part in parts {
            joined.append(separator, &part);
        }
        joined
    }

    fn append(&mut self, separator: &'static str, part: &impl Literal) {
        let separator = if self.0.is_empty() { "" } else { separator };
        write!(self.0, "{separator}{}", Lit(part)).expect("writing to a String cannot fail");
    }
}

/// Text that is part of the program.
#[derive(Clone, Copy)]
pub struct Keyword(pub &'static str);

/// A value that can be written into SQL text and stay a value.
pub trait Literal {
    fn write(&self, out: &mut Formatter) -> fmt::Result;
}

pub struct Lit<'a, T: ?Sized>(pub &'a T);

impl<T: Literal + ?Sized> Display for Lit<'_, T> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        self.0.write(out)
    }
}

macro_rules! literals {
    ($($($type:ty),+ => |$value:ident, $out:ident| $write:expr;)*) => {$($(
        impl Literal for $type {
            fn write(&self, $out: &mut Formatter) -> fmt::Result {
                let $value = self;
                $write
            }
        }
    )+)*};
}

literals! {
    i32, i64, usize => |number, out| out.write_str(itoa::Buffer::new().format(*number));
    bool => |flag, out| i32::from(*flag).write(out);
    ShopId, ItemId, LocationId, BatchId, Time => |id, out| id.0.write(out);
    [u8], Vec<u8> => |bytes, out| write!(out, "x'{}'", const_hex::encode(bytes));
    str, String => |text, out| text.as_bytes().write(out);
    Sql => |sql, out| out.write_str(&sql.0);
    Keyword => |word, out| out.write_str(word.0);
    LevelKey => |key, out| (key.shop, key.item, key.location).write(out);
    HoldKey => |key, out| (key.level, key.expire_at, key.batch).write(out);
}

impl<T: Literal + ?Sized> Literal for &T {
    fn write(&self, out: &mut Formatter) -> fmt::Result {
        (**self).write(out)
    }
}

impl<T: Literal> Literal for Option<T> {
    fn write(&self, out: &mut Formatter) -> fmt::Result {
        match self {
            Some(value) => value.write(out),
            None => out.write_str("NULL"),
        }
    }
}

/// A tuple is its fields with commas between them.
macro_rules! tuples {
    ($first:ident) => {};
    ($first:ident $($rest:ident)+) => {
        #[allow(non_snake_case)]
        impl<$first: Literal, $($rest: Literal),+> Literal for ($first, $($rest),+) {
            fn write(&self, out: &mut Formatter) -> fmt::Result {
                let ($first, $($rest),+) = self;
                $first.write(out)?;
                $(out.write_char(',')?; $rest.write(out)?;)+
                Ok(())
            }
        }
        tuples!($($rest)+);
    };
}
tuples!(A B C D E F);

struct Parenthesized<T>(T);

impl<T: Literal> Literal for Parenthesized<T> {
    fn write(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "({})", Lit(&self.0))
    }
}

/// Rows as `(…),(…)`, in as many lists as keep their statements small.
pub fn values<T: Literal>(rows: impl IntoIterator<Item = T>) -> Vec<Sql> {
    let mut lists: Vec<Sql> = Vec::new();
    let mut room = 0;
    for row in rows {
        match lists.last_mut().filter(|list| room > 0 && list.0.len() < STATEMENT_BYTES) {
            Some(list) => list.append(",", &Parenthesized(row)),
            None => {
                lists.push(Sql::join("", [Parenthesized(row)]));
                room = ROWS_PER_STATEMENT;
            }
        }
        room -= 1;
    }
    lists
}

/// One column's value in a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cell<'a> {
    Number(i64),
    Text(&'a str),
}

impl Literal for Cell<'_> {
    fn write(&self, out: &mut Formatter) -> fmt::Result {
        match self {
            Self::Number(number) => number.write(out),
            Self::Text(text) => text.write(out),
        }
    }
}

/// Conditions that together match exactly `keys`, in key order, each short enough for a statement.
pub fn matching<'a, const N: usize>(
    columns: [&'static str; N],
    keys: impl IntoIterator<Item = [Cell<'a>; N]>,
) -> Vec<Sql> {
    let keys = keys.into_iter().sorted_unstable().dedup().collect_vec();
    keys.chunks(ROWS_PER_STATEMENT).map(|keys| condition(columns, keys)).collect()
}

/// How many of so many distinct keys each condition of [`matching`] has.
pub fn shares_of(keys: usize) -> impl Iterator<Item = usize> {
    (0..keys).step_by(ROWS_PER_STATEMENT).map(move |done| ROWS_PER_STATEMENT.min(keys - done))
}

/// Columns that are the same in every key become equalities, which MySQL plans several times faster.
fn condition<const N: usize>(columns: [&'static str; N], keys: &[[Cell; N]]) -> Sql {
    let (fixed, varying): (Vec<_>, Vec<_>) =
        (0..N).partition(|&at| keys.iter().map(|key| key[at]).all_equal());
    let mut terms = Sql::join(
        " AND ",
        fixed.iter().map(|&at| sql!("{} = {}", Keyword(columns[at]), keys[0][at])),
    );
    match varying[..] {
        [] => {}
        [at] => {
            let list = Sql::join(",", keys.iter().map(|key| key[at]));
            terms.append(" AND ", &sql!("{} IN ({})", Keyword(columns[at]), list));
        }
        _ => {
            let names = Sql::join(", ", varying.iter().map(|&at| Keyword(columns[at])));
            let row =
                |key: &[Cell; N]| Parenthesized(Sql::join(",", varying.iter().map(|&at| key[at])));
            terms.append(
                " AND ",
                &sql!("({}) IN ({})", names, Sql::join(",", keys.iter().map(row))),
            );
        }
    }
    terms
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_written_as_hex_so_that_it_cannot_end_a_statement() {
        assert_eq!(sql!("SELECT {}", "'; --\0").as_str(), "SELECT x'273b202d2d00'");
    }

    #[test]
    fn a_condition_factors_out_the_columns_that_all_keys_share() {
        let text = |keys: &[[i64; 3]]| {
            matching(["a", "b", "c"], keys.iter().map(|key| key.map(Cell::Number)))[0].0.clone()
        };
        assert_eq!(text(&[[1, 2, 3], [1, 2, 3]]), "a = 1 AND b = 2 AND c = 3");
        assert_eq!(text(&[[1, 5, 3], [1, 2, 3]]), "a = 1 AND c = 3 AND b IN (2,5)");
        assert_eq!(text(&[[1, 2, 3], [4, 2, 6]]), "b = 2 AND (a, c) IN ((1,3),(4,6))");
    }

    #[test]
    fn long_lists_are_split_without_losing_a_row() {
        let lists = values(0..4_001_i64);
        assert_eq!(
            lists.iter().map(|list| list.0.matches('(').count()).collect_vec(),
            [2_000, 2_000, 1]
        );
    }
}
