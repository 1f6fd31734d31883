//! Reads a whole file into one count for each level.

use std::{
    io::{BufReader, Read},
    sync::Arc,
};

use crate::{
    Error, Skip, SkipReason, header,
    rows::{Row, Rows},
    table::Table,
};

/// The header is looked for in this much of the file.
const START_BYTES: u64 = 256 << 10;

/// How many units of a SKU are unsold at a location.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Count {
    pub sku: Box<str>,
    pub location: Arc<str>,
    pub unsold: i64,
    pub line: u64,
}

impl Count {
    fn level(&self) -> (&str, &str) {
        (&self.sku, &self.location)
    }
}

#[derive(Debug, Default)]
pub struct StockFile {
    /// One for each level, by SKU and then location, whatever the order of the file.
    pub counts: Vec<Count>,
    /// By line.
    pub skipped: Vec<Skip>,
}

/// Reads a file in any of the layouts. `location` is for a file that names none.
///
/// The file is streamed: memory grows with its levels, not with its other columns.
pub fn read(mut input: impl Read, location: Option<&str>) -> Result<StockFile, Error> {
    let mut start = Vec::new();
    input.by_ref().take(START_BYTES).read_to_end(&mut start)?;
    let start = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&start);
    let (separator, header_line) = header::find(start)?;

    let mut rows = Rows::new(BufReader::new(start.chain(input)), separator);
    let mut row = Row::default();
    while rows.next_into(&mut row)? && row.line < header_line {}
    if let Some(fault) = row.fault.take() {
        return Err(fault.into());
    }
    let layout = header::layout(&row)?.ok_or(Error::NoHeader)?;
    let mut table = Table::new(&row, layout, location)?;
    while rows.next_into(&mut row)? {
        table.add(&row);
    }
    table.finish()
}

impl StockFile {
    /// Equal counts of a level are one count. Differing ones are all skipped, never summed.
    pub(crate) fn merge_repeats(&mut self) {
        self.counts.sort_unstable_by(|a, b| (a.level(), a.line).cmp(&(b.level(), b.line)));
        let mut keep = Vec::with_capacity(self.counts.len());
        for repeats in self.counts.chunk_by(|a, b| a.level() == b.level()) {
            let first = &repeats[0];
            let differing = repeats.iter().find(|count| count.unsold != first.unsold);
            keep.extend((0..repeats.len()).map(|index| index == 0 && differing.is_none()));
            let Some(differing) = differing else { continue };
            self.skipped.extend(repeats.iter().map(|count| {
                let other = if count.unsold == first.unsold { differing } else { first };
                let (sku, location) = (count.sku.clone(), count.location.clone());
                Skip { line: count.line, sku, location, reason: SkipReason::Conflict(other.line) }
            }));
        }
        let mut keep = keep.into_iter();
        self.counts.retain(|_| keep.next() == Some(true));
        self.skipped.sort_unstable_by(|a, b| (a.line, &a.location).cmp(&(b.line, &b.location)));
    }
}
