//! `ReservationService`.

use std::sync::Arc;
use std::time::Duration;

use stockhold_core::{Action, Cart, ClaimedUnits, Line, Routing, State, limits};
use stockhold_proto::v1::{self, reservation_service_server::ReservationService};
use stockhold_shadow::Rollout;
use stockhold_store::{ReservationFilter, Store};
use tonic::{Request, Response, Status};

use super::Answer;
use crate::server::wire::{Faults, Tokens, render, status};

pub struct Reservations {
    store: Arc<Store>,
    rollout: Arc<Rollout>,
    default_ttl: Duration,
}

impl Reservations {
    pub fn new(rollout: Arc<Rollout>, default_ttl: Duration) -> Self {
        Self { store: Arc::clone(rollout.store()), rollout, default_ttl }
    }

    async fn checkout(
        &self,
        shop: i64,
        id: String,
        read: impl FnOnce(&mut Faults) -> Action,
    ) -> Result<Option<v1::Reservation>, Status> {
        let mut faults = Faults::default();
        let (shop, id, action) = (faults.shop(shop), faults.reservation_id(id), read(&mut faults));
        faults.check()?;
        Ok(Some(render::reservation(
            self.rollout.checkout(shop, id, action).await.map_err(status)?,
        )))
    }

    fn ttl(&self, faults: &mut Faults, ttl: Option<prost_types::Duration>) -> Duration {
        faults.duration("ttl", ttl, self.default_ttl, self.store.settings().max_hold)
    }
}

fn cart(
    faults: &mut Faults,
    lines: Vec<v1::Line>,
    locations: Vec<String>,
    routing: i32,
    allow_partial: bool,
) -> Cart {
    let lines = faults.list("lines", lines, 1..=limits::LINES, |faults, field, line| Line {
        sku: faults.name(format_args!("{field}.sku"), line.sku),
        quantity: faults.number(
            format_args!("{field}.quantity"),
            line.quantity.into(),
            1..=limits::QUANTITY,
        ),
        locations: faults.names(
            format_args!("{field}.locations"),
            line.locations,
            0..=limits::LISTED_LOCATIONS,
        ),
    });
    let locations = faults.names("locations", locations, 0..=limits::LISTED_LOCATIONS);
    let routing = match faults.enumerated("routing", routing) {
        v1::Routing::Unspecified | v1::Routing::InOrder => Routing::InOrder,
        v1::Routing::SingleLocation => Routing::Single,
        v1::Routing::PreferSingleLocation => Routing::PreferSingle,
    };
    let cart = Cart { lines, locations, routing, allow_partial, ration: None };
    faults.require(
        cart.bytes() <= limits::CART_BYTES,
        "lines",
        format_args!("the cart is larger than {} bytes", limits::CART_BYTES),
    );
    cart
}

fn claimed_units(faults: &mut Faults, partial: v1::PartialClaim) -> Vec<ClaimedUnits> {
    faults.list("partial.units", partial.units, 1..=limits::ALLOCATIONS, |faults, field, units| {
        ClaimedUnits {
            sku: faults.name(format_args!("{field}.sku"), units.sku),
            quantity: faults.number(
                format_args!("{field}.quantity"),
                units.quantity.into(),
                1..=i32::MAX.into(),
            ),
            location: faults.optional_name(format_args!("{field}.location"), units.location),
        }
    })
}

#[tonic::async_trait]
impl ReservationService for Reservations {
    async fn reserve(&self, request: Request<v1::ReserveRequest>) -> Answer<v1::ReserveResponse> {
        let v1::ReserveRequest {
            shop_id,
            reservation_id,
            lines,
            locations,
            ttl,
            routing,
            allow_partial,
        } = request.into_inner();
        let read = |faults: &mut Faults| Action::Reserve {
            cart: cart(faults, lines, locations, routing, allow_partial),
            ttl: self.ttl(faults, ttl),
        };
        Ok(Response::new(v1::ReserveResponse {
            reservation: self.checkout(shop_id, reservation_id, read).await?,
        }))
    }

    async fn claim(&self, request: Request<v1::ClaimRequest>) -> Answer<v1::ClaimResponse> {
        let v1::ClaimRequest { shop_id, reservation_id, partial, expected_version } =
            request.into_inner();
        let read = |faults: &mut Faults| Action::Claim {
            partial: partial.map(|partial| claimed_units(faults, partial)),
            version: faults.number("expected_version", expected_version, 0..=i64::MAX).max(1),
        };
        Ok(Response::new(v1::ClaimResponse {
            reservation: self.checkout(shop_id, reservation_id, read).await?,
        }))
    }

    async fn release(&self, request: Request<v1::ReleaseRequest>) -> Answer<v1::ReleaseResponse> {
        let v1::ReleaseRequest { shop_id, reservation_id, keep_claimable } = request.into_inner();
        let read = |_: &mut Faults| Action::Release { keep_claimable };
        Ok(Response::new(v1::ReleaseResponse {
            reservation: self.checkout(shop_id, reservation_id, read).await?,
        }))
    }

    async fn extend(&self, request: Request<v1::ExtendRequest>) -> Answer<v1::ExtendResponse> {
        let v1::ExtendRequest { shop_id, reservation_id, ttl } = request.into_inner();
        let read = |faults: &mut Faults| Action::Extend { ttl: self.ttl(faults, ttl) };
        Ok(Response::new(v1::ExtendResponse {
            reservation: self.checkout(shop_id, reservation_id, read).await?,
        }))
    }

    async fn amend(&self, request: Request<v1::AmendRequest>) -> Answer<v1::AmendResponse> {
        let v1::AmendRequest {
            shop_id,
            reservation_id,
            expected_version,
            lines,
            locations,
            routing,
            allow_partial,
        } = request.into_inner();
        let read = |faults: &mut Faults| {
            faults.require(
                expected_version > 0,
                "expected_version",
                "must be the version that is being amended",
            );
            Action::Amend {
                version: expected_version,
                cart: cart(faults, lines, locations, routing, allow_partial),
            }
        };
        Ok(Response::new(v1::AmendResponse {
            reservation: self.checkout(shop_id, reservation_id, read).await?,
        }))
    }

    async fn get_reservation(
        &self,
        request: Request<v1::GetReservationRequest>,
    ) -> Answer<v1::GetReservationResponse> {
        let (request, mut faults) = (request.into_inner(), Faults::default());
        let (shop, id) =
            (faults.shop(request.shop_id), faults.reservation_id(request.reservation_id));
        faults.check()?;
        let reservation = self.rollout.get_reservation(shop, &id).await.map_err(status)?;
        Ok(Response::new(v1::GetReservationResponse {
            reservation: Some(render::reservation(reservation)),
        }))
    }

    async fn list_reservations(
        &self,
        request: Request<v1::ListReservationsRequest>,
    ) -> Answer<v1::ListReservationsResponse> {
        let (request, mut faults) = (request.into_inner(), Faults::default());
        let shop = faults.shop(request.shop_id);
        let filter = ReservationFilter {
            state: match faults.enumerated("state", request.state) {
                v1::ReservationState::Unspecified => None,
                v1::ReservationState::Held => Some(State::Held),
                v1::ReservationState::Claimed => Some(State::Claimed),
                v1::ReservationState::Released => Some(State::Released),
                v1::ReservationState::Expired => Some(State::Expired),
            },
            sku: faults.optional_name("sku", request.sku),
            location: faults.optional_name("location", request.location),
        };
        let tokens =
            Tokens::of(("reservations", shop, filter.state, &filter.sku, &filter.location));
        let (size, from) = (
            faults.page_size(request.page_size),
            tokens.read(&mut faults, "page_token", &request.page_token),
        );
        faults.check()?;
        let page = self.store.list_reservations(shop, &filter, size, from).await.map_err(status)?;
        let reservations = page.entries.into_iter().map(render::reservation).collect();
        Ok(Response::new(v1::ListReservationsResponse {
            reservations,
            next_page_token: tokens.write(page.next),
        }))
    }
}
