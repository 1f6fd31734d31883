//! `stockhold reservation`.

use clap::{Subcommand, ValueEnum, builder::NonEmptyStringValueParser};
use stockhold_proto::v1::{
    GetReservationRequest, ListReservationsRequest, ReleaseRequest, ReservationState,
};

use super::{
    connection::Client,
    failure::{Exit, Failure, Result},
    output::{Limit, Output},
    views,
};

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Show a reservation and where its units are held
    Get { id: String },
    /// List reservations by id; held ones by expiry
    List {
        #[arg(long)]
        state: Option<State>,
        /// Only those with this SKU
        #[arg(long, value_parser = NonEmptyStringValueParser::new())]
        sku: Option<String>,
        /// Only those with units at this location
        #[arg(long, value_parser = NonEmptyStringValueParser::new())]
        location: Option<String>,
        #[command(flatten)]
        limit: Limit,
    },
    /// Give a hold back and end its reservation
    Release {
        id: String,
        /// Expire the hold instead, so that a late payment can still claim it
        #[arg(long)]
        keep_claimable: bool,
        /// Record an unknown id as released, so that it can never be reserved
        #[arg(long)]
        allow_unknown: bool,
    },
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum State {
    Held = ReservationState::Held as isize,
    Claimed = ReservationState::Claimed as isize,
    Released = ReservationState::Released as isize,
    Expired = ReservationState::Expired as isize,
}

impl Command {
    pub async fn run(self, (client, mut output): (Client, Output)) -> Result {
        let get = |reservation_id| {
            client.call(GetReservationRequest { reservation_id, ..Default::default() })
        };
        let reservation = match self {
            Self::List { state, sku, location, limit } => {
                let request = ListReservationsRequest {
                    state: state.map_or(0, |state| state as i32),
                    sku: sku.unwrap_or_default(),
                    location: location.unwrap_or_default(),
                    ..Default::default()
                };
                return output.list(client.pages(request), limit).await;
            }
            Self::Get { id } => get(id).await?.reservation,
            Self::Release { id, keep_claimable, allow_unknown } => {
                // The RPC accepts an unknown id, which here is more likely a typing mistake.
                if !allow_unknown {
                    get(id.clone()).await.map_err(|status| match Failure::from(status) {
                        failure if failure.exit == Exit::NotFound => {
                            failure.advise("--allow-unknown records it as released all the same.")
                        }
                        failure => failure,
                    })?;
                }
                let request =
                    ReleaseRequest { reservation_id: id, keep_claimable, ..Default::default() };
                client.call(request).await?.reservation
            }
        };
        output.page(reservation.as_slice())?;
        if let Some(reservation) =
            reservation.filter(|found| !output.json && !found.lines.is_empty())
        {
            output.end_table()?;
            output.table(&views::CART, views::cart_rows(&reservation))?;
        }
        Ok(())
    }
}
