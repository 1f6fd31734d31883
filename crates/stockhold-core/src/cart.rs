//! A cart as it was asked for, and the same cart in terms of levels.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::{Item, ItemId, LevelKey, Location, LocationId, Locations, Refusal, ShopId};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Line {
    pub sku: String,
    pub quantity: i64,
    /// Best first. Empty: the cart's.
    pub locations: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Routing {
    #[default]
    InOrder,
    Single,
    PreferSingle,
}

#[derive(Clone, Debug, Default, Eq, Serialize, Deserialize)]
pub struct Cart {
    pub lines: Vec<Line>,
    /// Best first. Empty: all of the shop's.
    pub locations: Vec<String>,
    pub routing: Routing,
    pub allow_partial: bool,
    /// No part of what was asked for, so it is neither stored nor compared.
    #[serde(skip)]
    pub ration: Option<Box<Ration>>,
}

/// Bounds on what a partial cart gets, from someone who knows of holds that the ledger does not.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ration {
    /// The most units of each SKU that is listed.
    pub most: BTreeMap<String, i64>,
    /// With fewer units in all, the cart is refused.
    pub least: i64,
}

impl PartialEq for Cart {
    fn eq(&self, other: &Self) -> bool {
        let Self { lines, locations, routing, allow_partial, ration: _ } = self;
        (lines, locations, routing, allow_partial)
            == (&other.lines, &other.locations, &other.routing, &other.allow_partial)
    }
}

/// A cart with its names looked up.
#[derive(Debug)]
pub struct Demand {
    pub(crate) shop: ShopId,
    pub(crate) lines: Vec<Need>,
    /// The locations that every line accepts, best first. Empty for [`Routing::InOrder`].
    pub(crate) common: Vec<LocationId>,
    pub(crate) routing: Routing,
    pub(crate) allow_partial: bool,
    /// The cart's [`Ration`].
    pub(crate) most: BTreeMap<ItemId, i64>,
    pub(crate) least: i64,
}

#[derive(Debug)]
pub(crate) struct Need {
    pub item: ItemId,
    pub quantity: i64,
    /// The locations that the line accepts and that have a level of the item, best first.
    pub from: Vec<LocationId>,
}

impl Cart {
    /// The locations that a line names, itself or through the cart. Empty: all.
    pub fn list<'a>(&'a self, line: &'a Line) -> &'a [String] {
        if line.locations.is_empty() { &self.locations } else { &line.locations }
    }

    fn names(&self) -> impl Iterator<Item = &String> {
        self.locations.iter().chain(self.lines.iter().flat_map(|line| &line.locations))
    }

    /// Roughly what the cart takes up in a message or a row.
    pub fn bytes(&self) -> usize {
        let skus: usize = self.lines.iter().map(|line| line.sku.len() + 16).sum();
        skus + self.names().map(|name| name.len() + 3).sum::<usize>()
    }

    /// Where each line would come from if its stock were ample where `has_stock` says so, and nil
    /// elsewhere. That is asked of the line's index and its open locations, best first, until one has.
    pub fn first_choices(
        &self,
        locations: &Locations,
        mut has_stock: impl FnMut(usize, LocationId) -> bool,
    ) -> Option<Vec<LocationId>> {
        if self.ration.is_some() || self.names().any(|name| locations.named(name).is_err()) {
            return None;
        }
        let first = |(index, line)| {
            let serves = |at: &&Location| !at.paused && has_stock(index, at.id);
            let location = match self.list(line) {
                [] => locations.ranked().iter().find(serves),
                names => names.iter().flat_map(|name| locations.named(name)).find(serves),
            };
            Some(location?.id)
        };
        let choices: Vec<_> = self.lines.iter().enumerate().map(first).collect::<Option<_>>()?;
        (self.routing == Routing::InOrder || choices.iter().all_equal()).then_some(choices)
    }

    /// Looks up the cart's names.
    pub fn resolve<'a>(
        &self,
        shop: ShopId,
        locations: &Locations,
        item: impl Fn(&str) -> Option<&'a Item>,
    ) -> Result<Demand, Refusal> {
        let known =
            |line: &Line| item(&line.sku).ok_or_else(|| Refusal::UnknownSku(line.sku.clone()));
        let items: Vec<&Item> = self.lines.iter().map(known).try_collect()?;
        self.names().try_for_each(|name| locations.named(name).map(drop))?;

        let accepted = |line: &Line, stocked: &[LocationId]| -> Vec<LocationId> {
            match self.list(line) {
                [] => stocked.iter().copied().sorted_by_key(|&id| locations.rank(id)).collect(),
                names => (names.iter().flat_map(|name| locations.named(name)))
                    .map(|location| location.id)
                    .filter(|id| stocked.contains(id))
                    .unique()
                    .collect(),
            }
        };
        let mut common = Vec::new();
        if self.routing != Routing::InOrder
            && let Some((first, rest)) = self.lines.split_first()
        {
            let stocked =
                items.iter().flat_map(|item| &item.locations).copied().unique().collect_vec();
            common = accepted(first, &stocked);
            for line in rest.iter().filter(|line| !self.list(line).is_empty()) {
                let also = accepted(line, &common);
                common.retain(|id| also.contains(id));
            }
        }
        let ration = self.ration.as_deref();
        let most = ration.iter().flat_map(|it| &it.most);
        let most = most.filter_map(|(sku, &units)| Some((item(sku)?.id, units))).collect();
        let least = ration.map_or(1, |it| it.least.max(1));
        let needs = self.lines.iter().zip(items).map(|(line, item)| Need {
            item: item.id,
            quantity: line.quantity,
            from: accepted(line, &item.locations),
        });
        let (routing, allow_partial) = (self.routing, self.allow_partial);
        Ok(Demand { shop, lines: needs.collect(), common, routing, allow_partial, most, least })
    }
}

impl Demand {
    /// Each level that a line could take from, with the most that it could take.
    pub fn levels(&self) -> impl Iterator<Item = (LevelKey, i64)> {
        self.lines.iter().flat_map(|need| {
            need.from.iter().map(|&location| (self.key(need, location), need.quantity))
        })
    }

    pub(crate) fn key(&self, need: &Need, location: LocationId) -> LevelKey {
        LevelKey { shop: self.shop, item: need.item, location }
    }
}
