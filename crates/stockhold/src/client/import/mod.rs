//! `stockhold stock import`: read the whole file, check it against the shop, then write.

mod batches;
mod checks;
mod progress;
mod report;
mod survey;

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    time::SystemTime,
};

use clap::Args;
use prost_types::Timestamp;
use stockhold_core::limits;
use stockhold_files::StockFile;

use self::{batches::Batches, progress::Progress, report::Report};
use super::{
    connection::Client,
    failure::{Exit, Result},
    output::{Output, printable},
    time,
};

/// One call is prepared while another commits. More would only take turns from checkouts.
const CALLS_IN_FLIGHT: usize = 2;

#[derive(Debug, Args)]
pub struct Import {
    /// The file, or - for standard input
    file: PathBuf,
    /// Where the stock is, for a file that names no locations
    #[arg(long)]
    location: Option<String>,
    /// When the counts were true; sales and adjustments since then are kept
    #[arg(long, value_name = "TIME", value_parser = past_time)]
    as_of: Option<Timestamp>,
    /// Replace existing levels, whatever has been sold since the file was made
    #[arg(long, conflicts_with = "as_of")]
    overwrite: bool,
    /// Create the locations that the shop does not have
    #[arg(long)]
    create_locations: bool,
    /// Check everything and list the changes, but write nothing
    #[arg(long)]
    dry_run: bool,
    /// Makes this a new import of counts that were imported before; any text, such as the date
    #[arg(long, value_name = "TEXT", conflicts_with = "as_of")]
    label: Option<String>,
    /// Why, for the history
    #[arg(long, value_name = "TEXT", default_value = "import", value_parser = short_reason)]
    reason: String,
}

fn past_time(text: &str) -> std::result::Result<Timestamp, &'static str> {
    let time = time::parse(text)?;
    let is_past = SystemTime::try_from(time).is_ok_and(|time| time <= SystemTime::now());
    is_past.then_some(time).ok_or("it is in the future")
}

fn short_reason(text: &str) -> std::result::Result<String, String> {
    if text.len() > limits::NAME_BYTES {
        return Err(format!("it is longer than {} bytes", limits::NAME_BYTES));
    }
    Ok(text.into())
}

/// What a count does to a level that exists.
#[derive(Clone, Copy, PartialEq)]
enum Mode {
    NewOnly,
    AsOf(Timestamp),
    Overwrite,
}

impl Import {
    pub async fn run(self, client: &Client, output: &mut Output) -> Result {
        let mode = match self.as_of {
            Some(time) => Mode::AsOf(time),
            None if self.overwrite => Mode::Overwrite,
            None => Mode::NewOnly,
        };
        let StockFile { counts, skipped } = read(&self.file, self.location.as_deref())?;

        let locations = survey::Locations::of(client, &counts).await?;
        let mut batches = Batches::new(&counts, mode, self.label.as_deref());
        batches.find_written(client).await?;
        let needs_levels = self.dry_run || mode == Mode::NewOnly || batches.all_written();
        let unsold_now = if needs_levels {
            survey::unsold(client, &counts, &locations).await?
        } else {
            Vec::new()
        };
        let levels = || {
            (0..).zip(&counts).zip(&unsold_now).map(|((index, count), &now)| (index, count, now))
        };
        let to_write = || {
            levels()
                .filter(|(index, ..)| !batches.is_written(*index))
                .map(|(_, count, now)| (count, now))
        };

        let mut objections = checks::locations(&locations, self.create_locations);
        if mode == Mode::NewOnly {
            objections.extend(checks::existing_levels(to_write()));
        }
        if !objections.is_empty() {
            return Err(Exit::Refused
                .because(objections.join("\n"))
                .advise("Nothing was imported."));
        }
        if batches.all_written() {
            checks::repeat(levels().map(|(_, count, now)| (count, now)), mode)?;
        }

        let mut report = Report::new(output, &batches, &locations, self.dry_run);
        if self.dry_run {
            report.changes(to_write())?;
        } else {
            // Nothing is printed before the last write, so a closed pipe cannot cut it short.
            report.superseded(&batches.write(client, &self.reason).await?)?;
        }
        report.skipped(&skipped)?;
        Ok(report.finish()?)
    }
}

fn read(path: &Path, location: Option<&str>) -> Result<StockFile> {
    let read = || {
        let (input, size): (Box<dyn Read>, _) = if path == Path::new("-") {
            (Box::new(io::stdin()), 0)
        } else {
            let file = File::open(path)?;
            let size = file.metadata()?.len();
            (Box::new(file), size)
        };
        let progress = Progress::of_bytes("Reading", size);
        stockhold_files::read(progress.watch(input), location)
    };
    read().map_err(|error| {
        let path = path.to_string_lossy();
        let message = format!("cannot import {}:\n{error}", printable(&path));
        Exit::BadInput.because(message).advise("Nothing was imported.")
    })
}
