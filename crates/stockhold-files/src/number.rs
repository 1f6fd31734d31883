//! Reads a whole number of units however it is spelled, unless the spelling has two meanings.

use stockhold_core::limits;

use crate::{Problem, name, report::excerpt};

pub fn parse(cell: &str) -> Result<i64, Problem> {
    let units = match cell.parse() {
        Ok(units) => units,
        Err(_) => parse_formatted(cell)?,
    };
    within_limit(units, cell)
}

pub fn within_limit(units: i64, cell: &str) -> Result<i64, Problem> {
    if !(-limits::UNITS..=limits::UNITS).contains(&units) {
        return Err(Problem::TooLarge(excerpt(cell)));
    }
    Ok(units)
}

fn parse_formatted(cell: &str) -> Result<i64, Problem> {
    let not_a_number = || Problem::NotANumber(excerpt(cell));
    // WooCommerce writes a negative count as '-3.
    let text = name::unmark(cell).unwrap_or(cell);
    let (sign, text) = match text.strip_prefix(['-', '−']) {
        Some(rest) => (-1, rest),
        None => (1, text.strip_prefix('+').unwrap_or(text)),
    };
    let (mantissa, exponent) = match text.split_once(['e', 'E']) {
        Some((mantissa, power)) => {
            (mantissa, Some(power.parse::<i8>().map_err(|_| not_a_number())?))
        }
        None => (text, None),
    };
    let (whole, decimals) = match mantissa.rfind(['.', ',']) {
        // A decimal mark comes last, and only once.
        Some(at) if !mantissa[..at].contains(&mantissa[at..=at]) => {
            (&mantissa[..at], &mantissa[at + 1..])
        }
        _ => (mantissa, ""),
    };
    let mut digits = ungroup(whole).ok_or_else(not_a_number)? + decimals;
    if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(not_a_number());
    }
    if exponent.is_none() && decimals.len() == 3 && is_first_group(whole) {
        let grouped = (sign * digits.parse::<i64>().map_err(|_| not_a_number())?).to_string();
        return Err(Problem::AmbiguousNumber { text: excerpt(cell), grouped });
    }
    let point = (digits.len() - decimals.len()).saturating_add_signed(exponent.unwrap_or(0).into());
    digits.push_str(&"0".repeat(point.saturating_sub(digits.len())));
    let (units, fraction) = digits.split_at(point);
    if fraction.bytes().any(|digit| digit != b'0') {
        return Err(Problem::Fraction(excerpt(cell)));
    }
    let units = format!("0{units}").parse::<i64>();
    units.map(|units| sign * units).map_err(|_| Problem::TooLarge(excerpt(cell)))
}

fn is_first_group(digits: &str) -> bool {
    (1..=3).contains(&digits.len()) && !digits.starts_with('0')
}

/// `1,200,000`, `1 200` or `1'200` without its separators.
fn ungroup(whole: &str) -> Option<String> {
    let is_separator = |c: &char| matches!(c, '.' | ',' | '\'' | '’') || c.is_whitespace();
    let Some(separator) = whole.chars().find(is_separator) else { return Some(whole.into()) };
    let mut groups = whole.split(separator);
    let regular = groups.next().is_some_and(is_first_group) && groups.all(|group| group.len() == 3);
    regular.then(|| whole.replace(separator, ""))
}
