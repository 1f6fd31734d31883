//! The commands that are gRPC clients of a running server.

mod connection;
mod credentials;
mod events;
mod failure;
mod import;
mod location;
mod output;
mod reservation;
mod rollout;
mod rpc;
mod stock;
mod stock_write;
mod time;
mod top;
mod views;

use std::{
    io::{self, Write},
    process::ExitCode,
};

use clap::{Args, Subcommand};

use self::{
    connection::{Client, Target},
    failure::Result,
    output::Output,
};

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Read, change, import and export stock
    Stock(Group<stock::Command>),
    /// Look at reservations and release them
    Reservation(Group<reservation::Command>),
    /// List, create, order and pause locations
    Location(Group<location::Command>),
    /// Follow a shop's changes as they happen
    Events {
        #[command(flatten)]
        events: events::Watch,
        #[command(flatten)]
        common: Common,
    },
    /// Move shops in from Redis, and back
    Rollout(Group<rollout::Command>),
    /// Watch a server's calls and pools, and who holds its database's connections
    Top(top::Top),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Debug, Args)]
pub struct Group<C: Subcommand> {
    #[command(subcommand)]
    command: C,
    #[command(flatten)]
    common: Common,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Client options")]
pub struct Common {
    #[command(flatten)]
    target: Target,
    /// Print one JSON object a line instead of a table
    #[arg(long, global = true)]
    json: bool,
}

impl Common {
    async fn open(self) -> Result<(Client, Output)> {
        Ok((Client::connect(self.target).await?, Output::new(self.json)))
    }
}

impl Command {
    /// Runs the command and reports its failure, if any. `program` is the whole command line's
    /// definition, for completions.
    pub async fn run(self, program: clap::Command) -> ExitCode {
        self.try_run(program).await.map_or_else(failure::Failure::report, |()| ExitCode::SUCCESS)
    }

    async fn try_run(self, mut program: clap::Command) -> Result {
        match self {
            Self::Stock(Group { command, common }) => command.run(common.open().await?).await,
            Self::Reservation(Group { command, common }) => command.run(common.open().await?).await,
            Self::Location(Group { command, common }) => command.run(common.open().await?).await,
            Self::Events { events, common } => events.run(common.open().await?).await,
            Self::Rollout(Group { command, common }) => command.run(common).await,
            Self::Top(top) => top.run().await,
            Self::Completions { shell } => {
                // Through memory, since the generator panics on a closed pipe.
                let mut script = Vec::new();
                let name = program.get_name().to_owned();
                clap_complete::generate(shell, &mut program, name, &mut script);
                Ok(io::stdout().write_all(&script)?)
            }
        }
    }
}
