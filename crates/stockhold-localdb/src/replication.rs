//! Replication between private servers.

use std::path::Path;

use anyhow::{Context, Result};

use crate::engine::Flavor;
use crate::{LocalMysql, Options};

impl Options {
    /// For a server that may be a primary or a replica. Each needs an `id` of its own.
    pub fn replicated(dir: &Path, id: u32) -> Self {
        let extra_args = vec![
            format!("--server-id={id}"),
            "--loose-gtid-mode=ON".into(),
            "--loose-enforce-gtid-consistency=ON".into(),
            // The default is named after the host, which may have no name.
            "--relay-log=relay".into(),
        ];
        Self { dir: dir.join(id.to_string()), extra_args, tcp: true }
    }
}

impl LocalMysql {
    /// Becomes a read-only replica of `primary`, starting with the first transaction that it lacks.
    pub async fn follow(&self, primary: &Self) -> Result<()> {
        let port = primary.port().context("the primary has no port")?;
        let source = match self.engine.flavor() {
            Flavor::MySQL => format!(
                "SET GLOBAL super_read_only = ON; CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', \
                 SOURCE_PORT = {port}, SOURCE_USER = 'root', SOURCE_AUTO_POSITION = 1"
            ),
            Flavor::MariaDB => format!(
                "SET GLOBAL read_only = ON; CHANGE MASTER TO MASTER_HOST = '127.0.0.1', \
                 MASTER_PORT = {port}, MASTER_USER = 'root', MASTER_USE_GTID = slave_pos"
            ),
        };
        self.execute(&format!("{source}; START REPLICA")).await
    }
}
