//! Holds in Redis.

use serde_json::{Value, json};
use stockhold_core::{Reservation, ShopId, State, Time};

use super::ask::LEASE_MILLIS;
use super::{Ask, BATCH, DOUBT, LOOK, PUT, Redis};
use crate::units::{self, Units};
use crate::{Error, Result};

/// What Redis has for one reservation id.
#[derive(Clone, Debug, Default)]
pub struct Record {
    /// Rises with each change. Zero: there is no record.
    pub revision: i64,
    /// What it has taken from the counters.
    pub units: Units,
    /// The reservation as last answered.
    pub view: Option<Reservation>,
    /// Whether Redis gave that answer alone, and MySQL has yet to follow.
    pub owed: bool,
    pub read_at: Time,
}

pub(super) fn millis(time: Time) -> i64 {
    (time.0 + 999) / 1_000
}

pub(super) fn pack(reservation: &Reservation) -> Vec<u8> {
    rmp_serde::to_vec(reservation).expect("plain values can be encoded")
}

fn unreadable(error: impl std::fmt::Display) -> Error {
    Error::Redis(format!("a hold's record is unreadable: {error}"))
}

impl Redis {
    /// One record for each of `ids`.
    pub async fn look(&self, shop: ShopId, ids: &[String]) -> Result<Vec<Record>> {
        let (now, rows): (i64, Vec<redis::Value>) =
            self.run(&LOOK, shop, json!({ "ids": ids })).await?;
        let read_at = Time(now * 1_000);
        let record = |row| {
            let (revision, units, view, owed): (_, String, Vec<u8>, _) =
                redis::from_owned_redis_value(row).map_err(unreadable)?;
            let view = (!view.is_empty()).then(|| rmp_serde::from_slice::<Reservation>(&view));
            let view = view.transpose().map_err(unreadable)?.map(|view| view.seen_at(read_at));
            let units = serde_json::from_str(&units).map_err(unreadable)?;
            Ok(Record { revision, units, view, owed, read_at })
        };
        rows.into_iter().map(record).collect()
    }

    pub async fn record(&self, shop: ShopId, id: &str) -> Result<Record> {
        Ok(self.look(shop, &[id.to_owned()]).await?.pop().unwrap_or_default())
    }

    /// Records what MySQL has for an id, as read after `record` and after paying what that owed.
    pub async fn mend(
        &self,
        (shop, id): (ShopId, &str),
        record: &Record,
        stored: Option<&Reservation>,
    ) -> Result<()> {
        let source = json!({ "revision": record.revision, "read_at": millis(record.read_at) });
        self.put((shop, id), source, stored).await.map(drop)
    }

    /// Records MySQL's answer to the request that left the record at `revision`.
    pub async fn confirm(&self, ask: &Ask, revision: i64, answer: &Reservation) -> Result<()> {
        // A partial cart that MySQL grants may still have got less than Redis promised it.
        let fulfils = !answer.contents.cart.allow_partial;
        let source =
            json!({ "revision": revision, "ask": ask.0, "done": true, "fulfils": fulfils });
        self.put((answer.shop, &answer.id), source, Some(answer)).await.map(drop)
    }

    /// Records what MySQL has after refusing the request that left the record at `revision`.
    pub async fn undo(
        &self,
        hold: (ShopId, &str),
        ask: &Ask,
        revision: i64,
        stored: Option<&Reservation>,
    ) -> Result<()> {
        self.put(hold, json!({ "revision": revision, "ask": ask.0 }), stored).await.map(drop)
    }

    /// Forgets an ask that was never sent to MySQL, and leaves the hold as it is.
    pub async fn withdraw(&self, hold: (ShopId, &str), ask: &Ask) -> Result<()> {
        self.put(hold, json!({ "ask": ask.0 }), None).await.map(drop)
    }

    /// Records an answer that MySQL gave alone. Returns whether a counter lacked the units.
    pub async fn tell(&self, answer: &Reservation) -> Result<bool> {
        // Only a first answer or an ending is sure not to have been overtaken.
        self.put((answer.shop, &answer.id), json!({ "revision": 0 }), Some(answer)).await
    }

    async fn put(
        &self,
        (shop, id): (ShopId, &str),
        source: Value,
        stored: Option<&Reservation>,
    ) -> Result<bool> {
        let request = json!({
            "id": id, "source": source,
            "ended": stored.is_some_and(|it| it.ended_at().is_some()),
            "units": units::in_state(stored, State::Held),
            "sold": units::in_state(stored, State::Claimed),
            "ends": stored.map_or(0, |it| millis(it.due_at)),
        });
        self.run_with(&PUT, shop, request, &stored.map(pack).unwrap_or_default()).await
    }

    /// Has a hold checked against MySQL in a while.
    pub async fn doubt(&self, shop: ShopId, id: &str) -> Result<()> {
        self.run(&DOUBT, shop, json!({ "id": id, "lease": LEASE_MILLIS })).await
    }

    /// Some of the ids that have units, and the cursor for more. It starts and ends at zero.
    pub async fn scan_held(&self, shop: ShopId, cursor: u64) -> Result<(u64, Vec<String>)> {
        let mut scan = redis::cmd("ZSCAN");
        scan.arg(format!("stockhold:{}:expiry", shop.0)).arg(cursor).arg("COUNT").arg(BATCH);
        let (cursor, scored): (_, Vec<String>) = self.command(&scan).await?;
        Ok((cursor, scored.into_iter().step_by(2).collect()))
    }
}
