//! A shop's locations, and where an item is stocked.

use hashbrown::HashMap;

use crate::{ItemId, LocationId, Refusal};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub id: LocationId,
    pub name: String,
    pub priority: i32,
    pub paused: bool,
}

/// An item and the locations at which it has a level.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    pub id: ItemId,
    pub locations: Vec<LocationId>,
}

/// All of a shop's locations at one version.
#[derive(Debug, Default)]
pub struct Locations {
    /// Differs after every change; zero for a shop with no locations.
    pub version: i64,
    /// By priority, then by name.
    ranked: Vec<Location>,
    rank_by_id: HashMap<LocationId, usize>,
    rank_by_name: HashMap<String, usize>,
}

impl Locations {
    pub fn new(version: i64, mut ranked: Vec<Location>) -> Self {
        ranked.sort_by(|a, b| (a.priority, &a.name).cmp(&(b.priority, &b.name)));
        let rank_by_id = ranked.iter().map(|location| location.id).zip(0..).collect();
        let rank_by_name = ranked.iter().map(|location| location.name.clone()).zip(0..).collect();
        Self { version, ranked, rank_by_id, rank_by_name }
    }

    /// Every location, in the order that a cart which names none tries them.
    pub fn ranked(&self) -> &[Location] {
        &self.ranked
    }

    pub fn get(&self, id: LocationId) -> Option<&Location> {
        self.rank(id).map(|rank| &self.ranked[rank])
    }

    pub fn named(&self, name: &str) -> Result<&Location, Refusal> {
        let rank = self.rank_by_name.get(name);
        rank.map(|&rank| &self.ranked[rank])
            .ok_or_else(|| Refusal::UnknownLocation(name.to_owned()))
    }

    /// Whether the location takes new holds.
    pub fn is_open(&self, id: LocationId) -> bool {
        self.get(id).is_some_and(|location| !location.paused)
    }

    pub(crate) fn rank(&self, id: LocationId) -> Option<usize> {
        self.rank_by_id.get(&id).copied()
    }
}
