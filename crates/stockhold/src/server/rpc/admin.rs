//! `AdminService`.

use std::sync::Arc;
use std::time::Duration;

use stockhold_core::limits;
use stockhold_proto::v1::{self, admin_service_server::AdminService};
use stockhold_shadow::Rollout;
use stockhold_store::{AuditMode, Discrepancy, Holder, PoolChoice, PoolStatus, Store};
use tonic::{Request, Response};

use super::{Answer, rollout};
use crate::server::wire::{Faults, status};
use crate::telemetry;

const SKUS: usize = 100;

pub struct Admin {
    store: Arc<Store>,
    rollout: Arc<Rollout>,
}

impl Admin {
    pub fn new(rollout: Arc<Rollout>) -> Self {
        Self { store: Arc::clone(rollout.store()), rollout }
    }
}

fn choice(faults: &mut Faults, shop: i64, skus: Vec<String>, locations: Vec<String>) -> PoolChoice {
    PoolChoice {
        shop: faults.shop(shop),
        skus: faults.names("skus", skus, 1..=SKUS),
        locations: faults.names("locations", locations, 0..=limits::LISTED_LOCATIONS),
    }
}

fn pools(pools: Vec<PoolStatus>) -> Vec<v1::Pool> {
    let pool = |PoolStatus { shop, sku, location, units, target, unissued, recent_draws }| {
        v1::Pool { shop_id: shop.0, sku, location, units, target, unissued, recent_draws }
    };
    pools.into_iter().map(pool).collect()
}

#[tonic::async_trait]
impl AdminService for Admin {
    async fn audit(&self, request: Request<v1::AuditRequest>) -> Answer<v1::AuditResponse> {
        let mode = if request.get_ref().repair { AuditMode::Repair } else { AuditMode::Check };
        let audit = self.store.audit(mode).await.map_err(status)?;
        let discrepancy = |Discrepancy { shop, sku, location, problem }| v1::Discrepancy {
            shop_id: shop.0,
            sku,
            location,
            problem,
        };
        Ok(Response::new(v1::AuditResponse {
            levels: audit.levels as i64,
            pool_units: audit.pool_units,
            held_units: audit.held_units,
            faulty_levels: audit.faulty_levels as i64,
            repaired_levels: audit.repaired_levels as i64,
            discrepancies: audit.discrepancies.into_iter().map(discrepancy).collect(),
        }))
    }

    async fn get_pools(
        &self,
        request: Request<v1::GetPoolsRequest>,
    ) -> Answer<v1::GetPoolsResponse> {
        let (request, mut faults) = (request.into_inner(), Faults::default());
        let choice = choice(&mut faults, request.shop_id, request.skus, request.locations);
        faults.check()?;
        let pools = pools(self.store.pools(&choice).await.map_err(status)?);
        Ok(Response::new(v1::GetPoolsResponse { pools }))
    }

    async fn list_busy_pools(
        &self,
        _: Request<v1::ListBusyPoolsRequest>,
    ) -> Answer<v1::ListBusyPoolsResponse> {
        let pools = pools(self.store.busy_pools().await.map_err(status)?);
        Ok(Response::new(v1::ListBusyPoolsResponse { pools }))
    }

    async fn warm_pools(
        &self,
        request: Request<v1::WarmPoolsRequest>,
    ) -> Answer<v1::WarmPoolsResponse> {
        let (request, mut faults) = (request.into_inner(), Faults::default());
        let choice = choice(&mut faults, request.shop_id, request.skus, request.locations);
        let keep = faults.duration(
            "keep",
            request.keep,
            Duration::from_hours(1),
            Duration::from_hours(24),
        );
        faults.check()?;
        let pools = pools(self.store.warm_pools(&choice, keep).await.map_err(status)?);
        Ok(Response::new(v1::WarmPoolsResponse { pools }))
    }

    async fn get_connection_usage(
        &self,
        request: Request<v1::GetConnectionUsageRequest>,
    ) -> Answer<v1::GetConnectionUsageResponse> {
        let (window, mut faults) = (request.into_inner().window, Faults::default());
        let window =
            faults.duration("window", window, Duration::from_secs(1), Duration::from_mins(1));
        faults.check()?;
        let usage = self.store.connection_holders(window).await.map_err(status)?;
        let holder = |Holder { tag, user, held, idle, oldest_transaction }| v1::ConnectionHolder {
            conn_tag: tag,
            user,
            held,
            idle,
            oldest_transaction: oldest_transaction.try_into().ok(),
        };
        Ok(Response::new(v1::GetConnectionUsageResponse {
            holders: usage.holders.into_iter().map(holder).collect(),
            limitation: usage.limitation.unwrap_or_default().to_owned(),
        }))
    }

    async fn get_activity(
        &self,
        _: Request<v1::GetActivityRequest>,
    ) -> Answer<v1::GetActivityResponse> {
        Ok(Response::new(telemetry::activity()))
    }

    async fn get_rollout_status(
        &self,
        request: Request<v1::GetRolloutStatusRequest>,
    ) -> Answer<v1::GetRolloutStatusResponse> {
        rollout::report(&self.rollout, request.into_inner()).await.map(Response::new)
    }

    async fn set_rollout_mode(
        &self,
        request: Request<v1::SetRolloutModeRequest>,
    ) -> Answer<v1::SetRolloutModeResponse> {
        rollout::set_mode(&self.rollout, request.into_inner()).await.map(Response::new)
    }

    async fn reconcile_rollout(
        &self,
        request: Request<v1::ReconcileRolloutRequest>,
    ) -> Answer<v1::ReconcileRolloutResponse> {
        rollout::reconcile(&self.rollout, request.into_inner()).await.map(Response::new)
    }

    async fn throw_kill_switch(
        &self,
        request: Request<v1::ThrowKillSwitchRequest>,
    ) -> Answer<v1::ThrowKillSwitchResponse> {
        rollout::kill_switch(&self.rollout, request.into_inner()).await.map(Response::new)
    }
}
