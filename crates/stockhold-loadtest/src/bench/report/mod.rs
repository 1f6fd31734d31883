//! The results, and the three files that show them.

mod chart;
mod markdown;
mod series;
mod target;

use std::{fs, path::PathBuf};

use anyhow::Context;
use procfs::{CpuInfo, Current, Meminfo};
use serde::Serialize;
use sqlx::Row as _;

pub use self::{
    series::{Series, median},
    target::Target,
};
use super::lab::Lab;

#[derive(Serialize)]
pub struct Report {
    #[serde(skip)]
    out: PathBuf,
    command: String,
    machine: String,
    database: String,
    shrink: u32,
    targets: Vec<Target>,
    series: Vec<Series>,
    pub timings: Vec<Timing>,
}

/// The median time of one operation at each size that applies to it, in milliseconds.
#[derive(Debug, Default, Serialize)]
pub struct Timing {
    pub operation: String,
    pub at_100_levels: Option<f64>,
    /// The last two are also at 1,000,000 levels, and grow from this one.
    pub at_million_levels: Option<f64>,
    pub with_500_lines: Option<f64>,
    pub with_million_units: Option<f64>,
}

impl Report {
    pub async fn new(lab: &Lab) -> anyhow::Result<Self> {
        let cpu = CpuInfo::current()?;
        let machine = format!(
            "{} cores of {}, {:.0} GiB of memory",
            std::thread::available_parallelism()?,
            cpu.model_name(0).unwrap_or(std::env::consts::ARCH),
            Meminfo::current()?.mem_total as f64 / f64::from(1 << 30),
        );
        let settings = "SELECT CONCAT('MySQL ', @@version, ', log_bin=', @@log_bin, ', sync_binlog=', \
                        @@sync_binlog, ', innodb_flush_log_at_trx_commit=', \
                        @@innodb_flush_log_at_trx_commit, ', ', @@innodb_buffer_pool_size >> 20, \
                        ' MiB buffer pool')";
        let args = std::env::args().skip(1);
        Ok(Self {
            out: lab.args.out.clone(),
            command: itertools::join(["stockhold-loadtest".into()].into_iter().chain(args), " "),
            machine,
            database: sqlx::query(settings).fetch_one(&lab.admin).await?.try_get(0)?,
            shrink: lab.args.shrink,
            targets: Vec::new(),
            series: Vec::new(),
            timings: Vec::new(),
        })
    }

    /// Records a row and rewrites the files, so that a later failure loses nothing.
    pub fn add(&mut self, targets: Vec<Target>, series: Vec<Series>) -> anyhow::Result<()> {
        for target in &targets {
            eprintln!("{target}");
        }
        self.targets.extend(targets);
        self.series.extend(series);
        let files = [
            ("results.json", serde_json::to_string_pretty(self)?),
            ("results.md", self.markdown()),
            ("results.svg", chart::draw(&self.series)),
        ];
        for (name, text) in files {
            let path = self.out.join(name);
            fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(())
    }
}

/// Three significant figures or a whole number, with thousands marked.
fn figure(value: f64) -> String {
    match value.abs() {
        size if size >= 99.95 && size.is_finite() => {
            indicatif::HumanCount(value.round() as u64).to_string()
        }
        _ if value.fract() == 0.0 => format!("{value:.0}"),
        10.0.. => format!("{value:.1}"),
        1.0.. => format!("{value:.2}"),
        _ => format!("{value:.3}"),
    }
}
