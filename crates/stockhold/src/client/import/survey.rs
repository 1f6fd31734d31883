//! What the shop has now of the things that a file names.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, stream};
use stockhold_core::limits;
use stockhold_files::Count;
use stockhold_proto::v1::{GetStockRequest, ListLocationsRequest};

use super::{CALLS_IN_FLIGHT, progress::Progress};
use crate::client::{connection::Client, failure::Result};

pub struct Locations<'a> {
    /// All of the shop's.
    pub known: BTreeSet<String>,
    /// The file's others, each with the first line that has a count for it.
    pub new: BTreeMap<&'a str, u64>,
}

impl<'a> Locations<'a> {
    pub async fn of(client: &Client, counts: &'a [Count]) -> Result<Self> {
        let mut known = BTreeSet::new();
        let mut pages = client.pages(ListLocationsRequest::default());
        while let Some(locations) = pages.next().await? {
            known.extend(locations.into_iter().map(|location| location.name));
        }
        let mut new = BTreeMap::new();
        for count in counts.iter().filter(|count| !known.contains(&*count.location)) {
            let line = new.entry(&*count.location).or_insert(count.line);
            *line = count.line.min(*line);
        }
        Ok(Self { known, new })
    }
}

/// For each count, what is unsold now, if its level exists.
///
/// A call asks about one location, so that no level is fetched which the file does not name.
pub async fn unsold(
    client: &Client,
    counts: &[Count],
    locations: &Locations<'_>,
) -> Result<Vec<Option<i64>>> {
    let mut by_location = BTreeMap::<&str, Vec<usize>>::new();
    for (index, count) in counts.iter().enumerate() {
        if !locations.new.contains_key(&*count.location) {
            by_location.entry(&count.location).or_default().push(index);
        }
    }
    let progress = Progress::of_levels("Comparing", by_location.values().map(Vec::len).sum());
    let mut answers =
        stream::iter(by_location.values().flat_map(|all| all.chunks(limits::ENTRIES)))
            .map(|indexes| fetch(client, counts, indexes))
            .buffer_unordered(CALLS_IN_FLIGHT);
    let mut unsold = vec![None; counts.len()];
    while let Some(found) = answers.try_next().await? {
        progress.add(found.len());
        found.into_iter().for_each(|(index, now)| unsold[index] = now);
    }
    Ok(unsold)
}

/// The counts at `indexes` share a location.
async fn fetch(
    client: &Client,
    counts: &[Count],
    indexes: &[usize],
) -> Result<Vec<(usize, Option<i64>)>> {
    let mut pages = client.pages(GetStockRequest {
        skus: indexes.iter().map(|&index| counts[index].sku.to_string()).collect(),
        locations: vec![counts[indexes[0]].location.to_string()],
        ..Default::default()
    });
    let mut found = BTreeMap::new();
    while let Some(levels) = pages.next().await? {
        found.extend(levels.into_iter().map(|level| (level.sku, level.unsold)));
    }
    Ok(indexes.iter().map(|&index| (index, found.get(&*counts[index].sku).copied())).collect())
}
