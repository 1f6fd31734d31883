//! The command lines of MySQL and MariaDB.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::home::Home;
use crate::process::{Process, failure};

const SETTINGS: &[&str] = &[
    "--server-id=1",
    "--log-bin=binlog",
    "--sync-binlog=1",
    "--innodb-flush-log-at-trx-commit=1",
    "--binlog-expire-logs-seconds=86400",
    "--performance-schema=ON",
    "--character-set-server=utf8mb4",
    "--innodb-buffer-pool-size=1G",
    "--max-connections=500",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Flavor {
    MySQL,
    MariaDB,
}

impl Flavor {
    /// Only MySQL keeps its data dictionary in `mysql.ibd`.
    fn of_data(data: &Path) -> Self {
        if data.join("mysql.ibd").exists() { Self::MySQL } else { Self::MariaDB }
    }

    fn settings(self) -> &'static [&'static str] {
        match self {
            Self::MySQL => &["--mysqlx=OFF", "--loose-innodb-redo-log-capacity=512M"],
            Self::MariaDB => &[
                "--binlog-format=ROW",
                "--innodb-log-file-size=512M",
                // What MySQL records by default, and `stockhold top` reads.
                "--performance-schema-instrument=transaction=ON",
                "--performance-schema-consumer-events-statements-current=ON",
                "--performance-schema-consumer-events-statements-history=ON",
                "--performance-schema-consumer-events-transactions-current=ON",
            ],
        }
    }
}

#[derive(Debug)]
pub(crate) struct Engine {
    program: PathBuf,
    flavor: Flavor,
}

impl Engine {
    /// Asks `program` what it is, since MariaDB also installs itself as `mysqld`.
    pub(crate) async fn inspect(program: PathBuf) -> Result<Self> {
        let output = tokio::process::Command::new(&program)
            .args(["--no-defaults", "--version"])
            .output()
            .await
            .with_context(|| format!("cannot run {}", program.display()))?;
        ensure!(
            output.status.success(),
            "{} failed: {}",
            program.display(),
            String::from_utf8_lossy(&output.stderr)
        );
        let is_mariadb = String::from_utf8_lossy(&output.stdout).contains("-MariaDB");
        Ok(Self { program, flavor: if is_mariadb { Flavor::MariaDB } else { Flavor::MySQL } })
    }

    pub(crate) fn flavor(&self) -> Flavor {
        self.flavor
    }

    /// Creates the data directory, or checks that this engine can open the one that is there.
    pub(crate) async fn prepare_data(&self, home: &Home) -> Result<()> {
        let data = home.data();
        if data.exists() {
            let written_by = Flavor::of_data(&data);
            ensure!(
                written_by == self.flavor,
                "{} was written by {written_by:?}, but {} is {:?}: put {written_by:?} first on PATH, or use another directory",
                data.display(),
                self.program.display(),
                self.flavor,
            );
            return Ok(());
        }
        // Built under another name, so that an interrupted first run leaves nothing that looks finished.
        let draft = data.with_extension("new");
        if draft.exists() {
            fs::remove_dir_all(&draft)?;
        }
        let status =
            Process::spawn(&mut self.initializer(home, &draft)?, &home.log())?.wait().await?;
        if !status.success() {
            return Err(failure(
                &format!("MySQL could not create its data ({status})"),
                &home.log(),
            ));
        }
        Ok(fs::rename(draft, data)?)
    }

    pub(crate) fn server(&self, home: &Home, port: Option<u16>) -> Command {
        let mut command = base_command(&self.program, home, &home.data());
        command.args(allow_root()).args(SETTINGS).args(self.flavor.settings());
        command.arg(path_option("--socket=", &home.socket()));
        command.arg(path_option("--pid-file=", &home.run_dir().join("mysqld.pid")));
        match port {
            Some(port) => command.arg("--bind-address=127.0.0.1").arg(format!("--port={port}")),
            None => command.arg("--skip-networking"),
        };
        command
    }

    fn initializer(&self, home: &Home, data: &Path) -> Result<Command> {
        if self.flavor == Flavor::MySQL {
            let mut command = base_command(&self.program, home, data);
            command.args(allow_root()).arg("--initialize-insecure");
            return Ok(command);
        }
        // The server is in `bin`, `sbin` or `libexec` of the prefix that has its script.
        let program = self.program.canonicalize()?;
        let prefix = program.ancestors().nth(2).unwrap_or(Path::new("/"));
        let script = ["bin", "scripts"]
            .into_iter()
            .map(|folder| prefix.join(folder).join("mariadb-install-db"))
            .find(|script| script.exists())
            .with_context(|| {
                format!("{} has no mariadb-install-db to create its data", prefix.display())
            })?;
        // `--force` skips a look-up of the host's name. Given `--user`, the script would change the owner of
        // the installation's PAM helper.
        let mut command = base_command(&script, home, data);
        command.arg(path_option("--basedir=", prefix));
        command.args(["--auth-root-authentication-method=normal", "--skip-test-db", "--force"]);
        Ok(command)
    }
}

fn base_command(program: &Path, home: &Home, data: &Path) -> Command {
    let mut command = Command::new(program);
    command.arg("--no-defaults").arg(path_option("--datadir=", data));
    // A starting server deletes the temporary tables it finds, so servers must not share this folder.
    command.env("TMPDIR", home.run_dir());
    command
}

/// A server refuses to run as root unless it is told to.
fn allow_root() -> Option<&'static str> {
    nix::unistd::geteuid().is_root().then_some("--user=root")
}

fn path_option(name: &str, path: &Path) -> OsString {
    let mut option = OsString::from(name);
    option.push(path);
    option
}
