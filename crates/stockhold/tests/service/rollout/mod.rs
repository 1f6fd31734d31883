//! Tests of the move from Redis. Each starts its own `redis-server`.

mod alone;
mod cutover;
mod journey;
mod old_system;
mod operator;
mod outage;
mod owed;
mod redis;
mod sales;
mod scene;
mod settings;
mod shadow;
mod without_redis;

use stockhold_proto::v1::admin_service_client::AdminServiceClient;
use tonic::transport::Channel;

use self::redis::Redis;
use self::scene::*;
use crate::support::*;

/// So that a crowded machine is not taken for a slow MySQL.
const PATIENT: &[&str] = &["--mirror-timeout", "30s"];
/// Part of the statement with which a server reads the modes.
const READ_MODES: &str = "rollout_modes FORCE INDEX";

/// A server whose shop 1 has this stock and this mode.
async fn shop_in(mode: RolloutMode, stock: &str) -> (Redis, Server, Shop) {
    let redis = Redis::start().await;
    let server = Server::start(&redis.flags(PATIENT)).await;
    let shop = server.shop(1);
    shop.set(stock).await;
    Operator::of(&server).enter(mode).await;
    (redis, server, shop)
}

fn is_unavailable<T>(result: &tonic::Result<T>) -> bool {
    result.as_ref().is_err_and(|status| status.code() == tonic::Code::Unavailable)
}

/// Moves shop 1 through one server.
pub struct Operator(Channel);

impl Operator {
    fn of(server: &Server) -> Self {
        Self(server.channel.clone())
    }

    fn admin(&self) -> AdminServiceClient<Channel> {
        AdminServiceClient::new(self.0.clone())
    }

    fn shops() -> Option<ShopChoice> {
        Some(ShopChoice { shop_ids: vec![1], percent: None })
    }

    /// Why the shop was not moved, or "".
    async fn set(&self, mode: RolloutMode, force: bool) -> String {
        let (shops, mode) = (Self::shops(), mode.into());
        let request = SetRolloutModeRequest { shops, mode, force, ..Default::default() };
        self.admin().set_rollout_mode(request).await.unwrap().into_inner().shops.remove(0).problem
    }

    /// On a crowded machine a slow checkout can look like drift, hence more than one try.
    async fn enter(&self, mode: RolloutMode) {
        eventually("the shop is moved", async || self.set(mode, false).await.is_empty()).await;
    }

    async fn kill_switch(&self) -> tonic::Result<Vec<i64>> {
        let answer = self.admin().throw_kill_switch(ThrowKillSwitchRequest::default()).await?;
        Ok(answer.into_inner().shop_ids)
    }

    /// The drift that is left.
    async fn reconcile(&self, hand_back: bool) -> Drift {
        let request =
            ReconcileRolloutRequest { shops: Self::shops(), hand_back, ..Default::default() };
        let done =
            self.admin().reconcile_rollout(request).await.unwrap().into_inner().shops.remove(0);
        done.drift.unwrap_or_else(|| panic!("{}", done.problem))
    }

    async fn status(&self, skip_drift: bool) -> RolloutStatus {
        let request =
            GetRolloutStatusRequest { shops: Self::shops(), skip_drift, ..Default::default() };
        self.admin().get_rollout_status(request).await.unwrap().into_inner().shops.remove(0)
    }

    async fn drift(&self) -> Drift {
        self.status(false).await.drift.unwrap()
    }

    async fn until_no_drift(&self) {
        let none = async || self.status(false).await.drift == Some(Drift::default());
        eventually("there is no drift", none).await;
    }

    async fn until_handed_over(&self) {
        eventually("the hand-over ends", async || self.status(true).await.redis_answers_alone)
            .await;
    }

    /// Fails if MySQL has refused, even for a moment, an answer that Redis gave alone.
    async fn assert_all_backed(&self) {
        let mismatches = self.status(true).await.mismatches;
        assert!(mismatches.iter().all(|it| it.kind() != MismatchKind::Unbacked), "{mismatches:?}");
    }

    /// Waits until a mismatch of this kind is reported.
    async fn mismatch(&self, kind: MismatchKind) -> MismatchTotal {
        let find =
            async || self.status(true).await.mismatches.into_iter().find(|it| it.kind() == kind);
        eventually(kind.as_str_name(), async || find().await.is_some()).await;
        find().await.unwrap()
    }
}

/// An operator's call makes a server read the modes.
async fn until_heard(server: &Server) {
    Operator::of(server).status(true).await;
}
