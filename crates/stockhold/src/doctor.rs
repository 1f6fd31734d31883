//! `stockhold doctor`.

use std::io::Write;
use std::process::ExitCode;

use clap::{Args, value_parser};
use stockhold_store::{Finding, Settings, Store, Verdict};

use crate::database::DatabaseArgs;

#[derive(Args)]
pub struct DoctorArgs {
    #[command(flatten)]
    database: DatabaseArgs,
    /// The connections that all Stockhold processes may open together: the sum of their --max-connections.
    #[arg(long, env = "STOCKHOLD_DOCTOR_CONNECTIONS", default_value_t = 32, value_parser = value_parser!(i64).range(0..=1_000_000))]
    connections: i64,
}

pub async fn run(args: DoctorArgs) -> anyhow::Result<ExitCode> {
    let store = Store::open(&args.database.database_url, Settings::DEFAULT)?;
    let findings = store.doctor(args.connections).await?;
    store.close().await;

    let (mut warnings, mut failures) = (0, 0);
    let mut out = std::io::stdout().lock();
    for Finding { subject, found, verdict } in findings {
        let (word, advice) = match verdict {
            Verdict::Good => ("ok", None),
            Verdict::Warning(advice) => {
                warnings += 1;
                ("WARN", Some(advice))
            }
            Verdict::Failure(advice) => {
                failures += 1;
                ("FAIL", Some(advice))
            }
        };
        writeln!(out, "{word:<5} {subject:<18} {}", found.replace(char::is_control, " "))?;
        if let Some(advice) = advice {
            writeln!(out, "{:<24} -> {advice}", "")?;
        }
    }
    writeln!(out, "{failures} failures, {warnings} warnings")?;
    Ok(if failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
