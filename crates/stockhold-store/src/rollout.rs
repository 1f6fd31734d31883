//! What the move from Redis keeps in MySQL: each shop's mode, and how the two stores compared.

use std::collections::BTreeMap;

use stockhold_core::{Reservation, ShopId, Time};

use crate::db::{Conn, Script, Tag, retrying};
use crate::tables::{self, reservations, rollout};
use crate::{Result, Store};

/// The member whose row orders all changes of mode.
const HEAD: ShopId = ShopId(0);
/// The member whose epoch is that of the latest kill switch.
const KILL: ShopId = ShopId(-1);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::FromRepr)]
#[repr(i32)]
pub enum Mode {
    #[default]
    Mysql = 0,
    Shadow = 1,
    Cutover = 2,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ShopMode {
    pub shop: ShopId,
    pub mode: Mode,
    /// When the mode was set; zero if it never was. Each change has a later one.
    pub epoch: Time,
}

#[derive(Clone, Debug)]
pub struct Example {
    pub kind: String,
    pub slot: i32,
    pub seen_at: Time,
    pub reservation_id: String,
    /// At most 512 bytes.
    pub detail: String,
}

#[derive(Debug, Default)]
pub struct Tallies {
    pub totals: BTreeMap<String, i64>,
    pub examples: Vec<Example>,
}

impl Store {
    /// The latest epoch, and the modes that were set after `epoch`.
    pub async fn modes_since(&self, epoch: Time) -> Result<(Time, Vec<ShopMode>)> {
        let mut script = Script::default();
        let head = script.select(rollout::epoch(HEAD));
        let changed = script.select(rollout::changed_since(epoch));
        // As a health check, so that no crowd of reads can keep a server from the kill switch.
        let answers = self.db.conn(Tag::Health).await?.run(script).await?;
        Ok((answers.rows::<_, Vec<_>>(head)?.pop().unwrap_or_default(), answers.rows(changed)?))
    }

    /// The epoch at which the kill switch was last thrown, or zero.
    pub async fn last_kill(&self) -> Result<Time> {
        let mut epoch: Vec<_> = self.db.conn(Tag::Admin).await?.fetch(rollout::epoch(KILL)).await?;
        Ok(epoch.pop().unwrap_or_default())
    }

    /// Returns false, and changes nothing, if the shop's mode has been set since `from` was read, or
    /// the kill switch has been thrown since `last_kill` was.
    pub async fn set_mode(
        &self,
        from: ShopMode,
        mode: Mode,
        last_kill: Option<Time>,
    ) -> Result<bool> {
        retrying(|| async {
            let mut conn = self.db.conn(Tag::Admin).await?;
            let outcome = async {
                let epoch = begin_change(&mut conn).await?;
                let mut stored: Vec<_> = conn.fetch(rollout::epoch(from.shop)).await?;
                let mut kill: Vec<_> = conn.fetch(rollout::epoch(KILL)).await?;
                let kill: Time = kill.pop().unwrap_or_default();
                if stored.pop().unwrap_or_default() != from.epoch
                    || last_kill.is_some_and(|it| it != kill)
                {
                    return Ok(false);
                }
                conn.commit(Script::from([rollout::put_modes(&[from.shop], mode, epoch)])).await?;
                Ok(true)
            };
            let outcome = outcome.await;
            conn.finish(outcome).await
        })
        .await
    }

    /// Moves every shop in cutover mode to shadow mode, all at once, and returns those shops.
    pub async fn throw_kill_switch(&self) -> Result<Vec<ShopId>> {
        retrying(|| async {
            let mut conn = self.db.conn(Tag::Health).await?;
            let outcome = async {
                let epoch = begin_change(&mut conn).await?;
                let shops: Vec<_> = conn.fetch(rollout::in_mode(Mode::Cutover)).await?;
                let members = [&[KILL], shops.as_slice()].concat();
                conn.commit(Script::from([rollout::put_modes(&members, Mode::Shadow, epoch)]))
                    .await?;
                Ok(shops)
            };
            let outcome = outcome.await;
            conn.finish(outcome).await
        })
        .await
    }

    /// The next shops that have a location, in order.
    pub async fn shops_after(&self, shop: ShopId, limit: usize) -> Result<Vec<ShopId>> {
        self.db.conn(Tag::Admin).await?.fetch(rollout::shops_after(shop, limit)).await
    }

    /// When the last of a shop's holds expires, or zero.
    pub async fn last_expiry(&self, shop: ShopId) -> Result<Time> {
        let mut last: Vec<_> =
            self.db.conn(Tag::Read).await?.fetch(rollout::last_expiry(shop)).await?;
        Ok(last.pop().unwrap_or_default())
    }

    /// Those of `ids` that exist, as they stand now.
    pub async fn get_reservations(&self, shop: ShopId, ids: &[String]) -> Result<Vec<Reservation>> {
        let mut script = Script::default();
        let stored = script.select(reservations::read(ids.iter().map(|id| (shop, id.as_str()))));
        let now = script.select(tables::now(shop));
        let answers = self.db.conn(Tag::Read).await?.run(script).await?;
        let (stored, now): (Vec<Reservation>, _) = (answers.rows(stored)?, answers.one(now)?);
        Ok(stored.into_iter().map(|reservation| reservation.seen_at(now)).collect())
    }

    pub async fn tallies(&self, shop: ShopId) -> Result<Tallies> {
        let mut script = Script::default();
        let totals = script.select(rollout::tallies(shop));
        let examples = script.select(rollout::examples(shop));
        let answers = self.db.conn(Tag::Admin).await?.run(script).await?;
        Ok(Tallies { totals: answers.rows(totals)?, examples: answers.rows(examples)? })
    }

    pub async fn add_tallies(&self, shop: ShopId, more: &Tallies) -> Result<()> {
        let totals = rollout::add_tallies(shop, more.totals.iter());
        let script = Script::from([totals, rollout::put_examples(shop, &more.examples)]);
        self.commit_alone(Tag::Monitor, script).await
    }

    pub async fn clear_tallies(&self, shop: ShopId) -> Result<()> {
        self.commit_alone(Tag::Admin, Script::from([rollout::clear(shop)])).await
    }

    async fn commit_alone(&self, tag: Tag, script: Script) -> Result<()> {
        let mut conn = self.db.conn(tag).await?;
        let outcome = conn.commit(script).await;
        conn.finish(outcome).await
    }
}

/// Waits for other changes of mode, and returns this one's epoch.
async fn begin_change(conn: &mut Conn) -> Result<Time> {
    let mut script = Script::from([rollout::begin_change()]);
    let epoch = script.select(rollout::epoch(HEAD));
    conn.begin();
    conn.run(script).await?.one(epoch)
}
