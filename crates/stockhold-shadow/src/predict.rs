//! What MySQL would answer, by the store's own rules over books that are made up from the counters.

use std::collections::BTreeMap;
use std::time::Duration;

use itertools::Itertools;
use stockhold_core::{
    Action, Allocation, Books, Cart, Context, Item, ItemId, Level, LevelKey, Line, Location,
    LocationId, Locations, Refusal, Reservation, Routing, ShopId, Time, limits,
};

/// Each SKU's open locations, where they are known.
pub type Places = BTreeMap<String, Vec<String>>;

pub enum Prediction {
    /// The request changes nothing: it is refused, or a repeat.
    Unchanged(Result<Reservation, Refusal>),
    /// Provided that the units are there.
    Changed(Reservation),
    /// Only MySQL can say, as when it depends on what each location has.
    Unknown,
}

/// A request, and what Redis knows that bears on it.
pub struct Case<'a> {
    pub shop: ShopId,
    pub id: &'a str,
    pub action: &'a Action,
    pub view: Option<&'a Reservation>,
    pub places: &'a Places,
    pub now: Time,
    pub max_hold: Duration,
}

impl Case<'_> {
    pub fn predict(&self) -> Prediction {
        let Self { shop, id, action, view, now, max_hold, .. } = *self;
        // A Release of an id that Redis has forgotten may be of one that was sold.
        if (view.is_none() && !matches!(action, Action::Reserve { .. })) || self.claims_blindly() {
            return Prediction::Unknown;
        }
        // It and an Extend undo each other, so only MySQL can put the two in order.
        if matches!(action, Action::Release { keep_claimable: true })
            && view.is_some_and(|view| view.ended_at().is_none())
        {
            return Prediction::Unknown;
        }
        let (mut items, mut names) = (Numbers::new(), Numbers::new());
        let mut books = Books { now, ..Books::default() };
        let mut stock = |sku: &str, name: &str| {
            let (item, location) = (number(&mut items, sku), number(&mut names, name));
            let key = LevelKey { shop, item: ItemId(item), location: LocationId(location) };
            books.levels.insert(key, Level { unsold: limits::UNITS, ..Level::default() });
            key
        };

        let mut before = view.cloned();
        if let Some(contents) = before.as_mut().map(|it| &mut it.contents) {
            for units in contents.allocations.iter_mut().chain(contents.sold.iter_mut().flatten()) {
                let key = stock(&contents.cart.lines[units.line].sku, &units.location_name);
                (units.item, units.location) = (key.item, key.location);
            }
        }
        let stocked = |line: &Line| {
            let id = stock(&line.sku, "").item;
            let at = match self.places(&line.sku) {
                [] => &[String::new()],
                places => places,
            };
            let locations = at.iter().map(|name| stock(&line.sku, name).location).collect();
            (line.sku.clone(), Item { id, locations })
        };
        let lines = action.cart().into_iter().flat_map(|cart| &cart.lines);
        let stocked: BTreeMap<_, _> = lines.map(stocked).collect();
        books.holds.extend(before.iter().flat_map(Reservation::holds));

        let open = |(name, id)| Location { id: LocationId(id), name, priority: 0, paused: false };
        let locations = &Locations::new(0, names.into_iter().map(open).collect_vec());
        let demand = action.cart().map(|cart| match self.is_routable(cart) {
            true => cart.resolve(shop, locations, |sku| stocked.get(sku)),
            false => Err(Refusal::UnknownLocation(String::new())),
        });
        let request = Context { shop, id, action, demand: demand.as_ref(), locations, max_hold };
        match books.apply(&request, before.as_ref()) {
            Ok(after) if Some(&after) == before.as_ref() => Prediction::Unchanged(Ok(after)),
            Ok(after) => Prediction::Changed(self.unplace(after)),
            Err(Refusal::UnknownLocation(_) | Refusal::InsufficientStock(_)) => Prediction::Unknown,
            Err(refusal) => Prediction::Unchanged(Err(refusal)),
        }
    }

    fn places(&self, sku: &str) -> &[String] {
        self.places.get(sku).map_or(&[], Vec::as_slice)
    }

    /// Whether each line may have all of its counter's units, or else none of them.
    fn is_routable(&self, cart: &Cart) -> bool {
        cart.lines.iter().all(|line| {
            let (places, named) = (self.places(&line.sku), cart.list(line));
            let names_all = !places.is_empty() && places.iter().all(|it| named.contains(it));
            places.len() == 1
                || (cart.routing != Routing::Single && (named.is_empty() || names_all))
        })
    }

    /// Leaves it to MySQL where a new cart's units come from, if there is a choice.
    fn unplace(&self, mut after: Reservation) -> Reservation {
        let contents = &mut after.contents;
        for units in contents.allocations.iter_mut().filter(|_| self.action.cart().is_some()) {
            if self.places(&contents.cart.lines[units.line].sku).len() > 1 {
                units.location_name.clear();
            }
        }
        after
    }

    /// Whether it is a Claim that names locations, of a hold that MySQL has yet to place.
    fn claims_blindly(&self) -> bool {
        let Action::Claim { partial: Some(partial), .. } = self.action else { return false };
        let is_unplaced = |units: &Allocation| units.location_name.is_empty();
        partial.iter().any(|units| units.location.is_some())
            && self.view.is_some_and(|view| view.contents.allocations.iter().any(is_unplaced))
    }
}

type Numbers = BTreeMap<String, i64>;

fn number(numbers: &mut Numbers, name: &str) -> i64 {
    let next = numbers.len() as i64;
    *numbers.entry(name.to_owned()).or_insert(next)
}
