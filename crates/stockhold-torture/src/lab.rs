//! A private MySQL, and the program under test.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use sqlx::{AssertSqlSafe, Connection, MySqlConnection};
use stockhold_loadtest::bench::process;
use stockhold_localdb::{LocalMysql, LocalVitess, Options};
use tempfile::TempDir;
use tokio::process::Command;

#[derive(clap::Args, Clone)]
pub struct Program {
    /// The `stockhold` program to test.
    #[arg(long, value_name = "PATH")]
    stockhold: PathBuf,
    /// Where the servers' logs, and the history of any sale that fails its check, are written.
    #[arg(long, value_name = "DIR")]
    pub out: PathBuf,
}

impl Program {
    /// With an empty environment, so that no `STOCKHOLD_*` variable changes a default.
    pub fn command(&self, subcommand: &str, database_url: &str) -> Command {
        let mut command = Command::new(&self.stockhold);
        command.env_clear().args([subcommand, "--database-url", database_url]);
        command
    }

    pub fn log(&self, name: &str) -> Result<File> {
        let path = self.out.join(format!("{name}.log"));
        File::create(&path).with_context(|| format!("cannot write {}", path.display()))
    }

    pub async fn audit(&self, database_url: &str) -> Result<()> {
        let audit = process::run(&mut self.command("audit", database_url)).await;
        audit.map(drop).context("the audit is not clean")
    }
}

pub struct Lab {
    pub vitess: Option<LocalVitess>,
    pub mysql: LocalMysql,
    data: TempDir,
}

impl Lab {
    pub const DATABASE: &str = "stockhold";

    /// Starts MySQL with a migrated database: behind Vitess, if there is a `vschema`.
    pub async fn start(
        program: &Program,
        options: impl FnOnce(&Path) -> Options,
        vschema: Option<&Path>,
    ) -> Result<Self> {
        let path: &Path = &program.stockhold;
        ensure!(path.is_file(), "{} is missing: build it first", path.display());
        fs::create_dir_all(&program.out)
            .with_context(|| format!("cannot create {}", program.out.display()))?;
        let data = tempfile::tempdir()?;
        let mysql = LocalMysql::start(options(data.path())).await?;
        mysql.create_database(Self::DATABASE).await?;
        let mut lab = Self { vitess: None, mysql, data };
        if let Some(vschema) = vschema {
            lab.vitess = Some(LocalVitess::start(lab.port()?, vschema).await?);
        }
        process::run(&mut program.command("migrate", &lab.url())).await?;
        Ok(lab)
    }

    pub fn dir(&self) -> &Path {
        self.data.path()
    }

    /// The port that servers use.
    pub fn port(&self) -> Result<u16> {
        self.vitess
            .as_ref()
            .map(LocalVitess::port)
            .or(self.mysql.port())
            .context("MySQL has no port")
    }

    /// Root's URL.
    pub fn url(&self) -> String {
        self.vitess.as_ref().map_or_else(|| self.mysql.url(Self::DATABASE), LocalVitess::url)
    }
}

/// The first column of the statements' rows.
pub async fn query<T>(url: &str, sql: &str) -> Result<Vec<T>>
where
    T: for<'r> sqlx::Decode<'r, sqlx::MySql>,
{
    let mut connection = MySqlConnection::connect(url).await?;
    let rows = sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(&mut connection).await?;
    Ok(rows.iter().map(|row| sqlx::Row::try_get_unchecked(row, 0)).collect::<Result<_, _>>()?)
}
