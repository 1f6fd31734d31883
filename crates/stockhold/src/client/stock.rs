//! `stockhold stock`, and those of its commands that only read.

use std::{
    borrow::Cow,
    io::{self, IsTerminal},
};

use clap::{Subcommand, builder::NonEmptyStringValueParser};
use stockhold_core::limits;
use stockhold_proto::v1::{GetStockRequest, ListMovementsRequest, ListStockRequest};

use super::{
    connection::Client,
    failure::{Exit, Result},
    import::Import,
    output::{Limit, Output, printable},
    stock_write::{Adjust, Level, Set, SetPolicy, Transfer},
};

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Show the levels of some SKUs
    Get {
        #[arg(required = true, value_name = "SKU")]
        skus: Vec<String>,
        /// Only at this location; may be repeated
        #[arg(long = "location", value_name = "LOCATION")]
        locations: Vec<String>,
    },
    /// List levels by SKU
    List {
        /// Only at this location
        #[arg(long, value_parser = NonEmptyStringValueParser::new())]
        location: Option<String>,
        #[command(flatten)]
        limit: Limit,
    },
    /// List every change to a level, oldest first
    History {
        #[command(flatten)]
        level: Level,
        #[command(flatten)]
        limit: Limit,
    },
    /// Record how many units are unsold
    Set(Set),
    /// Add or remove units
    Adjust(Adjust),
    /// Move units from one location to another
    Transfer(Transfer),
    /// Change a level's safety stock, backorder limit or tracking
    Policy(SetPolicy),
    /// Set levels from a CSV file or a Shopify, Magento or WooCommerce export
    Import(Import),
    /// Print levels as CSV that `import` reads
    Export {
        /// Only at this location
        #[arg(long, value_parser = NonEmptyStringValueParser::new())]
        location: Option<String>,
    },
}

impl Command {
    pub async fn run(self, (client, mut output): (Client, Output)) -> Result {
        let (client, output) = (&client, &mut output);
        match self {
            Self::Get { skus, locations } => get(client, output, &skus, &locations).await,
            Self::List { location, limit } => {
                output.list(client.pages(all_at(location)), limit).await
            }
            Self::History { level: Level { sku, location }, limit } => {
                let request = ListMovementsRequest { sku, location, ..Default::default() };
                output.list(client.pages(request), limit).await
            }
            Self::Set(set) => set.run(client, output).await,
            Self::Adjust(adjust) => adjust.run(client, output).await,
            Self::Transfer(transfer) => transfer.run(client, output).await,
            Self::Policy(policy) => policy.run(client, output).await,
            Self::Import(import) => import.run(client, output).await,
            Self::Export { .. } if output.json => {
                Err(Exit::BadInput.because("export writes CSV; for JSON use `stock list --json`"))
            }
            Self::Export { location } => export(client, location).await,
        }
    }
}

fn all_at(location: Option<String>) -> ListStockRequest {
    ListStockRequest { location: location.unwrap_or_default(), ..Default::default() }
}

async fn get(
    client: &Client,
    output: &mut Output,
    skus: &[String],
    locations: &[String],
) -> Result {
    let mut unknown = Vec::new();
    for skus in skus.chunks(limits::ENTRIES) {
        let (skus, locations) = (skus.to_vec(), locations.to_vec());
        let mut pages = client.pages(GetStockRequest { skus, locations, ..Default::default() });
        while let Some(page) = pages.next_page().await? {
            output.page(&page.levels)?;
            unknown.extend(page.unknown_skus.iter().map(|sku| format!("{sku:?}")));
        }
    }
    if unknown.is_empty() {
        output.say_if_empty();
        return Ok(());
    }
    Err(Exit::NotFound
        .because(format!("UNKNOWN_SKU: the shop has never stocked {}", unknown.join(", "))))
}

async fn export(client: &Client, location: Option<String>) -> Result {
    let shown: fn(&str) -> Cow<'_, str> =
        if io::stdout().is_terminal() { printable } else { |name| name.into() };
    let mut pages = client.pages(all_at(location));
    // Fetched before the header is written, so that a refusal leaves no file that looks whole.
    let mut page = pages.next().await?;
    let mut file = stockhold_files::Writer::new(io::stdout())?;
    while let Some(levels) = page {
        for level in levels {
            file.write(&shown(&level.sku), &shown(&level.location), level.unsold)?;
        }
        page = pages.next().await.map_err(|failure| failure.advise("The export is incomplete."))?;
    }
    Ok(file.finish()?)
}
