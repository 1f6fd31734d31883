//! `stockhold location`.

use clap::Subcommand;
use stockhold_proto::v1::{
    ErrorReason, ListLocationsRequest, ListStockRequest, Location, PutLocationRequest,
};

use super::{
    connection::Client,
    failure::{Failure, Result, reason},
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
        /// Take no new holds at a location that exists; --paused=false resumes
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
                // Pausing a misspelt name would create it, and leave the real location selling.
                if paused.is_some() {
                    let request = ListStockRequest {
                        location: name.clone(),
                        page_size: 1,
                        ..Default::default()
                    };
                    client.call(request).await.map_err(|status| match reason(&status) {
                        ErrorReason::UnknownLocation => Failure::from(status)
                            .advise("Without --paused, this command creates it."),
                        _ => status.into(),
                    })?;
                }
                let location = Some(Location { name, priority, paused });
                let answer =
                    client.call(PutLocationRequest { location, ..Default::default() }).await?;
                Ok(output.page(answer.location.as_slice())?)
            }
        }
    }
}
