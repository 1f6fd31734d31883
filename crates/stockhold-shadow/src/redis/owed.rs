//! The answers that Redis has given alone, in the order in which MySQL must get them.

use serde_json::json;
use stockhold_core::{Reservation, ShopId, Time};
use stockhold_store::ShopMode;

use super::holds::{millis, pack};
use super::{Ask, BATCH, BEHIND, OWED, PROMISE, Redis, SURE, UNBACKED};
use crate::Result;

/// Answers that one shop may owe MySQL. It bounds the time to catch up.
pub const MOST_OWED: usize = 100_000;
/// A hold that runs out in MySQL within this time is [`Turn::Lapsing`], so that a cart which is
/// sent just before does not arrive just after.
const LEAD_MILLIS: i64 = 10_000;

/// Each is a range of scores in the `owed` set.
#[derive(Clone, Copy)]
pub enum Turn {
    /// Holds that were released or ran out, whose units later carts may have been given. Scored by minus their time.
    Freeing,
    /// Holds and sales whose units MySQL is about to think free, and might give to a cart that
    /// could have had another location's. Scored by when that begins.
    Lapsing,
    Other,
}

impl Turn {
    /// Those that MySQL must get before any request that takes units.
    pub const URGENT: &[Self] = &[Self::Freeing, Self::Lapsing];
    pub const ALL: &[Self] = &[Self::Freeing, Self::Lapsing, Self::Other];
}

impl Redis {
    /// Whether the `view` of this revision can be relied on without MySQL.
    pub async fn is_sure(&self, shop: ShopMode, revision: i64, view: &Reservation) -> Result<bool> {
        let request = json!({
            "id": view.id, "revision": revision, "epoch": shop.epoch.0,
            "was_due": millis(view.due_at),
        });
        self.run(&SURE, shop.shop, request).await
    }

    /// Commits Redis to the answer of an ask that left the record at `revision`. `before` is the
    /// previous answer. Returns false if Redis may not answer.
    pub async fn promise(
        &self,
        shop: ShopMode,
        (ask, revision): (&Ask, i64),
        before: Option<&Reservation>,
        answer: &Reservation,
    ) -> Result<bool> {
        let mut request = json!({
            "id": answer.id, "ask": ask.0, "revision": revision, "epoch": shop.epoch.0,
            "most_owed": MOST_OWED, "state": answer.state, "ends": millis(answer.due_at),
            "lead_time": LEAD_MILLIS,
        });
        if let Some(before) = before {
            request["was_due"] = millis(before.due_at).into();
        }
        self.run_with(&PROMISE, shop.shop, request, &pack(answer)).await
    }

    /// Notes that MySQL refuses the answer of this revision. Returns whether that is news.
    pub async fn mark_unbacked(&self, shop: ShopId, id: &str, revision: i64) -> Result<bool> {
        self.run(&UNBACKED, shop, json!({ "id": id, "revision": revision })).await
    }

    /// Up to [`BATCH`] of the ids that are owed in each of `turns`, all at one moment and oldest
    /// first. `skip` says how many to pass over in each.
    pub async fn owed(
        &self,
        shop: ShopId,
        turns: &[Turn],
        skip: &[usize],
    ) -> Result<Vec<Vec<String>>> {
        let turns: Vec<_> = turns.iter().map(|&turn| turn as u8).collect();
        self.run(&OWED, shop, json!({ "turns": turns, "skip": skip, "most": BATCH })).await
    }

    pub async fn all_owed(&self, shop: ShopId) -> Result<Vec<String>> {
        let owed = format!("stockhold:{}:owed", shop.0);
        self.command(redis::cmd("ZRANGE").arg(owed).arg(0).arg(-1)).await
    }

    /// Whether MySQL still lacks an answer that was urgent at this time.
    pub async fn is_behind(&self, shop: ShopId, at: Time) -> Result<bool> {
        self.run(&BEHIND, shop, json!({ "at": millis(at) })).await
    }
}
