//! A private Vitess: vtgate and two shards in one `vtcombo` process, on a MySQL that is running.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::process::Process;
use crate::{execute, free_port, home, wait_until_ready};

/// Split so that shops 1 and 2 are apart under the `xxhash` vindex. Shop 1 is on the first.
const SHARDS: [&str; 2] = ["a0-", "-a0"];
const KEYSPACE: &str = "stockhold";
/// Vitess refuses to run as root.
const NOBODY: u32 = 65_534;

/// Dropping it kills Vitess and leaves the shards' databases.
#[derive(Debug)]
pub struct LocalVitess {
    _process: Process,
    _dir: TempDir,
    port: u16,
    shards: [String; 2],
}

impl LocalVitess {
    /// Creates an empty keyspace with the VSchema in this file, on the MySQL at a loopback port.
    pub async fn start(mysql_port: u16, vschema: &Path) -> Result<Self> {
        let program = which::which("vtcombo")
            .context("found no vtcombo on PATH: run `scripts/install-tools vtcombo`")?;
        let dir = home::short_private_dir()?;
        let (root, port) = (dir.path(), free_port()?);
        let shards = [0, 1].map(|shard| format!("vitess_{}_{port}_{shard}", std::process::id()));
        for name in &shards {
            let create = format!("DROP DATABASE IF EXISTS {name}; CREATE DATABASE {name}");
            execute(&format!("mysql://root@127.0.0.1:{mysql_port}"), &create).await?;
        }
        fs::create_dir(root.join(KEYSPACE))?;
        fs::copy(vschema, root.join(KEYSPACE).join("vschema.json"))
            .with_context(|| format!("cannot read {}", vschema.display()))?;

        let mut command = Command::new(&program);
        if nix::unistd::geteuid().is_root() {
            // The program may be in a folder that only root can enter.
            fs::copy(&program, root.join("vtcombo"))?;
            std::os::unix::fs::chown(root, Some(NOBODY), Some(NOBODY))?;
            command = Command::new(root.join("vtcombo"));
            command.uid(NOBODY).gid(NOBODY);
        }
        let [first, second] = [0, 1].map(|at| {
            format!(r#"{{"name": "{}", "db_name_override": "{}"}}"#, SHARDS[at], shards[at])
        });
        let topology = format!(
            r#"{{"keyspaces": [{{"name": "{KEYSPACE}", "shards": [{second}, {first}], "replica_count": 1, "rdonly_count": -1}}]}}"#
        );
        command.current_dir(root).env("VTDATAROOT", root).arg("--schema-dir").arg(root);
        command
            .args(["app", "dba", "allprivs", "filtered"].map(|to| format!("--db-{to}-user=root")));
        command.args([
            &format!("--json-topo={topology}"),
            &format!("--db-port={mysql_port}"),
            &format!("--mysql-server-port={port}"),
            &format!("--port={}", free_port()?),
            "--db-host=127.0.0.1",
            "--bind-address=127.0.0.1",
            "--mysql-server-bind-address=127.0.0.1",
            "--mysql-auth-server-impl=none",
            "--tablet-hostname=localhost",
            "--tablet-types-to-wait=PRIMARY",
            "--transaction-mode=SINGLE",
            "--queryserver-config-max-result-size=1000000",
            "--log-level=warn",
        ]);
        let log = root.join("vtcombo.log");
        let mut process = Process::spawn(&mut command, &log)?;
        wait_until_ready(&mut process, &url(port), &log).await?;
        Ok(Self { _process: process, _dir: dir, port, shards })
    }

    /// vtgate's loopback port, where any user and password will do.
    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn url(&self) -> String {
        url(self.port)
    }

    /// The shards' databases in MySQL. Shop 1 is in the first, and shop 2 in the second.
    pub fn shards(&self) -> &[String; 2] {
        &self.shards
    }
}

fn url(port: u16) -> String {
    format!("mysql://root@127.0.0.1:{port}/{KEYSPACE}?ssl-mode=disabled")
}
