//! Counts the open event streams, so that no shop takes them all.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use stockhold_core::ShopId;

const PER_SERVER: usize = 256;
const PER_SHOP: usize = 64;

/// Only shops with an open stream have an entry.
#[derive(Clone, Default)]
pub struct Streams(Arc<Mutex<HashMap<ShopId, usize>>>);

impl Streams {
    /// `None` if the server or the shop is at its limit.
    pub fn open(&self, shop: ShopId) -> Option<Slot> {
        let mut counts = self.counts();
        if counts.values().sum::<usize>() >= PER_SERVER || counts.get(&shop) == Some(&PER_SHOP) {
            return None;
        }
        *counts.entry(shop).or_default() += 1;
        Some(Slot { streams: self.clone(), shop })
    }

    fn counts(&self) -> MutexGuard<'_, HashMap<ShopId, usize>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One stream's place, given back when it is dropped.
pub struct Slot {
    streams: Streams,
    shop: ShopId,
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut counts = self.streams.counts();
        if let Some(count @ 2..) = counts.remove(&self.shop) {
            counts.insert(self.shop, count - 1);
        }
    }
}
