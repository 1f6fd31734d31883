//! Routing against Hall's condition, which says exactly when a cart can be met.

use itertools::Itertools;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use stockhold_core::{
    Cart, Item, ItemId, LevelKey, Line, Location, LocationId, Locations, Plan, Refusal, Routing,
    ShopId, route,
};

const SITES: usize = 4;

/// Lines of one SKU, each a quantity and the sites that it accepts.
fn lines() -> impl Strategy<Value = Vec<(i64, Vec<usize>)>> {
    let sites = proptest::sample::subsequence((0..SITES).collect_vec(), 1..=SITES).prop_shuffle();
    prop::collection::vec((1..4_i64, sites), 1..6)
}

fn plan(
    lines: &[(i64, Vec<usize>)],
    stock: [i64; SITES],
    routing: Routing,
    allow_partial: bool,
) -> Result<Plan, Refusal> {
    let site = |n: usize| Location {
        id: LocationId(n as i64),
        name: n.to_string(),
        priority: 0,
        paused: false,
    };
    let locations = Locations::new(1, (0..SITES).map(site).collect());
    let item = Item { id: ItemId(1), locations: (0..SITES as i64).map(LocationId).collect() };
    let line = |(quantity, sites): &(i64, Vec<usize>)| Line {
        sku: "A".into(),
        quantity: *quantity,
        locations: sites.iter().map(usize::to_string).collect(),
    };
    let cart =
        Cart { lines: lines.iter().map(line).collect(), routing, allow_partial, ..Cart::default() };
    route(&cart.resolve(ShopId(1), &locations, |_| Some(&item))?, |key: LevelKey| {
        stock[key.location.0 as usize]
    })
}

/// The most units that can be placed: all, less the worst shortage of any set of lines.
fn most(lines: &[(i64, Vec<usize>)], stock: [i64; SITES]) -> i64 {
    let shortage = |set: Vec<&(i64, Vec<usize>)>| {
        let reachable: i64 =
            set.iter().flat_map(|(_, sites)| sites).unique().map(|&site| stock[site]).sum();
        set.iter().map(|(quantity, _)| quantity).sum::<i64>() - reachable
    };
    lines.iter().map(|(quantity, _)| quantity).sum::<i64>()
        - lines.iter().powerset().map(shortage).max().unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_cart_is_refused_exactly_when_no_placement_exists(lines in lines(), stock in prop::array::uniform4(0..5_i64)) {
        let wanted: i64 = lines.iter().map(|(quantity, _)| quantity).sum();
        for routing in [Routing::InOrder, Routing::PreferSingle] {
            prop_assert_eq!(plan(&lines, stock, routing, false).is_ok(), most(&lines, stock) == wanted);
        }
    }

    #[test]
    fn a_partial_cart_gets_all_that_there_is_and_no_more(lines in lines(), stock in prop::array::uniform4(0..5_i64)) {
        let takes = plan(&lines, stock, Routing::InOrder, true).unwrap_or_default();
        prop_assert_eq!(takes.iter().map(|take| take.quantity).sum::<i64>(), most(&lines, stock));
        for (site, &units) in stock.iter().enumerate() {
            prop_assert!(takes.iter().filter(|take| take.level.location.0 == site as i64).map(|take| take.quantity).sum::<i64>() <= units);
        }
        for (line, (quantity, sites)) in lines.iter().enumerate() {
            let own = takes.iter().filter(|take| take.line == line).collect_vec();
            prop_assert!(own.iter().map(|take| take.quantity).sum::<i64>() <= *quantity);
            prop_assert!(own.iter().all(|take| sites.contains(&(take.level.location.0 as usize))));
        }
    }

    #[test]
    fn a_single_location_cart_comes_from_the_first_that_has_it_all(lines in lines(), stock in prop::array::uniform4(0..12_i64)) {
        let wanted: i64 = lines.iter().map(|(quantity, _)| quantity).sum();
        let fits = |site: &&usize| stock[**site] >= wanted && lines.iter().all(|(_, sites)| sites.contains(site));
        let used = plan(&lines, stock, Routing::Single, false).unwrap_or_default().iter().map(|take| take.level.location.0 as usize).dedup().collect_vec();
        prop_assert_eq!(used, lines[0].1.iter().find(fits).copied().into_iter().collect_vec());
    }
}
