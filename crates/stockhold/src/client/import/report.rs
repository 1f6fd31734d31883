//! What an import did, or would do: a line for each row of note, then a summary.

use std::io::{self, Write};

use itertools::Itertools;
use serde::Serialize;
use stockhold_core::limits;
use stockhold_files::{Count, Skip};

use super::{batches::Batches, survey::Locations};
use crate::client::{
    output::{
        Column::{self, Number, Text},
        Output, View,
    },
    views::row,
};

#[derive(Serialize)]
struct Entry<'a> {
    #[serde(flatten)]
    outcome: Outcome,
    line: u64,
    sku: &'a str,
    location: &'a str,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Outcome {
    New { count: i64 },
    Differs { count: i64, unsold: i64 },
    Skipped { reason: String },
}

impl Outcome {
    fn of(self, count: &Count) -> Entry<'_> {
        Entry { outcome: self, line: count.line, sku: &count.sku, location: &count.location }
    }
}

impl View for Entry<'_> {
    const COLUMNS: &'static [Column] =
        &[Number("LINE"), Text("SKU"), Text("LOCATION"), Text("RESULT")];

    fn rows(&self) -> Vec<Vec<String>> {
        let result = match &self.outcome {
            Outcome::New { count } => format!("new: {count}"),
            Outcome::Differs { count, unsold } => {
                format!("differs: {unsold} now, {count} in the file")
            }
            Outcome::Skipped { reason } => format!("skipped: {reason}"),
        };
        vec![row![self.line, self.sku, self.location, result]]
    }

    fn write_json(&self, out: &mut impl Write) -> io::Result<()> {
        Ok(serde_json::to_writer(out, self)?)
    }
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "summary")]
struct Summary<'a> {
    dry_run: bool,
    imported: usize,
    imported_earlier: usize,
    skipped: usize,
    new_locations: Vec<&'a str>,
}

pub struct Report<'a> {
    output: &'a mut Output,
    summary: Summary<'a>,
}

impl<'a> Report<'a> {
    pub fn new(
        output: &'a mut Output,
        batches: &Batches<'_>,
        locations: &Locations<'a>,
        dry_run: bool,
    ) -> Self {
        let summary = Summary {
            dry_run,
            imported: batches.levels(false),
            imported_earlier: batches.levels(true),
            skipped: 0,
            new_locations: locations.new.keys().copied().collect(),
        };
        Self { output, summary }
    }

    /// The counts that are not what the shop has now.
    pub fn changes<'c>(
        &mut self,
        levels: impl Iterator<Item = (&'c Count, Option<i64>)>,
    ) -> io::Result<()> {
        self.list(levels.filter_map(|(count, now)| match now {
            None => Some(Outcome::New { count: count.unsold }.of(count)),
            Some(unsold) if unsold == count.unsold => None,
            Some(unsold) => Some(Outcome::Differs { count: count.unsold, unsold }.of(count)),
        }))
    }

    pub fn superseded(&mut self, counts: &[&Count]) -> io::Result<()> {
        self.summary.imported -= counts.len();
        self.summary.skipped += counts.len();
        let reason = "the level has a later count";
        self.list(counts.iter().map(|count| Outcome::Skipped { reason: reason.into() }.of(count)))
    }

    pub fn skipped(&mut self, skips: &[Skip]) -> io::Result<()> {
        self.summary.skipped += skips.len();
        self.list(skips.iter().map(|Skip { line, sku, location, reason }| {
            let outcome = Outcome::Skipped { reason: reason.to_string() };
            Entry { outcome, line: *line, sku, location }
        }))
    }

    fn list<'c>(&mut self, entries: impl Iterator<Item = Entry<'c>>) -> io::Result<()> {
        let pages = entries.chunks(limits::PAGE);
        pages.into_iter().try_for_each(|page| self.output.page(&page.collect_vec()))
    }

    pub fn finish(self) -> io::Result<()> {
        let Self { output, summary } = self;
        if output.json {
            return output.line(serde_json::to_string(&summary)?);
        }
        let Summary { dry_run, imported, imported_earlier, skipped, new_locations } = summary;
        let levels = |count| format!("{count} level{}", if count == 1 { "" } else { "s" });
        let [import, skip, create] = if dry_run {
            ["Dry run: would import", "skip", "Would create"]
        } else {
            ["Imported", "skipped", "Created"]
        };
        output.end_table()?;
        if !new_locations.is_empty() {
            let names = new_locations.iter().map(|name| format!("{name:?}")).join(", ");
            output.line(format_args!("{create} locations: {names}."))?;
        }
        if imported_earlier > 0 {
            let earlier = levels(imported_earlier);
            output.line(format_args!(
                "An earlier run imported {earlier}, left alone now. A new --label starts afresh."
            ))?;
        }
        output.line(format_args!("{import} {} and {skip} {skipped}.", levels(imported)))
    }
}
