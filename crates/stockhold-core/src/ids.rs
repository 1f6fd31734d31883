//! Identifiers and time.

use std::ops::{Add, Sub};
use std::time::Duration;

use serde::{Deserialize, Serialize};

macro_rules! numbers {
    ($($(#[$doc:meta])* $name:ident)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub i64);
    )*};
}

numbers! {
    /// The tenant, and the sharding key.
    ShopId
    /// A SKU's number within its shop. It never changes and is never used again.
    ItemId
    /// A location's number within its shop, in order of creation.
    LocationId
    /// Names one transaction: a random number for its process, and a count.
    BatchId
    /// Microseconds since 1970 on the database's clock.
    Time
}

/// One SKU at one location. Locks are taken in this type's order.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct LevelKey {
    pub shop: ShopId,
    pub item: ItemId,
    pub location: LocationId,
}

fn micros(duration: Duration) -> i64 {
    i64::try_from(duration.as_nanos().div_ceil(1_000)).unwrap_or(i64::MAX)
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(micros(duration)))
    }
}

impl Sub<Duration> for Time {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(micros(duration)))
    }
}
