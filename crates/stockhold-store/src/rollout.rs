//! What the move from Redis keeps in MySQL: each shop's mode, and how the two stores compared.

use std::collections::BTreeMap;

use stockhold_core::{ShopId, Time};

use crate::db::{Conn, Script, Tag, retrying};
use crate::tables::{reservations, rollout, shops};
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
        epoch_of(&mut self.db.conn(Tag::Admin).await?, KILL).await
    }

    /// Returns false, and changes nothing, if the shop's mode has been set since `from` was read, or
    /// the kill switch has been thrown since `last_kill` was.
    pub async fn set_mode(
        &self,
        from: ShopMode,
        mode: Mode,
        last_kill: Option<Time>,
    ) -> Result<bool> {
        retrying(|| {
            self.db.transact(Tag::Admin, async |conn| {
                let epoch = begin_change(conn).await?;
                let kill = epoch_of(conn, KILL).await?;
                if epoch_of(conn, from.shop).await? != from.epoch
                    || last_kill.is_some_and(|it| it != kill)
                {
                    return Ok(false);
                }
                conn.commit(Script::from([rollout::put_modes(&[from.shop], mode, epoch)])).await?;
                Ok(true)
            })
        })
        .await
    }

    /// Moves every shop in cutover mode to shadow mode, all at once, and returns those shops.
    pub async fn throw_kill_switch(&self) -> Result<Vec<ShopId>> {
        retrying(|| {
            self.db.transact(Tag::Health, async |conn| {
                let epoch = begin_change(conn).await?;
                let shops: Vec<_> = conn.fetch(rollout::in_mode(Mode::Cutover)).await?;
                let members = [&[KILL], shops.as_slice()].concat();
                conn.commit(Script::from([rollout::put_modes(&members, Mode::Shadow, epoch)]))
                    .await?;
                Ok(shops)
            })
        })
        .await
    }

    /// The next shops that have a location, in order.
    pub async fn shops_after(&self, shop: ShopId, limit: usize) -> Result<Vec<ShopId>> {
        self.db.conn(Tag::Admin).await?.fetch(shops::after(shop, limit)).await
    }

    /// When the last of a shop's holds expires, or zero.
    pub async fn last_expiry(&self, shop: ShopId) -> Result<Time> {
        let mut conn = self.db.conn(Tag::Read).await?;
        Ok(conn.fetch_optional(reservations::last_expiry(shop)).await?.unwrap_or_default())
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
        self.db.transact(tag, async |conn| conn.commit(script).await).await
    }
}

/// Zero if the member's mode was never set.
async fn epoch_of(conn: &mut Conn, member: ShopId) -> Result<Time> {
    Ok(conn.fetch_optional(rollout::epoch(member)).await?.unwrap_or_default())
}

/// Waits for other changes of mode, and returns this one's epoch.
async fn begin_change(conn: &mut Conn) -> Result<Time> {
    let mut script = Script::from([rollout::begin_change()]);
    let epoch = script.select(rollout::epoch(HEAD));
    conn.begin();
    conn.run(script).await?.one(epoch)
}
