//! The rows of the benchmark, each with its targets.

mod comparisons;
mod files;
mod history;
mod overload;
mod pressure;
mod rollout;
mod scale;
mod sizes;
mod untuned;

use super::{
    lab::Lab,
    options::{Design, Row},
    report::Report,
};
use crate::workload::Workload;

pub async fn run(lab: &Lab, report: &mut Report) -> anyhow::Result<()> {
    comparisons::run(lab, report).await?;
    if !lab.args.runs_design(Design::Stockhold) {
        return Ok(());
    }
    let runs = |row| lab.args.runs_row(row);
    if runs(Row::SoldOut) {
        pressure::sold_out(lab, report).await?;
    }
    if runs(Row::Crowd) {
        pressure::crowd(lab, report).await?;
    }
    if runs(Row::Overload) {
        overload::run(lab, report).await?;
    }
    if runs(Row::Servers) {
        scale::servers(lab, report).await?;
    }
    if runs(Row::Vitess) {
        scale::vitess(lab, report).await?;
    }
    if runs(Row::Rollout) {
        rollout::run(lab, report).await?;
    }
    if runs(Row::Untuned) {
        untuned::carts(lab, report).await?;
    }
    if runs(Row::Expiry) {
        untuned::expiry(lab, report).await?;
    }

    // The remaining rows share one database, which each leaves larger for the next.
    let needs_levels = [Row::Import, Row::Large, Row::Sizes, Row::Sync].into_iter().any(runs);
    if !needs_levels && !runs(Row::Snapshot) {
        return Ok(());
    }
    let server = lab.stocked(Design::Stockhold, Workload::HOT).await?;
    let mut checkouts = 0;
    if runs(Row::Snapshot) {
        checkouts = history::snapshot(&server, report).await?;
    }
    if runs(Row::Large) {
        history::grow(&server, checkouts).await?;
    }
    if !needs_levels {
        return Ok(());
    }
    let import_seconds = files::import(&server, report).await?;
    if runs(Row::Large) {
        history::large(&server, report).await?;
    }
    if runs(Row::Sync) {
        files::sync(&server, report).await?;
    }
    if runs(Row::Sizes) {
        sizes::run(&server, import_seconds, report).await?;
    }
    Ok(())
}
