//! What every test starts from: a fresh database, real servers, and clients for them.
//!
//! ```ignore
//! let server = Server::start(&["--pool-size", "1"]).await;
//! let shop = server.shop(1);
//! shop.set("A@x=1 A@y=1").await;
//! assert_eq!(placed(&shop.reserve("r1", "A:2").await.unwrap()), "A@x:1 A@y:1");
//! assert_eq!(shop.reserve("r2", "A:1").await.reason(), "INSUFFICIENT_STOCK");
//! server.db.audit().await;
//! ```

mod database;
mod feed;
mod notation;
mod outcome;
mod pages;
mod server;
mod shop;

pub use std::time::Duration;

pub use database::{Database, stockhold};
pub use feed::Feed;
pub use notation::*;
pub use outcome::Outcome;
pub use pages::{Paged, history_of};
pub use server::Server;
pub use shop::{Rpc, Shop};
pub use stockhold_proto::v1::*;

pub const HOUR: Duration = Duration::from_secs(3600);

/// How long anything may take before a test calls it hung. Generous, for crowded machines.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Waits for `future`, and fails the test if it hangs.
pub async fn in_time<T>(what: &str, future: impl Future<Output = T>) -> T {
    let result = tokio::time::timeout(PATIENCE, future).await;
    result.unwrap_or_else(|_| panic!("gave up waiting until {what}"))
}

/// Polls until `holds` is true, and fails the test if it never is.
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    in_time(what, async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    })
    .await;
}

/// How many of `results` ended for `reason`.
pub fn ended<T>(results: &[tonic::Result<T>], reason: &str) -> usize {
    results.iter().filter(|result| result.reason() == reason).count()
}
