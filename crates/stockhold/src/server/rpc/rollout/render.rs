//! A shop's move from Redis, as the contract has it.

use stockhold_core::Time;
use stockhold_proto::v1;
use stockhold_shadow::{Drift, Latency, Mismatch, Report, SkuDrift};
use stockhold_store::{Example, Mode, ShopMode};

use crate::server::wire::render::time;

pub fn mode(mode: Mode) -> i32 {
    i32::from(match mode {
        Mode::Mysql => v1::RolloutMode::Mysql,
        Mode::Shadow => v1::RolloutMode::Shadow,
        Mode::Cutover => v1::RolloutMode::Cutover,
    })
}

pub fn drift(drift: Drift) -> v1::Drift {
    let sku = |SkuDrift { sku, counter, free, taken_by_others }| v1::SkuDrift {
        sku,
        counter,
        mysql_free: free,
        taken_by_others,
    };
    v1::Drift {
        skus: drift.skus as i64,
        holds: drift.holds as i64,
        sku_examples: drift.sku_examples.into_iter().map(sku).collect(),
        reservation_ids: drift.hold_examples,
    }
}

fn latency(Latency { calls, mean, p50, p99 }: Latency) -> Option<v1::StoreLatency> {
    let [mean, p50, p99] = [mean, p50, p99].map(|time| time.try_into().ok());
    Some(v1::StoreLatency { calls, mean, p50, p99 })
}

fn mismatch((kind, count, examples): (Mismatch, i64, Vec<Example>)) -> v1::MismatchTotal {
    let kind = match kind {
        Mismatch::RedisRefused => v1::MismatchKind::RedisRefused,
        Mismatch::MysqlRefused => v1::MismatchKind::MysqlRefused,
        Mismatch::Location => v1::MismatchKind::Location,
        Mismatch::Unbacked => v1::MismatchKind::Unbacked,
        Mismatch::RedisFailed => v1::MismatchKind::RedisFailed,
        Mismatch::MysqlFailed => v1::MismatchKind::MysqlFailed,
    };
    let example = |Example { seen_at, reservation_id, detail, .. }| v1::MismatchExample {
        time: time(seen_at),
        reservation_id,
        detail,
    };
    v1::MismatchTotal {
        kind: kind.into(),
        count,
        examples: examples.into_iter().map(example).collect(),
    }
}

pub fn status(
    shop: ShopMode,
    report: Report,
    found: Option<Drift>,
    problem: String,
) -> v1::RolloutStatus {
    v1::RolloutStatus {
        shop_id: shop.shop.0,
        mode: mode(shop.mode),
        mode_time: time(shop.epoch).filter(|_| shop.epoch != Time::default()),
        redis_answers_alone: report.redis_answers_alone,
        agreed: report.agreed,
        mismatches: report.mismatches.into_iter().map(mismatch).collect(),
        redis_latency: latency(report.redis),
        mysql_latency: latency(report.mysql),
        drift: found.map(drift),
        problem,
    }
}
