//! `stockhold audit`.

use std::io::Write;
use std::process::ExitCode;

use stockhold_store::{AuditMode, Settings, Store};

pub async fn run(database_url: &str, repair: bool) -> anyhow::Result<ExitCode> {
    let store = Store::open(database_url, Settings::DEFAULT)?;
    store.check().await?;
    let audit = store.audit(if repair { AuditMode::Repair } else { AuditMode::Check }).await?;
    store.close().await;

    let mut out = std::io::stdout().lock();
    for discrepancy in &audit.discrepancies {
        writeln!(out, "{discrepancy}")?;
    }
    let unlisted = audit.faulty_levels - audit.discrepancies.len() as u64;
    if unlisted > 0 {
        writeln!(out, "and {unlisted} more")?;
    }
    writeln!(
        out,
        "{} levels, {} units in pools, {} held: {} discrepancies",
        audit.levels, audit.pool_units, audit.held_units, audit.faulty_levels
    )?;
    if repair {
        writeln!(out, "{} levels repaired", audit.repaired_levels)?;
    }
    let is_sound = audit.faulty_levels == audit.repaired_levels;
    Ok(if is_sound { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
