//! Tables for people and JSON lines for scripts, written a page at a time.

use std::{
    borrow::Cow,
    fmt::Display,
    io::{self, BufWriter, Stdout, Write},
};

use clap::Args;
use unicode_width::UnicodeWidthStr;

use super::{
    failure::Result,
    rpc::{Paged, Pages},
};

/// One very long name may overrun its column, but does not push all the other rows apart.
const WIDEST_COLUMN: usize = 48;

#[derive(Clone, Copy)]
pub enum Column {
    Text(&'static str),
    Number(&'static str),
}

/// Something that can be printed either way.
pub trait View {
    const COLUMNS: &[Column];
    fn rows(&self) -> Vec<Vec<String>>;
    fn write_json(&self, out: &mut impl Write) -> io::Result<()>;
}

#[derive(Debug, Args)]
pub struct Limit {
    /// Stop after this many
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
}

pub struct Output {
    pub json: bool,
    out: BufWriter<Stdout>,
    /// Empty until a table's header is out. A later page can only widen a column.
    widths: Vec<usize>,
}

impl Output {
    pub fn new(json: bool) -> Self {
        Self { json, out: BufWriter::new(io::stdout()), widths: Vec::new() }
    }

    /// Prints the items, under a header if they begin a table.
    pub fn page<V: View>(&mut self, items: &[V]) -> io::Result<()> {
        if self.json {
            for item in items {
                item.write_json(&mut self.out)?;
                self.out.write_all(b"\n")?;
            }
        } else {
            self.table(V::COLUMNS, items.iter().flat_map(V::rows).collect())?;
        }
        self.out.flush()
    }

    /// Prints a list as its pages come.
    pub async fn list<R>(&mut self, pages: Pages<'_, R>, Limit { limit }: Limit) -> Result
    where
        R: Paged<Item: View>,
    {
        let mut left = limit.unwrap_or(usize::MAX);
        let mut pages = pages.for_at_most(left);
        while left > 0
            && let Some(mut items) = pages.next().await?
        {
            items.truncate(left);
            left -= items.len();
            self.page(&items)?;
        }
        self.say_if_empty();
        Ok(())
    }

    pub fn say_if_empty(&self) {
        if !self.json && self.widths.is_empty() {
            note("Nothing found.");
        }
    }

    /// Ends the current table, so that something else can follow it.
    pub fn end_table(&mut self) -> io::Result<()> {
        if !std::mem::take(&mut self.widths).is_empty() {
            self.line("")?;
        }
        Ok(())
    }

    pub fn line(&mut self, text: impl Display) -> io::Result<()> {
        writeln!(self.out, "{text}")?;
        self.out.flush()
    }

    pub fn table(&mut self, columns: &[Column], mut rows: Vec<Vec<String>>) -> io::Result<()> {
        if self.widths.is_empty() && !rows.is_empty() {
            self.widths = vec![0; columns.len()];
            let titles = columns
                .iter()
                .map(|(Column::Text(title) | Column::Number(title))| title.to_string());
            rows.insert(0, titles.collect());
        }
        for row in &mut rows {
            for (cell, width) in row.iter_mut().zip(&mut self.widths) {
                if let Cow::Owned(escaped) = printable(cell) {
                    *cell = escaped;
                }
                *width = cell.width().min(WIDEST_COLUMN).max(*width);
            }
        }
        for row in rows {
            let mut line = String::new();
            for ((cell, column), width) in row.iter().zip(columns).zip(&self.widths) {
                let padding = &" ".repeat(width.saturating_sub(cell.width()));
                line.extend(match column {
                    Column::Text(_) => [cell, padding, "  "],
                    Column::Number(_) => [padding, cell, "  "],
                });
            }
            writeln!(self.out, "{}", line.trim_end())?;
        }
        self.out.flush()
    }
}

/// Text with escapes in place of whatever a terminal would obey: control characters, and the
/// marks that break a line or reverse its direction.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_active =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_active) {
        return text.into();
    }
    let escape = |c: char| if is_active(c) { c.escape_default().to_string() } else { c.into() };
    text.chars().map(escape).collect()
}

/// A remark on standard error. Unlike `eprintln!`, it does not panic if that is closed.
pub fn note(text: impl Display) {
    let _ = writeln!(io::stderr(), "{text}");
}
