//! The sequencer: moves committed changes from the outbox into their shops' feeds.
//!
//! Transactions commit in no particular order, so a number given inside one could show up behind a
//! reader's cursor. Numbers are given here instead, under the feed's lock, to rows already committed.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use itertools::Itertools;
use stockhold_core::{LevelKey, ShopId};

use super::Job;
use crate::budget::within;
use crate::db::{Conn, Script, Tag, retrying};
use crate::tables::outbox::{self, Key, Payload};
use crate::tables::{self, events};
use crate::{Result, Store};

const ROWS_PER_STEP: usize = 1_000;
const BYTES_PER_STEP: usize = 1 << 20;
/// Outbox rows of a shop are merged into one row of its feed until it is this large.
const EVENT_ROW_BYTES: usize = 128 << 10;
/// The rest between rounds. It grows with the work, since a longer one merges more.
const REST: std::ops::Range<Duration> = Duration::from_millis(100)..Duration::from_secs(1);

#[derive(Default)]
pub struct Sequence {
    /// Shops are served in rounds, so that none starves.
    after: ShopId,
    /// The time that this round has taken, and whether it left rows behind.
    busy: Duration,
    behind: bool,
}

impl Job for Sequence {
    async fn step(&mut self, store: &Store) -> Result<Duration> {
        let started = Instant::now();
        let mut conn = store.db.conn(Tag::Sequence).await?;
        let rows: Vec<ShopId> = conn.fetch(outbox::shops_after(self.after, ROWS_PER_STEP)).await?;
        let next = rows.get(ROWS_PER_STEP - 1).copied();
        // Moved on first, so that a shop whose rows fail does not keep the later ones from their turn.
        self.after = next.unwrap_or_default();
        let shops = rows.into_iter().dedup().collect();
        let shards = conn.by_shard(shops, |&shop| shop).await?;
        drop(conn);
        for shops in shards {
            self.behind |= store.sequence(Tag::Sequence, shops).await?;
        }
        self.busy += started.elapsed();
        if next.is_some() {
            return Ok(Duration::ZERO);
        }
        let Self { busy, behind, .. } = std::mem::take(self);
        Ok(if behind { Duration::ZERO } else { (busy * 10).clamp(REST.start, REST.end) })
    }
}

impl Store {
    /// Numbers the first outbox rows of these shops, which are on one shard. Returns whether it had to leave some.
    pub(crate) async fn sequence(&self, tag: Tag, shops: Vec<ShopId>) -> Result<bool> {
        retrying(|| self.db.transact(tag, async |conn| self.sequence_on(conn, &shops).await)).await
    }

    async fn sequence_on(&self, conn: &mut Conn, shops: &[ShopId]) -> Result<bool> {
        let mut heads = lock_feeds(conn, shops).await?;
        let mut script = Script::default();
        let first = script.select(outbox::first(heads.keys().copied(), ROWS_PER_STEP));
        let now = script.select(tables::now(shops[0]));
        let answers = conn.run(script).await?;
        let first: Vec<(Key, usize)> = answers.rows(first)?;
        let keys = within(BYTES_PER_STEP, &first, |(_, bytes)| *bytes)
            .into_iter()
            .map(|&(key, _)| key)
            .collect_vec();

        let mut merged: Vec<(ShopId, i64, Payload)> = Vec::new();
        for (Key { shop, batch, .. }, payload) in
            conn.fetch::<_, Vec<(Key, Payload)>>(outbox::read(&keys)).await?
        {
            if !self.journal.is_own(batch) {
                // This is how a replenisher learns of the takes of other servers.
                let drawn = payload.levels.iter().filter(|touch| touch.drawn > 0);
                self.demand.record(drawn.map(|touch| {
                    (LevelKey { shop, item: touch.item, location: touch.location }, touch.drawn)
                }));
            }
            match merged.last_mut() {
                Some((last, _, row))
                    if *last == shop
                        && row.changes.len() + row.levels.len() * 16 < EVENT_ROW_BYTES =>
                {
                    row.levels.extend(payload.levels);
                    row.changes.extend(payload.changes);
                }
                _ => merged.push((
                    shop,
                    *heads.entry(shop).and_modify(|head| *head += 1).or_default(),
                    payload,
                )),
            }
        }
        for (_, _, row) in &mut merged {
            row.levels.sort_unstable_by_key(|touch| (touch.item, touch.location));
            row.levels.dedup_by_key(|touch| (touch.item, touch.location));
        }
        let raised = merged.iter().map(|&(shop, ..)| shop).dedup().map(|shop| (shop, heads[&shop]));
        let raised = events::raise_heads(raised);
        conn.commit(Script::from([
            raised,
            events::insert(merged, answers.one(now)?),
            outbox::delete(&keys),
        ]))
        .await?;
        Ok(first.len() == ROWS_PER_STEP || keys.len() < first.len())
    }
}

/// Locks the feeds that no other sequencer has, and returns their heads.
async fn lock_feeds(conn: &mut Conn, shops: &[ShopId]) -> Result<HashMap<ShopId, i64>> {
    conn.begin();
    let mut heads: HashMap<_, _> = conn.fetch(events::lock_heads(shops.iter().copied())).await?;
    let skipped = shops.iter().copied().filter(|shop| !heads.contains_key(shop)).collect_vec();
    let busy: HashMap<_, _> = conn.fetch(events::heads(skipped.iter().copied())).await?;
    // A shop gets its feed with its first change.
    let waiting: Vec<(Key, usize)> = conn
        .fetch(outbox::first(
            skipped.into_iter().filter(|shop| !busy.contains_key(shop)),
            ROWS_PER_STEP,
        ))
        .await?;
    let new = waiting.into_iter().map(|(key, _)| (key.shop, 0)).dedup().collect_vec();
    conn.run(Script::from([events::create_feeds(new.iter().copied())])).await?;
    heads.extend(new);
    Ok(heads)
}
