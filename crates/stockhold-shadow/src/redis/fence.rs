//! Whether Redis may answer for a shop without MySQL.

use serde_json::json;
use stockhold_store::ShopMode;

use super::{FENCE, FENCES, NO_SHOP, Redis};
use crate::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fence {
    /// Redis has not been shown to know every hold since the mode was set, or since it started.
    Waiting,
    Open,
    /// For the rest of this epoch, since a cut-over has begun.
    Closed,
    /// Closed so long ago that the cut-over must have failed.
    Abandoned,
}

#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum FenceStep {
    Begin,
    Open,
    Close,
}

impl Redis {
    pub async fn fences(&self, shops: &[ShopMode]) -> Result<Vec<Fence>> {
        let named = |it: &ShopMode| json!({ "shop": it.shop.0.to_string(), "epoch": it.epoch.0 });
        let shops: Vec<_> = shops.iter().map(named).collect();
        let states: Vec<String> = self.run(&FENCES, NO_SHOP, json!({ "shops": shops })).await?;
        let fence = |state: &String| match state.as_str() {
            "open" => Fence::Open,
            "closed" => Fence::Closed,
            "abandoned" => Fence::Abandoned,
            _ => Fence::Waiting,
        };
        Ok(states.iter().map(fence).collect())
    }

    pub async fn fence(&self, shop: ShopMode) -> Result<Fence> {
        Ok(self.fences(&[shop]).await?.pop().unwrap_or(Fence::Waiting))
    }

    /// Returns whether the step was taken.
    pub async fn move_fence(&self, shop: ShopMode, step: FenceStep) -> Result<bool> {
        let request = json!({ "epoch": shop.epoch.0, "step": <&str>::from(step) });
        self.run(&FENCE, shop.shop, request).await
    }
}
