//! Sets servers up, and times them in turn.

use std::time::Duration;

use super::{
    lab::Lab,
    meter::{self, Run},
    options::{Design, Name, Row},
    report::Series,
    server::Server,
};
use crate::{
    drive::Plan,
    workload::{PLENTY, Workload},
};

pub const CLIENTS: usize = 256;
const WARM_UP: Duration = Duration::from_secs(1);

impl Lab {
    /// A timed run of checkouts by the usual number of clients.
    pub fn plan(&self, workload: Workload) -> Plan {
        Plan::new(workload, CLIENTS, self.args.duration)
    }

    /// The workload at the size that `--shrink` leaves it.
    pub fn sized(&self, workload: Workload) -> Workload {
        match workload.shops {
            1 => Workload { skus: self.args.shrunk(workload.skus), ..workload },
            shops => Workload { shops: self.args.shrunk(shops as u64) as i64, ..workload },
        }
    }

    /// A new server that has plenty of the workload's stock and is at rest.
    pub async fn stocked(&self, design: Design, workload: Workload) -> anyhow::Result<Server<'_>> {
        let server = Server::start(self, design, workload).await?;
        workload.stock(&server.remote, PLENTY).await?;
        if design.baseline().is_none() || workload.levels() > 1 {
            server.rest().await?;
        }
        Ok(server)
    }
}

pub struct Entry<'a> {
    pub server: &'a Server<'a>,
    pub plan: Plan,
    /// Tells apart a row's entries of one design.
    pub case: &'static str,
}

/// Warms each entry up, then times them all in each round. The order rotates, so that none always
/// follows the same one.
pub async fn race(lab: &Lab, row: Row, entries: &[Entry<'_>]) -> anyhow::Result<Vec<Series>> {
    let mut all = Vec::new();
    for Entry { server, plan, case } in entries {
        Plan { duration: WARM_UP.min(plan.duration), ..*plan }.run(&server.remote).await?;
        meter::settle(server, meter::QUIET_AFTER_RUN).await?;
        all.push(Series::new(row, server.design, case));
    }
    for round in 0..usize::from(lab.args.rounds) {
        for turn in 0..entries.len() {
            let index = (round + turn) % entries.len();
            let Entry { server, plan, .. } = &entries[index];
            all[index].add(meter::measure(server, plan.run(&server.remote)).await?);
        }
    }
    Ok(all)
}

impl Series {
    /// Prints the run at once.
    pub fn add(&mut self, run: Run) {
        eprintln!(
            "{:<12} {:<11} {:<20} {} | µs each: MySQL {:.0}, server {:.0}, driver {:.0}, connection {:.0} | \
             rows each: {:.1} read, {:.1} written | {} connections, {:.0} MB, at rest after {:.1} s",
            Name(self.row),
            Name(self.design),
            self.case,
            run.outcome,
            run.mysql_cpu_us,
            run.server_cpu_us,
            run.driver_cpu_us,
            run.connection_us,
            run.rows_read / run.outcome.successes as f64,
            run.rows_written / run.outcome.successes as f64,
            run.connections,
            run.peak_server_mb,
            run.settle_seconds,
        );
        self.runs.push(run);
    }
}
