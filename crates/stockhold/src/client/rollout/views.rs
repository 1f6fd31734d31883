//! The tables of `stockhold rollout`.

use std::{io, time::Duration};

use stockhold_proto::v1::*;

use crate::client::{
    output::{
        Column::{self, Number, Text},
        Output, note, printable,
    },
    time,
    views::{row, view, word},
};

view!(RolloutStatus, STATUS, |shop| vec![status_row(shop)]);
view!(ModeChange, [Number("SHOP"), Text("WAS"), Text("IS"), Text("PROBLEM")], |it: &ModeChange| {
    vec![row![it.shop_id, mode(it.previous_mode()), mode(it.mode()), it.problem]]
});
view!(Reconciliation, [Number("SHOP"), Text("DRIFT LEFT")], |it: &Reconciliation| {
    vec![row![it.shop_id, drift(it.drift.as_ref(), &it.problem)]]
});
view!(
    ThrowKillSwitchResponse,
    [Number("SHOPS SENT BACK TO SHADOW")],
    |it: &ThrowKillSwitchResponse| { vec![row![it.shop_ids.len()]] }
);

const STATUS: [Column; 8] = [
    Number("SHOP"),
    Text("MODE"),
    Number("COMPARED"),
    Number("AGREED"),
    Number("FAILURES"),
    Text("DRIFT"),
    Number("REDIS MEAN/P99 MS"),
    Number("MYSQL MEAN/P99 MS"),
];
const MISMATCH: [Column; 6] = [
    Number("SHOP"),
    Text("MISMATCH"),
    Number("COUNT"),
    Text("TIME"),
    Text("RESERVATION"),
    Text("DETAIL"),
];
const SKU_DRIFT: [Column; 5] = [
    Number("SHOP"),
    Text("SKU"),
    Number("COUNTER"),
    Number("MYSQL FREE"),
    Number("TAKEN BY OTHERS"),
];
const HOLD_DRIFT: [Column; 2] = [Number("SHOP"), Text("HOLD THAT DIFFERS")];

fn mode(mode: RolloutMode) -> String {
    word(mode.as_str_name())
}

fn drift(drift: Option<&Drift>, problem: &str) -> String {
    match drift {
        Some(Drift { skus: 0, holds: 0, .. }) => "none".to_owned(),
        Some(Drift { skus, holds, .. }) => format!("{skus} SKUs, {holds} holds"),
        None if problem.is_empty() => "-".to_owned(),
        None => "unknown".to_owned(),
    }
}

fn latency(latency: Option<StoreLatency>) -> String {
    let millis = |time: Option<prost_types::Duration>| {
        Duration::try_from(time.unwrap_or_default()).unwrap_or_default().as_secs_f64() * 1e3
    };
    let shown = |it: StoreLatency| format!("{:.1} / {:.1}", millis(it.mean), millis(it.p99));
    latency.filter(|it| it.calls > 0).map_or("-".to_owned(), shown)
}

fn status_row(shop: &RolloutStatus) -> Vec<String> {
    let count = |failures: bool| -> i64 {
        let is_failure =
            |kind| matches!(kind, MismatchKind::RedisFailed | MismatchKind::MysqlFailed);
        shop.mismatches
            .iter()
            .filter(|it| is_failure(it.kind()) == failures)
            .map(|it| it.count)
            .sum()
    };
    let compared = shop.agreed + count(false);
    // Rounded down, so that only full agreement reads as 100%.
    let agreed = (shop.agreed * 10_000).checked_div(compared);
    let agreed =
        agreed.map_or("-".to_owned(), |share| format!("{}.{:02}%", share / 100, share % 100));
    let is_handing_over = shop.mode() == RolloutMode::Shadow && !shop.redis_answers_alone;
    row![
        shop.shop_id,
        mode(shop.mode()) + if is_handing_over { " (hand-over)" } else { "" },
        compared,
        agreed,
        count(true),
        drift(shop.drift.as_ref(), &shop.problem),
        latency(shop.redis_latency),
        latency(shop.mysql_latency),
    ]
}

/// A further table. JSON has these rows inside each shop's object.
fn print_more(output: &mut Output, columns: &[Column], rows: Vec<Vec<String>>) -> io::Result<()> {
    if output.json || rows.is_empty() {
        return Ok(());
    }
    output.end_table()?;
    output.table(columns, rows)
}

pub fn print_mismatches(output: &mut Output, shops: &[RolloutStatus]) -> io::Result<()> {
    let mut rows = Vec::new();
    for shop in shops {
        for total in &shop.mismatches {
            let kind =
                total.kind().as_str_name().trim_start_matches("MISMATCH_KIND_").to_lowercase();
            let mut heading = row![shop.shop_id, kind, total.count];
            for example in &total.examples {
                let mut row = std::mem::replace(&mut heading, row!["", "", ""]);
                row.extend(row![time::show(example.time), example.reservation_id, example.detail]);
                rows.push(row);
            }
        }
    }
    print_more(output, &MISMATCH, rows)
}

pub fn print_drift<'a>(
    output: &mut Output,
    shops: impl Iterator<Item = (i64, &'a Option<Drift>, &'a str)>,
) -> io::Result<()> {
    let (mut skus, mut holds) = (Vec::new(), Vec::new());
    for (shop, drift, problem) in shops {
        if !problem.is_empty() {
            note(format_args!("shop {shop}: {}", printable(problem)));
        }
        let Some(drift) = drift else { continue };
        skus.extend(drift.sku_examples.iter().map(|it| {
            let counter = it.counter.map_or("none".to_owned(), |units| units.to_string());
            row![shop, it.sku, counter, it.mysql_free, it.taken_by_others]
        }));
        holds.extend(drift.reservation_ids.iter().map(|id| row![shop, id]));
    }
    print_more(output, &SKU_DRIFT, skus)?;
    print_more(output, &HOLD_DRIFT, holds)
}
