//! The command line.

use std::io::IsTerminal;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use tracing_subscriber::EnvFilter;

use crate::client;
use crate::database::{self, DatabaseArgs, StoreArgs};
use crate::dev::{self, DevArgs};
use crate::server::{self, ServeArgs};

/// Holds stock while buyers pay: a gRPC inventory reservation service on MySQL.
#[derive(Parser)]
#[command(name = "stockhold", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serve the gRPC API, and run the background tasks.
    Serve {
        #[command(flatten)]
        database: DatabaseArgs,
        #[command(flatten)]
        args: ServeArgs,
    },
    /// Start a private MySQL, migrate it and serve: for trying Stockhold out.
    Dev(DevArgs),
    /// Run only the background tasks: refill pools, sweep expired holds, number events and purge.
    Replenish {
        #[command(flatten)]
        database: DatabaseArgs,
        #[command(flatten)]
        args: StoreArgs,
    },
    /// Create or update the schema in an existing database.
    Migrate(DatabaseArgs),
    /// Check the accounting of every level. Safe under load. Exits with 1 on a discrepancy.
    Audit(DatabaseArgs),
    #[command(flatten)]
    Client(client::Command),
}

/// The exit code of a command that could not do its work.
const FAILED: u8 = 2;

impl Cli {
    pub async fn run(self) -> ExitCode {
        let filter = EnvFilter::try_from_env("STOCKHOLD_LOG")
            .unwrap_or_else(|_| EnvFilter::new("warn,stockhold=info"));
        tracing_subscriber::fmt()
            .with_env_filter(filter)
            .with_writer(std::io::stderr)
            .with_ansi(std::io::stderr().is_terminal())
            .init();
        self.command.run().await.unwrap_or_else(|error| {
            eprintln!("error: {error:#}");
            ExitCode::from(FAILED)
        })
    }
}

impl Command {
    async fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Serve { database, args } => {
                server::serve(&database.database_url, args, |_| ()).await?
            }
            Self::Dev(args) => dev::run(args).await?,
            Self::Replenish { database, args } => {
                database::replenish(&database.database_url, &args).await?
            }
            Self::Migrate(database) => stockhold_store::migrate(&database.database_url).await?,
            Self::Audit(database) => return database::audit(&database.database_url).await,
            Self::Client(command) => return Ok(command.run(Cli::command()).await),
        }
        Ok(ExitCode::SUCCESS)
    }
}
