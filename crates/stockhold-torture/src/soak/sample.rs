//! What the soak measures.

use std::path::PathBuf;

use anyhow::{Context, Result};
use stockhold_loadtest::bench::process::cpu_seconds;
use stockhold_loadtest::drive::Outcome;

use crate::lab::{Lab, query};

/// How far a figure may rise and still be flat.
#[derive(Clone, Copy)]
pub struct Slack {
    pub share: f64,
    /// On top of the share, for figures near zero and files that grow by whole extents.
    pub amount: f64,
}

const MEGABYTES: Slack = Slack { share: 0.1, amount: 1.0 };
const ROWS: Slack = Slack { share: 0.1, amount: 100.0 };
/// Times depend on what else the machine is doing.
const MILLISECONDS: Slack = Slack { share: 0.5, amount: 0.0 };

pub struct Figure {
    pub name: String,
    pub value: f64,
    pub slack: Slack,
}

pub struct Sample {
    pub totals: Vec<Figure>,
    pub tables: Vec<Figure>,
}

pub struct Meter<'a> {
    lab: &'a Lab,
    server: u32,
    cpu_seconds: f64,
}

impl<'a> Meter<'a> {
    pub fn new(lab: &'a Lab, server: u32) -> Result<Self> {
        let mut meter = Self { lab, server, cpu_seconds: 0.0 };
        meter.cpu_since()?;
        Ok(meter)
    }

    /// The seconds that the server and MySQL have used since the last call.
    fn cpu_since(&mut self) -> Result<f64> {
        let total = cpu_seconds(self.server)? + cpu_seconds(self.lab.mysql.pid())?;
        Ok(total - std::mem::replace(&mut self.cpu_seconds, total))
    }

    pub async fn sample(&mut self, checkouts: &Outcome) -> Result<Sample> {
        let figure = |name: &str, value, slack| Figure { name: name.to_owned(), value, slack };
        let url = self.lab.url();
        let data: Vec<String> = query(&url, "SELECT @@datadir").await?;
        let data = PathBuf::from(data.concat()).join(Lab::DATABASE);
        let names = "SELECT CAST(table_name AS CHAR) FROM information_schema.tables \
                     WHERE table_schema = DATABASE() ORDER BY 1";
        let (mut tables, mut bytes) = (Vec::new(), 0);
        for table in query::<String>(&url, names).await? {
            let rows: Vec<i64> = query(&url, &format!("SELECT COUNT(*) FROM `{table}`")).await?;
            tables.push(figure(&format!("Rows in `{table}`"), rows[0] as f64, ROWS));
            bytes += data.join(format!("{table}.ibd")).metadata()?.len();
        }

        let status = procfs::process::Process::new(self.server.cast_signed())?.status()?;
        let resident = status.vmrss.context("the server has ended")? * 1024;
        let [p50, p99, _] = checkouts.latency_ms.percentiles();
        let cpu = self.cpu_since()? * 1e3 / checkouts.successes as f64;
        let totals = vec![
            figure("Server memory, MB", resident as f64 / 1e6, MEGABYTES),
            figure("Table files, MB", bytes as f64 / 1e6, MEGABYTES),
            figure("Rows", tables.iter().map(|table| table.value).sum(), ROWS),
            figure("Checkout p50, ms", p50, MILLISECONDS),
            figure("Checkout p99, ms", p99, MILLISECONDS),
            figure("CPU per checkout, ms", cpu, MILLISECONDS),
        ];
        Ok(Sample { totals, tables })
    }
}
