//! `rollout_modes`, `rollout_tallies` and `rollout_examples`.

use stockhold_core::{ShopId, Time};

use super::{NO_SHOP, insert};
use crate::Error;
use crate::db::{NOW, Select, Write, from_row, sql};
use crate::rollout::{Example, Mode, ShopMode};

from_row! {
    Mode => |row| Self::from_repr(row.get()?).ok_or_else(|| Error::Internal("unknown mode".into()))?;
    ShopMode => |row| Self { shop: row.get()?, mode: row.get()?, epoch: row.get()? };
    Example => |row| Self { kind: row.get()?, slot: row.get()?, seen_at: row.get()?, reservation_id: row.get()?, detail: row.get()? };
}

/// No row: no mode was ever set. For member 0, the latest epoch of all; for member -1, that of
/// the kill switch.
pub fn epoch(member: ShopId) -> Select<Time> {
    Select::new([sql!(
        "SELECT epoch FROM rollout_modes WHERE shop_id = 0 AND member_id = {}",
        member
    )])
}

/// Locks member 0 and gives it a new epoch.
pub fn begin_change() -> Write {
    Write::new([sql!(
        "INSERT INTO rollout_modes (shop_id, member_id, mode, epoch) VALUES (0, 0, 0, {}) \
         ON DUPLICATE KEY UPDATE epoch = GREATEST(epoch + 1, VALUES(epoch))",
        NOW
    )])
}

pub fn changed_since(epoch: Time) -> Select<ShopMode> {
    Select::new([sql!(
        "SELECT member_id, mode, epoch FROM rollout_modes FORCE INDEX (by_epoch) \
         WHERE shop_id = 0 AND epoch > {} AND member_id > 0",
        epoch
    )])
}

pub fn in_mode(mode: Mode) -> Select<ShopId> {
    Select::new([sql!(
        "SELECT member_id FROM rollout_modes WHERE shop_id = 0 AND member_id > 0 AND mode = {} ORDER BY member_id",
        mode as i32
    )])
}

pub fn put_modes(shops: &[ShopId], mode: Mode, epoch: Time) -> Write {
    insert(
        "rollout_modes (shop_id, member_id, mode, epoch)",
        shops.iter().map(|shop| (NO_SHOP, shop, mode as i32, epoch)),
        "ON DUPLICATE KEY UPDATE mode = VALUES(mode), epoch = VALUES(epoch)",
    )
}

pub fn tallies(shop: ShopId) -> Select<(String, i64)> {
    Select::new([sql!("SELECT name, total FROM rollout_tallies WHERE shop_id = {}", shop)])
}

pub fn add_tallies<'a>(shop: ShopId, totals: impl Iterator<Item = (&'a String, &'a i64)>) -> Write {
    insert(
        "rollout_tallies (shop_id, name, total)",
        totals.map(|(name, total)| (shop, name, total)),
        "ON DUPLICATE KEY UPDATE total = total + VALUES(total)",
    )
}

pub fn examples(shop: ShopId) -> Select<Example> {
    Select::new([sql!(
        "SELECT kind, slot, seen_at, reservation_id, detail FROM rollout_examples WHERE shop_id = {} ORDER BY seen_at DESC",
        shop
    )])
}

pub fn put_examples(shop: ShopId, examples: &[Example]) -> Write {
    insert(
        "rollout_examples (shop_id, kind, slot, seen_at, reservation_id, detail)",
        examples
            .iter()
            .map(|it| (shop, &it.kind, it.slot, it.seen_at, &it.reservation_id, &it.detail)),
        "ON DUPLICATE KEY UPDATE seen_at = VALUES(seen_at), reservation_id = VALUES(reservation_id), detail = VALUES(detail)",
    )
}

pub fn clear(shop: ShopId) -> Write {
    Write::new([
        sql!("DELETE FROM rollout_tallies WHERE shop_id = {}", shop),
        sql!("DELETE FROM rollout_examples WHERE shop_id = {}", shop),
    ])
}
