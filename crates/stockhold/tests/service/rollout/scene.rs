//! A shop in shadow mode whose MySQL can be taken away.

use super::*;
use crate::staged::Wiretap;

/// Part of every statement.
pub const EVERYTHING: &str = "conn_tag";

/// Shop 1 in shadow mode, on a server that the test can cut off from MySQL, and on a sound one.
pub struct Scene {
    pub redis: Redis,
    pub sound: Server,
    pub tapped: Server,
    pub tap: Wiretap,
    pub operator: Operator,
}

impl Scene {
    pub async fn new(stock: &str) -> Self {
        Self::with(stock, &[]).await
    }

    /// `flags` are for the tapped server.
    pub async fn with(stock: &str, flags: &[&str]) -> Self {
        let (redis, sound, _) = shop_in(RolloutMode::Shadow, stock).await;
        let flags = redis.flags(&[&["--no-background"], flags].concat());
        let (tapped, tap) = Wiretap::serve(&sound.db, &flags).await;
        until_heard(&tapped).await;
        let operator = Operator::of(&sound);
        operator.until_handed_over().await;
        Self { redis, sound, tapped, tap, operator }
    }

    /// Leaves no server that reaches MySQL, and returns a client of the one that is left.
    pub async fn lose_mysql(&mut self) -> Shop {
        self.sound.kill().await;
        self.tap.stop_at(EVERYTHING);
        self.tapped.shop(1)
    }

    /// Leaves only a new, sound server, so that MySQL can learn of the outage only from Redis.
    pub async fn regain_mysql(&mut self) -> Shop {
        self.tapped.kill().await;
        self.sound.restart().await;
        self.operator = Operator::of(&self.sound);
        self.sound.shop(1)
    }
}

/// A cart that is held just long enough for a few calls during an outage.
pub fn brief(id: &str, text: &str) -> ReserveRequest {
    ReserveRequest { ttl: ttl(Duration::from_secs(5)), ..cart(id, text) }
}

pub async fn until_expired(shop: &Shop, id: &str) {
    eventually("the hold runs out", async || shop.state(id).await == ReservationState::Expired)
        .await;
}
