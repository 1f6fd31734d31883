//! Writes the plain layout.

use std::io::{self, Write};

use crate::name;

/// Writes `sku,location,quantity` rows whose names stay text in a spreadsheet.
pub struct Writer<W: Write>(csv::Writer<W>);

impl<W: Write> Writer<W> {
    /// Starts a file with its header.
    pub fn new(output: W) -> io::Result<Self> {
        let mut writer = Self(csv::Writer::from_writer(output));
        writer.write_row(["sku", "location", "quantity"])?;
        Ok(writer)
    }

    pub fn write(&mut self, sku: &str, location: &str, unsold: i64) -> io::Result<()> {
        self.write_row([&name::to_cell(sku), &name::to_cell(location), &unsold.to_string()])
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.0.flush()
    }

    fn write_row(&mut self, cells: [&str; 3]) -> io::Result<()> {
        // `csv`'s own conversion would hide the error's kind, by which callers know a closed pipe.
        self.0.write_record(cells).map_err(|error| match error.kind() {
            csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
            _ => error.into(),
        })
    }
}
