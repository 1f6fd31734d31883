//! What a sale's shop sells.

use rand::Rng;
use rand::seq::IndexedRandom;

pub const SKUS: [&str; 6] = ["hot", "boots", "cap", "mug", PREORDER, PLENTIFUL];
/// The only SKU whose policy changes. An unanswered SetPolicy may land at any later time, which
/// leaves its level in doubt for the rest of the sale.
pub const PREORDER: &str = "preorder";
/// Never sells out, so any refusal of it is false.
pub const PLENTIFUL: &str = "socks";
pub const LOCATIONS: [&str; 3] = ["east", "west", POP_UP];
/// The only location that is paused, for the same reason.
pub const POP_UP: &str = "pop-up";

pub fn sku(rng: &mut impl Rng) -> String {
    let popularity = |sku: &&str| if *sku == SKUS[0] { 3 } else { 1 };
    SKUS.choose_weighted(rng, popularity).expect("the weights are positive").to_string()
}

pub fn location(rng: &mut impl Rng) -> String {
    LOCATIONS[rng.random_range(0..LOCATIONS.len())].to_owned()
}
