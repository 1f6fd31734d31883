//! Deletes what is past its retention.

use std::time::{Duration, Instant};

use itertools::Itertools;
use stockhold_core::{LevelKey, ShopId, State, Time};

use super::Job;
use crate::db::{Conn, Script, Tag, Write};
use crate::tables::{self, events, levels, movements, requests, reservations, shops};
use crate::{Result, Store};

const ROWS_PER_STEP: usize = 1_000;
/// A row of a feed may hold a thousand events.
const EVENT_ROWS_PER_STEP: usize = 200;
const LEVELS_PER_STEP: usize = 500;
const IDLE: Duration = Duration::from_secs(1);

/// Commits the write that `rows` call for: on each shard by itself.
async fn commit<T>(
    conn: &mut Conn,
    rows: Vec<(ShopId, T)>,
    write: impl Fn(&[(ShopId, T)]) -> Write,
) -> Result<()> {
    for rows in conn.by_shard(rows, |&(shop, _)| shop).await? {
        conn.commit(Script::from([write(&rows)])).await?;
    }
    Ok(())
}

fn ids(rows: &[(ShopId, String)]) -> impl Iterator<Item = (ShopId, &str)> {
    rows.iter().map(|(shop, id)| (*shop, id.as_str()))
}

/// Ended reservations, request ids and events.
#[derive(Default)]
pub struct Purge {
    /// How often the step is halved. Rows can be so large that a full one would never end in time.
    halvings: u32,
}

impl Job for Purge {
    async fn step(&mut self, store: &Store) -> Result<Duration> {
        let [rows, event_rows] =
            [ROWS_PER_STEP, EVENT_ROWS_PER_STEP].map(|most| (most >> self.halvings).max(1));
        // Raised before the work and lowered after it, so that only a failure leaves it higher.
        let halvings = self.halvings;
        self.halvings = (halvings + 2).min(ROWS_PER_STEP.ilog2());
        let conn = &mut store.db.conn(Tag::Purge).await?;
        let started = Instant::now();
        let until = conn.fetch_one(tables::now(tables::NO_SHOP)).await? - store.settings.retention;

        let over = [State::Claimed, State::Released, State::Expired];
        let ended: Vec<_> =
            conn.fetch(reservations::due(&over, (Time::default(), until), rows)).await?;
        let ended = ended.into_iter().map(|(shop, id, _)| (shop, id)).collect_vec();
        let old: Vec<_> = conn.fetch(requests::due(until, rows)).await?;
        let read: Vec<_> = conn.fetch(events::due(until, event_rows)).await?;
        let behind = ended.len() == rows || old.len() == rows || read.len() == event_rows;
        commit(conn, ended, |rows| reservations::purge(ids(rows), until)).await?;
        commit(conn, old, |rows| requests::purge(ids(rows), until)).await?;
        commit(conn, read, events::delete).await?;

        self.halvings = halvings.saturating_sub(1);
        Ok(if behind { started.elapsed() } else { IDLE.max(started.elapsed() * 5) })
    }
}

/// Movements. They have no index by time, which every claim would pay for, so this goes level by level.
pub struct PurgeHistory {
    retention: Duration,
    after: LevelKey,
}

impl PurgeHistory {
    pub fn new(retention: Duration) -> Self {
        Self { retention, after: LevelKey::default() }
    }
}

impl Job for PurgeHistory {
    async fn step(&mut self, store: &Store) -> Result<Duration> {
        let conn = &mut store.db.conn(Tag::Purge).await?;
        let started = Instant::now();
        let before = conn.fetch_one(tables::now(tables::NO_SHOP)).await? - self.retention;
        let levels: Vec<(LevelKey, i64)> =
            conn.fetch(levels::walk_ceilings(self.after, LEVELS_PER_STEP)).await?;
        let old: Vec<(LevelKey, i64)> = conn
            .fetch(movements::before(levels.iter().map(|&(key, _)| key), before, ROWS_PER_STEP))
            .await?;
        for old in conn.by_shard(old.clone(), |(key, _)| key.shop).await? {
            // First, so that no count is ever worked out from a history with holes.
            let shops = old.iter().map(|(key, _)| key.shop).dedup();
            conn.commit(Script::from([shops::forget_history(shops, before)])).await?;
            conn.commit(Script::from([movements::delete(old)])).await?;
        }
        if old.len() == ROWS_PER_STEP {
            return Ok(started.elapsed());
        }
        let next = levels.get(LEVELS_PER_STEP - 1).map(|&(key, _)| key);
        self.after = next.unwrap_or_default();
        Ok(if next.is_some() { started.elapsed() * 10 } else { IDLE })
    }
}
