//! `stockhold rollout`.

mod views;

use std::io::ErrorKind;

use clap::{Args, Subcommand, ValueEnum, value_parser};
use stockhold_proto::v1::{
    GetRolloutStatusRequest, ReconcileRolloutRequest, RolloutMode, SetRolloutModeRequest,
    ShopChoice, ThrowKillSwitchRequest,
};
use stockhold_shadow::LEASE;

use super::{
    Common,
    connection::Client,
    failure::{Exit, Result},
    output::{Output, View, note},
    rpc::Paged,
};

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Show each shop's mode, agreement, mismatches, drift and latency [default: every shop whose mode was ever set]
    Status {
        #[command(flatten)]
        shops: Shops,
        /// Do not look for drift, which reads all of each shop's levels and holds
        #[arg(long)]
        skip_drift: bool,
    },
    /// Put shops into a mode
    Set {
        mode: Mode,
        #[command(flatten)]
        shops: Shops,
        /// Move them in spite of drift, or of a Redis that does not answer
        #[arg(long)]
        force: bool,
    },
    /// Mend drift [default: of every shop in shadow or cutover mode]
    Reconcile {
        #[command(flatten)]
        shops: Shops,
        /// Also raise counters from which others have taken units. Only once the old system's holds have ended and its sales are in the ledger
        #[arg(long)]
        hand_back: bool,
        /// Start the counts and examples again
        #[arg(long)]
        clear_counts: bool,
    },
    /// Send every shop in cutover mode back to shadow mode, whatever --shop says
    KillSwitch {
        /// Go back even if Redis does not answer
        #[arg(long)]
        force: bool,
    },
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Mode {
    /// Redis decides, and MySQL gets every operation too
    Shadow,
    /// MySQL decides, and Redis is kept complete
    Cutover,
    /// MySQL decides, and Redis is not touched
    Mysql,
}

#[derive(Debug, Args)]
pub struct Shops {
    /// The shops [default: --shop]
    #[arg(value_name = "SHOP", value_delimiter = ',', value_parser = value_parser!(i64).range(1..))]
    ids: Vec<i64>,
    /// So many of every hundred shops; a larger share includes a smaller one
    #[arg(long, value_name = "N", conflicts_with = "ids", value_parser = value_parser!(i32).range(1..=100))]
    percent: Option<i32>,
}

impl Shops {
    /// `None` if no shop is named in any way.
    fn or(self, shop: Option<i64>) -> Option<ShopChoice> {
        if self.ids.is_empty() && self.percent.is_none() {
            return shop.map(|id| ShopChoice { shop_ids: vec![id], percent: None });
        }
        Some(ShopChoice { shop_ids: self.ids, percent: self.percent })
    }
}

impl Command {
    pub async fn run(self, Common { target, json }: Common) -> Result {
        let shop = target.shop();
        let open = Common { target: target.for_all_shops(), json }.open();
        let unnamed =
            || Exit::BadInput.because("name the shops, or a share of them with --percent");
        match self {
            Self::Status { shops, skip_drift } => {
                let (client, mut output) = open.await?;
                let request = GetRolloutStatusRequest {
                    shops: shops.or(shop),
                    skip_drift,
                    ..Default::default()
                };
                let shops = print_all(&client, &mut output, request).await?;
                views::print_mismatches(&mut output, &shops)?;
                let drift = shops.iter().map(|it| (it.shop_id, &it.drift, it.problem.as_str()));
                Ok(views::print_drift(&mut output, drift)?)
            }
            Self::Set { mode, shops, force } => {
                let mode = i32::from(match mode {
                    Mode::Shadow => RolloutMode::Shadow,
                    Mode::Cutover => RolloutMode::Cutover,
                    Mode::Mysql => RolloutMode::Mysql,
                });
                let shops = Some(shops.or(shop).ok_or_else(unnamed)?);
                set(open.await?, SetRolloutModeRequest { shops, mode, force, ..Default::default() })
                    .await
            }
            Self::Reconcile { shops, hand_back, clear_counts } => {
                let shops = shops.or(shop);
                if hand_back && shops.is_none() {
                    return Err(unnamed());
                }
                let request = ReconcileRolloutRequest {
                    shops,
                    hand_back,
                    clear_counts,
                    ..Default::default()
                };
                reconcile(open.await?, request).await
            }
            Self::KillSwitch { force } => {
                let (client, mut output) = open.await?;
                output.page(&[client.call(ThrowKillSwitchRequest { force }).await?])?;
                until_obeyed().await;
                Ok(())
            }
        }
    }
}

async fn set((client, mut output): (Client, Output), request: SetRolloutModeRequest) -> Result {
    let shops = print_all(&client, &mut output, request).await?;
    if shops.iter().any(|shop| shop.mode != shop.previous_mode) {
        until_obeyed().await;
    }
    match shops.iter().filter(|shop| !shop.problem.is_empty()).count() {
        0 => Ok(()),
        left => Err(Exit::Refused
            .because(format!("{left} of {} shops were not moved", shops.len()))
            .advise("`stockhold rollout status` shows drift, and `reconcile` mends it.")),
    }
}

async fn reconcile(
    (client, mut output): (Client, Output),
    request: ReconcileRolloutRequest,
) -> Result {
    let shops = print_all(&client, &mut output, request).await?;
    let drift = shops.iter().map(|it| (it.shop_id, &it.drift, it.problem.as_str()));
    views::print_drift(&mut output, drift)?;
    let is_mended = |drift: &stockhold_proto::v1::Drift| drift.skus == 0 && drift.holds == 0;
    match shops.iter().filter(|shop| !shop.drift.as_ref().is_some_and(is_mended)).count() {
        0 => Ok(()),
        left => {
            Err(Exit::Refused.because(format!("{left} of {} shops are not mended", shops.len())))
        }
    }
}

/// Prints the shops as their pages come, and returns them. Asking for a page is what changes its
/// shops, so that goes on when the reader of the output has gone.
async fn print_all<R: Paged<Item: View>>(
    client: &Client,
    output: &mut Output,
    request: R,
) -> Result<Vec<R::Item>> {
    let (mut pages, mut all) = (client.pages(request), Vec::new());
    while let Some(shops) = pages.next().await? {
        if let Err(error) = output.page(&shops)
            && error.kind() != ErrorKind::BrokenPipe
        {
            return Err(error.into());
        }
        all.extend(shops);
    }
    output.say_if_empty();
    Ok(all)
}

async fn until_obeyed() {
    note(format_args!("Waiting {} s for every server to obey.", LEASE.as_secs()));
    tokio::time::sleep(LEASE).await;
}
