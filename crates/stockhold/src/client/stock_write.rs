//! The `stockhold stock` commands that change one level, or two.

use clap::{Args, builder::NonEmptyStringValueParser};
use prost_types::Timestamp;
use stockhold_proto::v1::{ErrorReason, stock_count::Guard, *};
use tonic::Status;

use super::{
    connection::{Client, fresh_id},
    failure::{Failure, Result, is_transient, reason},
    output::{Output, note, printable},
    time,
};

#[derive(Debug, Args)]
pub struct Level {
    pub sku: String,
    #[arg(long)]
    pub location: String,
}

/// What the history keeps of a change.
#[derive(Debug, Args)]
struct Record {
    /// Why, for the history
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// Running the command again with the same id changes nothing [default: a new id]
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    request_id: Option<String>,
}

impl Record {
    /// The request id and the reason.
    fn fill(self) -> (String, String) {
        (self.request_id.unwrap_or_else(|| fresh_id("cli")), self.reason.unwrap_or_default())
    }
}

#[derive(Debug, Args)]
pub struct Set {
    #[command(flatten)]
    level: Level,
    /// Units not yet sold, held ones included
    #[arg(allow_negative_numbers = true)]
    unsold: i64,
    /// Refuse unless this many are unsold now
    #[arg(long, group = "guard", value_name = "N", allow_negative_numbers = true)]
    expect: Option<i64>,
    /// When the count was true; sales and adjustments since then are kept
    #[arg(long, group = "guard", value_name = "TIME", value_parser = time::parse)]
    as_of: Option<Timestamp>,
    /// Replace whatever is there
    #[arg(long, group = "guard")]
    overwrite: bool,
    /// Create the location if it is new
    #[arg(long)]
    create_locations: bool,
    #[command(flatten)]
    record: Record,
}

impl Set {
    pub async fn run(self, client: &Client, output: &mut Output) -> Result {
        let Self { level: Level { sku, location }, unsold, overwrite, create_locations, .. } = self;
        let guard = self.expect.map(Guard::ExpectedUnsold).or(self.as_of.map(Guard::CountTime));
        let counts = vec![StockCount { sku, location, unsold: Some(unsold), guard, overwrite }];
        let (id, reason_given) = self.record.fill();
        let request = SetStockRequest {
            counts,
            request_id: id.clone(),
            reason: reason_given,
            create_locations,
            ..Default::default()
        };
        let answer = client.call(request).await.map_err(|status| match reason(&status) {
            ErrorReason::GuardRequired => {
                Failure::from(status).advise("Add --expect N, --as-of TIME or --overwrite.")
            }
            ErrorReason::UnknownLocation => {
                Failure::from(status).advise("--create-locations creates it.")
            }
            _ => write_failed(status, &id),
        })?;
        show(output, &answer.levels, &answer.superseded)
    }
}

#[derive(Debug, Args)]
pub struct Adjust {
    #[command(flatten)]
    level: Level,
    /// Units to add, or with a minus sign to remove
    #[arg(allow_negative_numbers = true)]
    delta: i64,
    #[command(flatten)]
    terms: Terms,
}

impl Adjust {
    pub async fn run(self, client: &Client, output: &mut Output) -> Result {
        let Self { level: Level { sku, location }, delta, terms } = self;
        terms.apply(client, output, vec![StockAdjustment { sku, location, delta }]).await
    }
}

#[derive(Debug, Args)]
pub struct Transfer {
    sku: String,
    #[arg(value_parser = clap::value_parser!(i64).range(1..))]
    units: i64,
    #[arg(long, value_name = "LOCATION")]
    from: String,
    #[arg(long, value_name = "LOCATION")]
    to: String,
    #[command(flatten)]
    terms: Terms,
}

impl Transfer {
    pub async fn run(self, client: &Client, output: &mut Output) -> Result {
        let Self { sku, units, from, to, terms } = self;
        let legs = [(from, -units), (to, units)].map(|(location, delta)| StockAdjustment {
            sku: sku.clone(),
            location,
            delta,
        });
        terms.apply(client, output, legs.into()).await
    }
}

#[derive(Debug, Args)]
struct Terms {
    /// Remove units even if they are held or not there
    #[arg(long)]
    allow_deficit: bool,
    /// When it happened; a level counted since then is left as it is
    #[arg(long, value_name = "TIME", value_parser = time::parse)]
    at: Option<Timestamp>,
    #[command(flatten)]
    record: Record,
}

impl Terms {
    async fn apply(
        self,
        client: &Client,
        output: &mut Output,
        adjustments: Vec<StockAdjustment>,
    ) -> Result {
        let (id, reason) = self.record.fill();
        let request = AdjustStockRequest {
            adjustments,
            request_id: id.clone(),
            reason,
            allow_deficit: self.allow_deficit,
            effective_time: self.at,
            ..Default::default()
        };
        let answer = client.call(request).await.map_err(|status| write_failed(status, &id))?;
        show(output, &answer.levels, &answer.superseded)
    }
}

#[derive(Debug, Args)]
pub struct SetPolicy {
    #[command(flatten)]
    level: Level,
    #[command(flatten)]
    rules: Rules,
}

#[derive(Debug, Args)]
#[group(required = true, multiple = true)]
struct Rules {
    /// Units that are never offered
    #[arg(long, value_name = "N")]
    safety_stock: Option<i64>,
    /// Units that may be sold beyond what is available
    #[arg(long, value_name = "N")]
    backorder_limit: Option<i64>,
    /// Always sellable and never counted; --untracked=false undoes it
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    untracked: Option<bool>,
}

impl SetPolicy {
    pub async fn run(self, client: &Client, output: &mut Output) -> Result {
        let Level { sku, location } = self.level;
        let Rules { safety_stock, backorder_limit, untracked } = self.rules;
        let policy = Some(Policy { safety_stock, backorder_limit, untracked });
        let changes = vec![PolicyChange { sku, location, policy }];
        let answer = client.call(SetPolicyRequest { changes, ..Default::default() }).await?;
        Ok(output.page(&answer.levels)?)
    }
}

/// A write without an answer may have been applied, so only its own id makes a rerun safe.
fn write_failed(status: Status, request_id: &str) -> Failure {
    if !is_transient(&status) && status.code() != tonic::Code::Internal {
        return status.into();
    }
    Failure::from(status).advise(format_args!(
        "The change may have been made. To finish safely, run it again with --request-id {}",
        printable(request_id)
    ))
}

fn show(output: &mut Output, levels: &[StockLevel], superseded: &[i32]) -> Result {
    for StockLevel { sku, location, .. } in
        superseded.iter().filter_map(|&at| levels.get(at as usize))
    {
        note(format_args!("{sku:?} at {location:?} has a later count, so it is left as it is."));
    }
    Ok(output.page(levels)?)
}
