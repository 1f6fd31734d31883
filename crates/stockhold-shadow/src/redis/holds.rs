//! Holds in Redis.

use serde_json::json;
use stockhold_core::{Reservation, ShopId, State, Time};
use stockhold_store::ShopMode;

use super::{BATCH, DOUBT, LOOK, PROMISE, PUT, Redis, TAKE, UNBACKED};
use crate::units::{self, Units, Want};
use crate::{Error, Result};

/// Milliseconds after which a request to MySQL has been answered, or never will be.
const CHECK_IN: i64 = 5_000;
/// Answers that one shop may owe MySQL. Past that, carts wait for MySQL again.
const MOST_OWED: usize = 100_000;

/// What Redis has for one reservation id.
#[derive(Clone, Debug, Default)]
pub struct Record {
    /// Rises with each change. Zero: there is no record.
    pub revision: i64,
    /// What it has taken from the counters.
    pub units: Units,
    /// The reservation as last answered. Not kept once MySQL has `ended` it.
    pub view: Option<Reservation>,
    pub ended: bool,
    /// Whether Redis gave that answer alone, and MySQL has yet to follow.
    pub owed: bool,
    pub read_at: Time,
}

pub enum Verdict {
    /// `whole` is false for a partial cart that got less than it asked for.
    Granted { at: Time, whole: bool },
    /// The SKUs that are short, with the units that each could have.
    Short(Units),
    /// SKUs that have no counter, or whose counter has never been compared with the ledger.
    Missing(Vec<String>),
    /// The record is no longer the one that was read.
    Changed,
}

/// How a writer knows what MySQL has.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    /// MySQL's answer to its own request.
    Answer,
    /// A reading for its own request.
    Reading,
    /// A reading that may have overtaken someone else's request.
    Mend,
}

fn millis(time: Time) -> i64 {
    (time.0 + 999) / 1_000
}

fn pack(reservation: &Reservation) -> Vec<u8> {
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
            let (revision, units, view, ended, owed): (_, String, Vec<u8>, _, _) =
                redis::from_owned_redis_value(row).map_err(unreadable)?;
            let view = (!view.is_empty()).then(|| rmp_serde::from_slice::<Reservation>(&view));
            let view = view.transpose().map_err(unreadable)?.map(|view| view.seen_at(read_at));
            let units = serde_json::from_str(&units).map_err(unreadable)?;
            Ok(Record { revision, units, view, ended, owed, read_at })
        };
        rows.into_iter().map(record).collect()
    }

    pub async fn record(&self, shop: ShopId, id: &str) -> Result<Record> {
        Ok(self.look(shop, &[id.to_owned()]).await?.pop().unwrap_or_default())
    }

    /// Takes units for the hold with this id and revision, whose revision then rises by one.
    /// Without a hold, only says what would happen.
    pub async fn take(
        &self,
        shop: ShopId,
        hold: Option<(&str, i64)>,
        want: &Want,
    ) -> Result<Verdict> {
        let (id, revision) = hold.unwrap_or_default();
        let request = json!({
            "id": id, "revision": revision, "trial": hold.is_none(), "check_in": CHECK_IN,
            "units": want.units, "partial": want.partial, "claim": want.claim,
        });
        let (verdict, now, skus): (String, i64, Units) = self.run(&TAKE, shop, request).await?;
        Ok(match verdict.as_str() {
            "granted" => Verdict::Granted { at: Time(now * 1_000), whole: skus.is_empty() },
            "short" => Verdict::Short(skus),
            "missing" => Verdict::Missing(skus.into_keys().collect()),
            _ => Verdict::Changed,
        })
    }

    /// Records what MySQL has for an id, as read after the record had `revision`.
    pub async fn put(
        &self,
        shop: ShopId,
        (id, revision): (&str, i64),
        stored: Option<&Reservation>,
    ) -> Result<()> {
        self.write(shop, (id, revision), stored, Source::Reading).await.map(drop)
    }

    /// As [`Redis::put`], but a request that is on its way to MySQL keeps its units.
    pub async fn mend(
        &self,
        shop: ShopId,
        (id, revision): (&str, i64),
        stored: Option<&Reservation>,
    ) -> Result<()> {
        self.write(shop, (id, revision), stored, Source::Mend).await.map(drop)
    }

    /// Records MySQL's answer to the request that left the record at `revision`. Returns whether a
    /// counter lacked the units.
    pub async fn confirm(&self, revision: i64, answer: &Reservation) -> Result<bool> {
        self.write(answer.shop, (&answer.id, revision), Some(answer), Source::Answer).await
    }

    async fn write(
        &self,
        shop: ShopId,
        (id, revision): (&str, i64),
        stored: Option<&Reservation>,
        source: Source,
    ) -> Result<bool> {
        let ended = stored.is_some_and(|it| it.ended_at().is_some());
        let request = json!({
            "id": id, "revision": revision, "ended": ended,
            "fulfils": source == Source::Answer, "mends": source == Source::Mend,
            "units": units::in_state(stored, State::Held),
            "sold": units::in_state(stored, State::Claimed),
            "ends": stored.map_or(0, |it| millis(it.due_at)),
        });
        let view = stored.filter(|_| !ended).map(pack).unwrap_or_default();
        self.run_with(&PUT, shop, request, &view).await
    }

    /// Commits Redis to an answer without MySQL. Returns false if it may not give one.
    pub async fn promise(
        &self,
        shop: ShopMode,
        revision: i64,
        answer: &Reservation,
    ) -> Result<bool> {
        let request = json!({
            "id": answer.id, "revision": revision, "epoch": shop.epoch.0, "most_owed": MOST_OWED,
            "held": answer.state == State::Held, "ends": millis(answer.due_at),
        });
        self.run_with(&PROMISE, shop.shop, request, &pack(answer)).await
    }

    /// Has a hold checked against MySQL in a while.
    pub async fn doubt(&self, shop: ShopId, id: &str) -> Result<()> {
        self.run(&DOUBT, shop, json!({ "id": id, "check_in": CHECK_IN })).await
    }

    /// Notes that MySQL refuses an answer that it is owed. Returns whether that is news.
    pub async fn mark_unbacked(&self, shop: ShopId, id: &str) -> Result<bool> {
        self.run(&UNBACKED, shop, json!({ "id": id })).await
    }

    /// Some of the ids that have units, and the cursor for more. It starts and ends at zero.
    pub async fn scan_held(&self, shop: ShopId, cursor: u64) -> Result<(u64, Vec<String>)> {
        let (cursor, scored) = self.scan("ZSCAN", shop, "expiry", cursor).await?;
        Ok((cursor, scored.into_iter().step_by(2).collect()))
    }

    /// Every id whose answer MySQL is owed.
    pub async fn owed(&self, shop: ShopId) -> Result<Vec<String>> {
        let (mut cursor, mut ids) = self.scan("SSCAN", shop, "owed", 0).await?;
        while cursor != 0 {
            let (next, more) = self.scan("SSCAN", shop, "owed", cursor).await?;
            cursor = next;
            ids.extend(more);
        }
        Ok(ids)
    }

    async fn scan(
        &self,
        command: &str,
        shop: ShopId,
        set: &str,
        cursor: u64,
    ) -> Result<(u64, Vec<String>)> {
        let key = format!("stockhold:{}:{set}", shop.0);
        self.command(redis::cmd(command).arg(key).arg(cursor).arg("COUNT").arg(BATCH)).await
    }
}
