//! Which cells of a row make up a count.

use crate::{Fault, Problem, SkipReason, likeness, number, report::excerpt, rows::Row};

pub struct Layout {
    pub sku: usize,
    pub counts: Counts,
}

pub enum Counts {
    /// A row per level.
    ByRow { location: Option<usize>, source: Source },
    /// A row per SKU, and these columns for its locations.
    ByColumn(Vec<usize>),
}

/// The columns that one count is worked out from.
#[derive(Clone, Copy, Default)]
pub struct Source {
    pub quantity: Option<usize>,
    /// Magento sells nothing from a source that is out of stock, whatever its quantity.
    pub status: Option<usize>,
    /// Shopify's new shelf count, which includes the units in the next two columns.
    pub on_hand_new: Option<usize>,
    pub committed: Option<usize>,
    pub unavailable: Option<usize>,
}

#[derive(Clone, Copy)]
pub enum Reading {
    Unsold(i64),
    Skipped(SkipReason),
}

impl Source {
    pub fn read(&self, row: &Row) -> Result<Reading, Fault> {
        if let (Some(column), Reading::Unsold(shelf)) =
            (self.on_hand_new, read_cell(row, self.on_hand_new)?)
        {
            let spoken_for = |other| match read_cell(row, other)? {
                Reading::Unsold(units) => Ok(units),
                Reading::Skipped(SkipReason::NotStocked) => Ok(0),
                Reading::Skipped(_) => Err(row.fault_at(column, Problem::OnHandAlone)),
            };
            let unsold = shelf - spoken_for(self.committed)? - spoken_for(self.unavailable)?;
            return number::within_limit(unsold, row.cell(column))
                .map(Reading::Unsold)
                .map_err(|problem| row.fault_at(column, problem));
        }
        match (read_cell(row, self.quantity)?, self.status) {
            (Reading::Unsold(units), Some(status)) if !is_in_stock(row, status)? => {
                Ok(Reading::Unsold(units.min(0)))
            }
            (reading, _) => Ok(reading),
        }
    }
}

fn read_cell(row: &Row, column: Option<usize>) -> Result<Reading, Fault> {
    let Some(column) = column.filter(|&column| !row.cell(column).is_empty()) else {
        return Ok(Reading::Skipped(SkipReason::Blank));
    };
    let cell = row.cell(column);
    number::parse(cell).map(Reading::Unsold).or_else(|problem| match likeness(cell).as_str() {
        "notstocked" => Ok(Reading::Skipped(SkipReason::NotStocked)),
        "parent" => Ok(Reading::Skipped(SkipReason::Parent)),
        _ => Err(row.fault_at(column, problem)),
    })
}

fn is_in_stock(row: &Row, column: usize) -> Result<bool, Fault> {
    let cell = row.cell(column);
    match (number::parse(cell), likeness(cell).as_str()) {
        (Ok(1), _) | (_, "instock" | "true" | "yes") => Ok(true),
        (Ok(0), _) | (_, "outofstock" | "false" | "no") => Ok(false),
        _ => Err(row.fault_at(column, Problem::UnknownStatus(excerpt(cell)))),
    }
}
