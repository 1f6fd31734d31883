//! The calls of `AdminService` that move shops in from Redis.

mod render;

use futures::future::{join_all, try_join_all};
use stockhold_core::{ShopId, Time};
use stockhold_proto::v1;
use stockhold_shadow::{Choice, Rollout};
use stockhold_store::{Mode, ShopMode};
use tonic::Status;

use crate::server::wire::{Faults, Tokens, status};

const LISTED_SHOPS: usize = 10_000;
/// Shops in one call, each of which may be read whole.
const PAGE: usize = 10;

/// A page of the chosen shops, and the token for the next. For a step away from Redis, also the
/// last kill switch before the first page.
async fn choose(
    rollout: &Rollout,
    mut faults: Faults,
    shops: Option<v1::ShopChoice>,
    step: Option<Mode>,
    (size, token): (i32, &str),
) -> Result<(Vec<ShopMode>, String, Option<Time>), Status> {
    let v1::ShopChoice { shop_ids, percent } = shops.unwrap_or_default();
    let tokens = Tokens::of(("rollout", &shop_ids, percent, step.map(|to| to as i32)));
    let listed = faults.list("shops.shop_ids", shop_ids, 0..=LISTED_SHOPS, |faults, field, id| {
        ShopId(faults.number(field, id, 1..=i64::MAX))
    });
    faults.require(
        listed.is_empty() || percent.is_none(),
        "shops",
        "has both a list and a percent",
    );
    let choice = match percent {
        Some(percent) => Choice::Percent(faults.number("shops.percent", percent, 1..=100) as u8),
        None if listed.is_empty() => Choice::Enrolled,
        None => Choice::Listed(listed),
    };
    let is_named = step.is_none() || !matches!(choice, Choice::Enrolled);
    faults.require(is_named, "shops", "must have a list or a percent");
    let size = faults.page_size(size).min(PAGE);
    let (after, mut last_kill): (ShopId, Option<Time>) =
        tokens.read(&mut faults, "page_token", token).unwrap_or_default();
    faults.check()?;
    if step.is_some_and(|to| to != Mode::Shadow) {
        last_kill = Some(rollout.last_kill(last_kill).await.map_err(status)?);
    }
    let page = rollout.choose(&choice, step, size, after).await.map_err(status)?;
    Ok((page.entries, tokens.write(page.next.map(|next| (next, last_kill))), last_kill))
}

/// A failure of MySQL fails the call, which can be sent again. Any other is one shop's problem.
fn or_problem<T>(outcome: stockhold_shadow::Result<T>) -> Result<(Option<T>, String), Status> {
    match outcome {
        Ok(done) => Ok((Some(done), String::new())),
        Err(error @ stockhold_shadow::Error::Store(_)) => Err(status(error)),
        Err(error) => Ok((None, error.to_string())),
    }
}

pub async fn report(
    rollout: &Rollout,
    request: v1::GetRolloutStatusRequest,
) -> Result<v1::GetRolloutStatusResponse, Status> {
    let page = (request.page_size, request.page_token.as_str());
    let (shops, next_page_token, _) =
        choose(rollout, Faults::default(), request.shops, None, page).await?;
    let report = |shop| async move {
        let mut report = rollout.report(shop, !request.skip_drift).await.map_err(status)?;
        let (drift, problem) = or_problem(report.drift.take().transpose())?;
        Ok::<_, Status>(render::status(shop, report, drift.flatten(), problem))
    };
    let shops = try_join_all(shops.into_iter().map(report)).await?;
    Ok(v1::GetRolloutStatusResponse { shops, next_page_token })
}

pub async fn set_mode(
    rollout: &Rollout,
    request: v1::SetRolloutModeRequest,
) -> Result<v1::SetRolloutModeResponse, Status> {
    let mut faults = Faults::default();
    let named = faults.enumerated("mode", request.mode);
    faults.require(named != v1::RolloutMode::Unspecified, "mode", "is required");
    let mode = match named {
        v1::RolloutMode::Unspecified | v1::RolloutMode::Mysql => Mode::Mysql,
        v1::RolloutMode::Shadow => Mode::Shadow,
        v1::RolloutMode::Cutover => Mode::Cutover,
    };
    let page = (request.page_size, request.page_token.as_str());
    let (shops, next_page_token, last_kill) =
        choose(rollout, faults, request.shops, Some(mode), page).await?;
    let set = |shop: ShopMode| async move {
        let (moved, problem) =
            or_problem(rollout.set_mode(shop, mode, request.force, last_kill).await)?;
        Ok(v1::ModeChange {
            shop_id: shop.shop.0,
            previous_mode: render::mode(shop.mode),
            mode: render::mode(moved.map_or(shop.mode, |()| mode)),
            problem,
        })
    };
    let shops = join_all(shops.into_iter().map(set)).await.into_iter();
    Ok(v1::SetRolloutModeResponse { shops: shops.collect::<Result<_, Status>>()?, next_page_token })
}

pub async fn reconcile(
    rollout: &Rollout,
    request: v1::ReconcileRolloutRequest,
) -> Result<v1::ReconcileRolloutResponse, Status> {
    let is_listed = request.shops.as_ref().is_some_and(|shops| !shops.shop_ids.is_empty());
    let page = (request.page_size, request.page_token.as_str());
    let (mut shops, next_page_token, _) =
        choose(rollout, Faults::default(), request.shops, None, page).await?;
    shops.retain(|shop| is_listed || shop.mode != Mode::Mysql);
    let reconcile = |shop: ShopMode| async move {
        let (drift, problem) = or_problem(rollout.reconcile(shop, request.hand_back).await)?;
        if request.clear_counts && drift.is_some() {
            rollout.clear_counts(shop.shop).await.map_err(status)?;
        }
        let drift = drift.map(render::drift);
        Ok::<_, Status>(v1::Reconciliation { shop_id: shop.shop.0, drift, problem })
    };
    let shops = try_join_all(shops.into_iter().map(reconcile)).await?;
    Ok(v1::ReconcileRolloutResponse { shops, next_page_token })
}

pub async fn kill_switch(
    rollout: &Rollout,
    request: v1::ThrowKillSwitchRequest,
) -> Result<v1::ThrowKillSwitchResponse, Status> {
    let shops = rollout.kill_switch(request.force).await.map_err(status)?;
    Ok(v1::ThrowKillSwitchResponse { shop_ids: shops.into_iter().map(|shop| shop.0).collect() })
}
