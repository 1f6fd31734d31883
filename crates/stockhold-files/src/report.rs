//! What is wrong with a file, and what was left out of it.
//!
//! Messages quote the file's text with `{:?}`, so control characters are shown and never obeyed.

use std::{fmt, io};

/// More faults than this are counted but not kept: they usually share one cause.
const FAULTS_KEPT: usize = 20;

/// Why a file cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the file is empty")]
    Empty,
    #[error(
        "no header row was found: it needs a \"sku\" column and a \"quantity\" column, \
         separated by a comma, semicolon, tab or |"
    )]
    NoHeader,
    #[error("the file has no location column; say where its stock is with --location")]
    LocationNeeded,
    #[error("the file names its own locations, so --location does not apply to it")]
    LocationUnwanted,
    #[error("the location {0}")]
    BadLocation(Problem),
    #[error("every row is skipped; the first is {0}")]
    AllSkipped(String),
    #[error("{0}")]
    Faults(Faults),
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self::Faults(Faults { first: vec![fault], total: 1 })
    }
}

/// The faults of a file, in the order of its lines.
#[derive(Debug, Default)]
pub struct Faults {
    pub first: Vec<Fault>,
    pub total: usize,
}

impl Faults {
    pub(crate) fn push(&mut self, fault: Fault) {
        self.total += 1;
        let at = self.first.partition_point(|f| (f.line, f.column) <= (fault.line, fault.column));
        self.first.insert(at, fault);
        self.first.truncate(FAULTS_KEPT);
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.total += other.total - other.first.len();
        other.first.into_iter().for_each(|fault| self.push(fault));
    }
}

impl fmt::Display for Faults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines: Vec<_> = self.first.iter().map(Fault::to_string).collect();
        if self.total > lines.len() {
            lines.push(format!("and {} more", self.total - lines.len()));
        }
        f.write_str(&lines.join("\n"))
    }
}

/// A cell that cannot be understood. Lines and columns count from 1.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}, column {column}: {problem}")]
pub struct Fault {
    pub line: u64,
    pub column: usize,
    pub problem: Problem,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("the text is not UTF-8; save the file as \"CSV UTF-8\"")]
    NotUtf8,
    #[error("a quote opens this cell but does not close it; write a quote inside a cell as \"\"")]
    UnclosedQuote,
    #[error("the row is longer than {0} MiB; is a quote left open?")]
    RowTooLong(usize),
    #[error("the header has only {0} columns; a cell that holds the separator needs quotes")]
    TooManyCells(usize),
    #[error("the header has no column of counts; name one \"quantity\"")]
    NoCountColumn,
    #[error(
        "{0:?} includes units that are sold or damaged, so importing it would oversell; \
         the file needs an \"Available\" column"
    )]
    OnlyOnHand(String),
    #[error("{0:?} and {1:?} could both be the {2} column; rename or remove one")]
    RivalColumns(String, String, &'static str),
    #[error(
        "{0:?} holds no counts; if it holds locations, rename it \"location\" or remove the \"Handle\" column"
    )]
    LocationsOrRemarks(String),
    #[error("\"On hand (new)\" is filled in, so \"Committed\" and \"Unavailable\" must be too")]
    OnHandAlone,
    #[error("{0:?} is not a number")]
    NotANumber(String),
    #[error("{0:?} is not a whole number of units")]
    Fraction(String),
    #[error("{text:?} could be {grouped} or a decimal; write it without a separator")]
    AmbiguousNumber { text: String, grouped: String },
    #[error("{0:?} is beyond the limit of 10^15 units")]
    TooLarge(String),
    #[error("{0:?} is not a status; use 1 for in stock and 0 for out of stock")]
    UnknownStatus(String),
    #[error("the location is blank")]
    NoLocation,
    #[error("{0:?} is longer than 255 bytes")]
    NameTooLong(String),
    #[error("{0:?} holds a control character")]
    ControlCharacter(String),
    #[error("{0:?} holds a no-break space; retype it, or put ' before the SKU to keep it")]
    NoBreakSpace(String),
    #[error(
        "{0:?} is a SKU that a spreadsheet rounded; format the column as text and enter it again"
    )]
    RoundedSku(String),
}

/// The start of a cell: enough to find it by.
pub(crate) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(40) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// A row, or one location's cell in it, that gives no count. Its level is left as it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Skip {
    pub line: u64,
    pub sku: Box<str>,
    /// Shared, since a large file may skip a million cells at a few locations.
    pub location: std::sync::Arc<str>,
    pub reason: SkipReason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SkipReason {
    #[error("the count is blank")]
    Blank,
    #[error("not stocked")]
    NotStocked,
    #[error("{0} locations have no count")]
    NoCounts(usize),
    #[error("no SKU")]
    NoSku,
    #[error("shares its parent's stock")]
    Parent,
    #[error("a row of totals")]
    Totals,
    #[error("the column holds no counts, so it is not a location")]
    NotALocation,
    #[error("line {0} gives this level a different count")]
    Conflict(u64),
}
