//! Two servers, 5,000 units over two locations, and 20,000 carts that compete for them.
//!
//! Buyers end holds more slowly than they ask for them, so the stock soon runs out, and from then
//! on every unit that is freed is fought over.

mod buyer;
mod history;

use std::cell::RefCell;

use futures::future::join_all;

use self::{
    buyer::Buyer,
    history::{History, Units},
};
use crate::support::*;

const STOCK: Units = [3000, 2000];
const CARTS: usize = 20_000;
const BUYERS: u64 = 96;

/// For some stretches nothing is freed. Calls in flight then leave no doubt about what is there,
/// and a single lost unit makes every refusal provably wrong.
fn is_still(cart: usize) -> bool {
    cart % 10_000 >= 6000
}

async fn compete(flags: &[&str]) {
    let db = Database::migrated().await;
    let servers = [db.serve(flags).await, db.serve(flags).await];
    let shops = servers.each_ref().map(|server| server.shop(1));
    shops[0].set(&format!("A@x={} A@y={}", STOCK[0], STOCK[1])).await;

    let carts = RefCell::new(0..CARTS);
    let next_cart = || carts.borrow_mut().next();
    let mut buyers: Vec<_> = (0..BUYERS).map(|seed| Buyer::new(seed, &shops)).collect();
    join_all(buyers.iter_mut().map(async |buyer| {
        while let Some(cart) = next_cart() {
            buyer.try_cart(format!("r{cart}"), is_still(cart)).await;
        }
    }))
    .await;
    db.audit().await;
    join_all(buyers.iter_mut().map(Buyer::finish)).await;

    let mut history = History::default();
    for buyer in buyers {
        history.takings.extend(buyer.history.takings);
        history.refusals.extend(buyer.history.refusals);
    }
    judge(&history);

    // What was not sold can still be bought, to the last unit.
    for (n, level) in ["A@x", "A@y"].into_iter().enumerate() {
        let sales = history.takings.iter().filter(|taking| taking.freed.is_none());
        let left = STOCK[n] - sales.map(|sale| sale.units[n]).sum::<i64>();
        eventually("all holds have ended", async || shops[n].level(level).await.held == 0).await;
        assert_eq!(shops[n].stock(level).await, (left, 0, left));
        shops[n].sell(level, &format!("{level}:{left}")).await;
    }
    assert_eq!(shops[0].reserve("one more", "A:1").await.shortages(), [(0, 0)]);
    db.audit().await;
}

fn judge(history: &History) {
    // Not more, and not less either: the history is sharp enough to show one unit too many.
    assert_eq!(history.peak(), STOCK, "the most units that were taken at once");

    let wrong = history.wrong_refusals(STOCK);
    assert!(wrong.is_empty(), "{} wrong refusals, such as {:?}", wrong.len(), wrong[0]);

    // The same history must convict a server that had one more unit and never offered it.
    for richer in [[STOCK[0] + 1, STOCK[1]], [STOCK[0], STOCK[1] + 1]] {
        let caught = history.wrong_refusals(richer).len();
        eprintln!("{caught} of {} refusals would show a lost unit", history.refusals.len());
        assert!(caught > 0, "the check would miss a lost unit");
    }
}

#[tokio::test]
async fn competing_carts_are_neither_oversold_nor_wrongly_refused() {
    compete(&[]).await;
}

#[tokio::test]
async fn competing_carts_are_neither_oversold_nor_wrongly_refused_with_pools_of_one_unit() {
    compete(&["--pool-size", "1"]).await;
}

#[tokio::test]
async fn competing_carts_are_neither_oversold_nor_wrongly_refused_with_no_replenisher() {
    compete(&["--no-background"]).await;
}
