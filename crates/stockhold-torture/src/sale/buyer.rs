//! A cart from its Reserve to its end.

use std::time::Duration;

use anyhow::Result;
use rand::Rng;
use rand::seq::IndexedRandom;
use stockhold_proto::v1::*;

use super::Actor;
use super::catalog::{self, LOCATIONS};
use crate::history::{Answer, Call, Step, Story};

const MOST_STEPS: usize = 5;

impl Actor {
    pub(super) async fn shop(&mut self, id: String) -> Result<()> {
        let mut story = Vec::new();
        let reserve = Step::Reserve(ReserveRequest { reservation_id: id.clone(), ..self.cart() });
        let mut seen = self.take_step(&reserve, &mut story).await?;
        for _ in 0..MOST_STEPS {
            let Some(step) = seen.as_ref().and_then(|seen| self.next_step(seen, &story)) else {
                break;
            };
            seen = self.take_step(&step, &mut story).await?.or(seen);
        }
        // An unanswered call can change the reservation until it has ended for good.
        let ended = seen.is_some_and(|seen| seen.end_time.is_some());
        if !ended && story.iter().any(Call::is_unknown) {
            self.caller.ask(&self.release(&id, false), &mut story).await?;
        }
        self.history.carts.insert(id, story);
        Ok(())
    }

    /// Most steps are retried until they are answered. The rest are left in doubt.
    async fn take_step(
        &mut self,
        step: &Step,
        story: &mut Story<Step>,
    ) -> Result<Option<Reservation>> {
        if self.rng.random_bool(0.7) {
            return self.caller.ask(step, story).await;
        }
        Ok(match self.caller.attempt(step, story).await {
            Answer::Done(reservation) => Some(reservation),
            _ => None,
        })
    }

    /// `None` walks away, and leaves any hold to expire.
    fn next_step(&mut self, seen: &Reservation, story: &Story<Step>) -> Option<Step> {
        let (shop_id, reservation_id) = (self.shop_id, seen.reservation_id.clone());
        if seen.end_time.is_some() && self.rng.random_bool(0.85) {
            return None;
        }
        let expected_version = seen.version;
        Some(match self.rng.random_range(0..100) {
            0..45 => {
                let partial = self.rng.random_bool(0.2).then(|| self.some_of(seen)).flatten();
                Step::Claim(ClaimRequest { shop_id, reservation_id, partial, expected_version })
            }
            45..60 => self.release(&reservation_id, false),
            60..67 => self.release(&reservation_id, true),
            67..75 => Step::Extend(ExtendRequest { shop_id, reservation_id, ttl: self.ttl() }),
            75..85 => {
                let ReserveRequest { lines, locations, routing, .. } = self.cart();
                Step::Amend(AmendRequest {
                    shop_id,
                    reservation_id,
                    expected_version,
                    lines,
                    locations,
                    routing,
                    allow_partial: false,
                })
            }
            85..93 => story.choose(&mut self.rng)?.request.clone(),
            93..95 => Step::Get(GetReservationRequest { shop_id, reservation_id }),
            _ => return None,
        })
    }

    pub(super) fn release(&self, id: &str, keep_claimable: bool) -> Step {
        let (shop_id, reservation_id) = (self.shop_id, id.to_owned());
        Step::Release(ReleaseRequest { shop_id, reservation_id, keep_claimable })
    }

    fn cart(&mut self) -> ReserveRequest {
        let rng = &mut self.rng;
        let lines = (0..[1, 1, 1, 2, 3][rng.random_range(0..5)]).map(|_| {
            // The largest are more than a pool holds.
            let most = if rng.random_bool(0.02) { 24 } else { 2 };
            Line { sku: catalog::sku(rng), quantity: rng.random_range(1..=most), locations: vec![] }
        });
        let lines = lines.collect();
        let named = rng.random_range(0..=2);
        let locations =
            LOCATIONS.choose_multiple(rng, named).map(|name| name.to_string()).collect();
        let (routing, allow_partial) = match rng.random_range(0..10) {
            0 => (Routing::SingleLocation, false),
            1 => (Routing::PreferSingleLocation, false),
            other => (Routing::InOrder, other == 2),
        };
        ReserveRequest {
            shop_id: self.shop_id,
            reservation_id: String::new(),
            lines,
            locations,
            ttl: self.ttl(),
            routing: routing.into(),
            allow_partial,
        }
    }

    /// From 4 ms to 2 s, so that many holds expire just as their next step arrives.
    fn ttl(&mut self) -> Option<prost_types::Duration> {
        Duration::from_millis(self.rng.random_range(2.0..11.0f64).exp2() as u64).try_into().ok()
    }

    fn some_of(&mut self, held: &Reservation) -> Option<PartialClaim> {
        let Allocation { sku, location, quantity, .. } =
            held.allocations.choose(&mut self.rng)?.clone();
        let quantity = self.rng.random_range(1..=quantity);
        Some(PartialClaim { units: vec![ClaimedUnits { sku, quantity, location }] })
    }
}
