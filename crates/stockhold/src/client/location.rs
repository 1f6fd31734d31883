//! `stockhold location`.

use clap::Subcommand;
use stockhold_proto::v1::{ListLocationsRequest, Location, PutLocationRequest};

use super::{
    connection::Client,
    failure::Result,
    output::{Limit, Output},
};

#[derive(Debug, Subcommand)]
pub enum Command {
    /// List the shop's locations by name
    List(Limit),
    /// Create a location, or change the settings that are named
    Set {
        name: String,
        /// Lower comes first when a cart names no locations
        #[arg(long, value_name = "N", allow_negative_numbers = true)]
        priority: Option<i32>,
        /// Take no new holds; --paused=false resumes
        #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
        paused: Option<bool>,
    },
}

impl Command {
    pub async fn run(self, (client, mut output): (Client, Output)) -> Result {
        match self {
            Self::List(limit) => {
                output.list(client.pages(ListLocationsRequest::default()), limit).await
            }
            Self::Set { name, priority, paused } => {
                let location = Some(Location { name, priority, paused });
                let answer =
                    client.call(PutLocationRequest { location, ..Default::default() }).await?;
                Ok(output.page(answer.location.as_slice())?)
            }
        }
    }
}
