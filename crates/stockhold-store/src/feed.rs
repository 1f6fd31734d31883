//! Reading a shop's events. A reader pulls, so a slow one holds no connection and no backlog.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use stockhold_core::{LevelKey, Refusal, Reservation, ShopId, StockLevel, limits};
use tokio::sync::watch;

use crate::background::Job;
use crate::budget::within;
use crate::db::{Conn, Script, Tag, unpack_next};
use crate::journal::Change;
use crate::read::{self, TimedMovement};
use crate::tables::outbox::Payload;
use crate::tables::{events, items};
use crate::{Result, Store};

/// How often the heads of watched feeds are read: one statement for all of them.
const POLL: Duration = Duration::from_millis(50);
/// What one read takes from a feed, and so about what a stalled reader keeps in memory.
const READ_ROWS: usize = 100;
const READ_BYTES: usize = 64 << 10;
/// Rounds of sequencing before a new reader is given its cursor, backlog or not.
const CATCH_UP_ROUNDS: usize = 20;

pub enum Event {
    Reservation(Reservation),
    Moved(TimedMovement),
    Level(StockLevel),
}

impl Event {
    fn bytes(&self) -> usize {
        match self {
            Self::Reservation(reservation) => reservation.bytes(),
            Self::Moved(moved) => moved.sku.len() + moved.location.len() + moved.movement.bytes(),
            Self::Level(level) => level.bytes(),
        }
    }
}

/// The next event to be read: a row of the feed, and an index into its events.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct EventCursor {
    row: i64,
    index: usize,
}

/// The latest known head of each feed that has a reader.
#[derive(Default)]
pub struct Watchers(Mutex<HashMap<ShopId, watch::Sender<i64>>>);

pub struct PollHeads;

impl Job for PollHeads {
    async fn step(&mut self, store: &Store) -> Result<Duration> {
        let shops = {
            let mut watched = store.watchers.0.lock();
            watched.retain(|_, head| !head.is_closed());
            watched.keys().copied().collect_vec()
        };
        if !shops.is_empty() {
            let heads: Vec<_> =
                store.db.conn(Tag::Watch).await?.fetch(events::heads(shops)).await?;
            let watched = store.watchers.0.lock();
            for (shop, head) in heads {
                watched[&shop].send_if_modified(|known| std::mem::replace(known, head) != head);
            }
        }
        Ok(POLL)
    }
}

pub struct Watch {
    store: Arc<Store>,
    shop: ShopId,
    head: watch::Receiver<i64>,
    /// Follows the last message in `ready`.
    cursor: EventCursor,
    ready: VecDeque<(Vec<Event>, EventCursor)>,
}

impl Store {
    /// Follows a shop's feed from `cursor`, or from now. The first message is ready at once.
    pub async fn watch(
        self: &Arc<Self>,
        shop: ShopId,
        cursor: Option<EventCursor>,
    ) -> Result<Watch> {
        let cursor = match cursor {
            Some(cursor) => cursor,
            None => {
                // Changes that are still in the outbox are from before now.
                for _ in 0..CATCH_UP_ROUNDS {
                    if !self.sequence(Tag::Watch, vec![shop]).await? {
                        break;
                    }
                }
                let head: Vec<_> =
                    self.db.conn(Tag::Watch).await?.fetch(events::heads([shop])).await?;
                EventCursor { row: head.first().map_or(0, |&(_, head)| head) + 1, index: 0 }
            }
        };
        let head = self.watchers.0.lock().entry(shop).or_default().subscribe();
        let mut watch = Watch {
            store: Arc::clone(self),
            shop,
            head,
            cursor,
            ready: VecDeque::from([(Vec::new(), cursor)]),
        };
        watch.read().await?;
        Ok(watch)
    }
}

impl Watch {
    /// Waits for the next events, and returns them with the cursor that follows them.
    pub async fn next(&mut self) -> Result<(Vec<Event>, EventCursor)> {
        loop {
            if let Some(message) = self.ready.pop_front() {
                return Ok(message);
            }
            let row = self.cursor.row;
            self.head
                .wait_for(|&head| head >= row)
                .await
                .map(drop)
                .expect("a feed is polled while it has a reader");
            self.read().await?;
        }
    }

    async fn read(&mut self) -> Result<()> {
        let (shop, first) = (self.shop, self.cursor.row);
        let conn = &mut self.store.db.conn(Tag::Watch).await?;
        let mut script = Script::default();
        let head = script.select(events::heads([shop]));
        let sizes = script.select(events::sizes(shop, first, READ_ROWS));
        let answers = conn.run(script).await?;
        let head = answers.rows::<_, Vec<_>>(head)?.first().map_or(0, |&(_, head)| head);
        if head.checked_add(1) == Some(first) {
            return Ok(());
        }
        let sizes =
            within(READ_BYTES, answers.rows::<_, Vec<(i64, usize)>>(sizes)?, |&(_, bytes)| bytes);
        let last = sizes.last().map_or(first, |&(row, _)| row);
        let rows: Vec<(i64, Payload)> = conn.fetch(events::between(shop, first, last)).await?;

        // Rows are numbered without gaps, so one that is missing has been purged.
        let rows = rows
            .into_iter()
            .zip(first..)
            .map_while(|((row, payload), expected)| (row == expected).then_some(payload));
        let rows = rows.collect_vec();
        if rows.is_empty() {
            return Err(Refusal::CursorExpired.into());
        }
        for events in self.expand(conn, rows).await? {
            let mut events = VecDeque::from(events);
            events.drain(..self.cursor.index.min(events.len()));
            loop {
                let fit = within(limits::PAGE_BYTES, &events, |event| event.bytes());
                let over = fit.len() > 1
                    && fit.iter().map(|event| event.bytes()).sum::<usize>() > limits::PAGE_BYTES;
                let count = fit.len() - usize::from(over);
                let message = events.drain(..count).collect_vec();
                let EventCursor { row, index } = self.cursor;
                self.cursor = if events.is_empty() {
                    EventCursor { row: row + 1, index: 0 }
                } else {
                    EventCursor { row, index: index + count }
                };
                self.ready.push_back((message, self.cursor));
                if events.is_empty() {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Each row's events: what happened in order, then each changed level as it stands now.
    async fn expand(&self, conn: &mut Conn, rows: Vec<Payload>) -> Result<Vec<Vec<Event>>> {
        let shop = self.shop;
        let mut decoded = Vec::new();
        for Payload { levels, changes } in rows {
            let mut keys: BTreeSet<_> = levels
                .iter()
                .map(|it| LevelKey { shop, item: it.item, location: it.location })
                .collect();
            let (mut bytes, mut changes) = (changes.as_slice(), Vec::new());
            while !bytes.is_empty() {
                let change: Change = unpack_next(&mut bytes)?;
                if let Change::Moved(item, location, ..) = change {
                    keys.insert(LevelKey { shop, item, location });
                }
                changes.push(change);
            }
            decoded.push((changes, keys));
        }
        let keys: BTreeSet<LevelKey> = decoded.iter().flat_map(|(_, keys)| keys).copied().collect();
        let skus: HashMap<_, String> =
            conn.fetch(items::skus(keys.iter().map(|key| (shop, key.item)))).await?;
        let locations = self.store.catalog.current(conn, shop).await?;
        let named = keys
            .iter()
            .map(|&key| (key, skus.get(&(shop, key.item)).cloned().unwrap_or_default()))
            .collect();
        let levels: HashMap<_, _> =
            keys.iter().copied().zip_eq(read::levels(conn, named, &locations).await?).collect();

        let expand = |(changes, keys): (Vec<Change>, BTreeSet<LevelKey>)| {
            let mut events = Vec::new();
            for change in changes {
                match change {
                    Change::Reservation(reservation) => {
                        events.push(Event::Reservation(reservation.into_owned()))
                    }
                    Change::Moved(item, location, time, moved) => {
                        let StockLevel { sku, location, .. } =
                            &levels[&LevelKey { shop, item, location }];
                        let timed = |movement| TimedMovement {
                            sku: sku.clone(),
                            location: location.clone(),
                            time,
                            movement,
                        };
                        events.extend(moved.into_owned().into_iter().map(timed).map(Event::Moved));
                    }
                }
            }
            events.extend(keys.iter().map(|key| Event::Level(levels[key].clone())));
            events
        };
        Ok(decoded.into_iter().map(expand).collect())
    }
}
