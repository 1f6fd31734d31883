//! `heartbeat`: the primary's clock, for replicas to copy.

use stockhold_core::Time;

use super::{NO_SHOP, insert};
use crate::db::{NOW, Select, Write, sql};

pub fn beat() -> Write {
    let then = "ON DUPLICATE KEY UPDATE beat_at = VALUES(beat_at)";
    insert("heartbeat (shop_id, beat_at)", [(NO_SHOP, NOW)], then)
}

/// No row before the first beat.
pub fn latest() -> Select<Time> {
    Select::new([sql!("SELECT beat_at FROM heartbeat WHERE shop_id = {}", NO_SHOP)])
}
