//! Counts, adjustments and changes of policy: one transaction each.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use itertools::Itertools;
use sha2::{Digest, Sha256};
use stockhold_core::{
    Books, Change, Entry, Guard, ItemId, LevelKey, Refusal, StockLevel, StockWrite,
};

use crate::db::{Conn, Script, Tag, pack, retrying};
use crate::ledger::Ledger;
use crate::tables::{self, items, movements, requests, shops};
use crate::{Error, Result, Store, locations, read};

/// Pool rows that a write may lock and delete in its own transaction. If it lowers more, its pools
/// are first trimmed in small ones, so that no ledger row stays locked for long.
const TRIMMED_UNITS: i64 = 25_000;
/// The pools of a write this small are filled at once. A bulk write may change every pool's share
/// of the budget, so it is left to the scan.
const PROMPT_REFILL: usize = 100;

pub struct Written {
    /// As they stood after the commit, in the order of the entries.
    pub levels: Vec<StockLevel>,
    pub superseded: Vec<usize>,
}

enum Step {
    Done(Written),
    /// Too much for one transaction: these levels must first be brought down to these ceilings.
    TidyFirst(HashMap<LevelKey, i64>),
}

impl Store {
    pub async fn write_stock(&self, write: &StockWrite) -> Result<Written> {
        let mut most_units = TRIMMED_UNITS;
        loop {
            let attempt = || {
                self.db.transact(Tag::StockWrite, async |conn| {
                    self.write_on(conn, write, most_units).await
                })
            };
            let ceilings = match retrying(attempt).await? {
                Step::Done(written) => return Ok(written),
                Step::TidyFirst(ceilings) => ceilings,
            };
            let keys = ceilings.keys().copied().sorted().collect_vec();
            self.tidy(Tag::StockWrite, &keys, |key, level| level.issued - ceilings[&key]).await?;
            // The replenisher may be filling them again, so each round allows more.
            most_units *= 2;
        }
    }

    /// Reads back a committed write on its own connection. No failure here may say that nothing was done.
    async fn done(
        &self,
        conn: &mut Conn,
        write: &StockWrite,
        keys: Vec<LevelKey>,
        superseded: Vec<usize>,
    ) -> Result<Step> {
        if keys.len() <= PROMPT_REFILL {
            self.demand.suggest(keys.iter().copied());
        }

        let named = keys.into_iter().zip(write.entries.iter().map(|entry| entry.sku.clone()));
        let levels = async {
            let locations = self.catalog.current(conn, write.shop).await?;
            read::levels(conn, named.collect(), &locations).await
        };
        let levels = levels.await.map_err(|error| Error::Unavailable(error.to_string()))?;
        Ok(Step::Done(Written { levels, superseded }))
    }

    async fn write_on(&self, conn: &mut Conn, write: &StockWrite, most_units: i64) -> Result<Step> {
        let (shop, id) = (write.shop, write.request_id.as_str());
        if !id.is_empty() {
            let fingerprint = Sha256::digest(pack(write));
            if let Some(seen) = conn.fetch_optional(requests::read(shop, id)).await? {
                if seen.fingerprint != fingerprint.as_slice() {
                    return Err(Refusal::IdReused.into());
                }
                let keys = self.name_levels(conn, write).await?;
                return self.done(conn, write, keys, seen.superseded).await;
            }
            conn.begin();
            conn.run(Script::from([requests::insert(shop, id, &fingerprint)])).await?;
        }
        let keys = self.name_levels(conn, write).await?;
        let mut ledger = Ledger::lock(conn, &self.journal, keys.clone()).await?;
        keys.iter().for_each(|&key| ledger.create(key));
        let new: HashSet<_> = keys.iter().copied().filter(|&key| ledger.is_new(key)).collect();
        let traded = traded_since_counts(conn, write, &keys, &ledger).await?;
        let apply = |books: &mut Books| {
            books.write_stock(
                write,
                &keys,
                |key| new.contains(&key),
                |key| traded.get(&key).copied().unwrap_or_default(),
            )
        };

        // Whatever lowers a ceiling below what is issued waits for the whole pool, and then trims it.
        // A trim that skipped locked units would leave them on sale if their taker rolled back.
        let mut trial = ledger.books.clone();
        apply(&mut trial)?;
        let lowered =
            trial.levels.iter().filter(|(_, level)| level.issued > level.ceiling().max(0));
        let ceilings: HashMap<_, _> = lowered.map(|(&key, level)| (key, level.ceiling())).collect();
        let units: i64 =
            ceilings.keys().map(|&key| ledger.pool(key).span().min(self.settings.pool_size)).sum();
        if units > most_units {
            return Ok(Step::TidyFirst(ceilings));
        }
        ledger.open(conn, ceilings.keys().copied().collect()).await?;
        if !ledger.sweep(conn).await? {
            return Ok(Step::TidyFirst(ceilings));
        }
        let superseded = apply(&mut ledger.books)?;
        ledger.books.levels.values_mut().for_each(|level| level.trim(-level.headroom()));
        ledger.books.check_deficits(write, &keys)?;

        let mut script = Script::default();
        ledger.write(&mut script, &self.journal, write.effective_at);
        if !id.is_empty() && !superseded.is_empty() {
            script.write(requests::set_superseded(shop, id, &superseded));
        }
        conn.commit(script).await?;
        self.done(conn, write, keys, superseded).await
    }

    /// The level of each entry. Creates the items that counts name, and the locations if the write allows.
    async fn name_levels(&self, conn: &mut Conn, write: &StockWrite) -> Result<Vec<LevelKey>> {
        let shop = write.shop;
        let mut locations = self.catalog.current(conn, shop).await?;
        let names = write.entries.iter().map(|entry| entry.location.as_str());
        let unknown = names.filter(|name| locations.named(name).is_err()).unique().collect_vec();
        if write.create_locations && !unknown.is_empty() {
            locations = Arc::new(locations::lock_with(conn, shop, &unknown).await?);
        }

        // Not through the cache: an import would push out the items that are selling.
        let select = items::ids(write.entries.iter().map(|entry| (shop, entry.sku.as_str())));
        let mut ids: HashMap<String, ItemId> = conn
            .fetch::<_, Vec<_>>(select)
            .await?
            .into_iter()
            .map(|((_, sku), id)| (sku, id))
            .collect();
        let is_new = |entry: &&Entry| {
            matches!(entry.change, Change::Count { .. }) && !ids.contains_key(&entry.sku)
        };
        let new = write
            .entries
            .iter()
            .filter(is_new)
            .map(|entry| entry.sku.as_str())
            .sorted()
            .dedup()
            .collect_vec();
        if !new.is_empty() {
            // Two writes that pick the same ids within a millisecond conflict, and one starts again.
            conn.begin();
            let first = conn.fetch_one(tables::now(shop)).await?.0;
            let new = new.into_iter().zip((first..).map(ItemId)).collect_vec();
            conn.run(Script::from([items::insert(shop, new.iter().copied())])).await?;
            ids.extend(new.into_iter().map(|(sku, id)| (sku.to_owned(), id)));
        }
        let key = |entry: &Entry| {
            let item =
                *ids.get(&entry.sku).ok_or_else(|| Refusal::UnknownSku(entry.sku.clone()))?;
            Ok(LevelKey { shop, item, location: locations.named(&entry.location)?.id })
        };
        let keys =
            write.entries.iter().enumerate().map(|(index, entry)| {
                key(entry).map_err(|refusal: Refusal| refusal.at_entry(index))
            });
        Ok(keys.try_collect()?)
    }
}

/// For each count that was true at an earlier time, the level's sales and adjustments since. This is
/// a new statement after the ledger lock, so it sees every sale that has been stamped.
async fn traded_since_counts(
    conn: &mut Conn,
    write: &StockWrite,
    keys: &[LevelKey],
    ledger: &Ledger,
) -> Result<HashMap<LevelKey, i64>> {
    let as_of = |(index, entry): (usize, &Entry)| match entry.change {
        Change::Count { guard: Guard::AsOf(time), .. } => Some((index, time)),
        _ => None,
    };
    let counts = write.entries.iter().enumerate().filter_map(as_of).collect_vec();
    if counts.is_empty() {
        return Ok(HashMap::new());
    }
    let moved = counts.iter().map(|&(index, time)| (keys[index], time)).filter(|(key, time)| {
        let level = &ledger.books.levels[key];
        (level.counted_at..level.moved_at).contains(time)
    });
    let mut script = Script::default();
    let traded = script.select(movements::traded_since(&moved.collect_vec()));
    // Read last: the purge raises this before it deletes anything.
    let history_from = script.select(shops::history_from(write.shop));
    let answers = conn.run(script).await?;
    let history_from = answers.one(history_from)?;
    match counts.iter().find(|&&(_, time)| time < history_from) {
        Some((index, _)) => Err(Error::from(Refusal::invalid(
            format!("counts[{index}].count_time"),
            "is older than the history that is kept",
        ))),
        None => answers.rows(traded),
    }
}
