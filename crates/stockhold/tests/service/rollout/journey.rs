//! The whole move, there and back, on two servers that keep selling out.

use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::SeqCst};

use futures::future::join_all;
use rand::random_range;
use stockhold_proto::v1::RolloutMode::{Cutover, Mysql, Shadow};

use super::*;
use crate::staged::Wiretap;

const SKUS: [&str; 2] = ["A", "B"];
const BUYERS: usize = 12;

/// What the clients know. Units count as supplied before they are sent, and as free before they
/// are released, so `taken` can pass `supplied` only by overselling.
#[derive(Default)]
struct Sale {
    supplied: [AtomicI64; 2],
    taken: [AtomicI64; 2],
    claims: AtomicI64,
    sold_out: AtomicI64,
    /// Holds that Redis granted alone: they name no location.
    alone: AtomicI64,
    is_over: AtomicBool,
}

/// Sends a request to one server after the other, until it has a definite answer.
async fn insist<R: Rpc + Clone>(shops: &[Shop; 2], request: R) -> tonic::Result<R::Answer> {
    let insisting = async {
        for shop in shops.iter().cycle().skip(random_range(0..2)) {
            match shop.send(request.clone()).await {
                answer if is_unavailable(&answer) => {}
                answer => return answer,
            }
        }
        unreachable!()
    };
    in_time("a server answers", insisting).await
}

impl Sale {
    fn take(&self, units: [i64; 2]) {
        for (sku, units) in units.into_iter().enumerate() {
            let taken = self.taken[sku].fetch_add(units, SeqCst) + units;
            assert!(taken <= self.supplied[sku].load(SeqCst), "{} was oversold", SKUS[sku]);
        }
    }

    async fn claim(&self, shops: &[Shop; 2], id: &str) {
        let sold =
            insist(shops, claim(id)).await.unwrap_or_else(|error| panic!("{id} was lost: {error}"));
        assert!(sold.allocations.iter().all(|units| units.shortfall == 0), "{sold:?}");
        self.claims.fetch_add(1, SeqCst);
    }

    /// Returns the holds that it keeps until the move is over.
    async fn buy(&self, shops: &[Shop; 2], buyer: usize) -> Vec<String> {
        let mut kept = Vec::new();
        for turn in (0..).take_while(|_| !self.is_over.load(SeqCst)) {
            let (id, units) = (format!("{buyer}-{turn}"), [random_range(1..3), random_range(1..3)]);
            let held = insist(shops, cart(&id, &format!("A:{} B:{}", units[0], units[1]))).await;
            let Ok(held) = held else {
                assert_eq!(held.reason(), "INSUFFICIENT_STOCK");
                self.sold_out.fetch_add(1, SeqCst);
                tokio::time::sleep(Duration::from_millis(20)).await;
                continue;
            };
            self.take(units);
            self.alone.fetch_add(held.allocations[0].location.is_empty().into(), SeqCst);
            match random_range(0..10) {
                0 => kept.push(id),
                1..4 => {
                    self.take(units.map(|units| -units));
                    insist(shops, release(&id)).await.unwrap();
                }
                4 => {
                    insist(shops, extension(&id, HOUR)).await.unwrap();
                    self.claim(shops, &id).await;
                }
                _ => self.claim(shops, &id).await,
            }
        }
        kept
    }

    /// Adds stock whenever it has run out.
    async fn restock(&self, shops: &[Shop; 2]) {
        while !self.is_over.load(SeqCst) {
            let sold_out = self.sold_out.load(SeqCst);
            self.supplied.iter().for_each(|supplied| _ = supplied.fetch_add(20, SeqCst));
            insist(shops, adjustments("A@x=15 A@y=5 B@x=20")).await.unwrap();
            let is_gone =
                async || self.sold_out.load(SeqCst) > sold_out + 24 || self.is_over.load(SeqCst);
            eventually("the stock runs out", is_gone).await;
        }
    }

    /// Lets the sale go on until it has both sold and sold out.
    async fn go_on(&self) {
        let (claims, sold_out) = (self.claims.load(SeqCst), self.sold_out.load(SeqCst));
        let done = async || {
            self.claims.load(SeqCst) > claims + 30 && self.sold_out.load(SeqCst) > sold_out
        };
        eventually("the sale goes on", done).await;
    }
}

#[tokio::test]
async fn nothing_is_oversold_and_no_hold_is_lost_from_shadow_to_mysql() {
    let (redis, first, _) = shop_in(Shadow, "A@x=0 A@y=0 B@x=0").await;
    // This one lets Redis answer alone whenever it may, and hears of each change late.
    let (second, tap) = Wiretap::serve(&first.db, &redis.flags(&["--mirror-timeout", "1ms"])).await;
    let (operator, sale) = (Operator::of(&first), Sale::default());
    until_heard(&second).await;
    operator.until_handed_over().await;
    let shops = [first.shop(1), second.shop(1)];

    let journey = async {
        sale.go_on().await;
        for mode in [Cutover, Shadow, Cutover, Mysql] {
            let alone = sale.alone.load(SeqCst);
            if mode == Cutover {
                operator.until_handed_over().await;
                eventually("Redis answers alone", async || sale.alone.load(SeqCst) > alone).await;
            }
            if mode == Mysql {
                operator.until_no_drift().await;
            }
            let deaf = tap.stop_at(READ_MODES);
            match mode {
                Shadow => assert_eq!(operator.kill_switch().await.unwrap(), [1]),
                _ => operator.enter(mode).await,
            }
            sale.go_on().await;
            deaf.resume();
            sale.go_on().await;
        }
        sale.is_over.store(true, SeqCst);
    };
    let buyers = join_all((0..BUYERS).map(|buyer| sale.buy(&shops, buyer)));
    let (kept, (), ()) = tokio::join!(buyers, sale.restock(&shops), journey);
    for id in kept.concat() {
        sale.claim(&shops, &id).await;
    }

    let request = GetStockRequest { skus: SKUS.map(Into::into).into(), ..Default::default() };
    let levels = shops[0].send(request).await.unwrap().levels;
    assert!(levels.iter().all(|level| level.unsold >= 0 && level.held == 0), "{levels:?}");
    for (index, sku) in SKUS.into_iter().enumerate() {
        let unsold: i64 = levels.iter().filter(|it| it.sku == sku).map(|it| it.unsold).sum();
        assert_eq!(unsold, sale.supplied[index].load(SeqCst) - sale.taken[index].load(SeqCst));
    }
    first.db.audit().await;
}
