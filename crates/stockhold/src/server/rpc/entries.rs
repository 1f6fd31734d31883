//! The three requests that change levels, each read into one [`StockWrite`].

use std::collections::HashSet;
use std::fmt::Display;

use stockhold_core::{Change, Entry, Guard, PolicyChange, StockWrite, limits};
use stockhold_proto::v1::{self, stock_count};

use crate::server::wire::Faults;

const SIGNED: std::ops::RangeInclusive<i64> = -limits::UNITS..=limits::UNITS;

/// Reads a list of entries, which must name different levels.
fn entries<T>(
    faults: &mut Faults,
    list: &str,
    entries: Vec<T>,
    read: impl Fn(&mut Faults, &dyn Display, T) -> (String, String, Change),
) -> Vec<Entry> {
    let entries = faults.list(list, entries, 1..=limits::ENTRIES, |faults, field, entry| {
        let (sku, location, change) = read(faults, field, entry);
        let sku = faults.name(format_args!("{field}.sku"), sku);
        Entry { sku, location: faults.name(format_args!("{field}.location"), location), change }
    });
    let mut seen = HashSet::new();
    for (index, entry) in entries.iter().enumerate() {
        faults.require(
            seen.insert((&entry.sku, &entry.location)),
            format_args!("{list}[{index}]"),
            "names the same level as an earlier entry",
        );
    }
    entries
}

fn labelled(faults: &mut Faults, request_id: String, reason: String) -> StockWrite {
    StockWrite {
        request_id: faults.text("request_id", request_id, 0..=limits::ID_BYTES),
        reason: faults.text("reason", reason, 0..=limits::NAME_BYTES),
        ..StockWrite::default()
    }
}

pub fn counts(faults: &mut Faults, request: v1::SetStockRequest) -> StockWrite {
    let shop = faults.shop(request.shop_id);
    let overwrites = request.counts.iter().any(|count| count.overwrite);
    let entries = entries(faults, "counts", request.counts, |faults, field, count| {
        faults.require(count.unsold.is_some(), format_args!("{field}.unsold"), "is required");
        faults.require(
            !count.overwrite || count.guard.is_none(),
            format_args!("{field}.overwrite"),
            "cannot go with a guard",
        );
        let unsold =
            faults.number(format_args!("{field}.unsold"), count.unsold.unwrap_or_default(), SIGNED);
        let guard = match count.guard {
            Some(stock_count::Guard::ExpectedUnsold(expected)) => Guard::Expected(expected),
            Some(stock_count::Guard::CountTime(time)) => {
                Guard::AsOf(faults.time(format_args!("{field}.count_time"), time))
            }
            None if count.overwrite => Guard::Overwrite,
            None => Guard::None,
        };
        (count.sku, count.location, Change::Count { unsold, guard })
    });
    faults.require(
        !overwrites || !request.request_id.is_empty(),
        "request_id",
        "is required with overwrite",
    );
    StockWrite {
        shop,
        entries,
        create_locations: request.create_locations,
        ..labelled(faults, request.request_id, request.reason)
    }
}

pub fn adjustments(faults: &mut Faults, request: v1::AdjustStockRequest) -> StockWrite {
    let shop = faults.shop(request.shop_id);
    let entries =
        entries(faults, "adjustments", request.adjustments, |faults, field, adjustment| {
            let delta = faults.number(format_args!("{field}.delta"), adjustment.delta, SIGNED);
            (adjustment.sku, adjustment.location, Change::Adjust { delta })
        });
    faults.require(!request.request_id.is_empty(), "request_id", "is required");
    let effective_at = request.effective_time.map(|time| faults.time("effective_time", time));
    StockWrite {
        shop,
        entries,
        allow_deficit: request.allow_deficit,
        effective_at,
        ..labelled(faults, request.request_id, request.reason)
    }
}

pub fn policies(faults: &mut Faults, request: v1::SetPolicyRequest) -> StockWrite {
    let shop = faults.shop(request.shop_id);
    let entries = entries(faults, "changes", request.changes, |faults, field, change| {
        faults.require(change.policy.is_some(), format_args!("{field}.policy"), "is required");
        let v1::Policy { safety_stock, backorder_limit, untracked } =
            change.policy.unwrap_or_default();
        let mut units = |name, units: Option<i64>| {
            units.map(|units| {
                faults.number(format_args!("{field}.policy.{name}"), units, 0..=limits::UNITS)
            })
        };
        let (safety_stock, backorder_limit) =
            (units("safety_stock", safety_stock), units("backorder_limit", backorder_limit));
        (
            change.sku,
            change.location,
            Change::Policy(PolicyChange { safety_stock, backorder_limit, untracked }),
        )
    });
    StockWrite { shop, entries, ..StockWrite::default() }
}
