//! The ledger lane: a batch of claims, releases and exact reserves in one transaction.
//!
//! It locks the reservations, then their ledger rows. Where a request wants more than a level has
//! unissued, it also waits for the whole pool and takes back expired holds, so its answer is exact.

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashMap;
use itertools::Itertools;
use stockhold_core::{
    Action, Context, Demand, ItemId, LevelKey, Locations, Refusal, Reservation, ShopId, Time,
};

use crate::budget::within;
use crate::catalog::{Shops, group_by_item};
use crate::db::{Conn, Patience, Script, Tag};
use crate::lane::{Outcome, Request};
use crate::ledger::Ledger;
use crate::metrics::METRICS;
use crate::tables::units::{self, Census};
use crate::tables::{levels, reservations, shops};
use crate::take::BULK_UNITS;
use crate::{Error, Result, Store};

/// A claim's size shows only once its reservation is read. Requests past this many bytes, counted
/// as the answers would be, wait for the next batch.
const BATCH_BYTES: usize = 512 << 10;
/// Units that one batch adds to dry pools while its requests wait.
const INLINE_UNITS: i64 = 2_000;

/// One request with what has been read for it.
struct Case<'a> {
    request: &'a Request,
    demand: Option<Result<Demand, Refusal>>,
    stored: Option<Reservation>,
}

impl Case<'_> {
    fn wants(&self, ledger: &Ledger) -> Vec<(LevelKey, i64)> {
        ledger.books.wants(&self.request.action, self.demand.as_ref(), self.stored.as_ref())
    }

    /// Whether its id gets a row before the outcome is known, so that a twin waits here.
    fn has_placeholder(&self) -> bool {
        self.stored.is_none() && self.request.action.creates()
    }

    fn levels(&self) -> impl Iterator<Item = LevelKey> {
        let own = self
            .stored
            .iter()
            .filter(|stored| stored.ended_at().is_none())
            .flat_map(Reservation::allocations);
        let asked = self.demand.iter().flatten().flat_map(Demand::levels);
        own.map(|units| units.level(self.request.shop)).chain(asked.map(|(key, _)| key))
    }
}

/// What the batch's carts were resolved against.
struct Names {
    shops: Shops,
    items: Vec<(ShopId, ItemId)>,
    levels: BTreeSet<LevelKey>,
}

fn tag(request: &&Request) -> Tag {
    match request.action {
        Action::Reserve { .. } => Tag::Reserve,
        Action::Claim { .. } => Tag::Claim,
        Action::Release { .. } => Tag::Release,
        Action::Extend { .. } => Tag::Extend,
        Action::Amend { .. } => Tag::Amend,
        Action::Expire => Tag::Expire,
    }
}

impl Store {
    pub(crate) async fn settle(
        &self,
        requests: &[&Request],
        patience: Patience,
    ) -> Result<Vec<Outcome>> {
        let tag = requests.iter().map(tag).all_equal_value().unwrap_or(Tag::Checkout);
        let mut outcomes = self
            .db
            .transact(tag, async |conn| self.settle_on(conn, requests, patience).await)
            .await?;
        outcomes.resize_with(requests.len(), || Outcome::ToLedger);
        Ok(outcomes)
    }

    /// The outcomes of as many of the requests as fit one transaction.
    async fn settle_on(
        &self,
        conn: &mut Conn,
        requests: &[&Request],
        patience: Patience,
    ) -> Result<Vec<Outcome>> {
        conn.learn_shards([requests[0].shop]).await?;
        let (mut cases, mut names) = self.resolve(conn, requests).await?;
        lock_reservations(conn, &mut cases, patience).await?;

        let placeholder =
            |case: &Case| Reservation::tombstone(case.request.shop, &case.request.id, Time(0));
        let placeholders =
            cases.iter().filter(|case| case.has_placeholder()).map(placeholder).collect_vec();
        let keys = cases.iter().flat_map(Case::levels).collect();
        let holds = cases
            .iter()
            .flat_map(|case| &case.stored)
            .flat_map(|stored| stored.holds())
            .map(|(key, _)| key)
            .collect();
        let mut ledger = Ledger::lock_with_holds(
            conn,
            &self.journal,
            (requests[0].shop, Script::from([reservations::insert(&placeholders)])),
            keys,
            holds,
            patience,
        )
        .await?;

        let wanted = open_scarce_levels(conn, &mut ledger, &cases).await?;
        let swept = ledger.sweep(conn).await?;
        self.confirm(conn, &mut names, &wanted).await?;

        let no_locations = Locations::default();
        let (mut outcomes, mut drawn) = (Vec::with_capacity(cases.len()), BTreeMap::new());
        for case @ Case { request, demand, stored } in &cases {
            if !swept && !case.wants(&ledger).is_empty() {
                outcomes.push(Outcome::ToLedger);
                continue;
            }
            let locations =
                names.shops.get(&request.shop).map_or(&no_locations, |locations| locations);
            let (id, action, max_hold) =
                (request.id.as_str(), &request.action, self.settings.max_hold);
            let context = Context {
                shop: request.shop,
                id,
                action,
                demand: demand.as_ref(),
                locations,
                max_hold,
            };
            let outcome = ledger.books.apply(&context, stored.as_ref());
            if let (Ok(made), None) = (&outcome, stored) {
                for (key, units) in made.holds() {
                    // A bulk line that left the pool alone is no reason to fill it.
                    if units <= BULK_UNITS || ledger.is_open(key.level) {
                        *drawn.entry(key.level).or_default() += units;
                    }
                }
            }
            outcomes.push(Outcome::Done(outcome));
        }
        self.refill_inline(conn, &mut ledger, drawn).await?;

        let mut script = write_reservations(&cases, &outcomes);
        ledger.write(&mut script, &self.journal, None);
        conn.commit(script).await?;
        let seen = |outcome| match outcome {
            Outcome::Done(Ok(reservation)) => {
                Outcome::Done(Ok(Reservation::seen_at(reservation, ledger.books.now)))
            }
            other => other,
        };
        Ok(outcomes.into_iter().map(seen).collect())
    }

    /// Looks up the names in the batch's carts. A batch without carts reads nothing.
    async fn resolve<'a>(
        &self,
        conn: &mut Conn,
        requests: &[&'a Request],
    ) -> Result<(Vec<Case<'a>>, Names)> {
        let carts = requests
            .iter()
            .filter_map(|request| Some((request.shop, request.action.cart()?)))
            .collect_vec();
        let (known, shops) = self.catalog.look_up(conn, &carts).await?;
        let items = known.iter().map(|(&(shop, _), item)| (shop, item.id)).collect_vec();
        let levels: BTreeSet<LevelKey> = conn.fetch(levels::keys(items.iter().copied())).await?;

        let stocked = group_by_item(levels.iter().copied());
        self.catalog
            .confirm_items(conn, &known, |shop, item| !stocked.contains_key(&(shop, item)))
            .await?;
        let case = |&request: &&'a Request| {
            let shop = request.shop;
            let item = |sku: &str| stocked.get(&(shop, known.get(&(shop, sku))?.id));
            Case {
                request,
                demand: request.action.cart().map(|cart| cart.resolve(shop, &shops[&shop], item)),
                stored: None,
            }
        };
        Ok((requests.iter().map(case).collect(), Names { shops, items, levels }))
    }

    /// Checks, now that the stock is locked, that no location changed and no level appeared since the
    /// carts were resolved. A transfer to a new level could otherwise make a cart miss its stock.
    async fn confirm(
        &self,
        conn: &mut Conn,
        names: &mut Names,
        wanted: &BTreeMap<LevelKey, i64>,
    ) -> Result<()> {
        let more = wanted
            .keys()
            .map(|key| key.shop)
            .filter(|shop| !names.shops.contains_key(shop))
            .collect();
        names.shops.extend(self.catalog.shops(conn, more).await?);
        let mut script = Script::default();
        let levels = script.select(levels::keys(names.items.iter().copied()));
        let versions = script.select(shops::versions(names.shops.keys().copied()));
        let answers = conn.run(script).await?;
        self.catalog.confirm(&names.shops, &answers.rows::<_, Vec<_>>(versions)?)?;
        if answers.rows::<_, BTreeSet<_>>(levels)? == names.levels {
            Ok(())
        } else {
            Err(Error::Conflict("a level was created"))
        }
    }

    /// Refills the pools that Reserves found dry, so that the carts behind them need not come here.
    async fn refill_inline(
        &self,
        conn: &mut Conn,
        ledger: &mut Ledger,
        drawn: BTreeMap<LevelKey, i64>,
    ) -> Result<()> {
        self.demand.record(drawn.iter().map(|(&key, &units)| (key, units)));
        // One dry pool sends its whole cart here, and counting the cart's other pools is dear.
        let is_dry = |&(key, units): &(LevelKey, i64)| {
            ledger.books.levels[&key].headroom() > 0
                && (ledger.is_open(key)
                    || ledger.pool(key).span() < units
                    || self.demand.is_dry(key))
        };
        let dry = drawn.into_iter().filter(is_dry).map(|(key, _)| key).collect_vec();
        let uncounted = dry
            .iter()
            .filter(|&&key| !ledger.is_open(key))
            .map(|&key| (key, ledger.pool(key).floor))
            .collect_vec();
        let seen: HashMap<_, _> = conn.fetch(units::count(&uncounted)).await?;
        let mut room = INLINE_UNITS;
        for key in dry {
            let seen = seen.get(&key).copied().unwrap_or(Census::EMPTY);
            let (added, size) =
                self.refill_pool(ledger, key, seen, self.demand.earned(key).min(seen.units + room));
            METRICS.inline_refills.add(u64::from(added > 0), &[]);
            room = (room - added).max(0);
            self.demand.refilled(key, size);
        }
        Ok(())
    }
}

/// Locks the reservations that exist, and drops the cases that do not fit this batch.
async fn lock_reservations(
    conn: &mut Conn,
    cases: &mut Vec<Case<'_>>,
    patience: Patience,
) -> Result<()> {
    conn.begin();
    let places: HashMap<_, _> = cases.iter().map(|case| case.request.key()).zip(0..).collect();
    let select = reservations::lock(places.keys().copied(), patience);
    for stored in conn.fetch::<_, Vec<Reservation>>(select).await? {
        let place: usize = places[&(stored.shop, stored.id.as_str())];
        cases[place].stored = Some(stored);
    }
    let bytes = |case: &&Case| case.stored.as_ref().map_or(0, Reservation::bytes);
    let fitting = within(BATCH_BYTES, &*cases, bytes).len();
    cases.truncate(fitting);
    Ok(())
}

/// Opens each level that may not have enough unissued units, and returns what the batch wants.
/// Waiting for a pool takes time, in which more holds may lapse and want their units anew.
async fn open_scarce_levels(
    conn: &mut Conn,
    ledger: &mut Ledger,
    cases: &[Case<'_>],
) -> Result<BTreeMap<LevelKey, i64>> {
    loop {
        let mut wanted = BTreeMap::new();
        for (key, units) in cases.iter().flat_map(|case| case.wants(ledger)) {
            *wanted.entry(key).or_default() += units;
        }
        let scarce = |&(&key, &units): &(&LevelKey, &i64)| {
            !ledger.is_open(key) && ledger.books.levels[&key].is_scarce(units)
        };
        let scarce = wanted.iter().filter(scarce).map(|(&key, _)| key).collect_vec();
        if scarce.is_empty() {
            return Ok(wanted);
        }
        ledger.open(conn, scarce).await?;
    }
}

fn write_reservations(cases: &[Case], outcomes: &[Outcome]) -> Script {
    let (mut rewritten, mut restated, mut unused) = (Vec::new(), Vec::new(), Vec::new());
    for (case, outcome) in cases.iter().zip(outcomes) {
        match (outcome, &case.stored) {
            (Outcome::Done(Ok(now)), Some(before)) if now.contents == before.contents => {
                restated.extend((now.state != before.state).then_some(now));
            }
            (Outcome::Done(Ok(now)), _) => rewritten.push(now),
            _ => unused.extend(case.has_placeholder().then(|| case.request.key())),
        }
    }
    Script::from([
        reservations::update_states(restated),
        reservations::update(rewritten),
        reservations::delete(unused),
    ])
}
