//! Finds the header row and the separator, and works out the layout from the columns' names.

use crate::{
    Error, Fault, Problem,
    layout::{Counts, Layout, Source},
    likeness,
    rows::{Row, Rows},
};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// How far down a header may be, under titles and notes.
const ROWS_SEARCHED: usize = 50;

// Columns are matched by `likeness`, so these are in lower case, without spaces or brackets.
pub const LOCATION: &[&str] = &["location", "sourcecode", "warehouse"];
const QUANTITY: &[&str] =
    &["quantity", "qty", "unsold", "stock", "count", "available", "availablenoteditable"];
const ON_HAND: &[&str] = &["onhand", "onhandcurrent"];
const ON_HAND_NEW: &[&str] = &["onhandnew"];
const COMMITTED: &[&str] = &["committed", "committednoteditable"];
const UNAVAILABLE: &[&str] = &["unavailable", "unavailablenoteditable"];
/// In Shopify's layout by column, every other column is a location.
const PRODUCT: &[&str] = &[
    "handle",
    "title",
    "sku",
    "hscode",
    "coo",
    "option1name",
    "option1value",
    "option2name",
    "option2value",
    "option3name",
    "option3value",
];
/// A file with one of these has a row per level. "Warehouse" or "Stock" could name a location.
const BY_ROW: &[&str] = &[
    "location",
    "sourcecode",
    "quantity",
    "qty",
    "unsold",
    "count",
    "available",
    "availablenoteditable",
    "onhand",
    "onhandcurrent",
    "onhandnew",
];

/// The separator and the line of the header, from the start of a file.
pub fn find(start: &[u8]) -> Result<(u8, u64), Error> {
    let mut row = Row::default();
    let mut nearest: Option<Fault> = None;
    let mut unreadable = None;
    let mut empty = true;
    for separator in SEPARATORS {
        let mut rows = Rows::new(start, separator);
        for _ in 0..ROWS_SEARCHED {
            if !rows.next_into(&mut row)? {
                break;
            }
            empty = false;
            match layout(&row) {
                Ok(Some(_)) => return Ok((separator, row.line)),
                Ok(None) => unreadable = unreadable.or(row.fault.take().filter(is_encoding)),
                Err(fault) => nearest = nearest.or(Some(fault)),
            }
        }
    }
    Err(match nearest.or(unreadable) {
        Some(fault) => fault.into(),
        None if empty => Error::Empty,
        None => Error::NoHeader,
    })
}

fn is_encoding(fault: &Fault) -> bool {
    fault.problem == Problem::NotUtf8
}

/// The layout that this row is the header of, if it has a SKU column.
pub fn layout(row: &Row) -> Result<Option<Layout>, Fault> {
    let header = Header { row, names: row.cells().map(likeness).collect() };
    let Some(sku) = header.column("SKU", &["sku"])? else { return Ok(None) };
    let counts = if header.has(&["handle"]) && !header.has(BY_ROW) {
        header.by_column()?
    } else {
        header.by_row()?
    };
    Ok(Some(Layout { sku, counts }))
}

struct Header<'a> {
    row: &'a Row,
    names: Vec<String>,
}

impl Header<'_> {
    fn matching<'a>(&'a self, names: &'a [&str]) -> impl Iterator<Item = usize> + 'a {
        (0..self.names.len()).filter(|&index| names.contains(&self.names[index].as_str()))
    }

    fn has(&self, names: &[&str]) -> bool {
        self.matching(names).next().is_some()
    }

    /// The one column with one of these names.
    fn column(&self, role: &'static str, names: &[&str]) -> Result<Option<usize>, Fault> {
        let mut matching = self.matching(names);
        match (matching.next(), matching.next()) {
            (Some(first), Some(second)) => {
                let [a, b] = [first, second].map(|index| self.row.cell(index).to_owned());
                Err(self.row.fault_at(second, Problem::RivalColumns(a, b, role)))
            }
            (only, _) => Ok(only),
        }
    }

    fn no_counts(&self) -> Fault {
        let missing = || self.row.fault_at(self.row.width(), Problem::NoCountColumn);
        self.row.fault.clone().unwrap_or_else(missing)
    }

    fn by_column(&self) -> Result<Counts, Fault> {
        let is_location = |&index: &usize| {
            !self.row.cell(index).is_empty() && !PRODUCT.contains(&self.names[index].as_str())
        };
        let columns: Vec<_> = (0..self.names.len()).filter(is_location).collect();
        if columns.is_empty() {
            return Err(self.no_counts());
        }
        Ok(Counts::ByColumn(columns))
    }

    fn by_row(&self) -> Result<Counts, Fault> {
        // Outside Magento, a `status` says whether the product is published.
        let is_magento = self.has(&["sourcecode"]) && self.has(&["status"]);
        let source = Source {
            quantity: self.column("count", QUANTITY)?,
            status: self.column("status", if is_magento { &["status"] } else { &["isinstock"] })?,
            on_hand_new: self.column("new count", ON_HAND_NEW)?,
            committed: self.column("Committed", COMMITTED)?,
            unavailable: self.column("Unavailable", UNAVAILABLE)?,
        };
        let on_hand = self.column("On hand (current)", ON_HAND)?;
        if source.quantity.is_none() && source.on_hand_new.is_none() {
            return Err(match on_hand {
                Some(at) => self.row.fault_at(at, Problem::OnlyOnHand(self.row.cell(at).into())),
                None => self.no_counts(),
            });
        }
        Ok(Counts::ByRow { location: self.column("location", LOCATION)?, source })
    }
}
