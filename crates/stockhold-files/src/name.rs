//! SKUs and locations on their way into and out of a file.
//!
//! A name that a spreadsheet or this reader would change is written with a leading apostrophe,
//! the spreadsheets' own mark for text, and is then read back exactly.

use std::borrow::Cow;

use stockhold_core::limits;
use unicode_normalization::{UnicodeNormalization, is_nfc};

use crate::{Problem, report::excerpt};

/// A spreadsheet shows a longer number in exponent notation, and saves it so.
const MAX_PLAIN_DIGITS: usize = 11;
const MONTHS: &str =
    "january february march april may june july august september october november december";
/// Text copied from a web page has these, and they look like spaces.
const NO_BREAK_SPACES: [char; 2] = ['\u{a0}', '\u{202f}'];

fn is_space(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{200b}' | '\u{feff}')
}

pub fn trim(cell: &str) -> &str {
    cell.trim_matches(is_space)
}

pub fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether a spreadsheet would take this for a number and write it back differently.
fn is_fragile_number(text: &str) -> bool {
    if is_digits(text) {
        return text.len() > MAX_PLAIN_DIGITS || (text.len() > 1 && text.starts_with('0'));
    }
    text.starts_with(|c: char| c.is_ascii_digit() || c == '.')
        && text.replace(',', ".").parse::<f64>().is_ok()
}

/// Whether a spreadsheet might take this for a date, as it does `MAR-1`, `SEPT2` and `10/12`.
fn is_fragile_date(text: &str) -> bool {
    let is_number = |part: &str| is_digits(part) && part.len() <= 4;
    let is_month = |part: &str| {
        let name = part.trim_matches(|c: char| c.is_ascii_digit()).to_lowercase();
        name.len() >= 3 && MONTHS.split(' ').any(|month| month.starts_with(&name))
    };
    let mut parts = text.split(['-', '/', ' ']);
    text.contains(|c: char| c.is_ascii_digit())
        && !is_digits(text)
        && parts.clone().count() <= 3
        && parts.all(|part| is_number(part) || is_month(part))
}

fn is_tidy(name: &str) -> bool {
    is_nfc(name) && !name.contains(NO_BREAK_SPACES)
}

fn needs_mark(name: &str) -> bool {
    name.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠', '\''])
        || is_fragile_number(name)
        || is_fragile_date(name)
        || trim(name) != name
        || name.contains(char::is_control)
        || !is_tidy(name)
}

/// Trailing spaces would be trimmed, so a second apostrophe follows them.
fn needs_end_mark(name: &str) -> bool {
    name.ends_with(|c| is_space(c) || c == '\'')
}

pub fn to_cell(name: &str) -> Cow<'_, str> {
    match (needs_mark(name), needs_end_mark(name)) {
        (false, _) => name.into(),
        (true, false) => format!("'{name}").into(),
        (true, true) => format!("'{name}'").into(),
    }
}

/// The text behind an apostrophe that marks it. In `'tis` the apostrophe is part of the text.
pub fn unmark(cell: &str) -> Option<&str> {
    let rest = cell.strip_prefix('\'')?;
    let text = rest.strip_suffix('\'').filter(|text| needs_end_mark(text)).unwrap_or(rest);
    (needs_mark(text) || is_digits(text)).then_some(text)
}

fn from_cell(cell: &str) -> Result<&str, Problem> {
    match unmark(cell) {
        None if cell.contains(char::is_control) => Err(Problem::ControlCharacter(excerpt(cell))),
        marked => within_limit(marked.unwrap_or(cell)),
    }
}

pub fn within_limit(name: &str) -> Result<&str, Problem> {
    if name.len() > limits::NAME_BYTES {
        return Err(Problem::NameTooLong(excerpt(name)));
    }
    Ok(name)
}

/// A SKU must match the checkout's exactly, so one that looks damaged is refused, not mended.
pub fn sku(cell: &str) -> Result<&str, Problem> {
    if (cell.contains("E+") || cell.contains("e+")) && is_fragile_number(cell) {
        return Err(Problem::RoundedSku(excerpt(cell)));
    }
    if cell.contains(NO_BREAK_SPACES) && unmark(cell).is_none() {
        return Err(Problem::NoBreakSpace(excerpt(cell)));
    }
    from_cell(cell)
}

/// Locations are typed by people, whose systems differ in how they store an accent or a space.
pub fn location(cell: &str) -> Result<Cow<'_, str>, Problem> {
    match from_cell(cell)? {
        "" => Err(Problem::NoLocation),
        name if name == cell && !is_tidy(name) => {
            let composed: String = name.replace(NO_BREAK_SPACES, " ").nfc().collect();
            within_limit(&composed)?;
            Ok(composed.into())
        }
        name => Ok(name.into()),
    }
}

/// What is left of a name without its letter case, accents, spaces and punctuation. Two names
/// with the same likeness are probably one name typed twice.
pub fn likeness(name: &str) -> String {
    name.nfkd().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
