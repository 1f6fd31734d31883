//! Notices rows whose cells have slid into the wrong columns, as after an unquoted `1,200`.

use crate::{Fault, Faults, Problem, name, rows::Row};

pub struct Shape {
    width: usize,
    /// The columns up to the last one that has a name.
    named: usize,
    /// A column that every count needs comes last, so a cell that slid would not be empty.
    ends_in_needed: bool,
    /// The cell after the count, where the rest of a `1,200` lands.
    after_count: Option<usize>,
    /// Rows that run on in empty cells. If all do, the file merely ends its rows with a separator.
    padded: Faults,
    any_unpadded: bool,
}

impl Shape {
    pub fn of(header: &Row, needed: &[Option<usize>], count: Option<usize>) -> Self {
        let last_named = (0..header.width()).rfind(|&index| !header.cell(index).is_empty());
        let named = last_named.map_or(0, |index| index + 1);
        Self {
            width: header.width(),
            named,
            ends_in_needed: needed.contains(&last_named) || count == last_named,
            after_count: count.map(|count| count + 1),
            padded: Faults::default(),
            any_unpadded: false,
        }
    }

    pub fn check(&mut self, row: &Row) -> Result<(), Fault> {
        if let Some(fault) = &row.fault {
            return Err(fault.clone());
        }
        let too_many = |index| row.fault_at(index, Problem::TooManyCells(self.named));
        if let Some(index) = (self.named..row.width()).find(|&index| !row.cell(index).is_empty()) {
            return Err(too_many(index));
        }
        if row.width() > self.width && !self.ends_in_needed {
            let next = self.after_count.map_or("", |index| row.cell(index));
            if next.len() == 3 && name::is_digits(next) {
                return Err(too_many(self.width));
            }
            self.padded.push(too_many(self.width));
        } else {
            self.any_unpadded = true;
        }
        Ok(())
    }

    /// The faults that only the whole file shows.
    pub fn finish(self) -> Faults {
        if self.any_unpadded { self.padded } else { Faults::default() }
    }
}
