//! Counts the open event streams, so that no shop takes them all.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use stockhold_core::ShopId;

const PER_SERVER: usize = 256;
const PER_SHOP: usize = 64;

/// Only shops with an open stream have an entry.
#[derive(Clone, Default)]
pub struct Streams(Arc<Mutex<HashMap<ShopId, usize>>>);

impl Streams {
    /// `None` if the server or the shop is at its limit.
    pub fn open(&self, shop: ShopId) -> Option<Slot> {
        let mut counts = self.0.lock();
        if counts.values().sum::<usize>() >= PER_SERVER || counts.get(&shop) == Some(&PER_SHOP) {
            return None;
        }
        *counts.entry(shop).or_default() += 1;
        Some(Slot { streams: self.clone(), shop })
    }
}

/// One stream's place, given back when it is dropped.
pub struct Slot {
    streams: Streams,
    shop: ShopId,
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut counts = self.streams.0.lock();
        if let Some(count @ 2..) = counts.remove(&self.shop) {
            counts.insert(self.shop, count - 1);
        }
    }
}
