//! The reasons to refuse an import before its first write.

use std::collections::HashMap;

use stockhold_core::limits;
use stockhold_files::{Count, likeness};

use super::{Mode, survey::Locations};
use crate::client::failure::{Exit, Result};

/// Enough to show a pattern.
const EXAMPLES: usize = 10;

/// A heading, the first examples under it, and how many more there are. None without examples.
fn objection(heading: &str, mut examples: impl Iterator<Item = String>) -> Option<String> {
    let mut lines: Vec<_> = examples.by_ref().take(EXAMPLES).collect();
    match examples.count() {
        0 if lines.is_empty() => return None,
        0 => {}
        more => lines.push(format!("and {more} more")),
    }
    Some(format!("{heading}:\n  {}", lines.join("\n  ")))
}

pub fn locations(Locations { known, new }: &Locations<'_>, may_create: bool) -> Vec<String> {
    let mut objections = Vec::new();
    let total = known.len() + new.len();
    if total > limits::SHOP_LOCATIONS {
        let limit = limits::SHOP_LOCATIONS;
        objections
            .push(format!("The shop would have {total} locations, and the limit is {limit}."));
    }
    // A second spelling of a location would double its stock.
    let mut spellings: HashMap<_, _> =
        known.iter().map(|name| (likeness(name), name.as_str())).collect();
    let look_alikes = new.iter().filter_map(|(&name, line)| {
        let first = *spellings.entry(likeness(name)).or_insert(name);
        (first != name).then(|| format!("line {line}: {name:?} looks like {first:?}"))
    });
    objections.extend(objection(
        "These locations look like others. Correct them, or create them with `stockhold location set`",
        look_alikes,
    ));
    if !may_create {
        objections.extend(objection(
            "The shop does not have these locations. Check their spelling, or add --create-locations",
            new.iter().map(|(name, line)| format!("line {line}: {name:?}")),
        ));
    }
    objections
}

fn differences<'a>(
    levels: impl Iterator<Item = (&'a Count, Option<i64>)>,
) -> impl Iterator<Item = String> {
    levels.filter_map(|(Count { sku, location, unsold, line }, now)| {
        let now = now.filter(|now| now != unsold)?;
        Some(format!("line {line}: {sku:?} at {location:?} has {now}, and the file says {unsold}"))
    })
}

pub fn existing_levels<'a>(
    levels: impl Iterator<Item = (&'a Count, Option<i64>)>,
) -> Option<String> {
    objection(
        "The file would change these levels. Add --as-of with the time it was made, to keep the \
         sales since then, or --overwrite",
        differences(levels),
    )
}

/// An import that is already complete may be a retry, which must not undo the sales since, or a
/// new import, which must not be ignored. Only its user knows which.
pub(super) fn repeat<'a>(
    levels: impl Iterator<Item = (&'a Count, Option<i64>)>,
    mode: Mode,
) -> Result {
    let heading = "These same counts were imported before, and these levels have changed since";
    let Some(message) = objection(heading, differences(levels)) else { return Ok(()) };
    let overwrite = if mode == Mode::Overwrite { "" } else { "--overwrite and " };
    Err(Exit::AlreadyImported.because(message).advise(format_args!(
        "Nothing was changed. To set them again, use --as-of TIME, or {overwrite}a new --label, \
         such as --label {}",
        jiff::Timestamp::now().strftime("%FT%TZ")
    )))
}
