//! What is in stock and what buyers put in their carts.

use anyhow::Context;
use rand::{Rng, distr::Alphanumeric};
use rand_distr::weighted::WeightedAliasIndex;
use stockhold_proto::v1::{
    Line, ReserveRequest, SetStockRequest, StockCount, stock_service_client::StockServiceClient,
};

use crate::drive::Remote;

/// More units than any run can sell.
pub const PLENTY: i64 = 1_000_000_000;
/// The contract's limit on the entries of one SetStock.
const ENTRIES_PER_CALL: usize = 1_000;
/// The length of a reservation id, which is as random as a checkout token.
const TOKEN_BYTES: usize = 24;
/// A prime that scatters the best sellers over the catalogue, so that they share no index page.
const SCATTER: u64 = 7_919;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Workload {
    pub first_shop: i64,
    /// Carts are spread evenly over the shops.
    pub shops: i64,
    pub sku_prefix: &'static str,
    /// Shorter SKUs are padded to this.
    pub sku_bytes: usize,
    /// SKUs in each shop. The n-th most popular sells 1/n as often as the first.
    pub skus: u64,
    /// With several, the first has none of every other SKU.
    pub locations: u64,
    /// The fewest and the most lines of a cart. Each has a different SKU.
    pub lines: (usize, usize),
    /// Units on each line.
    pub quantity: i32,
}

impl Workload {
    pub const HOT: Self = Self {
        first_shop: 1,
        shops: 1,
        sku_prefix: "HOT",
        skus: 1,
        locations: 1,
        lines: (1, 1),
        quantity: 1,
        sku_bytes: 0,
    };
    pub const MIXED: Self = Self { sku_prefix: "SKU", skus: 10_000, lines: (1, 5), ..Self::HOT };
    pub const SHOPS: Self = Self { shops: 1_000, skus: 10, ..Self::MIXED };
    pub const LOCATIONS: Self = Self { locations: 5, ..Self::MIXED };
    pub const LARGE_CARTS: Self = Self { lines: (1, 100), ..Self::MIXED };
    pub const BULK: Self = Self { quantity: 100, ..Self::MIXED };

    pub fn levels(&self) -> u64 {
        self.shops as u64 * self.skus * self.locations
    }

    pub fn sku(&self, index: u64) -> String {
        let mut sku = String::new();
        self.write_sku(index, &mut sku);
        sku
    }

    fn write_sku(&self, index: u64, sku: &mut String) {
        sku.clear();
        // Not `write!`, which would be most of what a large cart costs the driver.
        let mut digits = itoa::Buffer::new();
        let digits = digits.format(index);
        sku.extend([self.sku_prefix, "-", &"0000000"[digits.len().min(7)..], digits]);
        sku.extend(std::iter::repeat_n('x', self.sku_bytes.saturating_sub(sku.len())));
    }

    pub fn location(index: u64) -> String {
        format!("warehouse-{}", index + 1)
    }

    /// Creates every level with `units` units. The server refuses to change a level that exists.
    pub async fn stock(&self, remote: &Remote, units: i64) -> anyhow::Result<()> {
        let mut client = StockServiceClient::new(remote.transport().await?);
        let counts: Vec<_> = (0..self.skus)
            .flat_map(|sku| (0..self.locations).map(move |location| (sku, location)))
            .map(|(sku, location)| {
                let sold_out = self.locations > 1 && location == 0 && sku % 2 == 0;
                StockCount {
                    sku: self.sku(sku),
                    location: Self::location(location),
                    unsold: Some(if sold_out { 0 } else { units }),
                    ..Default::default()
                }
            })
            .collect();
        for shop_id in self.first_shop..self.first_shop + self.shops {
            for counts in counts.chunks(ENTRIES_PER_CALL) {
                let request = SetStockRequest {
                    shop_id,
                    counts: counts.to_vec(),
                    create_locations: true,
                    ..Default::default()
                };
                client
                    .set_stock(request)
                    .await
                    .with_context(|| format!("cannot stock shop {shop_id}"))?;
            }
        }
        Ok(())
    }

    pub fn carts(&self) -> Carts {
        let popularity =
            WeightedAliasIndex::new((1..=self.skus).map(|rank| 1.0 / rank as f64).collect())
                .expect("a workload has a SKU");
        Carts { workload: *self, popularity, picked: Vec::new(), cart: ReserveRequest::default() }
    }
}

/// Makes a workload's carts, each in the memory of the last.
pub struct Carts {
    workload: Workload,
    popularity: WeightedAliasIndex<f64>,
    picked: Vec<u64>,
    cart: ReserveRequest,
}

impl Carts {
    pub fn draw(&mut self, rng: &mut impl Rng) -> &mut ReserveRequest {
        let Self { workload, popularity, picked, cart } = self;
        cart.shop_id = workload.first_shop + rng.random_range(0..workload.shops);
        cart.reservation_id.clear();
        cart.reservation_id.extend((0..TOKEN_BYTES).map(|_| char::from(rng.sample(Alphanumeric))));

        let [fewest, most] = <[_; 2]>::from(workload.lines).map(|n| n.min(workload.skus as usize));
        let lines = rng.random_range(fewest..=most);
        picked.clear();
        while picked.len() < lines {
            let rank = rng.sample(&*popularity) as u64;
            if !picked.contains(&rank) {
                picked.push(rank);
            }
        }
        cart.lines
            .resize_with(lines, || Line { quantity: workload.quantity, ..Default::default() });
        for (line, rank) in cart.lines.iter_mut().zip(picked) {
            workload.write_sku(*rank * SCATTER % workload.skus, &mut line.sku);
        }
        cart
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use rand::{SeedableRng, rngs::SmallRng};

    use super::*;

    #[test]
    fn the_best_seller_is_in_ten_times_as_many_carts_as_the_tenth() {
        let workload = Workload { lines: (1, 1), ..Workload::MIXED };
        let (mut carts, mut rng) = (workload.carts(), SmallRng::seed_from_u64(1));
        let sold = (0..100_000).map(|_| carts.draw(&mut rng).lines[0].sku.clone()).counts();
        let ranked = sold.into_values().sorted().rev().collect_vec();
        assert!(
            (9.0..11.0).contains(&(ranked[0] as f64 / ranked[9] as f64)),
            "{:?}",
            &ranked[..10]
        );
    }
}
