//! Splits a file into rows of text cells.
//!
//! This drives `csv_core` a cell at a time because `csv::Reader` counts lines wrongly after CR or
//! an empty line, and lets an open quote swallow the rows after it without a word.

use std::io::{self, BufRead};

use csv_core::ReadFieldResult;

use crate::{Error, Fault, Problem, name};

/// Room for a long product description, or a header of 10,000 locations.
const MAX_ROW_MIB: usize = 8;

#[derive(Default)]
pub struct Row {
    pub line: u64,
    /// The first cell that could not be read.
    pub fault: Option<Fault>,
    text: String,
    ends: Vec<usize>,
}

impl Row {
    pub fn width(&self) -> usize {
        self.ends.len()
    }

    /// The cell without the spaces around it. Cells that a short row lacks are blank.
    pub fn cell(&self, index: usize) -> &str {
        let Some(&end) = self.ends.get(index) else { return "" };
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        name::trim(&self.text[start..end])
    }

    pub fn cells(&self) -> impl Iterator<Item = &str> {
        (0..self.width()).map(|index| self.cell(index))
    }

    pub fn is_blank(&self) -> bool {
        self.fault.is_none() && self.cells().all(str::is_empty)
    }

    pub fn fault_at(&self, index: usize, problem: Problem) -> Fault {
        Fault { line: self.line, column: index + 1, problem }
    }
}

pub struct Rows<R> {
    input: R,
    parser: csv_core::Reader,
    line: u64,
    after_cr: bool,
    /// The current cell as it stands in the file, and with its quoting undone.
    raw: Vec<u8>,
    cell: Vec<u8>,
}

impl<R: BufRead> Rows<R> {
    pub fn new(input: R, separator: u8) -> Self {
        let parser = csv_core::ReaderBuilder::new().delimiter(separator).build();
        Self { input, parser, line: 1, after_cr: false, raw: Vec::new(), cell: Vec::new() }
    }

    /// Reads the next row that is not blank; false at the end of the file.
    pub fn next_into(&mut self, row: &mut Row) -> Result<bool, Error> {
        while self.skip(b" \r\n")? {
            row.line = self.line;
            row.fault = None;
            row.text.clear();
            row.ends.clear();
            while !self.read_cell(row)? {}
            if !row.is_blank() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Adds one cell to the row, and says whether it was the last.
    fn read_cell(&mut self, row: &mut Row) -> Result<bool, Error> {
        // So that a quote still opens a cell in `a, "b, c"`.
        self.skip(b" ")?;
        self.raw.clear();
        self.cell.clear();
        let mut output = [0; 256];
        let last = loop {
            let input = self.input.fill_buf()?;
            let (result, read, written) = self.parser.read_field(input, &mut output);
            self.cell.extend_from_slice(&output[..written]);
            self.raw.extend_from_slice(&input[..read]);
            self.consume(read)?;
            if row.text.len() + row.width() + self.raw.len() > MAX_ROW_MIB << 20 {
                return Err(row.fault_at(row.width(), Problem::RowTooLong(MAX_ROW_MIB)).into());
            }
            match result {
                ReadFieldResult::InputEmpty | ReadFieldResult::OutputFull => {}
                ReadFieldResult::Field { record_end } => break record_end,
                ReadFieldResult::End => break true,
            }
        };
        if !last {
            self.raw.pop();
        }
        match self.cell_text() {
            Ok(text) => row.text.push_str(text),
            Err(problem) => {
                let fault = row.fault_at(row.width(), problem);
                row.fault.get_or_insert(fault);
            }
        }
        row.ends.push(row.text.len());
        Ok(last)
    }

    fn cell_text(&self) -> Result<&str, Problem> {
        let raw = self.raw.trim_ascii_end();
        let quotes = || raw.iter().filter(|&&byte| byte == b'"').count();
        if raw.starts_with(b"\"") && !(raw.ends_with(b"\"") && quotes() % 2 == 0) {
            return Err(Problem::UnclosedQuote);
        }
        str::from_utf8(&self.cell).map_err(|_| Problem::NotUtf8)
    }

    /// Passes over these bytes; false if the file ends first.
    fn skip(&mut self, bytes: &[u8]) -> io::Result<bool> {
        loop {
            match self.input.fill_buf()?.first() {
                Some(byte) if bytes.contains(byte) => self.consume(1)?,
                next => return Ok(next.is_some()),
            }
        }
    }

    /// Moves on, counting lines as an editor does: CR, LF and CRLF each end one.
    fn consume(&mut self, count: usize) -> io::Result<()> {
        if count > 0 {
            for &byte in &self.input.fill_buf()?[..count] {
                self.line += u64::from(byte == b'\r' || (byte == b'\n' && !self.after_cr));
                self.after_cr = byte == b'\r';
            }
            self.input.consume(count);
        }
        Ok(())
    }
}
