//! The command line.

use std::num::NonZero;
use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{CommandFactory, Parser, Subcommand};

use crate::database::{DatabaseArgs, StoreArgs};
use crate::dev::{self, DevArgs};
use crate::doctor::{self, DoctorArgs};
use crate::server::{self, ServeArgs};
use crate::telemetry::{LogArgs, MonitorArgs, Telemetry};
use crate::{audit, client, replenish};

/// Holds stock while buyers pay: a gRPC inventory reservation service on MySQL.
#[derive(Parser)]
#[command(name = "stockhold", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    log: LogArgs,
    /// Threads that do the work [default: half of the cores]
    #[arg(long, env = "STOCKHOLD_THREADS", global = true, hide_short_help = true)]
    threads: Option<NonZero<usize>>,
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
        #[command(flatten)]
        monitor: MonitorArgs,
    },
    /// Create or update the schema in an existing database.
    Migrate(DatabaseArgs),
    /// Check the accounting of every level. Safe under load. Exits with 1 on a discrepancy.
    Audit {
        #[command(flatten)]
        database: DatabaseArgs,
        /// Mend each faulty level from its ledger row and its holds, and exit with 0.
        #[arg(long)]
        repair: bool,
    },
    /// Check a database's version, settings, locking and privileges. Exits with 1 if it is unfit.
    Doctor(DoctorArgs),
    #[command(flatten)]
    Client(client::Command),
}

/// The exit code of a command that could not do its work.
const FAILED: u8 = 2;

/// clap quotes an argument that it did not expect, which may be a URL with a password, or a token.
/// Only a flag's name is safe to show. So is a value that it refuses, unless that may have a login.
fn hide_stray_argument(mut error: clap::Error) -> clap::Error {
    let quoted = match error.kind() {
        ErrorKind::UnknownArgument => ContextKind::InvalidArg,
        ErrorKind::InvalidSubcommand => ContextKind::InvalidSubcommand,
        ErrorKind::ValueValidation | ErrorKind::InvalidValue
            if error
                .get(ContextKind::InvalidValue)
                .is_some_and(|value| value.to_string().contains('@')) =>
        {
            ContextKind::InvalidValue
        }
        _ => return error,
    };
    let is_flag = matches!(error.get(quoted), Some(ContextValue::String(text))
        if text.starts_with('-') && text.chars().all(|c| c == '-' || c.is_ascii_alphabetic()));
    if !is_flag {
        error.insert(quoted, ContextValue::String("<hidden>".into()));
        // These tips repeat the argument.
        error.remove(ContextKind::Suggested);
    }
    error
}

impl Cli {
    /// Reads the process's arguments, or exits with help or an error.
    pub fn from_arguments() -> Self {
        Self::try_parse().unwrap_or_else(|error| hide_stray_argument(error).exit())
    }

    /// One thread serves more checkouts than a core of MySQL does, and each further thread makes
    /// every call dearer by passing it between cores.
    pub fn threads(&self) -> usize {
        let half =
            || std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2));
        self.threads.map_or_else(half, NonZero::get)
    }

    pub async fn run(self) -> ExitCode {
        let keeps_running = matches!(
            self.command,
            Command::Serve { .. } | Command::Dev(_) | Command::Replenish { .. }
        );
        let run = async {
            let telemetry = Telemetry::start(&self.log, keeps_running)?;
            let outcome = self.command.run().await;
            telemetry.stop().await;
            outcome
        };
        run.await.unwrap_or_else(|error| {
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
            Self::Replenish { database, args, monitor } => {
                replenish::run(&database.database_url, &args, &monitor).await?
            }
            Self::Migrate(database) => stockhold_store::migrate(&database.database_url).await?,
            Self::Audit { database, repair } => {
                return audit::run(&database.database_url, repair).await;
            }
            Self::Doctor(args) => return doctor::run(args).await,
            Self::Client(command) => return Ok(command.run(Cli::command()).await),
        }
        Ok(ExitCode::SUCCESS)
    }
}
