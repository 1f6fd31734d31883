//! The accounting of one SKU at one location.

use serde::Serialize;

use crate::Time;

/// What an untracked level can supply: more than any batch can ask, and safe to add to.
pub const UNLIMITED: i64 = i64::MAX / 4;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Policy {
    pub safety_stock: i64,
    pub backorder_limit: i64,
    pub untracked: bool,
}

/// Fields that are `None` stay as they are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct PolicyChange {
    pub safety_stock: Option<i64>,
    pub backorder_limit: Option<i64>,
    pub untracked: Option<bool>,
}

impl Policy {
    pub(crate) fn with(self, change: PolicyChange) -> Self {
        Self {
            safety_stock: change.safety_stock.unwrap_or(self.safety_stock),
            backorder_limit: change.backorder_limit.unwrap_or(self.backorder_limit),
            untracked: change.untracked.unwrap_or(self.untracked),
        }
    }
}

/// A ledger row. Always `issued = pool rows + held units`, and `issued <= ceiling()` unless the
/// pool is empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Level {
    pub unsold: i64,
    pub issued: i64,
    pub policy: Policy,
    /// When the latest count was true; zero if there has been none.
    pub counted_at: Time,
    /// The time of the latest movement.
    pub moved_at: Time,
    /// The pool's units that this transaction may use. It is zero until the whole pool is locked,
    /// which makes [`Level::held`] an upper bound and [`Level::free`] a lower one.
    pub pool: i64,
}

impl Level {
    /// The most that may be held at once.
    pub fn limit(&self) -> i64 {
        self.unsold - self.policy.safety_stock + self.policy.backorder_limit
    }

    /// The most that may be issued while the pool has units. A pool unit is never a backorder.
    pub fn ceiling(&self) -> i64 {
        if self.policy.untracked { 0 } else { self.unsold.min(self.limit()) }
    }

    /// Whether it has nothing to give, whatever becomes of its holds.
    pub fn is_spent(&self) -> bool {
        !self.policy.untracked && self.limit() <= 0
    }

    /// Units that may be issued without looking at the pool or the holds. Negative when too many are.
    pub fn headroom(&self) -> i64 {
        self.ceiling() - self.issued
    }

    /// The units that a pool of `units` may be given on its way to `target`.
    pub fn room_in_pool(&self, units: i64, target: i64) -> i64 {
        (target - units).min(self.headroom()).max(0)
    }

    /// Whether only the pool and the holds can say what becomes of a request for `units`.
    pub fn is_scarce(&self, units: i64) -> bool {
        !self.policy.untracked && self.issued > 0 && self.limit() > 0 && self.headroom() < units
    }

    pub fn held(&self) -> i64 {
        self.issued - self.pool
    }

    /// Units that a new hold may have.
    pub fn free(&self) -> i64 {
        if self.policy.untracked { UNLIMITED } else { (self.limit() - self.held()).max(0) }
    }

    /// Sets units aside: unissued ones first, then the pool's, then backorders. Returns how many
    /// are backorders.
    pub(crate) fn take(&mut self, units: i64) -> i64 {
        let from_pool = (units - self.headroom().max(0)).clamp(0, self.pool);
        self.pool -= from_pool;
        self.issued += units - from_pool;
        (self.held() - self.unsold).clamp(0, units)
    }

    /// Removes up to `units` from the locked pool.
    pub fn trim(&mut self, units: i64) {
        let units = units.clamp(0, self.pool);
        self.pool -= units;
        self.issued -= units;
    }

    /// How many of `units` about to be sold are missing beyond what backorders explain.
    pub(crate) fn shortfall(&self, units: i64, backordered: i64) -> i64 {
        let covered = (self.unsold + self.policy.backorder_limit).max(0);
        (units - covered).clamp(0, units - backordered)
    }
}

/// A level as a merchant sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StockLevel {
    pub sku: String,
    pub location: String,
    pub unsold: i64,
    /// Units under holds that have not expired.
    pub held: i64,
    pub policy: Policy,
    pub paused: bool,
    pub read_at: Time,
}

impl StockLevel {
    pub fn available(&self) -> i64 {
        self.unsold - self.held - self.policy.safety_stock
    }

    pub fn sellable(&self) -> bool {
        !self.paused
            && (self.policy.untracked || self.available() + self.policy.backorder_limit > 0)
    }

    /// Roughly what the level takes up in a message.
    pub fn bytes(&self) -> usize {
        self.sku.len() + self.location.len() + 96
    }
}
